"""Undoing the last load, as a new revision that holds what the one before it held."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from knockon.graphstore import aliases, portfolios, recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import revising
from knockon.graphstore.facts.changes import Change
from knockon.graphstore.facts.loading import Loaded
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.facts.revising import Plan, Stage
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import audit
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.writer import Writer, writing
from knockon.portfolio.errors import Conflict, InputError, NotFound


@dataclass(frozen=True)
class Undone(Loaded):
    undone: int
    """The new `revision` holds what the one before this held."""

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        changes = {table: Change(**counts) for table, counts in fields["changes"].items()}
        return cls(fields["portfolio"], fields["revision"], changes, fields["undone"])


def check(portfolio: Portfolio, revision: int) -> None:
    """Naming the revision keeps a repeated request from undoing anything else."""
    name, latest = portfolio.name, portfolio.revision
    if revision != latest:
        raise Conflict(
            f"{name} is at revision {latest}, not {revision}, and only the last load can be "
            "undone. Nothing was changed."
        )
    if revision == 1:
        raise InputError(
            f"Revision 1 is the first load of {name}, so there is nothing to go back to. Load "
            "other tables with --replace, or delete it with `knockon portfolios delete`."
        )


def undo(
    store: Store,
    name: str,
    revision: int,
    decision: Decision,
    *,
    progress: Stage = lambda stage: None,
    asked: int | None = None,
    conclude: Callable[[Writer, Undone], None] = lambda writer, undone: None,
) -> Undone:
    """`asked` and `conclude` are as for a load."""
    progress("Comparing with the earlier revision")
    with recovery.locked(store, name) as portfolio:
        if portfolio is None:
            raise NotFound(f"The portfolio {name!r} has been deleted.")
        check(portfolio, revision)
        latest = portfolios.revision(store, portfolio)
        earlier = portfolios.revision(store, portfolio, revision - 1)
        wanted = dict(pull(store, name, revision=earlier.number).frames())
        stored = revising.stored_rows(store, portfolio, latest)
        plan = Plan.between(stored, wanted, replace(earlier, number=revision + 1, undoes=revision))
        snapshot = revising.outcome(plan).whole
        undone = Undone(name, revision + 1, plan.changes, revision)
        asked = max(asked or store.now(), portfolio.load_asked)
        with writing(store, portfolio, "facts") as writer:
            revising.write(writer, plan, snapshot, progress)
            aliases.undo(writer, revision)
            revising.finish(writer, plan, snapshot, asked, decision.by)
            said = f"Revision {undone.revision} takes revision {revision} back."
            audit.record(writer, decision, said)
            conclude(writer, undone)
        return undone
