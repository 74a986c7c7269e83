"""A portfolio's aliases: `(:Alias {name, id, decision, reason, score, by, at})`.

There is one for each name. They are results, so they count from the transaction that finishes
their write. One that is overruled becomes a `PastAlias`, which an undone load may bring back.
"""

import getpass
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from knockon.graphstore import portfolios
from knockon.graphstore.columns import Columns
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import audit
from knockon.graphstore.results.audit import Action, Decision
from knockon.graphstore.writer import Writer, writing
from knockon.portfolio.errors import Conflict
from knockon.portfolio.matching import MATCH, NEW, REVIEW
from knockon.portfolio.matching.known import NOTHING_KNOWN, Alias, Known, Matches
from knockon.portfolio.matching.spelling import is_code

_BY_PEOPLE = [Action.ALIAS_DECIDED.value, Action.ALIAS_UNDONE.value]
_PUBLISHED = (
    "MATCH (p:KnockonPortfolio {{owner: $owner}}) MATCH (n:{} {{_owner: $owner}}) "
    "WHERE n._since <= p.publications"
)
_SAMPLE = 1_000
_SAID = {
    MATCH: "{0!r} is {1!r}.",
    NEW: "{0!r} is a firm of its own.",
    REVIEW: "Whether {0!r} is {1!r} is open again.",
}


def records(store: Store, portfolio: Portfolio) -> list[dict[str, Any]]:
    """Each alias by name, with when it was made."""
    query = f"{_PUBLISHED.format('Alias')} WITH n ORDER BY n.name RETURN collect(properties(n))"
    return [
        {field: node.get(field) for field in (*Alias._fields, "at")}
        | {"others": tuple(node.get("others", ()))}
        for node in store.run(query, owner=portfolio.owner)[0][0]
    ]


def stored(store: Store, portfolio: Portfolio) -> dict[str, Alias]:
    return {
        record["name"]: Alias(*(record[field] for field in Alias._fields))
        for record in records(store, portfolio)
    }


def that_are_entities(store: Store, portfolio: Portfolio, names: list[str]) -> set[str]:
    query = "UNWIND $names AS name MATCH (:Entity {_owner: $owner, id: name}) RETURN collect(name)"
    return set(store.run(query, owner=portfolio.owner, names=names)[0][0])


def known(store: Store, name: str, entities: pd.DataFrame | None = None) -> Known:
    """For reading input into that portfolio. Unless given, entities with codes are not fetched."""
    portfolio = portfolios.head(store, name)
    if portfolio is None or not portfolio.revision:
        return NOTHING_KNOWN
    decisions, aliases = _decisions(store, portfolio), stored(store, portfolio)
    if entities is None:
        query = f"MATCH (e:Entity {{_owner: $owner}}) WITH e LIMIT {_SAMPLE} RETURN collect(e.id)"
        by_code = not aliases and all(map(is_code, store.run(query, owner=portfolio.owner)[0][0]))
        source = NOTHING_KNOWN if by_code else pull(store, name, tables=["entities"])
        entities = source.entities
    return Known(entities, aliases, decisions)


def _decisions(store: Store, portfolio: Portfolio) -> int:
    query = f"{_PUBLISHED.format('AuditEntry')} AND n.action IN $actions RETURN count(n)"
    return store.run(query, owner=portfolio.owner, actions=_BY_PEOPLE)[0][0]


@dataclass(frozen=True)
class Update:
    """The aliases that go with a load. `revision` is the one that they were worked out on."""

    matches: Matches
    by: str | None = None
    """By default, whoever runs this process."""
    action: Action = Action.NAMES_MATCHED
    reason: str | None = None
    revision: int | None = None


