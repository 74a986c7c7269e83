"""Writing results beside the facts, so that they appear whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from graphstore import facts, recovery
from graphstore.columns import Columns
from graphstore.connection import Store
from graphstore.errors import NotFound
from graphstore.portfolios import Portfolio
from graphstore.transactions import Writer, writing


class Publication:
    """One write of results. Until it ends, `graphstore.recovery` can take it all back."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.number = writer.portfolio.publications + 1
        self.nodes = facts.entity_refs(writer)

    def create(self, label: str, properties: dict[str, Any]) -> int:
        """Create the node that results belong to. Returns its ref."""
        ((ref,),) = self.writer.run(
            f"CREATE (n:{label}) SET n = $properties, n._owner = $owner, "
            "n.portfolio = $portfolio, n._since = $number RETURN id(n)",
            properties=properties,
            number=self.number,
        )
        return ref

    def attach(self, rows: pd.DataFrame, link: str, label: str, belongs: str, parent: int) -> None:
        """Write `(entity)-[:link]->(:label)-[:belongs]->(parent)` for each row.

        The entity is the one in the row's `id`. A row without one hangs from `parent` alone.
        """
        entities = rows["id"].map(self.nodes) if "id" in rows else pd.Series(index=rows.index)
        for linked, group in rows.assign(_entity=entities).groupby(entities.notna()):
            columns = Columns(group.astype({"_entity": "Int64"}))
            values = ", ".join(columns.properties(without=["_entity"]))
            node = (
                f"(:{label} {{_owner: $owner, portfolio: $portfolio, _since: $number, {values}}})"
            )
            start = (
                f"{facts.node_at('e', columns, '_entity')} CREATE (e)-[:{link}]->"
                if linked
                else "CREATE "
            )
            self.writer.for_each(
                columns,
                f"MATCH (parent) WHERE id(parent) = $parent {start}{node}-[:{belongs}]->(parent)",
                parent=parent,
                number=self.number,
            )


@contextmanager
def publishing(store: Store, portfolio: Portfolio) -> Iterator[Publication]:
    """Publish what is written inside. Its last transaction is the one that makes it count."""
    with recovery.locked(store, portfolio.name) as head:
        if head is None or head.owner != portfolio.owner:
            raise NotFound(f"The portfolio {portfolio.name!r} has been deleted.")
        with writing(store, head, "results") as writer:
            publication = Publication(writer)
            yield publication
            writer.run(
                "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.publications = $number",
                number=publication.number,
            )
