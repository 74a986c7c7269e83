"""A set of states, and the columns that are computed over it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.features import keys
from knockon.tabular.features.filings import Filings
from knockon.tabular.features.keys import Ints

Columns = Iterator[tuple[str, np.ndarray]]
"""Features by name, made one at a time. Each has a value for every state."""


@dataclass(frozen=True, eq=False)
class StateRows:
    """Some states of a snapshot, for each of which a row of features is to be made."""

    snapshot: Snapshot
    filings: Filings
    keys: Ints  # sorted and distinct
    literal: bool = False  # whether a category's value counts only in its trained spelling

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def entity(self) -> Ints:
        return keys.owner_of(self.keys)

    @cached_property
    def day(self) -> Ints:
        return keys.day_of(self.keys)

    @cached_property
    def statement(self) -> Ints:
        return self.filings.latest(self.keys)

    def rows(self, table: str) -> Ints:
        """Each state's row of "entities" or of "statements", or -1."""
        return self.entity if table == "entities" else self.statement


def keys_of(snapshot: Snapshot, observations: pd.DataFrame) -> Ints:
    entity = snapshot.positions(observations["id"])
    if (entity < 0).any():
        unknown = observations["id"].to_numpy()[entity < 0][0]
        raise InputError(f"There is no entity {unknown!r} in this portfolio.")
    return keys.pack(entity, keys.days(observations["moment"], keys.UNDATED))
