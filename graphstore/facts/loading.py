"""Loading tables as a new revision of a portfolio: all of it, or none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from knockon.graphstore import aliases, portfolios, recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import doubts, planning, positions, repeats, revising, vicinity
from knockon.graphstore.facts.changes import Change, difference
from knockon.graphstore.facts.planning import Mode as Mode
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.facts.reader import Frames
from knockon.graphstore.facts.revising import Plan, Stage
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.graphstore.writer import Writer, writing
from knockon.portfolio.errors import Conflict, InputError, NotFound
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.sources.marks import own_rows
from knockon.portfolio.tables import FROM_REGISTER, Tables, beside

_KEEP_REVISION = (
    "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.load_asked = $asked "
    "WITH p MATCH (r:Revision {_owner: $owner, number: p.revision}) SET r.layouts = $layouts"
)


@dataclass(frozen=True)
class Loaded:
    portfolio: str
    revision: int
    """The revision that holds the input. An input that changes nothing makes no new one."""
    changes: dict[str, Change]


def load(
    store: Store,
    name: str,
    tables: Tables,
    mode: Mode = Mode.MATCH,
    *,
    dry_run: bool = False,
    as_new: bool = False,
    layouts: list[dict[str, Any]] | None = None,
    names: aliases.Update | None = None,
    progress: Stage = lambda stage: None,
    asked: int | None = None,
    conclude: Callable[[Writer, Loaded], None] = lambda writer, loaded: None,
) -> Loaded:
    """Store `tables`. A second load of the same portfolio waits for the first.

    Appended rows that repeat stored ones under other ids are refused, unless taken `as_new`.
    The `layouts` of its files and the aliases of its `names` are kept even if no fact changes.
    A load that was `asked` for at some earlier time never follows one that was asked for after it.
    `conclude` runs in the transaction that finishes a new revision.
    """
    portfolios.check_name(name)
    progress("Comparing with the stored portfolio")
    with recovery.locked(store, name) as portfolio:
        if portfolio is None:
            portfolios.check_new_name(store, name)
        if portfolio is None and mode is Mode.APPEND:
            raise NotFound(f"There is no portfolio {name!r} to append to.")
        latest = portfolios.revision(store, portfolio) if portfolio else None
        before = _before(store, name, tables) if mode is Mode.APPEND else None
        stored = _stored(store, portfolio, latest, tables, before)
        if layouts is None:
            layouts = latest.layouts if latest else []
        plan = planning.plan(latest, stored, tables, mode, layouts)
        if mode is Mode.APPEND and not as_new:
            _refuse_to_double(name, stored, tables, names)
        if mode is Mode.MATCH:
            _refuse_to_retire_most(name, plan, stored, tables)
        asked = asked or max(store.now(), portfolio.load_asked if portfolio else 0)
        unchanged = latest and _changes_nothing(plan, latest)
        if portfolio and portfolio.load_asked > asked and not unchanged:
            raise Conflict(f"A later load of {name} came first. Send this one again if it holds.")
        loaded = Loaded(name, plan.revision.number - bool(unchanged), plan.changes)
        outcome = None if unchanged else revising.outcome(plan, before)
        if outcome and latest and mode is not Mode.REPLACE:
            if _has_own_book(plan.revision) and not _has_own_book(latest):
                doubts.check_new_book(outcome.whole)
            if mode is Mode.APPEND:
                doubts.check_overruled(outcome.reached, tables, plan.to_add["entities"]["id"])
        named = aliases.plan(store, portfolio, names)
        if dry_run:
            return loaded
        portfolio = portfolio or recovery.create(store, name)
        asked = max(asked, portfolio.load_asked)
        if outcome is None:
            remembered = plan.revision.properties()["layouts"]
            store.update(_KEEP_REVISION, owner=portfolio.owner, asked=asked, layouts=remembered)
            named.publish(store, portfolio, lambda writer: conclude(writer, loaded))
            return loaded
        if latest and before:
            to_retire = {
                table: vicinity.located(store, portfolio, latest, table, rows)
                for table, rows in plan.to_retire.items()
            }
            plan = replace(plan, to_retire=to_retire)
        with writing(store, portfolio, "facts") as writer, named.written(writer):
            revising.write(writer, plan, outcome.reached, progress)
            revising.finish(writer, plan, outcome.whole, asked, names.by if names else None)
            conclude(writer, loaded)
        return loaded


def foreseen(store: Store, name: str, tables: Tables, mode: Mode) -> Tables:
    """What the portfolio would hold after loading `tables`."""
    portfolio = portfolios.head(store, name)
    if mode is Mode.REPLACE or not (portfolio and portfolio.revision):
        return tables
    snapshot = pull(store, name)
    latest = portfolios.revision(store, portfolio, snapshot.revision)
    stored = dict(snapshot.frames())
    plan = planning.plan(latest, stored, tables, mode, latest.layouts)
    after = plan.applied(stored) if mode is Mode.APPEND else plan.wanted
    return Tables.of(after, plan.revision.kinds, money=plan.revision.money)


def _before(store: Store, name: str, appended: Tables) -> Snapshot:
    return pull(store, name, tables={*positions.TABLES, *planning.touched(appended)})


def _stored(
    store: Store,
    portfolio: Portfolio | None,
    latest: Revision | None,
    tables: Tables,
    before: Snapshot | None,
) -> Frames:
    """The stored rows of the tables that the load touches. The others are empty.

    A load of all tables reads the graph itself, and so mends one that was edited from outside.
    """
    stored = {table: beside(rows.iloc[:0], _ref=0) for table, rows in tables.frames()}
    if before:
        return stored | {table: getattr(before, table) for table in planning.touched(tables)}
    return revising.stored_rows(store, portfolio, latest) if portfolio and latest else stored


def _refuse_to_double(
    name: str, stored: Frames, tables: Tables, names: aliases.Update | None
) -> None:
    if names and (pair := repeats.under_another_name(stored, tables, names.matches.aliases)):
        raise InputError(
            f"A relation of {pair[0]!r} is stored already under {pair[1]!r}, as it would be if "
            "the two were once matched, so appending would count it twice. To part them, load all "
            "the tables again without --append. If it is another after all, add --as-new."
        )
    if repeated := repeats.found(stored, tables):
        raise InputError(
            f"{repeated}, so appending would count them twice. Give them as {name} has them, or "
            "load all the tables with --replace. If they are others after all, add --as-new."
        )


def _refuse_to_retire_most(name: str, plan: Plan, stored: Frames, tables: Tables) -> None:
    """Most of any one table counts: a forgotten relations file would read as no exposure.

    Rows from registers are not the user's to forget, so they do not count.
    """
    changes = plan.changes | {
        table: difference(table, own_rows(rows), own_rows(plan.wanted[table]))[2]
        for table, rows in stored.items()
        if FROM_REGISTER in rows
    }
    losses = [
        f"{change.retired:,} of {before:,} {table}"
        for table, change in changes.items()
        if change.retired > (before := change.retired + change.changed + change.unchanged) / 2
    ]
    if not losses:
        return
    refusal = f"This load would retire {', '.join(losses)} of {name}."
    if repeated := repeats.found(stored, tables):
        raise InputError(
            f"{refusal} {repeated}. Use --replace to put these in their place, or --portfolio to "
            "give them another name."
        )
    raise InputError(
        f"{refusal} Use --replace if these tables are all that it should hold, --append if they "
        "add to it, or --portfolio to give them another name."
    )


def _changes_nothing(plan: Plan, latest: Revision) -> bool:
    new = plan.revision
    same_shape = (new.kinds, new.rows, new.money) == (latest.kinds, latest.rows, latest.money)
    return same_shape and all(
        rows.empty for rows in [*plan.to_add.values(), *plan.to_retire.values()]
    )


def _has_own_book(revision: Revision) -> bool:
    return any("exposure" in revision.filled[table] for table in ("entities", "statements"))
