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
from knockon.portfolio.files.names import FLAT, squash, to_name
from knockon.portfolio.files.options import map_option
from knockon.portfolio.files.problems import flag, pair, quote
from knockon.portfolio.files.sheet import Column, Sheet, Suggestion
from knockon.portfolio.tables import Kind, Layout
from knockon.portfolio.tables import among as is_among

MOST_SUGGESTED = 3
_PROBE = 200
_ANY_ID = frozenset[str]().union(*synonyms.IDS)
_ANY_DATE = frozenset[str]().union(*synonyms.DATES)
_LIKE_AN_ID = re.compile(r"(\w+_)?(id|no|nr|num|number|code|key|ref|name)")
_LIKE_AN_OUTCOME = re.compile(
    r"default|fail|bankrupt|insolv|distress|status|outcome|^(class|target|bad|goodbad|y)$"
)


@dataclass(frozen=True, eq=False)
class Setting:
    """What lies outside a sheet: the portfolio that it is appended to, and the other tables."""

    stored_ids: pd.Index | None = None
    has_statements: bool = False
    has_labels: bool = False
    has_events: bool = False
    positive: str | None = None


def best(columns: Iterable[Column], tiers: Sequence[frozenset[str]]) -> list[Column]:
    """The columns whose headers are in the first tier that has any."""
    columns = list(columns)
    return next(filter(None, ([c for c in columns if c.is_called(t)] for t in tiers)), [])


