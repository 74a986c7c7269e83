"""Entity types and category columns, as one indicator for each common value."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import ENTITY_TYPES, Kind, has_type
from knockon.tabular.features import keys
from knockon.tabular.features.numbers import columns_of
from knockon.tabular.features.spelling import codes_of, unified
from knockon.tabular.features.states import Columns, StateRows

MOST_VALUES = 24
FEWEST_FIRMS = 5
"""A value that fewer training firms share would identify them rather than describe them."""


def common_values(values: pd.Series, firms: np.ndarray, most: int) -> list[str]:
    """The values that the most firms have, in alphabetical order."""
    pairs = pd.DataFrame({"value": unified(values).array, "firm": firms}).drop_duplicates()
    counts = pairs.groupby("value").size().sort_values(ascending=False, kind="stable")
    return sorted(counts[counts >= FEWEST_FIRMS].index[:most])


def type_columns(states: StateRows) -> Columns:
    for name in ENTITY_TYPES:
        yield (
            f"entities.type={name}",
            has_type(states.snapshot.entities, name).to_numpy()[states.entity],
        )


def first_types(states: StateRows) -> np.ndarray:
    """The index into ENTITY_TYPES of each state's first type."""
    flags = [has_type(states.snapshot.entities, name) for name in ENTITY_TYPES]
    return np.argmax(flags, axis=0).astype(np.int8)[states.entity]


class Categories(BaseModel):
    values: dict[str, dict[str, list[str]]]
    """By table and column. Any other value, and a missing one, sets no indicator."""

    @classmethod
    def fit(cls, train: StateRows) -> Self:
        values = {}
        for table in ("entities", "statements"):
            rows = train.rows(table)
            values[table] = {
                name: common_values(
                    column.iloc[rows[rows >= 0]], train.entity[rows >= 0], MOST_VALUES
                )
                for name, column in _categories(train.snapshot, table).items()
            }
        return cls(values=values)

    def columns(self, states: StateRows) -> Columns:
        for table, columns in self.values.items():
            present = getattr(states.snapshot, table)
            for name, values in columns.items():
                codes = codes_of(present.get(name, pd.Series(dtype="str")), values, states.literal)
                codes = keys.take(codes, states.rows(table), -1)
                for code, value in enumerate(values):
                    yield f"{table}.{name}={value}", codes == code


def _categories(snapshot: Snapshot, table: str) -> dict[str, pd.Series]:
    named = ("industry", "region") if table == "entities" else ()
    return {
        **{name: snapshot.entities[name] for name in named},
        **columns_of(snapshot, table, Kind.CATEGORY),
    }
