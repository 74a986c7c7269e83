"""Loading tables as a new revision of a portfolio: all of it, or none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import pandas as pd

from knockon.graphstore import aliases, portfolios, recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import doubts, repeats, revising
from knockon.graphstore.facts.appending import merge, with_stored_parties
from knockon.graphstore.facts.census import check_complete
from knockon.graphstore.facts.changes import Change, difference, end_superseded, last_ended_early
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.facts.reader import Frames
from knockon.graphstore.facts.revising import Plan, Stage
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.graphstore.writer import Writer, writing
from knockon.portfolio.errors import Conflict, InputError, NotFound
from knockon.portfolio.money import Money
from knockon.portfolio.periods import check_periods
from knockon.portfolio.sources.keeping import with_register_facts
from knockon.portfolio.sources.marks import own_rows
from knockon.portfolio.tables import FROM_REGISTER, Kinds, Tables, conform

_ENTITY_COLUMNS = {
    "statements": ["id"],
    "relations": ["source", "target"],
    "events": ["id"],
    "labels": ["id"],
    "transactions": ["entity"],
}
_KEEP_REVISION = (
    "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.load_asked = $asked "
    "WITH p MATCH (r:Revision {_owner: $owner, number: p.revision}) SET r.layouts = $layouts"
)


class Mode(StrEnum):
    MATCH = "match"  # make the portfolio equal to the input, unless that retires most of it
    REPLACE = "replace"  # the same, whatever it retires
    APPEND = "append"  # merge the input into the portfolio
    AMEND = "amend"  # make it equal to an edited copy of itself, whatever that retires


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
        stored = _stored(store, portfolio, latest, tables, mode)
        if layouts is None:
            layouts = latest.layouts if latest else []
        plan = _plan(latest, stored, tables, mode, layouts)
        if mode is Mode.APPEND and not as_new:
            _refuse_to_double(name, stored, tables, names)
        if mode is Mode.MATCH:
            _refuse_to_retire_most(name, plan, stored, tables)
        asked = asked or max(store.now(), portfolio.load_asked if portfolio else 0)
        unchanged = latest and _changes_nothing(plan, latest)
        if portfolio and portfolio.load_asked > asked and not unchanged:
            raise Conflict(f"A later load of {name} came first. Send this one again if it holds.")
        loaded = Loaded(name, plan.revision.number - bool(unchanged), plan.changes)
        snapshot = None if unchanged else revising.outcome(store, portfolio, latest, plan)
        if snapshot and latest and mode is not Mode.REPLACE:
            if _has_own_book(plan.revision) and not _has_own_book(latest):
                doubts.check_new_book(snapshot)
            if mode is Mode.APPEND:
                doubts.check_overruled(snapshot, tables, plan.to_add["entities"]["id"])
        named = aliases.plan(store, portfolio, names)
        if dry_run:
            return loaded
        portfolio = portfolio or recovery.create(store, name)
        asked = max(asked, portfolio.load_asked)
        if snapshot is None:
            remembered = plan.revision.properties()["layouts"]
            store.update(_KEEP_REVISION, owner=portfolio.owner, asked=asked, layouts=remembered)
            named.publish(store, portfolio, lambda writer: conclude(writer, loaded))
            return loaded
        with writing(store, portfolio, "facts") as writer, named.written(writer):
            revising.write(writer, plan, snapshot, progress)
            revising.finish(writer, plan, snapshot, asked)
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
    plan = _plan(latest, stored, tables, mode, latest.layouts)
    return Tables.of(stored | plan.wanted, plan.revision.kinds, money=plan.revision.money)


def _stored(
    store: Store, portfolio: Portfolio | None, latest: Revision | None, tables: Tables, mode: Mode
) -> Frames:
    """The stored rows of the tables that the load touches. The others are empty."""
    stored = {table: rows.iloc[:0].assign(_ref=0) for table, rows in tables.frames()}
    if portfolio and latest:
        current = revising.stored_rows(store, portfolio, latest, _touched(tables, mode))
        if mode is Mode.APPEND:
            check_complete(portfolio, latest, current)
        stored |= current
    return stored


def _touched(tables: Tables, mode: Mode) -> Frames:
    return {
        table: rows
        for table, rows in tables.frames()
        if mode is not Mode.APPEND or len(rows) or table == "entities"
    }


def _plan(
    latest: Revision | None,
    stored: Frames,
    tables: Tables,
    mode: Mode,
    layouts: list[dict[str, Any]],
) -> Plan:
    if latest and mode is Mode.MATCH:
        tables = with_register_facts(tables, stored, latest.kinds)
    wanted, kinds = _touched(tables, mode), tables.kinds
    money = _money(latest.money if latest else Money(), tables.money, mode)
    if latest and mode is Mode.APPEND:
        kinds = _merged_kinds(latest, tables)
        unit_is_new = bool(money.unit) and money.unit != latest.money.unit
        if "relations" in wanted:
            wanted["relations"] = with_stored_parties(stored["relations"], wanted["relations"])
        for table, rows in wanted.items():
            doubts.check_scale(table, stored[table], rows, unit_is_new)
            doubts.check_lgd(table, stored[table], rows)
            if money.unit.currency and not latest.money.unit.currency:
                doubts.check_currency(table, stored[table], money.unit)
        wanted = {
            table: merge(table, conform(stored[table], kinds[table]), conform(rows, kinds[table]))
            for table, rows in wanted.items()
        }
    if "relations" in wanted:
        wanted["relations"] = end_superseded(wanted["relations"])
    _check_references(wanted)
    if "statements" in wanted:
        check_periods(wanted["statements"])

    rows, filled = (dict(latest.rows), dict(latest.filled)) if latest else ({}, {})
    for table, frame in wanted.items():
        rows[table], filled[table] = len(frame), frame.columns[frame.notna().any()].tolist()
    revision = Revision(
        number=latest.number + 1 if latest else 1,
        finished="",
        synthetic=tables.synthetic or bool(latest and latest.synthetic and mode is Mode.APPEND),
        kinds=kinds,
        rows=rows,
        filled=filled,
        money=money,
        layouts=layouts,
        stamps=latest.stamps if latest and mode is Mode.APPEND else {},
    )
    plan = Plan.between(stored, wanted, revision)
    repaid = _repaid(latest, plan) if latest and mode is not Mode.REPLACE else None
    return replace(plan, revision=replace(revision, repaid=repaid))


def _repaid(latest: Revision, plan: Plan) -> str | None:
    days = [latest.repaid]
    if len(plan.to_retire.get("relations", ())):
        day = last_ended_early(plan.to_retire["relations"], plan.to_add["relations"])
        days.append(day.date().isoformat() if pd.notna(day) else None)
    return max(filter(None, days), default=None)


def _money(stored: Money, given: Money, mode: Mode) -> Money:
    """A portfolio keeps its unit, since its models have learned amounts in it."""
    if mode is Mode.REPLACE:
        return given
    if not stored.unit.agrees_with(given.unit):
        raise InputError(
            f"The portfolio's amounts are in {stored.unit}, but these are in {given.unit}. "
            "Convert them, or load all the tables with --replace and train again."
        )
    keeps_history = mode is Mode.APPEND or not given.unit.scale
    converted = (*(stored.converted if keeps_history else ()), *given.converted)
    return Money(given.unit.completed_by(stored.unit), tuple(dict.fromkeys(converted)))


def _merged_kinds(latest: Revision, appended: Tables) -> Kinds:
    merged = {}
    for table, rows in appended.frames():
        merged[table] = dict(latest.kinds[table])
        for column in rows.columns[rows.notna().any()]:
            kind, stored = appended.kinds[table][column], merged[table].get(column)
            if column in latest.filled[table] and stored and stored.dtype != kind.dtype:
                raise InputError(
                    f"{table}.{column} is stored as {stored}, but the appended rows hold {kind}."
                )
            merged[table][column] = stored if stored and column in latest.filled[table] else kind
    return merged


def _check_references(wanted: Frames) -> None:
    """Input is validated before the lock is taken, and another load may have come between."""
    entities = wanted["entities"]
    known = pd.Index(entities["id"][entities["type"].notna()])
    for table, rows in wanted.items():
        for column in _ENTITY_COLUMNS.get(table, ["id"]):
            named = pd.Index(rows[column].dropna().unique())
            if len(unknown := named[known.get_indexer(named) < 0]):
                raise InputError(f"{table}.{column} names {unknown[0]!r}, which is no entity.")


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
