"""The few of a portfolio's ids that matter to the checking of a few new rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from knockon.graphstore.facts.cached import Facts
from knockon.portfolio.files.references import likeness
from knockon.portfolio.matching.linking import are_names
from knockon.tabular.features.keys import spread

_REFERENCES = {"relations": ("source", "target"), "transactions": ("entity",)}


def ids_to_check(facts: Facts, frames: Mapping[str, pd.DataFrame]) -> pd.Index:
    """Those that the rows name, in any spelling.

    It is all of them if they are names, or if the rows refer to anyone who is not among them as
    written, since any may then be the one that is meant.
    """
    ids = facts.table("entities")["id"]

    def build() -> dict[str, np.ndarray]:
        hashes = _hashed(ids)
        order = np.argsort(hashes)
        return {"hashes": hashes[order], "order": order, "are_names": np.array(are_names(ids))}

    own = {str(id) for id in frames["entities"]["id"]} if "entities" in frames else set()
    others: set[str] = set()
    for table in _REFERENCES.keys() & frames.keys():
        for column in _REFERENCES[table]:
            if column not in frames[table]:  # it may go by another header
                return pd.Index(ids)
            others |= {str(id) for id in frames[table][column].dropna()}
    others -= own
    index = facts.derived("the likeness of ids", build)
    if index["are_names"] or (facts.positions(list(others)) < 0).any():
        return pd.Index(ids)
    wanted = _hashed(pd.Series(list(own | others), dtype="str"))
    alike = spread(*(index["hashes"].searchsorted(wanted, side) for side in ("left", "right")))[1]
    return pd.Index(ids.take(np.unique(index["order"][alike])))


def _hashed(ids: pd.Series) -> np.ndarray:
    return pd.util.hash_array(likeness(ids).to_numpy(object), categorize=False)
