"""Loading tables as a new revision of a portfolio: all of it, or none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum

import pandas as pd

from knockon.graphstore import portfolios, recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import doubts, positions, storing
from knockon.graphstore.facts.appending import merge, with_stored_parties
from knockon.graphstore.facts.changes import Change, difference, end_superseded, last_ended_early
from knockon.graphstore.facts.pull import check_complete
from knockon.graphstore.facts.reader import Frames, Reader, current_rows
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.graphstore.writer import Writer, writing
from knockon.portfolio.errors import Conflict, InputError, NotFound
from knockon.portfolio.money import Money
from knockon.portfolio.periods import check_periods
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kinds, Tables, conform

_ENTITY_COLUMNS = {
    "statements": ["id"],
    "relations": ["source", "target"],
    "events": ["id"],
    "labels": ["id"],
    "transactions": ["entity"],
}
_MARK_ASKED = "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.load_asked = $asked"


class Mode(StrEnum):
    MATCH = "match"  # make the portfolio equal to the input, unless that retires most of it
    REPLACE = "replace"  # the same, whatever it retires
    APPEND = "append"  # merge the input into the portfolio


@dataclass(frozen=True)
class Loaded:
    portfolio: str
    revision: int
    """The revision that holds the input. An input that changes nothing makes no new one."""
    changes: dict[str, Change]


@dataclass(frozen=True)
class _Plan:
    to_retire: Frames
    to_add: Frames
    changes: dict[str, Change]
    revision: Revision
    wanted: Frames
    """The whole of each table that the load touches."""


def load(
    store: Store,
    name: str,
    tables: Tables,
    mode: Mode = Mode.MATCH,
    *,
    dry_run: bool = False,
    progress: Callable[[str], None] = lambda stage: None,
    asked: int | None = None,
    conclude: Callable[[Writer, Loaded], None] = lambda writer, loaded: None,
) -> Loaded:
    """Store `tables`. A second load of the same portfolio waits for the first.

    A load that was `asked` for at some earlier time never follows one that was asked for after it.
    `conclude` runs in the transaction that finishes a new revision.
    """
    portfolios.check_name(name)
    progress("Comparing with the stored portfolio")
    with recovery.locked(store, name) as portfolio:
        if portfolio is None and mode is Mode.APPEND:
            raise NotFound(f"There is no portfolio {name!r} to append to.")
        latest = portfolios.revision(store, portfolio) if portfolio else None
        plan = _plan(store, portfolio, latest, tables, mode)
        if mode is Mode.MATCH:
            _refuse_to_retire_most(name, plan.changes)
        asked = asked or max(store.now(), portfolio.load_asked if portfolio else 0)
        unchanged = latest and _changes_nothing(plan, latest)
        if portfolio and portfolio.load_asked > asked and not unchanged:
            raise Conflict(f"A later load of {name} came first. Send this one again if it holds.")
        loaded = Loaded(name, plan.revision.number - bool(unchanged), plan.changes)
        snapshot = None if unchanged else _outcome(store, portfolio, latest, plan)
        if snapshot and latest and mode is not Mode.REPLACE:
            if _has_own_book(plan.revision) and not _has_own_book(latest):
                doubts.check_new_book(snapshot)
            if mode is Mode.APPEND:
                doubts.check_overruled(snapshot, tables, plan.to_add["entities"]["id"])
        if dry_run:
            return loaded
        portfolio = portfolio or recovery.create(store, name)
        mark = {"owner": portfolio.owner, "asked": max(asked, portfolio.load_asked)}
        if snapshot is None:
            store.update(_MARK_ASKED, **mark)
            return loaded
        with writing(store, portfolio, "facts") as writer:
            _write(writer, plan, snapshot, progress)
            writer.run(_MARK_ASKED, **mark)
            conclude(writer, loaded)
        return loaded


def _plan(
    store: Store,
    portfolio: Portfolio | None,
    latest: Revision | None,
    tables: Tables,
    mode: Mode,
) -> _Plan:
    wanted, kinds = dict(tables.frames()), tables.kinds
    money = _money(latest.money if latest else Money(), tables.money, mode)
    stored = {table: rows.iloc[:0].assign(_ref=0) for table, rows in wanted.items()}
    if mode is Mode.APPEND:
        wanted = {table: rows for table, rows in wanted.items() if len(rows) or table == "entities"}
    if portfolio and latest:
        reader = Reader(store, portfolio, latest, bookkeeping=True)
        for table, rows in current_rows(reader, latest, wanted).items():
            stored[table] = conform(rows, latest.kinds[table]).assign(_ref=rows["_ref"])
    if portfolio and latest and mode is Mode.APPEND:
        check_complete(portfolio, latest, {table: stored[table] for table in wanted})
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

    to_retire, to_add, changes = {}, {}, {}
    rows, filled = (dict(latest.rows), dict(latest.filled)) if latest else ({}, {})
    for table, frame in wanted.items():
        to_retire[table], to_add[table], changes[table] = difference(table, stored[table], frame)
        rows[table], filled[table] = len(frame), frame.columns[frame.notna().any()].tolist()
    revision = Revision(
        number=latest.number + 1 if latest else 1,
        finished="",
        synthetic=tables.synthetic or bool(latest and latest.synthetic and mode is Mode.APPEND),
        kinds=kinds,
        rows=rows,
        filled=filled,
        money=money,
        repaid=_repaid(latest, to_retire, to_add) if mode is not Mode.REPLACE else None,
    )
    return _Plan(to_retire, to_add, changes, revision, wanted)


def _repaid(latest: Revision | None, to_retire: Frames, to_add: Frames) -> str | None:
    days = [latest.repaid if latest else None]
    if latest and len(to_retire.get("relations", ())):
        day = last_ended_early(to_retire["relations"], to_add["relations"])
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


def _refuse_to_retire_most(name: str, changes: dict[str, Change]) -> None:
    """Most of any one table counts: a forgotten relations file would read as no exposure."""
    losses = [
        f"{change.retired:,} of {stored:,} {table}"
        for table, change in changes.items()
        if change.retired > (stored := change.retired + change.changed + change.unchanged) / 2
    ]
    if losses:
        raise InputError(
            f"This load would retire {', '.join(losses)} of {name}. Use --append to merge it in, "
            "--replace if that is what you want, or --portfolio to give it another name."
        )


def _changes_nothing(plan: _Plan, latest: Revision) -> bool:
    new = plan.revision
    same_shape = (new.kinds, new.rows, new.money) == (latest.kinds, latest.rows, latest.money)
    return same_shape and all(
        rows.empty for rows in [*plan.to_add.values(), *plan.to_retire.values()]
    )


def _has_own_book(revision: Revision) -> bool:
    return any("exposure" in revision.filled[table] for table in ("entities", "statements"))


def _outcome(
    store: Store, portfolio: Portfolio | None, latest: Revision | None, plan: _Plan
) -> Snapshot:
    """What the portfolio will hold, as far as positions follow from it."""
    untouched = {*positions.TABLES} - {*plan.wanted}
    stored = {}
    if portfolio and latest and untouched:
        stored = positions.stored_rows(store, portfolio, latest, untouched)
    return positions.snapshot_of(stored | plan.wanted, replace(plan.revision, finished=_now()))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _write(
    writer: Writer, plan: _Plan, snapshot: Snapshot, progress: Callable[[str], None]
) -> None:
    number = plan.revision.number
    for table, rows in reversed(plan.to_retire.items()):
        storing.retire(writer, table, rows, number)
    stated = positions.stated(snapshot)
    nodes, outputs = storing.entity_refs(writer), positions.of_new_entities(stated)
    for table, rows in plan.to_add.items():
        if len(rows):
            progress(f"Writing {len(rows):,} {table}")
            storing.add(writer, table, rows.assign(_since=number), nodes, outputs)
        if table == "entities":
            nodes = storing.entity_refs(writer)
    if number > 1:
        positions.update(writer, stated)
    writer.run(
        "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.revision = $revision.number, "
        "p += $head "
        "CREATE (r:Revision {_owner: $owner, portfolio: $portfolio}) SET r += $revision",
        revision=replace(plan.revision, finished=_now(), days=snapshot.days).properties(),
        head=positions.head_properties(snapshot),
    )