@dataclass(frozen=True)
class Change:
    """The aliases that are not stored yet. Whoever writes them holds the portfolio's lock."""

    aliases: tuple[Alias, ...] = ()
    decision: Decision | None = None

    def publish(
        self,
        store: Store,
        portfolio: Portfolio,
        conclude: Callable[[Writer], None] = lambda writer: None,
    ) -> None:
        """Write them where no fact changes."""
        if self.aliases:
            with writing(store, portfolio, "results") as writer, self.written(writer, False):
                conclude(writer)

    @contextmanager
    def written(self, writer: Writer, with_facts: bool = True) -> Iterator[None]:
        """They come to count in the transaction that is open when the block ends."""
        if not self.aliases or self.decision is None:
            yield
            return
        revision, number = writer.portfolio.revision + with_facts, writer.portfolio.publications + 1
        rows = pd.DataFrame(self.aliases)
        rows["others"] = [list(others) or None for others in rows["others"]]
        # Undoing the revision takes back what its load found, and the decisions that made it.
        goes_with_it = rows["by"].isna() | ((rows["decision"] == MATCH) & with_facts)
        columns = Columns(rows.assign(revision=pd.Series(revision, rows.index[goes_with_it])))
        writer.for_each(
            columns,
            "CREATE (n:Finding:Alias {_owner: $owner, portfolio: $portfolio, _since: $number, "
            f"at: $at, {', '.join(columns.properties())}}}) SET n.revision = toInteger(n.revision)",
            number=number,
            at=datetime.now(UTC).isoformat(timespec="seconds"),
        )
        yield
        _settle(writer)
        audit.record(writer, self.decision, *self._details(revision))

    def _details(self, revision: int) -> list[str]:
        if any(alias.by for alias in self.aliases):
            return [_SAID[alias.decision].format(alias.name, alias.id) for alias in self.aliases]
        matched = sum(alias.decision == MATCH for alias in self.aliases)
        close = len(self.aliases) - matched
        return [f"Revision {revision}. Names matched: {matched:,}. Close calls: {close:,}."]


def plan(store: Store, portfolio: Portfolio | None, update: Update | None) -> Change:
    """Under the lock. Refuses an update that rests on what has changed since."""
    if update is None or update.matches.decisions is None:
        return Change()
    held: dict[str, Alias] = {}
    if portfolio:
        is_current = update.revision in (None, portfolio.revision)
        if not is_current or update.matches.decisions != _decisions(store, portfolio):
            raise Conflict(f"{portfolio.name} or its aliases changed meanwhile. Try again.")
        held = stored(store, portfolio) if update.matches.aliases else {}
    fresh = tuple(
        alias
        for alias in update.matches.aliases
        if alias.name not in held or _gist(alias) != _gist(held[alias.name])
    )
    by = update.by or getpass.getuser()
    return Change(fresh, Decision(action=update.action, by=by, reason=update.reason))


def _gist(alias: Alias) -> tuple[str | None, str, bool]:
    return alias.id, alias.decision, bool(alias.by)


def undo(writer: Writer, revision: int) -> None:
    """Make the aliases what they were before that revision, in the undoing load's transaction."""
    _settle(writer, revision)


def _settle(writer: Writer, undoing: int | None = None) -> None:
    """Leave the label `Alias` on each name's newest node whose revision stands."""
    undone = {undoing} - {None}
    for number, undoes in writer.run(
        "MATCH (r:Revision {_owner: $owner}) WHERE r.undoes IS NOT NULL "
        "RETURN r.number, r.undoes ORDER BY r.number DESC"
    ):
        undone |= set() if number in undone else {undoes}
    ((nodes,),) = writer.run(
        "MATCH (n:Alias|PastAlias {_owner: $owner}) WITH n ORDER BY n._since "
        "RETURN collect([id(n), n.name, n.revision, n:Alias])"
    )
    newest = {name: ref for ref, name, revision, _ in nodes if revision not in undone}
    wanted, labelled = set(newest.values()), {ref for ref, *_, counts in nodes if counts}
    for refs, old, new in (
        (labelled - wanted, "Alias", "PastAlias"),
        (wanted - labelled, "PastAlias", "Alias"),
    ):
        query = f"UNWIND $refs AS ref MATCH (n) WHERE id(n) = ref REMOVE n:{old} SET n:{new}"
        writer.run(query, refs=list(refs))
