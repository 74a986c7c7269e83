"""What models and solvers see of a portfolio: typed columns, and no database."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.portfolio.tables import Tables, places


class Days(NamedTuple):
    """See `portfolio.timeline.days`. All are None where nothing has a date."""

    record_end: pd.Timestamp | None
    result: pd.Timestamp | None
    relations: pd.Timestamp | None

    def as_text(self) -> dict[str, str | None]:
        return {name: day and day.date().isoformat() for name, day in self._asdict().items()}

    @classmethod
    def from_text(cls, days: dict[str, str | None]) -> Self:
        return cls(**{name: day and pd.Timestamp(day) for name, day in days.items()})


@dataclass(frozen=True, eq=False, kw_only=True)
class Snapshot(Tables):
    """One finished revision of a portfolio, or a subgraph of it. Entities are sorted by id.

    `moment` is the day that `portfolio.timeline.asof.as_of` cut it at; None is the whole record.
    In a subgraph, `focus` holds the ids that were selected; the rest are their counterparties.
    Where a study has redefined what a default is, `recorded` is the snapshot as the user gave it.
    """

    portfolio: str = ""
    revision: int = 0
    loaded: pd.Timestamp = field(default_factory=lambda: pd.Timestamp.today().normalize())
    moment: pd.Timestamp | None = None
    focus: pd.Index | None = None
    days: Days | None = None
    recorded: "Snapshot | None" = None

    @classmethod
    def from_tables(cls, tables: Tables) -> "Snapshot":
        """The snapshot that loading `tables` and reading them back would give."""
        frames = dict(tables.frames())
        frames["entities"] = tables.entities.sort_values("id")
        return cls.of(frames, tables.kinds, synthetic=tables.synthetic, money=tables.money)

    def positions(self, ids: pd.Series) -> NDArray[np.int64]:
        """The row of `entities` that each id names, or -1."""
        return places(ids, self._ids)

    def fingerprint(self) -> str:
        """A hash of the tables' content, whatever the order of their rows and columns."""
        digest = hashlib.sha256()
        for table, rows in self.frames():
            filled = sorted(rows.columns[rows.notna().any()])
            digest.update(repr((table, filled)).encode())
            if filled:
                hashes = pd.util.hash_pandas_object(rows[filled], index=False)
                digest.update(np.sort(hashes).tobytes())
        return digest.hexdigest()

    @cached_property
    def _ids(self) -> pd.Index:
        return pd.Index(self.entities["id"])


def once_each(find: Callable[[Snapshot], pd.DataFrame]) -> Callable[[Snapshot], pd.DataFrame]:
    """A snapshot never changes, so what `find` makes of it is kept for as long as it lives."""
    found: WeakKeyDictionary[Snapshot, pd.DataFrame] = WeakKeyDictionary()

    @wraps(find)
    def kept(snapshot: Snapshot) -> pd.DataFrame:
        if snapshot not in found:
            found[snapshot] = find(snapshot)
        return found[snapshot].copy(deep=False)

    return kept
