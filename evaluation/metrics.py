"""How good a set of PDs is, with the uncertainty of each figure. A label of 1 is a default."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from knockon.evaluation import auc
from knockon.evaluation.auc import PairedTest, paired_auc_test
from knockon.portfolio.errors import InputError

__all__ = ["best_f1_threshold", "clustering_scores", "compare", "measure", "paired_auc_test"]

RESAMPLED = ("average_precision", "brier", "ks", "precision", "recall", "f1")
FEWEST_RESAMPLES, MOST_RESAMPLES = 200, 1000
RESAMPLED_ROWS = 50_000_000
"""The bootstrap's budget: large sets get fewer resamples, and their intervals are narrow anyway."""


def measure(
    labels: ArrayLike, pds: ArrayLike, *, threshold: float, groups: ArrayLike | None = None
) -> dict[str, Any]:
    """`n`, `defaults`, `auc`, `gini` and the figures of `RESAMPLED`, each with its `NAME_interval`.

    A row is flagged when its PD is at least `threshold`. Intervals cover 95%: DeLong's for the
    AUC, a percentile bootstrap for the rest. `groups` names each row's firm, so that a firm's rows
    count as one draw. What is undefined is None. The order of the rows changes nothing.
    """
    failed, pds = _checked(labels, pds)
    result: dict[str, Any] = {"n": len(failed), "defaults": int(failed.sum())}
    for name in ("auc", "gini", *RESAMPLED):
        result[name] = result[f"{name}_interval"] = None
    if not len(failed):
        return result

    order = np.lexsort((failed, pds))
    failed, pds = failed[order], pds[order]
    group = np.arange(len(pds)) if groups is None else auc.group_numbers(groups)[order]
    if auc.has_both_classes(failed):
        result["auc"], influence = auc.influences(failed, pds)
        result["gini"] = 2 * result["auc"] - 1
        if (variance := auc.variance(failed, influence, group)) is not None:
            result["auc_interval"] = auc.auc_interval(result["auc"], variance, failed)
            result["gini_interval"] = [2 * end - 1 for end in result["auc_interval"]]

    tally = _Tally(failed, pds, threshold, group)
    for name, value, draws in zip(RESAMPLED, tally.figures(), tally.resampled().T, strict=True):
        if not np.isnan(value):
            result[name] = float(value)
            if auc.has_enough(failed):  # resamples of fewer only repeat them
                result[f"{name}_interval"] = np.nanpercentile(draws, [2.5, 97.5]).tolist()
    return result


def best_f1_threshold(labels: ArrayLike, pds: ArrayLike) -> float:
    """The PD from which flagging gives the highest F1; of equally good ones, the highest."""
    failed, pds = _checked(labels, pds)
    negated, level = np.unique(-pds, return_inverse=True)
    caught, flagged = np.bincount(level, failed).cumsum(), np.bincount(level).cumsum()
    return float(-negated[np.argmax(caught / (flagged + failed.sum()))])


def clustering_scores(embeddings: ArrayLike, labels: ArrayLike) -> dict[str, float] | None:
    """How well K-means, with a cluster for each class, recovers the labels: ARI and NMI."""
    classes = len(np.unique(labels))
    if classes < 2:
        return None
    embeddings = np.asarray(embeddings)
    if (embeddings == embeddings[0]).all():
        return {"ari": 0.0, "nmi": 0.0}
    clusters = KMeans(classes, n_init=10, random_state=0).fit_predict(embeddings)
    return {
        "ari": float(adjusted_rand_score(labels, clusters)),
        "nmi": float(normalized_mutual_info_score(labels, clusters)),
    }


