"""The one order of a table's rows, however they were read: by their entity, then by content."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from knockon.portfolio.tables import LAYOUTS

OWNER = dict.fromkeys(LAYOUTS, "id") | {"relations": "source", "transactions": "entity"}
"""The column that names the entity from which a row hangs in the graph."""


def in_order(table: str, parts: Sequence[pd.DataFrame], without: ArrayLike = ()) -> pd.DataFrame:
    """The rows of `parts`, which have the same columns, less those at these positions.

    It goes column by column, so that it needs little more memory than its result.
    """
    columns = parts[0].columns
    keys = dict.fromkeys([OWNER[table], *LAYOUTS[table].columns, *sorted(columns)])
    stacked = pa.concat_tables(
        pa.table({name: pa.array(part[name]) for name in columns}) for part in parts
    )
    order = pc.sort_indices(stacked, [(key, "ascending") for key in keys]).to_numpy()
    order = order[~np.isin(order, without)].astype(np.int64)
    return pd.DataFrame(
        {name: pd.concat([part[name] for part in parts]).array.take(order) for name in columns},
        copy=False,
    )
