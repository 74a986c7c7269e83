"""A score's reasons in the graph. They quote figures, which can change while its PD does not.

Beside its `reasons`, a `:Score` has their `CHECKSUM`, so that a comparison need not read them.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import NDArray

from knockon.graphstore.columns import BATCH_ROWS
from knockon.graphstore.connection import Store

CHECKSUM = "_reasons"
_BITS_BEYOND_A_FLOAT = 11

Reasons = Sequence[list[str] | None]


def listed(scores: pd.DataFrame) -> Reasons:
    """The columns `reason_1` and so on, as one list for each row."""
    reasons = scores.filter(regex=r"^reason_\d$").to_numpy()
    return [[reason for reason in row if isinstance(reason, str)] or None for row in reasons]


def checksums(reasons: Reasons) -> NDArray[np.float64]:
    found = (xxhash.xxh3_64_intdigest("\n".join(each or ()).encode()) for each in reasons)
    return (np.fromiter(found, np.uint64, len(reasons)) >> _BITS_BEYOND_A_FLOAT).astype(float)


def stored_checksums(store: Store, stored: pd.DataFrame) -> NDArray[np.float64]:
    """Of these scores, with their `_ref`. Those that earlier versions wrote have none."""
    found, refs = stored[CHECKSUM].to_numpy(float, copy=True), stored["_ref"].to_numpy(np.int64)
    lacking = np.flatnonzero(np.isnan(found))
    for start in range(0, len(lacking), BATCH_ROWS):
        rows = lacking[start : start + BATCH_ROWS]
        ((read,),) = store.run(
            "UNWIND $refs AS ref MATCH (n) WHERE id(n) = ref "
            "RETURN collect([ref, coalesce(n.reasons, [])])",
            refs=refs[rows].tolist(),
        )
        by_ref = dict(read)
        found[rows] = checksums([by_ref[ref] for ref in refs[rows]])
    return found
