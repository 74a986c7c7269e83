"""A firm's own numbers: its columns, its latest statement, their ratios and their changes."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from knockon.portfolio.codes import codes_in, is_plain_code, written
from knockon.portfolio.periods import MONTHS, is_flow
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind
from knockon.tabular.features import keys
from knockon.tabular.features.ratios import ratios
from knockon.tabular.features.states import Columns, StateRows

LARGEST = 1e30
"""Values are clipped to this size, so that they and their sums fit in float32."""


class SpecialCodes(BaseModel):
    """One table's codes, such as -9999. Each is a class of its own, and the amount is missing."""

    codes: dict[str, list[float]] = {}
    unsigned: list[str] = []
    """The columns without a negative amount. In them, even a new code is known for one."""

    @classmethod
    def fit(cls, columns: Iterable[tuple[str, np.ndarray]]) -> Self:
        codes, unsigned = {}, []
        for name, values in columns:
            if found := codes_in(values):
                codes[name] = found
            if (values >= 0).any() and np.isin(values[values < 0], found).all():
                unsigned.append(name)
        return cls(codes=codes, unsigned=unsigned)

    def amounts(self, name: str, values: np.ndarray) -> np.ndarray:
        """The column, with NaN in place of its codes."""
        coded = np.isin(values, self.codes.get(name, []))
        if name in self.unsigned:
            coded[values < 0] |= is_plain_code(values[values < 0])
        return np.where(coded, np.nan, values) if coded.any() else values


def columns_of(snapshot: Snapshot, table: str, *kinds: Kind) -> dict[str, pd.Series]:
    """The feature columns of these kinds, in the order of their names. `months` is none."""
    frame, features = getattr(snapshot, table), snapshot.features(table)
    if table == "statements":
        features.pop(MONTHS, None)
    return {name: frame[name] for name in sorted(features) if features[name] in kinds}


def numbers_of(snapshot: Snapshot, table: str) -> dict[str, np.ndarray]:
    columns = columns_of(snapshot, table, Kind.NUMBER)
    return {name: column.to_numpy().clip(-LARGEST, LARGEST) for name, column in columns.items()}


def on_yearly_footing(numbers: dict[str, np.ndarray], to_year: np.ndarray) -> dict[str, np.ndarray]:
    return {name: values * to_year if is_flow(name) else values for name, values in numbers.items()}


def _dates(snapshot: Snapshot, table: str) -> dict[str, np.ndarray]:
    columns = columns_of(snapshot, table, Kind.DATE, Kind.TIMESTAMP)
    return {name: keys.days(column, keys.ALWAYS) for name, column in columns.items()}


class Numbers(BaseModel):
    today: int
    """The day from which undated states count ages: the latest that training rows mention."""
    special: dict[str, SpecialCodes] = {}
    """By table."""

    @classmethod
    def fit(cls, train: StateRows) -> Self:
        days = _dates(train.snapshot, "entities").values()
        today = max((int(day[train.entity].max()) for day in days), default=keys.ALWAYS)
        special = {}
        for table in ("entities", "statements"):
            rows = keys.distinct(train.rows(table))
            columns = columns_of(train.snapshot, table, Kind.NUMBER).items()
            special[table] = SpecialCodes.fit(
                (name, each.to_numpy()[rows[rows >= 0]].clip(-LARGEST, LARGEST))
                for name, each in columns
            )
        return cls(today=today, special=special)

    def columns(self, states: StateRows) -> Columns:
        yield from self._of_entities(states)
        yield from _of_statements(states, self._amounts(states.snapshot, "statements"))

    def classes(self, states: StateRows) -> Columns:
        """An indicator for each special code."""
        for table, special in self.special.items():
            numbers = numbers_of(states.snapshot, table) if special.codes else {}
            for name, codes in special.codes.items():
                values = keys.take(numbers.get(name, np.empty(0)), states.rows(table))
                for code in codes:
                    yield f"{table}.{name}={written(code)}", values == code

    def _amounts(self, snapshot: Snapshot, table: str) -> dict[str, np.ndarray]:
        special, numbers = self.special.get(table, SpecialCodes()), numbers_of(snapshot, table)
        return {name: special.amounts(name, values) for name, values in numbers.items()}

    def _of_entities(self, states: StateRows) -> Columns:
        numbers = self._amounts(states.snapshot, "entities")
        for name, values in numbers.items():
            yield f"entities.{name}", values[states.entity]
        for name, values in ratios(numbers):
            yield f"entities.{name}", values[states.entity]
        undated = states.day == keys.UNDATED
        for name, day in _dates(states.snapshot, "entities").items():
            age = keys.years_between(day[states.entity], np.where(undated, self.today, states.day))
            # A date that lies ahead, such as that of a dissolution, was not known yet.
            yield f"entities.{name}.years_ago", np.where(undated | (age >= 0), age, np.nan)


def _of_statements(states: StateRows, reported: dict[str, np.ndarray]) -> Columns:
    now, before = states.statement, states.filings.year_before(states.keys)

    def years_ago(day: np.ndarray) -> np.ndarray:
        return keys.years_between(keys.take(day, now, keys.ALWAYS), states.day)

    yield "statements.date.years_ago", years_ago(states.filings.dates)
    for name, day in _dates(states.snapshot, "statements").items():
        yield f"statements.{name}.years_ago", years_ago(day)

    numbers = on_yearly_footing(reported, states.filings.to_year)
    if (
        not states.filings.by_months
        and states.snapshot.kinds["statements"].get(MONTHS) is Kind.NUMBER
    ):
        numbers[MONTHS] = states.snapshot.statements[MONTHS].to_numpy()
    for name, values in numbers.items():
        new, old = keys.take(values, now), keys.take(values, before)
        yield f"statements.{name}", new
        # Growth between -1 and 1, which stays meaningful through zero and for losses.
        size = np.abs(new) + np.abs(old)
        yield f"growth.{name}", (new - old) / np.where(size == 0, 1, size)
    for name, values in ratios(numbers):
        new = keys.take(values, now)
        yield f"ratio.{name}", new
        yield f"change.{name}", new - keys.take(values, before)
