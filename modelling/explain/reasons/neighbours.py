"""What can be said of a firm's counterparties: how weak they look, and how many have failed."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from knockon.tabular.aggregates import WEIGHT_RANGE
from knockon.tabular.panel import Floats, Panel, States
from knockon.tabular.sampling import batches

PREFIX = "neighbours"
FAILURES = {"failed": "events.default.happened", "failed_1y": "events.default.last_1y"}
SIGNALS = ("risk", *FAILURES)


def neighbour_names(channels: Sequence[str]) -> list[str]:
    return [f"{PREFIX}.{channel}.{signal}" for channel in channels for signal in SIGNALS]


def channel_of(name: str) -> str | None:
    """The channel that a name from `neighbour_names` is about. None for any other feature."""
    prefix, _, rest = name.partition(".")
    return rest.rpartition(".")[0] if prefix == PREFIX else None


class Neighbours:
    """Each signal's mean over a state's neighbours on each channel, weighted by amount."""

    def __init__(
        self,
        panel: Panel,
        channels: Sequence[str],
        states: States,
        risk: Callable[[States], np.ndarray],
    ) -> None:
        """Ready for any of `states`. `risk` ranks states from 0 to 1, or is NaN."""
        edges, count = panel.edges, len(panel.entity)
        asked = np.zeros(count, dtype=bool)
        asked[states] = True
        needed, heard = asked[edges.target], np.zeros(count, dtype=bool)
        self._weights = []
        for channel in channels:
            rows = np.flatnonzero(needed & (edges.relation == panel.relations.index(channel)))
            weights = np.nan_to_num(edges.amount[rows], nan=1).clip(*WEIGHT_RANGE)
            ends = (edges.target[rows], edges.source[rows])
            self._weights.append(sparse.csr_array((weights, ends), shape=(count, count)))
            heard[ends[1]] = True

        names = [feature.name for feature in panel.features]
        self._signals = np.full((count if channels else 0, len(SIGNALS)), np.nan, dtype=np.float32)
        for batch in batches(np.flatnonzero(heard)):
            failures = panel.select(batch, [names.index(name) for name in FAILURES.values()])
            self._signals[batch] = np.column_stack([risk(batch), failures])
        self._known = (~np.isnan(self._signals)).astype(np.float32)
        np.nan_to_num(self._signals, copy=False)

    def of(self, states: States) -> list[Floats]:
        """[states, signals] for each channel. NaN without such neighbours."""
        means = []
        for weights in self._weights:
            into = weights[states]
            total = into @ self._known
            means.append(into @ self._signals / np.where(total > 0, total, np.nan))
        return means
