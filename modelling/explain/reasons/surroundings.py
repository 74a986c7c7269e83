"""How to judge neighbours, which need not be among the scored rows: by their own features."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.modelling.explain.reasons.neighbours import Neighbours
from knockon.modelling.explain.reasons.norms import QUANTILES
from knockon.modelling.explain.reasons.surrogate import Surrogate
from knockon.tabular.panel import Floats, Group, Panel, States

OWN = (Group.INTERNAL, Group.EXTERNAL)
OWN_RISK_TREES = 30


class Surroundings(BaseModel):
    """Trees on a state's own features, and the quantiles that turn their score into a rank."""

    channels: list[str] = []
    trees: str = ""
    quantiles: list[float] = []
    types: list[int] = []

    @classmethod
    def fit(cls, panel: Panel, states: States, log_odds: NDArray[np.float64]) -> Self:
        heard = np.unique(panel.edges.relation[np.isin(panel.edges.target, states)])
        if not len(heard):
            return cls()
        own = panel.select(states, panel.columns(*OWN))
        surrogate = Surrogate.fit(own, log_odds, OWN_RISK_TREES)
        return cls(
            channels=[panel.relations[relation] for relation in heard],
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
