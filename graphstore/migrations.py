"""What brings a portfolio from each older format to the next one.

A migration can be interrupted and is then run again, so it must be safe to repeat.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from knockon.graphstore import portfolios
from knockon.graphstore.columns import BATCH_ROWS
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import positions
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.schema import SHADOWED
from knockon.graphstore.writer import writing

_IN_BATCHES = f"IN TRANSACTIONS OF {BATCH_ROWS} ROWS"


def _with_standing(store: Store, portfolio: Portfolio) -> None:
    """Entities get their standing and exposure, and the latest revision its days."""
    owner, revision = portfolio.owner, portfolios.revision(store, portfolio)
    if revision.days is None:
        moved = ", ".join(
            f"n.{stored} = coalesce(n.{name}, n.{stored})" for name, stored in SHADOWED.items()
        )
        removed = ", ".join(
            f"n.{name}" for name in (*SHADOWED, "_live", "_exposure", "_expected_loss")
        )
        for label in ("Entity", "RetiredEntity", "History:PastEntity"):
            store.run(
                f"MATCH (n:{label} {{_owner: $owner}}) "
                f"CALL (n) {{ SET {moved} REMOVE {removed} }} {_IN_BATCHES}",
                owner=owner,
            )
        frames = positions.stored_rows(store, portfolio, revision, {*positions.TABLES})
        revision = replace(revision, days=positions.snapshot_of(frames, revision).days)
        store.run(
            "MATCH (r:Revision {_owner: $owner, number: $revision.number}) "
            "SET r.days = $revision.days",
            owner=owner,
            revision=revision.properties(),
        )
    with writing(store, portfolio, "results") as writer:
        writer.run(
            "MATCH (n:AuditEntry {_owner: $owner})<-[:HAS]-(e) WITH e, n ORDER BY n._since, n.at "
            "WITH e, last(collect(n)) AS newest SET e._override = newest.grade"
        )
        snapshot = positions.restate_latest(writer, store, revision)
        writer.run(
            "MATCH (p:KnockonPortfolio {owner: $owner}) "
            "OPTIONAL MATCH (m:Model {_owner: $owner, id: p.active_model}) "
            "SET p += $head, p.scored = coalesce(m._scored, 0)",
            head=positions.head_properties(snapshot),
        )


MIGRATIONS: Mapping[int, Callable[[Store, Portfolio], None]] = {1: _with_standing}