class Roles:
    """Gives roles to the columns of one sheet that are not `mapped`.

    One that is stored as a feature is `settled`: it stays one, and its role is only suggested.
    """

    def __init__(
        self,
        sheet: Sheet,
        table: str,
        layout: Layout,
        setting: Setting,
        mapped: Container[str],
        settled: Container[str],
    ) -> None:
        self._sheet, self._table, self._layout, self._setting = sheet, table, layout, setting
        self._mapped, self._settled = mapped, settled
        self._is_flat = table == FLAT and not layout.required
        self._named: dict[str, Column] = {}

    def given_to(self, named: dict[str, Column], unnamed: Column | None) -> dict[str, Column]:
        """The columns by name. An `unnamed` first column is the id of last resort."""
        self._named = dict(named)
        if self._table in ("relations", "transactions"):
            return self._with_unnamed(unnamed)
        dates = best((c for c in self._called(_ANY_DATE) if _has_dates(c)), synonyms.DATES)
        if "id" in self._layout.columns and "id" not in named:
            self._find_id(named.get("date") or (dates[0] if len(dates) == 1 else None), unnamed)
        if self._table == "events":
            for role, words in synonyms.OF_EVENTS.items():
                self._take_only(role, self._called(words))
        if "id" in self._named and "date" not in named:
            self._find_date(self._named["id"], dates)
        if "date" in self._named:
            filed = [c for c in self._called(synonyms.FILING_DATES) if _has_dates(c)]
            self._take_only("available", list(filter(_is_mostly_filled, filed)))
        self._take_only("name", self._called(synonyms.FIRM_NAMES))
        if "label" in self._layout.columns and "label" not in named:
            self._find_label()
        return self._with_unnamed(unnamed)

    def _find_id(self, date: Column | None, unnamed: Column | None) -> None:
        able = [c for c in self._free("name") if _may_be_id(c) and self._identifies(c, date)]
        ids = best(filter(self._is_stored, able), synonyms.IDS)
        if unnamed is None or (self._is_flat and len(ids) == 1 and _repeats(ids[0])):
            self._take_only("id", ids)
        if "id" not in self._named and unnamed is None:
            self._suggest("id", ids or best(able, synonyms.IDS) or able)

    def _identifies(self, column: Column, date: Column | None) -> bool:
        """In a flat table of loans, "Customer ID" is a feature: it repeats, and has no date."""
        ids = to_series(column.text())
        if not self._is_flat:
            return bool(2 * ids.count() >= len(ids))
        if ids.isna().any():
            return False
        return ids.is_unique if date is None else share_repeated([column, date]) <= 0.5

    def _is_stored(self, column: Column) -> bool:
        """Appended names, where the portfolio has numbers for ids, would double its firms."""
        stored = self._setting.stored_ids
        return stored is None or bool(is_among(to_series(column.text()), stored).any())

    def _find_date(self, id: Column, dates: list[Column]) -> None:
        """Where each firm has one row, "Year" may as well be a fact about it."""
        has_role = "date" in self._layout.columns
        needed = "date" in self._layout.required
        if self._table == "events" or not (has_role or self._table == "entities"):
            self._suggest("date", dates if has_role and "date" not in self._named else [])
            return
        repeats = _repeats(id)
        if has_role and (needed or repeats or self._setting.has_statements):
            self._take_only("date", dates)
        if "date" in self._named:
            return
        if not dates and (needed or repeats):
            dates = [c for c in self._free() if _has_dates(c) and not share_repeated([id, c])]
        if has_role:
            self._suggest("date", dates)
        elif repeats:
            as_statements = pair("--read", self._sheet.origin, "statements")
            self._suggest("date", dates, f" {as_statements}", table="statements")

    def _find_label(self) -> None:
        setting, is_own = self._setting, self._table == "labels"
        if setting.has_labels and not is_own:
            return
        hinted = {
            column: _values(column)
            for column in self._free()
            if column.is_called(synonyms.OUTCOMES) or _LIKE_AN_OUTCOME.search(squash(column.header))
        }
        known = [
            column
            for column, values in hinted.items()
            if None not in vocabulary.outcomes(values, setting.positive)
        ]
        if is_own or not setting.has_events:
            self._take_only("label", best(known, [synonyms.OUTCOMES]))
        binary = [column for column, values in hinted.items() if len(values) == 2]
        for column in binary[:MOST_SUGGESTED] if "label" not in self._named else ():
            positive = flag("--positive", vocabulary.likely_failure(hinted[column]))
            self._suggest("label", [column], "" if column in known else f" {positive}")

    def _free(self, *also: str) -> list[Column]:
        """The columns that are features so far, and those that are `also` to be had."""
        return [
            column
            for name, column in self._named.items()
            if name not in self._mapped and (name not in self._layout.columns or name in also)
        ]

    def _called(self, words: Container[str]) -> list[Column]:
        return [column for column in self._free() if column.is_called(words)]

    def _take_only(self, role: str, columns: list[Column]) -> None:
        if len(columns) != 1 or role not in self._layout.columns or role in self._named:
            return
        if not any(c is columns[0] and name in self._settled for name, c in self._named.items()):
            self._named = {role if c is columns[0] else n: c for n, c in self._named.items()}
            self._sheet.notes.append(f"{quote(columns[0].header)} is the {role}.")
            self._sheet.answers.setdefault("columns", {})[role] = columns[0].header
            self._sheet.suggestions[:] = [s for s in self._sheet.suggestions if s.name != role]

    def _suggest(self, role: str, columns: list[Column], more: str = "", table: str = "") -> None:
        for header in (column.header for column in columns[:MOST_SUGGESTED]):
            option = map_option(table or self._table, role, header)
            option = flag(f"--{role}", header) if self._is_flat else option
            self._sheet.suggestions.append(Suggestion(header, role, option + more))

    def _with_unnamed(self, unnamed: Column | None) -> dict[str, Column]:
        if unnamed is not None and "id" in self._layout.columns and "id" not in self._named:
            self._sheet.notes.append("The unnamed first column is the id.")
            return {"id": unnamed, **self._named}
        if unnamed is not None:
            self._sheet.notes.append("Left out the unnamed first column.")
        return self._named


def share_repeated(columns: Iterable[Column]) -> float:
    """How many of the rows agree with an earlier one in all these columns."""
    rows = pd.DataFrame({at: to_series(column.text()) for at, column in enumerate(columns)})
    return float(rows.duplicated().sum() / max(1, len(rows)))


def _may_be_id(column: Column) -> bool:
    return column.is_called(_ANY_ID) or bool(_LIKE_AN_ID.fullmatch(to_name(column.header)))


def _repeats(column: Column) -> bool:
    return not to_series(column.text()).dropna().is_unique


def _has_dates(column: Column) -> bool:
    """Most cells are, so that the rest are reported. A `Year` of 1, 2 and 3 is a feature."""
    text = column.first(_PROBE).text()
    return bool(2 * read_dates(text, Kind.DATE).readable().sum() > len(text) or not len(text))


def _is_mostly_filled(column: Column) -> bool:
    """A "Filing date" that few firms have is more likely that of a bankruptcy."""
    return bool(2 * filled(column.text()).sum() > len(column.cells))


def _values(column: Column) -> list[str]:
    """The distinct values, with the rarest last."""
    text = column.text()
    text = blank(text, among(text, NO_VALUE))
    return to_series(text.filter(filled(text))).value_counts().index.tolist()
