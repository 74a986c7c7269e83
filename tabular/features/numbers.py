"""A firm's own numbers: its columns, its latest statement, their ratios and their changes."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from portfolio.snapshot import Snapshot
from portfolio.tables import Kind
from tabular.features import keys
from tabular.features.ratios import ratios
from tabular.features.states import Columns, States

LARGEST = 1e30
"""Values are clipped to this size, so that they and their sums fit in float32."""


def columns_of(snapshot: Snapshot, table: str, *kinds: Kind) -> dict[str, pd.Series]:
    """The feature columns of these kinds, in the order of their names."""
    frame, features = getattr(snapshot, table), snapshot.features(table)
    return {name: frame[name] for name in sorted(features) if features[name] in kinds}


def _numbers(snapshot: Snapshot, table: str) -> dict[str, np.ndarray]:
    columns = columns_of(snapshot, table, Kind.NUMBER)
    return {name: column.to_numpy().clip(-LARGEST, LARGEST) for name, column in columns.items()}


def _dates(snapshot: Snapshot, table: str) -> dict[str, np.ndarray]:
    columns = columns_of(snapshot, table, Kind.DATE, Kind.TIMESTAMP)
    return {name: keys.days(column, keys.ALWAYS) for name, column in columns.items()}


class Numbers(BaseModel):
    today: int
    """The day from which undated states count ages: the latest that training rows mention."""

    @classmethod
    def fit(cls, train: States) -> Self:
        days = _dates(train.snapshot, "entities").values()
        return cls(today=max((int(day[train.entity].max()) for day in days), default=keys.ALWAYS))

    def columns(self, states: States) -> Columns:
        yield from self._of_entities(states)
        if len(states.snapshot.statements):
            yield from _of_statements(states)

    def _of_entities(self, states: States) -> Columns:
        numbers = _numbers(states.snapshot, "entities")
        for name, values in numbers.items():
            yield f"entities.{name}", values[states.entity]
        for name, values in ratios(numbers):
            yield f"entities.{name}", values[states.entity]
        undated = states.day == keys.UNDATED
        for name, day in _dates(states.snapshot, "entities").items():
            age = keys.years_between(day[states.entity], np.where(undated, self.today, states.day))
            # A date that lies ahead, such as that of a dissolution, was not known yet.
            yield f"entities.{name}.years_ago", np.where(undated | (age >= 0), age, np.nan)


def _of_statements(states: States) -> Columns:
    now, before = states.statement, states.filings.year_before(states.keys)

    def years_ago(day: np.ndarray) -> np.ndarray:
        return keys.years_between(keys.take(day, now, keys.ALWAYS), states.day)

    yield "statements.date.years_ago", years_ago(states.filings.dates)
    for name, day in _dates(states.snapshot, "statements").items():
        yield f"statements.{name}.years_ago", years_ago(day)

    numbers = _numbers(states.snapshot, "statements")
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
