"""A simulation's scenarios in bins, so that drawing them needs only a few rows."""

import numpy as np
import pandas as pd

BINS = 48
_WITHOUT = "_without_contagion"


def histogram(scenarios: pd.DataFrame) -> pd.DataFrame:
    """For each loss column `of` the scenarios: their share in each bin, from `low` to `high`."""
    parts = []
    for column in (name for name in scenarios if not str(name).endswith(_WITHOUT)):
        both = scenarios[[column, f"{column}{_WITHOUT}"]].to_numpy()
        edges = np.linspace(0, both.max() or 1, BINS + 1)
        share, without = (np.histogram(each.clip(0), edges)[0] / len(both) for each in both.T)
        bins = {"low": edges[:-1], "high": edges[1:], "share": share, f"share{_WITHOUT}": without}
        parts.append(pd.DataFrame({"of": column, **bins}))
    return pd.concat(parts, ignore_index=True)
