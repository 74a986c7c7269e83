"""The charts of a model's report. Each draws a bounded number of points, however many rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray
from scipy.stats import beta
from sklearn.metrics import precision_recall_curve, roc_curve

from knockon.evaluation.reports.plots import BLUE, MUTED, RED, chart

MOST_POINTS = 400
MOST_DOTS = 250
CALIBRATION_BINS = 10
FEWEST_ROWS_IN_BIN = 20


def roc(labels: pd.Series, pds: pd.Series, threshold: float) -> Figure:
    figure, axes = _unit_chart("Survivors flagged", "Defaults caught")
    false_alarms, caught, _ = roc_curve(labels, pds)
    flagged = pds >= threshold
    _reference(axes, [0, 1])
    axes.plot(*_thinned(false_alarms, caught))
    axes.plot(flagged[labels == 0].mean(), flagged[labels == 1].mean(), "o", color=RED)
    return figure


def precision_recall(labels: pd.Series, pds: pd.Series, threshold: float) -> Figure:
    figure, axes = _unit_chart("Defaults caught", "Flagged that defaulted")
    precision, recall, _ = precision_recall_curve(labels, pds)
    flagged = pds >= threshold
    _reference(axes, [labels.mean()] * 2)
    recall, precision = np.append(recall[:-1], 0), np.append(precision[:-1], precision[-2])
    axes.plot(*_thinned(recall, precision), drawstyle="steps-post")
    axes.plot(flagged[labels == 1].mean(), labels[flagged].mean(), "o", color=RED)
    return figure


def calibration(labels: pd.Series, pds: pd.Series) -> Figure:
    """Default rates against mean PDs, on square-root axes, which spread out the small PDs."""
    figure, axes = chart("Mean PD", "Default rate")
    bins = calibration_bins(labels, pds)
    axes.vlines(bins["pd"], bins["low"], bins["high"], color=BLUE, alpha=0.45)
    axes.plot(bins["pd"], bins["rate"], "o", markersize=4.5, clip_on=False)
    top = min(1.0, 1.1 * bins[["pd", "high"]].max(axis=None))
    axes.plot([0, top], [0, top], "--", color=MUTED, linewidth=0.8)
    root = (lambda rate: np.sqrt(np.maximum(rate, 0)), np.square)
    axes.set_xscale("function", functions=root)
    axes.set_yscale("function", functions=root)
    ticks = [0, *(float(f"{top * step:.1g}") for step in (0.04, 0.16, 0.4, 0.9))]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [f"{100 * tick:g}%" for tick in ticks])
    axes.set(xlim=(0, top), ylim=(0, top))
    return figure


def calibration_bins(labels: pd.Series, pds: pd.Series) -> pd.DataFrame:
    """For bins of about equal size: the mean `pd`, the default `rate` and its Jeffreys interval."""
    count = np.clip(len(pds) // FEWEST_ROWS_IN_BIN, 2, CALIBRATION_BINS)
    bins = (pds.rank(method="min") - 1) * count // len(pds)
    rows, defaults = labels.groupby(bins).size(), labels.groupby(bins).sum()
    low, high = beta.interval(0.95, defaults + 0.5, rows - defaults + 0.5)
    low, high = np.where(defaults == 0, 0, low), np.where(defaults == rows, 1, high)
    mean = pds.groupby(bins).mean()
    return pd.DataFrame({"pd": mean, "rate": defaults / rows, "low": low, "high": high})


def training(history: Mapping[str, Sequence[Mapping[str, float]]], name: str, title: str) -> Figure:
    """One figure of each model's steps. Epochs and boosting rounds share an axis of progress."""
    figure, axes = chart("Share of the model's training", title, (5, 2.7))
    for steps in history.values():
        done, values = np.array([(step["done"], step[name]) for step in steps], dtype=float).T
        axes.plot(*_thinned(done / max(done.max(), 1), values), marker="o" if len(done) < 2 else "")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_locator(MaxNLocator(6))
    axes.legend(axes.lines, list(history), frameon=False, fontsize=8)
    return figure


def embedding(vectors: np.ndarray, labels: pd.Series) -> Figure:
    """Rows on the two principal components of their embeddings, defaults as crosses."""
    figure, axes = chart("First component", "Second component")
    failed = (labels == 1).to_numpy(bool)
    shown = [np.flatnonzero(rows)[:: rows.sum() // MOST_DOTS + 1] for rows in (~failed, failed)]
    centred = vectors[np.concatenate(shown)].astype(float)
    centred -= centred.mean(axis=0)
    points = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    survivors, defaults = np.split(points, [len(shown[0])])
    axes.plot(*survivors.T, "o", color=BLUE, markersize=2.5, alpha=0.45, markeredgewidth=0)
    axes.plot(*defaults.T, "x", color=RED, markersize=3.5, markeredgewidth=0.8)
    axes.tick_params(labelbottom=False, labelleft=False)
    return figure


def _unit_chart(xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    figure, axes = chart(xlabel, ylabel)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure, axes


def _reference(axes: Axes, heights: list[float]) -> None:
    axes.plot([0, 1], heights, "--", color=MUTED, linewidth=0.8)


def _thinned(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[np.ndarray, np.ndarray]:
    """At most `MOST_POINTS` of a curve's points, evenly spaced along its length."""
    if len(x) <= MOST_POINTS:
        return x, y
    length = np.nancumsum(np.abs(np.diff(x, prepend=x[0])) + np.abs(np.diff(y, prepend=y[0])))
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], MOST_POINTS)))
    return x[kept], y[kept]
