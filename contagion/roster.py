"""The entities of an analysis as row numbers, and what is given about them by id."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from knockon.contagion.arrays import Numbers, Positions
from knockon.contagion.gaps import listed
from knockon.portfolio import exposure
from knockon.portfolio.errors import InputError, NotFound


class Roster(ABC):
    """`entities` has at least `id`, `name`, `standing` and `in_default`."""

    entities: pd.DataFrame

    @property
    @abstractmethod
    def moment(self) -> pd.Timestamp | None:
        """The day of a result."""

    @property
    @abstractmethod
    def synthetic(self) -> bool: ...

    @property
    def size(self) -> int:
        return len(self.entities)

    @cached_property
    def ids(self) -> pd.Index:
        return pd.Index(self.entities["id"])

    def column(self, name: str) -> np.ndarray:
        return self.entities[name].to_numpy()

    def rows_of(self, ids: ArrayLike, named_by: str) -> Positions:
        """The row of each id. `named_by` begins the message about those that do not exist."""
        rows = self.ids.get_indexer(ids)
        if (rows < 0).any():
            raise NotFound(
                f"{named_by} names {listed(np.asarray(ids)[rows < 0])}, which the portfolio does"
                " not have. Ids are text, and must match those of the entities table exactly."
            )
        return rows

    def ids_at(self, rows: ArrayLike) -> pd.api.extensions.ExtensionArray:
        """The id in each row, and a missing value for -1."""
        return self.ids.array.take(np.asarray(rows, np.int64), allow_fill=True)

    def aligned(self, pds: pd.Series) -> Numbers:
        """Each entity's PD, from PDs indexed by id. It is missing where none is given."""
        if pds.index.has_duplicates:
            repeated = listed(pds.index[pds.index.duplicated()])
            raise InputError(f"There is more than one PD for {repeated}. Keep one row for each id.")
        impossible = pds.index[(pds < 0) | (pds > 1)]
        if len(impossible):
            raise InputError(
                f"The PD of {listed(impossible)} is not between 0 and 1. Write 2% as 0.02."
            )
        values = np.full(self.size, np.nan)
        values[self.rows_of(pds.index, "The table of PDs")] = pds.to_numpy(np.float64)
        return values

    def in_use(self, pds: pd.Series) -> pd.Series:
        """Those of a model's PDs, indexed by id, that standing leaves in use."""
        standings = self.entities["standing"].set_axis(self.ids)
        return exposure.pds_in_use(standings, pd.Series(self.aligned(pds), self.ids)).dropna()
