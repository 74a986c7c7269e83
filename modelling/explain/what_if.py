"""Giving a firm other values than it has. Ratios and changes are then worked out afresh."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from knockon.evaluation.drift import Histogram
from knockon.modelling.explain.case import Case
from knockon.portfolio.errors import InputError
from knockon.portfolio.files.names import to_name
from knockon.portfolio.files.numbers import read_numbers
from knockon.portfolio.tables import Kind
from knockon.portfolio.timeline.asof import usable_from
from knockon.tabular.features.numbers import LARGEST
from knockon.tabular.features.ratios import ALIASES, DIFFERENCES, RATIOS
from knockon.tabular.features.signs import MAY_BE_NEGATIVE, standard_name

_MULTIPLES = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
_BALANCE = {"total_assets": 1, "total_liabilities": -1}
_ITEMS = {item for items in (*RATIOS, *DIFFERENCES.values()) for item in items}
_CHANGE = re.compile(r"[-+−].*%")
LARGEST_SHARE = 1.5
"""A column holds shares of one if eight values in ten are no larger than this."""


def supposing(case: Case, typed: Mapping[str, str | float]) -> tuple[Case, list[dict[str, Any]]]:
    """The case with these values, and each change as its `column`, `from` and `to`.

    A statement's column is changed in the newest statement that the case knows. Reported equity
    follows assets and liabilities, unless it is given too.
    """
    editor = _Editor(case)
    for name, value in typed.items():
        text = value if isinstance(value, str) else np.format_float_positional(value, trim="-")
        editor.type_in(to_name(name), text.strip())
    editor.balance()
    return case.changed(**editor.tables), list(editor.changes.values())


def number_typed(text: str, old: float) -> float | None:
    """1,200.5 or 1.200,5 or (300) or 12% or 2.5m; or a change, such as +20%. None if it is none."""
    digits, unit = re.fullmatch(  # type: ignore[union-attr]
        rf"(.*?)\s*({'|'.join(_MULTIPLES)})?", text, re.IGNORECASE | re.DOTALL
    ).groups()
    readings = read_numbers(pa.array([digits or None], pa.large_string())).by_convention
    value = next((float(v[0]) for v in (readings["."], readings[","]) if np.isfinite(v[0])), None)
    if value is None or (unit and "%" in digits):
        return None
    if _CHANGE.fullmatch(text):
        return old + abs(old) * value
    return value * _MULTIPLES.get((unit or "").lower(), 1)


class _Editor:
    def __init__(self, case: Case) -> None:
        self._case, snapshot = case, case.snapshot
        self.tables = {
            "statements": snapshot.statements.copy(),
            "entities": snapshot.entities.copy(),
        }
        self.changes: dict[str, dict[str, Any]] = {}
        sectors = {"region": Kind.CATEGORY, "industry": Kind.CATEGORY}
        self._columns = {
            column: (table, kind)
            for table, extra in (("entities", sectors), ("statements", {}))
            for column, kind in (snapshot.features(table) | extra).items()
            if kind in (Kind.NUMBER, Kind.CATEGORY, Kind.TEXT)
            and column not in case.scorer.saved.study.exclude
        }
        filed = snapshot.statements[snapshot.statements["id"] == case.firm]
        filed = filed.assign(available=usable_from(filed))
        known = filed[~(filed["available"] > case.moment)].sort_values(["date", "available"])
        self._rows = {"entities": [case.entity.name], "statements": known.index[-1:].tolist()}

    def type_in(self, column: str, text: str) -> None:
        if column in self._case.scorer.saved.study.exclude:
            raise InputError(f"The model was trained without {column}, so it cannot move the PD.")
        if column not in self._columns:
            close = get_close_matches(column, self._columns, n=3)
            hint = f"Did you mean {' or '.join(close)}?" if close else self._listed()
            raise InputError(f"There is no column {column!r} that can be changed. {hint}")
        table, kind = self._columns[column]
        if not self._rows[table]:
            raise InputError(f"{self._case.firm!r} has no statement in which to change {column}.")
        if kind is Kind.NUMBER:
            self._set(column, self._number(column, text))
        else:
            self._set(column, self._category(column, text) if kind is Kind.CATEGORY else text)

    def balance(self) -> None:
        shift = sum(
            sign * (change["to"] - change["from"])
            for item, sign in _BALANCE.items()
            if (change := self.changes.get(item)) and isinstance(change["from"], float)
        )
        for equity in ("equity", *ALIASES["equity"]):
            reported = self._columns.get(equity, ("", None))[1] is Kind.NUMBER
            if shift and reported and equity not in self.changes and self._old(equity) is not None:
                self._set(equity, self._old(equity) + shift)

    def _listed(self) -> str:
        return f"There are: {', '.join(sorted(self._columns))}."

    def _number(self, column: str, text: str) -> float:
        old = self._old(column)
        value = number_typed(text, np.nan if old is None else old)
        if value is None:
            raise InputError(
                f"{column} takes a number such as 1,200 or 2.5m, or a change such as +20%,"
                f" not {text!r}."
            )
        if _CHANGE.fullmatch(text):
            if not old:
                raise InputError(
                    f"{self._case.firm!r} has no {column} to change by {text}. Give the new value."
                )
        elif "%" in text and not self._holds_shares(column):
            raise InputError(
                f"{column} does not hold shares of one, so {text} is no value for it. Write "
                f"+{text} or -{text} for a change, or give the new value as a number."
            )
        elif text.startswith("+"):
            raise InputError(
                f"{column}={text} could be a new value or a rise. Give the new value without a "
                "sign, or the rise in per cent, such as +20%."
            )
        if abs(value) > LARGEST:
            raise InputError(f"{text} is too large for {column}.")
        if value < 0 and not self._may_be_negative(column):
            raise InputError(
                f"{column}={text} would make it {value:,.6g}, and it is never negative. Give a "
                "new value of 0 or more, or a fall of at most 100%, such as -20%."
            )
        return value

    def _holds_shares(self, column: str) -> bool:
        if standard_name(column) in _ITEMS:
            return False
        trained = self._trained(column)
        usual = np.abs(trained.edges if trained else self._values(column))
        return bool(len(usual) and usual.max() <= LARGEST_SHARE)

    def _may_be_negative(self, column: str) -> bool:
        """A standard item by what it is, and any other column by the values that it has had."""
        item, trained = standard_name(column), self._trained(column)
        if item in MAY_BE_NEGATIVE or (self._old(column) or 0) < 0:
            return True
        if item in _ITEMS:
            return False
        if trained:
            return trained.span is None or trained.span[0] < 0
        return bool((self._values(column) < 0).any())

    def _trained(self, column: str) -> Histogram | None:
        return self._case.scorer.saved.baseline.features.get(f"{self._columns[column][0]}.{column}")

    def _values(self, column: str) -> np.ndarray:
        return getattr(self._case.snapshot, self._columns[column][0])[column].dropna().to_numpy()

    def _category(self, column: str, text: str) -> str:
        known = self._case.scorer.encoder.categories.values[self._columns[column][0]].get(
            column, []
        )
        for value in known:
            if value.casefold() == text.casefold():
                return value
        values = ", ".join(known) or "none"
        raise InputError(f"The model knows no {column} {text!r}. It knows: {values}.")

    def _old(self, column: str) -> Any:
        table = self._columns[column][0]
        values = getattr(self._case.snapshot, table).loc[self._rows[table], column].tolist()
        return None if not values or pd.isna(values[0]) else values[0]

    def _set(self, column: str, value: float | str) -> None:
        table = self._columns[column][0]
        self.tables[table].loc[self._rows[table], column] = value
        self.changes[column] = {"column": column, "from": self._old(column), "to": value}
