"""How far scores and features have moved since training, by the population stability index."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

BINS = 10
SHIFTED, DRIFTED = 0.1, 0.25
"""The customary limits of a moderate and of a large shift."""
MOST_LISTED = 10


class Histogram(BaseModel):
    """Counts in the bins (-inf, edge], (edge, edge], ..., (edge, inf), and last of gaps."""

    edges: list[float]
    counts: list[int]
    span: tuple[float, float] | None = None
    """The lowest and the highest value. Models of format 1 lack it."""

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        """Bins at the deciles. A value that is two of them gets a bin to itself.

        Otherwise a flag that is nearly always 1 would share one bin with its zeros.
        """
        values = np.asarray(values, dtype=float)
        known = values[~np.isnan(values)]
        levels = np.arange(1, BINS) / BINS
        deciles = np.quantile(known, levels, method="lower") if len(known) else known
        repeated = deciles[1:][np.diff(deciles) == 0]
        edges = np.union1d(deciles, np.nextafter(repeated, -np.inf))
        span = (known.min(), known.max()) if len(known) else None
        counts = np.bincount(_bins(edges, values), minlength=len(edges) + 2)
        return cls(edges=edges.tolist(), counts=counts.tolist(), span=span)

    def bins(self, values: ArrayLike) -> NDArray[np.uint8]:
        return _bins(self.edges, values)

    def psi(self, values: ArrayLike) -> float:
        return _psi(self.counts, self._counted(self.bins(values)))

    def beside(self, bins: ArrayLike) -> tuple[Self, float]:
        """It and the index of values in these `bins`, both without gaps if those have grown fewer.

        That is no drift: a firm's first year has no growth, and most current rows are later ones.
        """
        now, (*filled, missing) = self._counted(bins), self.counts
        if not any(filled) or now[-1] / now.sum() >= missing / sum(self.counts):
            return self, _psi(self.counts, now)
        return type(self)(edges=self.edges, counts=[*filled, 0]), _psi(filled, now[:-1])

    def level(self, psi: float, rows: int) -> str:
        """Stable, shifted or drifted. Few rows give a large index by chance, which is stable."""
        freedom = max(np.count_nonzero(self.counts) - 1, 1)
        by_chance = scipy.stats.chi2.ppf(0.999, freedom) * (1 / rows + 1 / sum(self.counts))
        if psi < max(SHIFTED, by_chance):
            return "stable"
        return "shifted" if psi < DRIFTED else "drifted"

    def _counted(self, bins: ArrayLike) -> NDArray[np.int64]:
        return np.bincount(np.asarray(bins), minlength=len(self.counts))


def _bins(edges: ArrayLike, values: ArrayLike) -> NDArray[np.uint8]:
    values = np.asarray(values, dtype=float)
    bins = np.where(np.isnan(values), np.size(edges) + 1, np.searchsorted(edges, values))
    return bins.astype(np.uint8)


def _psi(*sides: ArrayLike) -> float:
    """The sum over bins of (now - then) * ln(now / then), in shares of the rows.

    A bin that only one side fills counts half a row on the other.
    """
    counts = np.array(sides)
    then, now = counts[:, counts.any(axis=0)].clip(0.5) / counts.sum(axis=1, keepdims=True)
    return float((now - then) @ np.log(now / then))


class Baseline(BaseModel):
    """What the training rows looked like."""

    pd: Histogram
    features: dict[str, Histogram]

    @classmethod
    def of(cls, pds: ArrayLike, features: Iterable[tuple[str, ArrayLike]]) -> Self:
        histograms = {name: Histogram.of(values) for name, values in features}
        return cls(pd=Histogram.of(pds), features=histograms)

    def binned(self, features: Iterable[tuple[str, ArrayLike]]) -> dict[str, NDArray[np.uint8]]:
        """All that `drift` needs to know of each value, in one byte."""
        return {name: self.features[name].bins(values) for name, values in features}

    def drift(
        self, pds: NDArray[np.float64], binned: Mapping[str, ArrayLike]
    ) -> dict[str, Any] | None:
        """The index of the PDs, and the features that are not stable, most moved first."""
        if not len(pds):
            return None

        def judged(histogram: Histogram, psi: float) -> dict[str, Any]:
            return {"psi": psi, "level": histogram.level(psi, len(pds))}

        each = [
            {"feature": name, **judged(*self.features[name].beside(bins))}
            for name, bins in binned.items()
        ]
        moved = sorted((row for row in each if row["level"] != "stable"), key=lambda r: -r["psi"])
        return judged(self.pd, self.pd.psi(pds)) | {
            "rows": len(pds),
            "features": len(each),
            "features_moved": len(moved),
            "most_moved": moved[:MOST_LISTED],
        }


def in_words(drift: Mapping[str, Any]) -> str:
    """What `Baseline.drift` found, for the terminal."""
    moved = ", ".join(f"{row['feature']} ({row['psi']:.2f})" for row in drift["most_moved"][:3])
    return (
        f"Against training, the PDs have a PSI of {drift['psi']:.2f} ({drift['level']}). "
        f"{drift['features_moved']} of {drift['features']} features have moved"
        + (f", most of all {moved}." if moved else ".")
    )
