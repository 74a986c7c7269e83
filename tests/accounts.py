"""Firms with the standard items as their own columns, and no outcomes."""

import numpy as np
import pandas as pd

_SHARES_OF_ASSETS = {
    "total_assets": (1, 1),
    "total_liabilities": (0.3, 1.1),
    "current_assets": (0.2, 0.7),
    "current_liabilities": (0.1, 0.3),
    "revenue": (0.5, 2),
    "ebit": (-0.1, 0.2),
    "net_income": (-0.15, 0.1),
}
ITEMS = list(_SHARES_OF_ASSETS)


def accounts(count, seed=0):
    random = np.random.default_rng(seed)
    assets = random.lognormal(6, 1, count)
    items = {
        item: assets * random.uniform(*span, count) for item, span in _SHARES_OF_ASSETS.items()
    }
    ids = [f"f{number:0{len(str(count))}}" for number in range(count)]
    return pd.DataFrame({"id": ids, "type": "enterprise", **items})
