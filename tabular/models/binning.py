"""The bins of a scorecard: risk only rises from each to the next, or only falls."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.tabular.features.signs import Sign, sign_of
from knockon.tabular.panel import Panel, States

MOST_MOVED = 0.01
"""An edge is rounded as far as moves at most this share of the rows into another bin."""


class Characteristic(BaseModel):
    """Points for each of the bins (-inf, edge], ..., (edge, inf), a gap, and the special codes."""

    feature: str
    column: int
    edges: list[float]
    codes: dict[str, int] = {}
    """Each special code, and the panel's column that marks it."""
    points: list[float] = []

    def bins(self, panel: Panel, states: States) -> NDArray[np.int64]:
        values, gap = panel.values[states, self.column], len(self.edges) + 1
        bins = np.where(np.isnan(values), gap, np.searchsorted(self.edges, values))
        for place, column in enumerate(self.codes.values(), gap + 1):
            bins[panel.values[states, column] == 1] = place
        return bins

    def of(self, panel: Panel, states: States) -> NDArray[np.float64]:
        return np.array(self.points)[self.bins(panel, states)]

    def times(self, weight: float) -> "Characteristic":
        return self.model_copy(update={"points": [weight * each for each in self.points]})


def special_codes(panel: Panel) -> dict[str, dict[str, int]]:
    """By figure, the `Characteristic.codes` that it has."""
    found: dict[str, dict[str, int]] = {feature.name: {} for feature in panel.features}
    for column, feature in enumerate(panel.features):
        figure, _, code = feature.name.partition("=")
        if code and figure in found:
            found[figure][code] = column
    return found


def binned(
    panel: Panel,
    states: States,
    failed: NDArray[np.bool_],
    column: int,
    codes: Mapping[str, int],
    most: int,
) -> tuple[float, Characteristic]:
    """A feature's information value, and its bins with their weights of evidence as points.

    Risk runs the way of the known sign. Without one, it runs the way that tells more.
    """
    name = panel.features[column].name
    edges = _edges(panel.values[states, column], failed, most)
    fine = Characteristic(feature=name, column=column, edges=edges, codes=dict(codes))
    bins, size = fine.bins(panel, states), len(edges) + 2 + len(codes)
    shares = np.array(
        [np.bincount(bins[rows], minlength=size) / rows.sum() for rows in (failed, ~failed)]
    )
    # Each bin gets a default's worth of rows at the overall rate, so that none is extreme.
    prior = 1 / min(failed.sum(), (~failed).sum())

    def running(sign: Sign) -> tuple[float, Characteristic]:
        kept, pooled = list(edges), shares
        while True:
            bad, good = pooled + prior
            evidence = np.log(bad / good)
            steps = sign * np.diff(evidence[: len(kept) + 1])
            if (steps > 0).all():
                update = {"edges": kept, "points": evidence.tolist()}
                return float((bad - good) @ evidence), fine.model_copy(update=update)
            del kept[worst := int(steps.argmin())]
            pooled = np.add.reduceat(pooled, np.delete(np.arange(len(bad)), worst + 1), axis=1)

    signs = [sign_of(name)] if sign_of(name) else [Sign.RAISES, Sign.LOWERS]
    return max(map(running, signs), key=lambda found: found[0])


def _edges(values: NDArray[np.float32], failed: NDArray[np.bool_], bins: int) -> list[float]:
    """Quantiles with both classes weighing the same, so that bins are fine where defaults are."""
    known = ~np.isnan(values)
    ordered = np.sort(values[known])
    if not len(ordered) or ordered[0] == ordered[-1]:
        return []
    weights = np.where(failed, 1 / failed.sum(), 1 / (~failed).sum())[known]
    levels = np.arange(1, bins) / bins
    edges = np.quantile(values[known], levels, method="inverted_cdf", weights=weights)
    # A bin ends with its edge, so an edge at the highest value moves to the one below.
    edges = np.unique(edges.clip(max=ordered[ordered < ordered[-1]][-1]))
    rounded = np.array([_rounded(edge, ordered) for edge in edges])
    first = np.unique(np.searchsorted(ordered, rounded, "right"), return_index=True)[1]
    return rounded[first].tolist()


def _rounded(edge: np.float32, ordered: NDArray[np.float32]) -> np.float32:
    """With few digits, so that the edge that a points table prints is the one in use."""
    for digits in range(2, 8):
        short = np.float32(f"{edge:.{digits}g}")
        was, now = np.searchsorted(ordered, [edge, short], "right")
        if abs(now - was) <= MOST_MOVED * len(ordered) and 0 < now < len(ordered):
            return short
    return edge
