"""Writing results beside the facts, so that they appear whole or not at all.

New nodes are written in as many transactions as they need, each marked with the publication's
number. One last transaction, the switch, changes what was there before and counts the
publication as finished. Until then, `graphstore.recovery` can take it all back.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import pandas as pd

from knockon.graphstore import recovery
from knockon.graphstore.columns import Columns
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import storing
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import past_scores
from knockon.graphstore.writer import Writer, writing
from knockon.portfolio.errors import NotFound

Step = Callable[[], object]


class Publication:
    """One write of results. `asked` is when they were asked for, which settles who is newer."""

    def __init__(self, store: Store, writer: Writer, asked: int) -> None:
        self.store = store
        self.writer = writer
        self.portfolio = writer.portfolio
        self.asked = asked
        self.number = writer.portfolio.publications + 1
        self.in_the_switch: list[Step] = []
        self.following_the_switch: list[Step] = []
        """Writes of any size, which readers of scores wait for and `recovery` can finish."""
        self.afterwards: list[Step] = []
        """Tidying. If it is interrupted, the next publication of its kind makes up for it."""
        self.has_discarded = False
        """Whether analyses go with it, whose tables are then waste."""
        self._has_scores = False

    @cached_property
    def nodes(self) -> pd.Series:
        return storing.entity_refs(self.writer)

    def create(self, label: str, properties: dict[str, Any]) -> int:
        """Create the node that results belong to. Returns its ref."""
        ((ref,),) = self.writer.run(
            f"CREATE (n:{label}) SET n = $properties, n._owner = $owner, "
            "n.portfolio = $portfolio, n._since = $number RETURN id(n)",
            properties=properties,
            number=self.number,
        )
        return ref

    def attach(
        self,
        rows: pd.DataFrame,
        link: str,
        label: str,
        belongs: str,
        parent: int,
        nodes: pd.Series | None = None,
    ) -> None:
        """Write `(entity)-[:link]->(:label)-[:belongs]->(parent)` for each row.

        The entity is the one in the row's `id`, unless other `nodes` are given by id. A row
        without one hangs from `parent` alone.
        """
        ids = rows["id"] if "id" in rows else pd.Series(index=rows.index, dtype="str")
        if nodes is None:
            named = ids.dropna().drop_duplicates()
            few = len(named) <= storing.MOST_LOOKED_UP
            nodes = storing.entity_refs(self.writer, named) if few else self.nodes
        entities = ids.map(nodes)
        for linked, group in rows.assign(_entity=entities).groupby(entities.notna()):
            columns = Columns(group.astype({"_entity": "Int64"}))
            values = ", ".join(columns.properties(without=["_entity"]))
            node = (
                f"(:{label} {{_owner: $owner, portfolio: $portfolio, _since: $number, {values}}})"
            )
            start = (
                f"{storing.node_at('e', columns, '_entity')} CREATE (e)-[:{link}]->"
                if linked
                else "CREATE "
            )
            self.writer.in_bulk(
                columns,
                f"MATCH (parent) WHERE id(parent) = $parent {start}{node}-[:{belongs}]->(parent)",
                parent=parent,
                number=self.number,
            )

    def announce_scores(self) -> None:
        """Say that scores are about to change, so that a read which overlaps that is repeated."""
        self._has_scores = True
        self._enter("results")

    def supersede(self, scores: pd.Series) -> None:
        """These scores, by ref, go to history if the publication comes to count."""
        past_scores.mark(self.writer, scores, self.number)
        self.following_the_switch.append(partial(past_scores.move, self.writer, scores))

    def switch(self) -> None:
        if self._has_scores:
            self._enter("switch")
        with self.writer.together():
            for step in self.in_the_switch:
                step()
            self.writer.run(
                "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.publications = $number",
                number=self.number,
            )
        for step in self.following_the_switch:
            step()

    def _enter(self, phase: str) -> None:
        self.writer.run(
            "MATCH (p:KnockonPortfolio {owner: $owner}) "
            "SET p.writing = $phase, p.scorings = coalesce(p.scorings, 0) + 1",
            phase=phase,
        )
        self.writer.commit()


@contextmanager
def publishing(
    store: Store, portfolio: Portfolio, asked: int | None = None
) -> Iterator[Publication]:
    """Publish what is written inside. By default it counts as asked for now."""
    with recovery.locked(store, portfolio.name) as head:
        if head is None or head.owner != portfolio.owner:
            raise NotFound(f"The portfolio {portfolio.name!r} has been deleted.")
        with (
            recovery.undone_if_refused(store, head.name),
            writing(store, head, "results") as writer,
        ):
            publication = Publication(store, writer, asked or store.now())
            yield publication
            publication.switch()
        for step in publication.afterwards:
            step()
