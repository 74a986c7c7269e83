"""The rules that the rows of one table must keep among themselves."""

import difflib
from collections.abc import Callable

import pandas as pd

from knockon.portfolio.files import limits
from knockon.portfolio.files.dates import OUTCOMES
from knockon.portfolio.files.filters import telling_apart
from knockon.portfolio.files.options import map_option
from knockon.portfolio.files.problems import counted, listing, quote
from knockon.portfolio.files.roles import MOST_SUGGESTED
from knockon.portfolio.files.sheet import Suggestion
from knockon.portfolio.files.table import Table
from knockon.portfolio.tables import LAYOUTS, RESERVED_RELATIONS, TRUSTED, Kind
from knockon.portfolio.timeline.days import TIME_ZONES

YEARS = range(1700, 2200)
_NO_VERSIONS = ("source", "target", "type", "label")
FIRST_END = 1900
"""An earlier `end` is a slip or a placeholder, and would take its relation out of every total."""


def check(name: str, table: Table) -> None:
    for column in ("date", "available", "start"):
        if column in table and column in LAYOUTS[name].columns:
            years = table[column].dt.year
            message = f"is not between the years {YEARS[0]} and {YEARS[-1]}. Correct it."
            table.reject((years < YEARS[0]) | (years > YEARS[-1]), column, message)
    if "date" in table and "date" in LAYOUTS[name].columns:
        _check_has_happened(name, table)
    _CHECKS[name](table)


def _check_has_happened(name: str, table: Table) -> None:
    today = pd.Timestamp.today().normalize()
    ahead = (table["date"] > today + TIME_ZONES) & (table["date"].dt.year <= YEARS[-1])
    table.reject(
        ahead & (table["type"].isin(OUTCOMES) if name == "events" else True),
        "date",
        f"is after today, {today.date()}. Correct it, or remove a row that is a forecast. A year "
        "or a quarter is read as its last day, so give the day of one that ended earlier.",
    )


def _check_statements(table: Table) -> None:
    _unique(
        table,
        ["id", "date"],
        ["available"],
        "has an earlier row with the same date.",
        "Remove one, or give a restatement a later `available` date.",
    )
    _ordered(table, "date", "available", "is before the date of its statement.")


def _check_relations(table: Table) -> None:
    _unique(
        table,
        ["key"],
        ["start"],
        "has an earlier row with the same start.",
        "Give another relation another key, and a change a later start.",
    )
    _ordered(table, "start", "end", "is before the relation's start.")
    if "end" in table:
        message = f"is before the year {FIRST_END}. Correct it, or empty the cell for no end."
        table.reject(table["end"].dt.year < FIRST_END, "end", message)
    types = table["type"]
    table.reject(
        types.isin(RESERVED_RELATIONS), "type", "is a type that the graph itself uses. Rename it."
    )
    if (count := types.nunique()) > limits.RELATION_TYPES:
        table.problems.add(
            table.origin,
            f"has {count:,} types, over the limit of {limits.RELATION_TYPES}. Use a few broad "
            "types, and put the detail in another column.",
            table.headers["type"],
        )
    named = LAYOUTS["relations"].columns
    numbers = [n for n, kind in table.kinds.items() if kind is Kind.NUMBER and n not in named]
    if numbers and "amount" not in table and (types == "lends_to").any():
        table.notes.append("The loans have no `amount`, and so add no exposure.")
        for name in numbers[:MOST_SUGGESTED]:
            header = table.headers[name]
            if below := (table[name] < 0).sum():
                why = f"it has {counted(below, 'negative value')}"
                table.notes.append(f"{quote(header)} cannot be the amount while {why}.")
            else:
                option = map_option("relations", "amount", header)
                table.suggestions.append(Suggestion(header, "amount", option))
    _note_near_misses(table, ["supplies", "lends_to", "owns", "guarantees"])


def _check_events(table: Table) -> None:
    _unique(table, ["key"], [], "is the key of an earlier row too.", "Give each event its own.")
    _note_near_misses(table, list(OUTCOMES))
    if others := [name for name in table["type"].dropna().unique() if name not in OUTCOMES]:
        table.notes.append(
            f"No firm's standing changes with {listing(others)}. For a failure, write 'default'."
        )


def _check_labels(table: Table) -> None:
    dated = table["date"].notna()
    if dated.any():
        table.reject_empty(~dated, "date", "has no value. Date every label, or none.")
    if "id" not in table:
        return
    key = [name for name in ("id", "date") if name in table]
    repeated = table.frame.duplicated(key) & table["id"].notna() & (dated | ~dated.any())
    if not repeated.any():
        return
    what = "for this date" if dated.any() else "too"
    moved = repeated & ~table.frame.duplicated([*key, "split"] if "split" in table else key)
    table.reject(moved, "id", f"is in another split in an earlier row {what}. Keep it in one.")
    same = [name for name in (*key, "split", "label") if name in table]
    torn = table.frame.duplicated(same) & ~table.frame.filter([*same, TRUSTED]).duplicated()
    table.reject(
        repeated & torn, "id", f"has another `trusted` in an earlier row {what}. Keep one."
    )
    table.reject(
        repeated & ~moved & ~torn, "id", f"has a label in an earlier row {what}. Keep one."
    )


def _check_ids(table: Table) -> None:
    _unique(table, ["id"], [], "is the id of an earlier row too.", "Each row needs its own.")


def _unique(
    table: Table, needed: list[str], optional: list[str], message: str, remedy: str
) -> None:
    """No two rows that have all of `needed` agree in those columns and the `optional` ones."""
    if all(name in table for name in needed):
        key = [name for name in (*needed, *optional) if name in table]
        complete = table.frame[needed].notna().all(axis=1)
        if (repeated := complete & table.frame.duplicated(key)).any():
            rows = table.frame[complete]
            others = {
                table.headers[name]: rows[name]
                for name, kind in table.kinds.items()
                if name in table.headers and name not in {*key, *table.amounts, *_NO_VERSIONS}
                if kind in (Kind.CATEGORY, Kind.NUMBER)
            }
            dating = [str(each) for each in table.suggestions if each.name == "date"]
            advice = " ".join(dating) if key == ["id"] else None
            advice = advice or telling_apart(rows.groupby(key, dropna=False).ngroup(), others)
            table.reject(repeated, needed[0], f"{message} {advice or remedy}")


def _ordered(table: Table, earlier: str, later: str, message: str) -> None:
    if earlier in table and later in table:
        table.reject(table[later] < table[earlier], later, f"{message} Correct one of the two.")


def _note_near_misses(table: Table, meaningful: list[str]) -> None:
    for name in table["type"].dropna().unique()[: limits.RELATION_TYPES]:
        close = difflib.get_close_matches(name, meaningful, n=1, cutoff=0.7)
        if close and name not in meaningful:
            table.notes.append(
                f"{quote(name)} is kept as a type of its own. It does not count as {close[0]!r}."
            )


_CHECKS: dict[str, Callable[[Table], None]] = {
    "entities": _check_ids,
    "statements": _check_statements,
    "relations": _check_relations,
    "events": _check_events,
    "labels": _check_labels,
    "transactions": _check_ids,
}
