"""What can be said of a firm's counterparties: how weak they look, and how many have failed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.modelling.explain.reasons.norms import QUANTILES
from knockon.modelling.explain.reasons.surrogate import Surrogate
from knockon.tabular.aggregates import adjacencies
from knockon.tabular.panel import Floats, Group, Panel, States
from knockon.tabular.sampling import batches

PREFIX = "neighbours"
FAILURES = {"failed": "events.default.happened", "failed_1y": "events.default.last_1y"}
SIGNALS = ("risk", *FAILURES)
OWN = (Group.INTERNAL, Group.EXTERNAL)
OWN_RISK_TREES = 30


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
        is_source = np.zeros(count, dtype=bool)
        is_source[edges.source[asked[edges.target]]] = True
        self._panel, self._relations = panel, [panel.relations.index(name) for name in channels]

        names = [feature.name for feature in panel.features]
        self._signals = np.full((count if channels else 0, len(SIGNALS)), np.nan, dtype=np.float32)
        for batch in batches(np.flatnonzero(is_source)):
            failures = panel.select(batch, [names.index(name) for name in FAILURES.values()])
            self._signals[batch] = np.column_stack([risk(batch), failures])
        self._known = (~np.isnan(self._signals)).astype(np.float32)
        np.nan_to_num(self._signals, copy=False)

    def of(self, states: States) -> list[Floats]:
        """[states, signals] for each channel. NaN without such neighbours."""
        means, weights = [], list(adjacencies(self._panel, states))
        for into in (weights[relation] for relation in self._relations):
            total = into @ self._known
            means.append(into @ self._signals / np.where(total > 0, total, np.nan))
        return means


class NeighbourRisk(BaseModel):
    """Trees on a state's own features, and the quantiles that turn their score into a rank."""

    channels: list[str] = []
    trees: str = ""
    quantiles: list[float] = []
    types: list[int] = []

    @classmethod
    def fit(cls, panel: Panel, states: States, log_odds: NDArray[np.float64]) -> Self:
        relations = np.flatnonzero([each.nnz for each in adjacencies(panel, states)])
        if not len(relations):
            return cls()
        own = panel.select(states, panel.columns(*OWN))
        surrogate = Surrogate.fit(own, log_odds, OWN_RISK_TREES)
        return cls(
            channels=[panel.relations[relation] for relation in relations],
            trees=surrogate.text,
            quantiles=np.quantile(surrogate.predict(own), QUANTILES).tolist(),
            types=np.unique(panel.entity_type[states]).tolist(),
        )

    def design(self, panel: Panel, states: States) -> Callable[[States], Floats]:
        """A function from any of `states` to their features, and then their neighbours'."""
        if not self.channels:
            return lambda batch: panel.values[batch]
        neighbours = Neighbours(panel, self.channels, states, partial(self.risk, panel))
        return lambda batch: np.hstack([panel.values[batch], *neighbours.of(batch)])

    def risk(self, panel: Panel, states: States) -> NDArray[np.float64]:
        if not self.channels or not len(states):
            return np.full(len(states), np.nan)
        own = panel.select(states, panel.columns(*OWN))
        rank = np.interp(Surrogate(self.trees).predict(own), self.quantiles, QUANTILES)
        return np.where(np.isin(panel.entity_type[states], self.types), rank, np.nan)
