"""The few of a portfolio's ids that matter to the checking of a few new rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from knockon.graphstore.facts.cached import Facts
from knockon.portfolio.files.references import likeness
from knockon.portfolio.matching.linking import are_names
from knockon.tabular.features.keys import spread


def ids_to_check(facts: Facts, frames: Iterable[pd.DataFrame]) -> pd.Index:
    """Those that any cell holds, in any spelling. Where ids are names, any may be meant."""
    ids = facts.table("entities")["id"]

    def build() -> dict[str, np.ndarray]:
        hashes = _hashed(ids)
        order = np.argsort(hashes)
        return {"hashes": hashes[order], "order": order, "are_names": np.array(are_names(ids))}

    index = facts.derived("the likeness of ids", build)
    if index["are_names"]:
        return pd.Index(ids)
    cells = {str(cell).strip() for frame in frames for cell in frame.to_numpy(object).flat}
    wanted = _hashed(pd.Series(list(cells), dtype="str"))
    alike = spread(*(index["hashes"].searchsorted(wanted, side) for side in ("left", "right")))[1]
    return pd.Index(ids.take(np.unique(index["order"][alike])))


def _hashed(ids: pd.Series) -> np.ndarray:
    return pd.util.hash_array(likeness(ids).to_numpy(object), categorize=False)
