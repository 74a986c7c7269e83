"""What a firm's earlier transactions say about its next one.

Only strictly earlier ones count, and never their labels: nobody records when a fraud was confirmed.
"""

import numpy as np
import pandas as pd

from knockon.tabular.features.states import Columns

WINDOWS = {"hour": 3_600, "day": 86_400, "30_days": 30 * 86_400}


def history_columns(entity: pd.Series, moment: pd.Series, amount: pd.Series) -> Columns:
    """For each transaction, in the order given. NaN for one that has no firm."""
    firm = pd.factorize(entity)[0]
    times, rank = np.unique(moment.to_numpy("datetime64[us]").astype(np.int64), return_inverse=True)
    order = np.lexsort((amount.to_numpy(), rank, firm))
    firm, rank, place = firm[order], rank[order], np.argsort(order)
    sizes = amount.abs().iloc[order].reset_index(drop=True)
    line = firm * len(times) + rank
    first, now = np.searchsorted(line, line - rank), np.searchsorted(line, line)

    def in_order(values: np.ndarray) -> np.ndarray:
        return np.where(firm >= 0, values, np.nan)[place]

    def before(running: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """A running figure of the firm's transactions, just before the position `stop`."""
        return np.where(stop > first, running[stop - 1], 0)

    total = sizes.fillna(0).groupby(firm).cumsum().to_numpy()
    for name, seconds in WINDOWS.items():
        opens = np.searchsorted(times, times - seconds * 10**6)[rank]
        start = np.searchsorted(line, line - rank + opens)
        yield f"earlier.count_{name}", in_order(now - start)
        yield f"earlier.amount_{name}", in_order(before(total, now) - before(total, start))
    pause = (times[rank] - times[rank[now - 1]]) / 1e6
    yield "earlier.seconds_ago", in_order(np.where(now > first, pause, np.nan))
    counted = before(sizes.notna().groupby(firm).cumsum().to_numpy(), now)
    spent = pd.Series(before(total, now))
    yield "amount.over_usual", in_order((sizes * counted / spent.where(spent > 0)).to_numpy())
