"""From the stored rows and the input to the plan of a new revision. No database is asked."""

from dataclasses import replace
from enum import StrEnum
from typing import Any

import pandas as pd

from knockon.graphstore.facts import doubts, vicinity
from knockon.graphstore.facts.appending import merge, with_stored_parties
from knockon.graphstore.facts.changes import end_superseded, last_ended_early
from knockon.graphstore.facts.reader import Frames
from knockon.graphstore.facts.revising import Plan
from knockon.graphstore.portfolios import Revision
from knockon.portfolio.errors import InputError
from knockon.portfolio.money import Money
from knockon.portfolio.periods import check_periods, give_no_doubt
from knockon.portfolio.sources.keeping import with_register_facts
from knockon.portfolio.tables import Kinds, Tables, among, conform


class Mode(StrEnum):
    MATCH = "match"  # make the portfolio equal to the input, unless that retires most of it
    REPLACE = "replace"  # the same, whatever it retires
    APPEND = "append"  # merge the input into the portfolio
    AMEND = "amend"  # make it equal to an edited copy of itself, whatever that retires


def plan(
    latest: Revision | None,
    stored: Frames,
    tables: Tables,
    mode: Mode,
    layouts: list[dict[str, Any]],
) -> Plan:
    """`stored` has the whole of each table that the load touches."""
    revision = Revision(
        number=latest.number + 1 if latest else 1,
        finished="",
        synthetic=tables.synthetic,
        kinds=tables.kinds,
        rows={},
        filled={},
        money=_money(latest.money if latest else Money(), tables.money, mode),
        layouts=layouts,
    )
    if latest and mode is Mode.APPEND:
        made = _appending(latest, stored, tables, revision)
    elif latest and mode is Mode.MATCH:
        made = _making_equal(stored, with_register_facts(tables, stored, latest.kinds), revision)
    else:
        made = _making_equal(stored, tables, revision)
    repaid = _repaid(latest, made) if latest and mode is not Mode.REPLACE else None
    return replace(made, revision=replace(made.revision, repaid=repaid))


def touched(appended: Tables) -> Frames:
    return {table: rows for table, rows in appended.frames() if len(rows) or table == "entities"}


def _making_equal(stored: Frames, tables: Tables, revision: Revision) -> Plan:
    wanted = _settled(dict(tables.frames()))
    check_periods(wanted["statements"])
    revision = replace(
        revision,
        kinds=tables.kinds,
        rows={table: len(rows) for table, rows in wanted.items()},
        filled={table: _filled(rows) for table, rows in wanted.items()},
    )
    return Plan.between(stored, wanted, revision)


def _appending(latest: Revision, whole: Frames, tables: Tables, revision: Revision) -> Plan:
    """It compares the rows in the `vicinity` of the appended ones, and counts the others in."""
    appended, kinds, unit = touched(tables), _merged_kinds(latest, tables), revision.money.unit
    near = vicinity.near(whole, appended)
    if "relations" in appended:
        appended["relations"] = with_stored_parties(near["relations"], appended["relations"])
    for table, rows in appended.items():
        doubts.check_scale(table, near[table], rows, bool(unit) and unit != latest.money.unit)
        doubts.check_lgd(table, whole[table], rows)
        if unit.currency and not latest.money.unit.currency:
            doubts.check_currency(table, whole[table], unit)
    wanted = _settled(
        {
            table: merge(table, conform(near[table], kinds[table]), conform(rows, kinds[table]))
            for table, rows in appended.items()
        }
    )
    others = {table: len(whole[table]) - len(near[table]) for table in wanted}
    revision = replace(
        revision,
        synthetic=tables.synthetic or latest.synthetic,
        kinds=kinds,
        rows=latest.rows | {table: others[table] + len(rows) for table, rows in wanted.items()},
        filled=latest.filled
        | {table: _filled(rows, *latest.filled[table]) for table, rows in wanted.items()},
        stamps=latest.stamps,
    )
    made = Plan.between(near, wanted, revision)
    if "statements" in wanted and not give_no_doubt(wanted["statements"]):
        check_periods(made.applied({"statements": whole["statements"]})["statements"])
    changes = {
        table: replace(change, unchanged=change.unchanged + others[table])
        for table, change in made.changes.items()
    }
    return replace(made, changes=changes)


def _settled(wanted: Frames) -> Frames:
    _check_references(wanted)
    if "relations" in wanted:
        return wanted | {"relations": end_superseded(wanted["relations"])}
    return wanted


def _filled(rows: pd.DataFrame, *already: str) -> list[str]:
    return rows.columns[rows.notna().any() | rows.columns.isin(already)].tolist()


def _repaid(latest: Revision, made: Plan) -> str | None:
    days = [latest.repaid]
    if len(made.to_retire.get("relations", ())):
        day = last_ended_early(made.to_retire["relations"], made.to_add["relations"])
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
    known = entities["id"][entities["type"].notna()]
    for table, rows in wanted.items():
        for column in vicinity.ENTITY_COLUMNS[table]:
            named = rows[column].dropna()
            if len(unknown := named[~among(named, known)]):
                raise InputError(f"{table}.{column} names {unknown.iloc[0]!r}, which is no entity.")