def compare(
    labels: ArrayLike,
    pds_by_model: Mapping[str, Sequence[ArrayLike]],
    baseline: str,
    *,
    groups: ArrayLike | None = None,
) -> pd.DataFrame:
    """A row for each model, best AUC first, from its PDs under each seed on the same rows.

    `auc`, `average_precision`, `brier` and `ks` are means over seeds, each with a `NAME_sd`.
    `auc_low` and `auc_high` bound the mean AUC. `difference`, `difference_low`, `difference_high`
    and `p` test it against the baseline's. Both count the sampling of rows and that of seeds.
    """
    if baseline not in pds_by_model:
        raise InputError(f"The baseline {baseline!r} is not among {', '.join(pds_by_model)}.")
    failed = np.asarray(labels) == 1
    if not auc.has_both_classes(failed):
        raise InputError("Models can be compared only on rows with both defaults and survivors.")
    runs = {model: _Seeds(labels, seeds) for model, seeds in pds_by_model.items()}

    def variance(influence: NDArray[np.float64], of_seeds: float) -> float | None:
        of_rows = auc.variance(failed, influence, groups)
        return None if of_rows is None else of_rows + of_seeds

    rows, base = [], runs[baseline]
    for model, run in runs.items():
        own = variance(run.influence, run.variance)
        test = PairedTest(None, None, None)
        if model != baseline:
            paired = variance(run.influence - base.influence, run.variance + base.variance)
            test = PairedTest.of(run.auc - base.auc, paired)
        row: dict[str, Any] = {"seeds": len(run.figures)}
        for name, values in run.figures.items():
            row |= {name: values.mean(), f"{name}_sd": values.std()}
        row["auc_low"], row["auc_high"] = (
            (None, None) if own is None else auc.auc_interval(run.auc, own, failed)
        )
        low, high = test.interval or (None, None)
        row |= {"difference": test.difference, "difference_low": low, "difference_high": high}
        rows.append(row | {"p": test.p})
    table = pd.DataFrame(rows, index=pd.Index(runs, name="model"), dtype=float)
    return table.astype({"seeds": int}).sort_values("auc", ascending=False).reset_index()


class _Seeds:
    """One model's figures under each seed, and what the uncertainty of their mean AUC needs."""

    def __init__(self, labels: ArrayLike, seeds: Sequence[ArrayLike]) -> None:
        rows, influences = [], []
        for failed, pds in (_checked(labels, pds) for pds in seeds):
            area, influence = auc.influences(failed, pds)
            rows.append([area, *_Tally(failed, pds, 0.5, np.zeros(len(pds), int)).figures()[:3]])
            influences.append(influence)
        self.figures = pd.DataFrame(rows, columns=["auc", *RESAMPLED[:3]])
        self.auc = float(self.figures["auc"].mean())
        self.influence = np.mean(influences, axis=0)
        self.variance = float(self.figures["auc"].var() / len(rows)) if len(rows) > 1 else 0.0


class _Tally:
    """Each group's counts by band of PD, so that a resample is one sparse product and no sort.

    Bands run from the highest PD down. One ends at the PD of each default and at the threshold,
    which are the only places where a figure can change.
    """

    def __init__(
        self,
        failed: NDArray[np.bool_],
        pds: NDArray[np.float64],
        threshold: float,
        group: NDArray[np.int64],
    ) -> None:
        floors = np.unique(-np.append(pds[failed], [threshold, -np.inf]))
        self._last_flagged = np.searchsorted(floors, -threshold)
        self._rows, self._groups = len(pds), int(group.max()) + 1
        cell = 2 * np.searchsorted(floors, -pds) + failed
        self._counts = sparse.csr_array(
            (np.ones(len(pds)), (cell, group)), (2 * len(floors), self._groups)
        )
        self._squared_errors = np.bincount(group, (pds - failed) ** 2)

    def figures(self, weights: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        """The figures of `RESAMPLED` with each group counted `weights` times; NaN if undefined."""
        weights = np.ones(self._groups) if weights is None else weights
        survivors, defaults = (self._counts @ weights).reshape(-1, 2).T
        caught, false_alarms = defaults.cumsum(), survivors.cumsum()
        flagged, at = caught + false_alarms, self._last_flagged
        with np.errstate(invalid="ignore"):
            return np.array(
                [
                    defaults @ (caught / np.maximum(flagged, 1)) / caught[-1],
                    self._squared_errors @ weights / flagged[-1],
                    np.max(caught / caught[-1] - false_alarms / false_alarms[-1]),
                    caught[at] / flagged[at],
                    caught[at] / caught[-1],
                    2 * caught[at] / (flagged[at] + caught[-1]),
                ]
            )

    def resampled(self) -> NDArray[np.float64]:
        """[resamples, figures], drawing whole groups with replacement."""
        rng, groups = np.random.default_rng(0), self._groups
        count = np.clip(RESAMPLED_ROWS // self._rows, FEWEST_RESAMPLES, MOST_RESAMPLES)
        draws = (rng.integers(0, groups, groups) for _ in range(count))
        return np.array(
            [self.figures(np.bincount(drawn, minlength=groups).astype(float)) for drawn in draws]
        )


def _checked(labels: ArrayLike, pds: ArrayLike) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    labels, pds = np.asarray(labels, dtype=float), np.asarray(pds, dtype=float)
    if labels.shape != pds.shape or not (np.isin(labels, (0, 1)).all() and np.isfinite(pds).all()):
        raise ValueError("Each row needs a label of 0 or 1 and a finite PD.")
    return labels == 1, pds
