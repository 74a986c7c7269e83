"""The six tables of a portfolio, in the one shape that every package agrees on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knockon.portfolio.money import Money


class Kind(StrEnum):
    """What a column holds. A missing value is NaN or NaT, never an empty string."""

    NUMBER = "number"
    CATEGORY = "category"
    TEXT = "text"
    DATE = "date"
    TIMESTAMP = "timestamp"

    @property
    def dtype(self) -> str:
        """The pandas dtype of such a column. Dates are at midnight, timestamps in naive UTC."""
        return _DTYPES.get(self, "str")


_DTYPES = {Kind.NUMBER: "float64", Kind.DATE: "datetime64[s]", Kind.TIMESTAMP: "datetime64[us]"}

Kinds = Mapping[str, Mapping[str, Kind]]
"""The kind of each column, by table and column name."""

ENTITY_TYPES = ("enterprise", "supplier", "lender", "person")
TYPE_SEPARATOR = ";"
"""Joins the types of an entity that has several, in the order of `ENTITY_TYPES`."""

_INDEXED_FOR_ONE_STRING = 10

SPLITS = ("train", "valid", "test")

RESERVED_RELATIONS = frozenset(
    {"reported", "had", "labelled", "made", "scored", "by", "has", "of", "similar_to"}
)
"""Relationship types that the graph uses for its own structure."""

RESERVED_COLUMNS = frozenset({"pd", "grade", "final_grade", "portfolio"})
INPUT_PREFIX = "input_"
"""Goes in front of an input column that is named like an output."""

TRUSTED = "trusted"
"""A column that labels have only where it was given: 1 for a label that is sure to be right."""

FROM_REGISTER = "from_register"
"""Names the public register that `enrich` took an entity, a statement or a relation from."""
REGISTER_COLUMNS = (FROM_REGISTER, "sec_cik", "gleif_lei")
"""What `enrich` keeps for its next run. They are text, and no features."""


@dataclass(frozen=True)
class Layout:
    """The named columns of a table. Any other column is a feature."""

    required: Mapping[str, Kind]
    optional: Mapping[str, Kind]

    @property
    def columns(self) -> dict[str, Kind]:
        return {**self.required, **self.optional}


LAYOUTS: Mapping[str, Layout] = {
    "entities": Layout(
        {"id": Kind.TEXT},
        {
            "type": Kind.CATEGORY,
            "name": Kind.TEXT,
            "region": Kind.CATEGORY,
            "industry": Kind.CATEGORY,
        },
    ),
    "statements": Layout({"id": Kind.TEXT, "date": Kind.DATE}, {"available": Kind.DATE}),
    "relations": Layout(
        {"source": Kind.TEXT, "target": Kind.TEXT, "type": Kind.CATEGORY},
        {
            "key": Kind.TEXT,
            "amount": Kind.NUMBER,
            "share": Kind.NUMBER,
            "start": Kind.DATE,
            "end": Kind.DATE,
            "receivable": Kind.NUMBER,
            "lgd": Kind.NUMBER,
            "beneficiary": Kind.TEXT,
        },
    ),
    "events": Layout(
        {"id": Kind.TEXT, "type": Kind.CATEGORY},
        {"key": Kind.TEXT, "date": Kind.DATE, "text": Kind.TEXT},
    ),
    "labels": Layout(
        {"id": Kind.TEXT, "label": Kind.NUMBER}, {"date": Kind.DATE, "split": Kind.CATEGORY}
    ),
    # `time` is a NUMBER instead where the source counts seconds.
    "transactions": Layout(
        {"id": Kind.TEXT, "time": Kind.TIMESTAMP},
        {
            "entity": Kind.TEXT,
            "amount": Kind.NUMBER,
            "label": Kind.NUMBER,
            "split": Kind.CATEGORY,
        },
    ),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Tables:
    """Validated tables. Row order carries no meaning.

    Each frame has a range index, all the named columns of its layout (missing where the user
    gave none) and then its feature columns. Column names and relation and event types are
    case-folded words joined by underscores. `share` and `lgd` are fractions of one.
    """

    entities: pd.DataFrame
    statements: pd.DataFrame
    relations: pd.DataFrame
    events: pd.DataFrame
    labels: pd.DataFrame
    transactions: pd.DataFrame
    kinds: Kinds
    synthetic: bool = False
    """Generated data. Reports say so, since its figures mean nothing."""
    money: Money = field(default_factory=Money)

    @classmethod
    def of(
        cls, frames: Mapping[str, pd.DataFrame], kinds: Kinds | None = None, **fields: Any
    ) -> Self:
        """Give trusted frames their full shape. This checks nothing: see `portfolio.files`.

        A feature that `kinds` leaves out is a number if its dtype is numeric, else a category.
        """
        all_kinds, shaped = {}, {}
        for table, layout in LAYOUTS.items():
            frame = frames.get(table, pd.DataFrame())
            inferred = {
                column: Kind.NUMBER if pd.api.types.is_numeric_dtype(dtype) else Kind.CATEGORY
                for column, dtype in frame.dtypes.items()
                if column not in layout.columns
            }
            all_kinds[table] = {**layout.columns, **inferred, **(kinds or {}).get(table, {})}
            shaped[table] = conform(frame, all_kinds[table])
        return cls(**shaped, kinds=all_kinds, **fields)

    def frames(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each table's name and frame, entities first."""
        return ((table, getattr(self, table)) for table in LAYOUTS)

    def features(self, table: str) -> dict[str, Kind]:
        """The columns of `table` that its layout does not name."""
        named = {*LAYOUTS[table].columns, *REGISTER_COLUMNS}
        return {column: kind for column, kind in self.kinds[table].items() if column not in named}


