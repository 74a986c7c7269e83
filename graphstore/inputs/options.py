"""What the user, and the store, can tell the reader about the input."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from graphstore.tables import Kind, Kinds


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    id: str | None = None
    date: str | None = None
    label: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    positive: str | None = None


@dataclass(frozen=True, eq=False)
class Stored:
    """What a portfolio already holds, when input is appended to it."""

    ids: pd.Index
    kinds: Kinds
