"""A table's id, date, outcome and name, under everyday headers.

A header alone is not enough: the cells must fit the role too. What is in doubt is suggested.
"""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from knockon.portfolio.files import synonyms, vocabulary
from knockon.portfolio.files.cells import NO_VALUE, among, blank, filled, to_series
from knockon.portfolio.files.dates import read_dates
from knockon.portfolio.files.names import squash, to_name
from knockon.portfolio.files.problems import flag, quote
from knockon.portfolio.files.sheet import Column, Sheet
from knockon.portfolio.tables import LAYOUTS, Kind, Layout
from knockon.portfolio.tables import among as is_among

MOST_SUGGESTED = 3
_PROBE = 200
_LIKE_AN_ID = re.compile(r"(\w+_)?(id|no|nr|num|number|code|key|ref|name)")
_LIKE_AN_OUTCOME = re.compile(
    r"default|fail|bankrupt|insolv|distress|status|outcome|^(class|target|bad|goodbad|y)$"
)


@dataclass(frozen=True, eq=False)
class Setting:
    """What lies outside a sheet: the portfolio that it is appended to, and the other tables."""

    stored_ids: pd.Index | None = None
    has_statements: bool = False
    has_outcomes: bool = False
    positive: str | None = None


def best(columns: Iterable[Column], tiers: Sequence[frozenset[str]]) -> list[Column]:
    """The columns whose headers are in the first tier that has any."""
    columns = list(columns)
    return next(filter(None, ([c for c in columns if c.is_called(t)] for t in tiers)), [])


class Roles:
    """Gives roles to the columns of one sheet, of which the `kept` ones have their names."""

    def __init__(
        self, sheet: Sheet, table: str, layout: Layout, kept: Container[str], setting: Setting
    ) -> None:
        self._sheet, self._table, self._layout = sheet, table, layout
        self._kept, self._setting = kept, setting
        self._is_flat = table not in LAYOUTS

    def given_to(self, named: dict[str, Column], unnamed: Column | None) -> dict[str, Column]:
        """The columns by name. An `unnamed` first column is the id of last resort."""
        self._named = dict(named)
        if self._table in ("relations", "transactions"):
            return self._with_unnamed(unnamed)
        if "id" in self._layout.columns:
            self._find_id_and_date(unnamed)
        for role, words in synonyms.OF_EVENTS.items() if self._table == "events" else ():
            self._take_only(role, best(self._free(), [words]))
        self._take_only("name", best(self._free(), [synonyms.FIRM_NAMES]))
        if "label" in self._layout.columns and "label" not in self._named:
            self._find_label()
        return self._with_unnamed(unnamed)

    def _find_id_and_date(self, unnamed: Column | None) -> None:
        dated = "date" in self._layout.columns and "date" not in self._named
        dates = (
            [c for c in self._free() if c.is_called(_ANY_DATE) and _has_dates(c)] if dated else []
        )
        dates = best(dates, synonyms.DATES)
        date = self._named.get("date") or (dates[0] if len(dates) == 1 else None)
        if "id" not in self._named:
            free = [column for column in self._free("name") if column.is_called(_ANY_ID)]
            ids = best((c for c in free if self._identifies(c, date)), synonyms.IDS)
            if unnamed is None or (self._is_flat and len(ids) == 1 and _repeats(ids[0])):
                self._take_only("id", ids)
            if "id" not in self._named and unnamed is None:
                self._suggest("id", ids or free or self._like_ids())
        id = self._named.get("id")
        needed = "date" in self._layout.required or self._setting.has_statements
        if self._table != "events" and id is not None and (needed or _repeats(id)):
            self._take_only("date", dates)
        if id is not None and "date" not in self._named:
            self._suggest("date", dates)

    def _identifies(self, column: Column, date: Column | None) -> bool:
        """In a flat table of loans, "Customer ID" is a feature: it repeats, and has no date."""
        ids = to_series(column.text())
        if (stored := self._setting.stored_ids) is not None and not is_among(ids, stored).any():
            return False
        if not self._is_flat:
            return bool(2 * ids.count() >= len(ids))
        if ids.isna().any():
            return False
        if date is None:
            return ids.is_unique
        return bool(pd.DataFrame({0: ids, 1: to_series(date.text())}).duplicated().mean() <= 0.5)

    def _like_ids(self) -> list[Column]:
        alike = (c for c in self._free() if _LIKE_AN_ID.fullmatch(to_name(c.header)))
        return [c for c in alike if not self._is_flat or not _repeats(c)]

    def _find_label(self) -> None:
        if self._setting.has_outcomes and self._table != "labels":
            return
        hinted = {
            column: _values(column)
            for column in self._free()
            if column.is_called(synonyms.OUTCOMES) or _LIKE_AN_OUTCOME.search(squash(column.header))
        }
        known = [
            column
            for column, values in hinted.items()
            if None not in vocabulary.outcomes(values, self._setting.positive)
        ]
        self._take_only("label", best(known, [synonyms.OUTCOMES]))
        for column, values in list(hinted.items())[:MOST_SUGGESTED]:
            if "label" not in self._named and len(values) == 2:
                positive = "" if column in known else f" {flag('--positive', values[-1])}"
                self._suggest("label", [column], positive)

    def _free(self, *also: str) -> list[Column]:
        """The columns that are features so far, and those that are `also` to be had."""
        return [
            column
            for name, column in self._named.items()
            if name not in self._kept and (name not in self._layout.columns or name in also)
        ]

    def _take_only(self, role: str, columns: list[Column]) -> None:
        if len(columns) == 1 and role in self._layout.columns and role not in self._named:
            self._named = {role if c is columns[0] else n: c for n, c in self._named.items()}
            self._sheet.notes.append(f"{quote(columns[0].header)} is the {role}.")
            self._sheet.answers.setdefault("columns", {})[role] = columns[0].header

    def _suggest(self, role: str, columns: list[Column], more: str = "") -> None:
        for column in columns[:MOST_SUGGESTED]:
            self._sheet.suggest(self._table, role, column, more)

    def _with_unnamed(self, unnamed: Column | None) -> dict[str, Column]:
        if unnamed is not None and "id" in self._layout.columns and "id" not in self._named:
            self._sheet.notes.append("The unnamed first column is the id.")
            return {"id": unnamed, **self._named}
        if unnamed is not None:
            self._sheet.notes.append("Left out the unnamed first column.")
        return self._named


_ANY_ID = frozenset().union(*synonyms.IDS)
_ANY_DATE = frozenset().union(*synonyms.DATES)


def _repeats(column: Column) -> bool:
    return not to_series(column.text()).dropna().is_unique


def _has_dates(column: Column) -> bool:
    """Most cells are, so that the rest are reported. A `Year` of 1, 2 and 3 is a feature."""
    text = column.text()[:_PROBE]
    return bool(2 * read_dates(text, Kind.DATE).readable().sum() > len(text) or not len(text))


def _values(column: Column) -> list[str]:
    """The distinct values, with the rarest last."""
    text = column.text()
    text = blank(text, among(text, NO_VALUE))
    return to_series(text.filter(filled(text))).value_counts().index.tolist()