def conform(frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> pd.DataFrame:
    """`frame` with exactly these columns, in their dtypes, and a range index."""
    frame = frame.reset_index(drop=True)
    return pd.DataFrame(
        {
            column: frame[column].astype(kind.dtype)
            if column in frame
            else pd.Series(index=frame.index, dtype=kind.dtype)
            for column, kind in kinds.items()
        },
        index=frame.index,
        copy=False,
    )


def beside(frame: pd.DataFrame, **columns: Any) -> pd.DataFrame:
    """`frame` with further columns. `assign` warns where a frame has a hundred already."""
    return pd.concat([frame, pd.DataFrame(columns, frame.index, copy=False)], axis="columns")


def has_type(entities: pd.DataFrame, entity_type: str) -> pd.Series:
    """Which entities count `entity_type` among their types."""
    return entities["type"].str.contains(entity_type, regex=False)


def among(ids: pd.Series | pd.Index, others: pd.Series | pd.Index) -> np.ndarray:
    """`ids.isin(others)`, which pandas does ten times slower for Arrow strings."""
    if ids.dtype == others.dtype == "str":
        return np.array(pc.is_in(pa.array(ids), pa.array(others)))
    return pd.Index(others.unique()).get_indexer(ids) >= 0


def places(ids: pd.Series, index: pd.Index) -> np.ndarray:
    """The position of each id in the index, or -1.

    pandas keeps the index's hash table, but makes a Python string of each id. Arrow does neither.
    """
    if ids.dtype == index.dtype == "str" and len(ids) * _INDEXED_FOR_ONE_STRING > len(index):
        return np.array(pc.index_in(pa.array(ids), pa.array(index)).fill_null(-1), np.int64)
    return index.get_indexer(ids)


def for_each(rows: pd.DataFrame, by_id: pd.Series | pd.DataFrame) -> Any:
    """The values of each row's firm, which are missing for a firm that has none."""
    found = places(rows["id"], by_id.index)
    return by_id.reset_index(drop=True).reindex(found).set_axis(rows.index)
