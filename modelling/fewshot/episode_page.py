"""The page of an evaluation on episodes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from sklearn.manifold import TSNE
from sklearn.metrics import roc_curve

from knockon.evaluation.reports.pages import render
from knockon.evaluation.reports.plots import BLUE, INK, MUTED, PALETTE, RED, chart, svg

TEMPLATE = Path(__file__).parent / "templates" / "episodes.html"
BOUNDARY_SHARE = 0.2
"""The rows that count as near the boundary: those with the scores nearest to zero."""
CLASSES = ["Survives", "Fails"]


def episode_page(
    run: Mapping[str, Any],
    table: pd.DataFrame,
    scores: Mapping[str, NDArray[np.float64]],
    embedded: Mapping[str, pd.DataFrame],
) -> str:
    """`scores` is [seeds, episodes, queries] for each model, the first half of them survivors."""
    spaces = {
        name: [svg(plot) for plot in (_confusion(scores[name]), _tsne(rows), _distances(rows))]
        for name, rows in embedded.items()
    }
    models = table.to_dict("records")
    return render(TEMPLATE, run=run, models=models, roc=svg(_roc(scores)), spaces=spaces)


def _roc(scores: Mapping[str, NDArray[np.float64]]) -> Figure:
    figure, axes = chart("Survivors flagged", "Failures caught", (7.5, 4))
    grid = np.linspace(0, 1, 101)
    for index, (name, values) in enumerate(scores.items()):
        labels = np.broadcast_to(np.repeat([0, 1], values.shape[-1] // 2), values.shape)
        false_alarms, caught, _ = roc_curve(labels.ravel(), values.ravel())
        style = "-" if index < len(PALETTE) else ":"
        axes.plot(grid, np.interp(grid, false_alarms, caught), style, label=name, linewidth=1.2)
    axes.plot([0, 1], [0, 1], "--", color=MUTED, linewidth=0.8)
    figure.legend(frameon=False, fontsize=8, loc="outside right upper")
    return figure


def _confusion(scores: NDArray[np.float64]) -> Figure:
    figure, axes = chart("Predicted", "Actual")
    flagged = np.array([part.mean() for part in np.split(scores > 0, 2, axis=-1)])
    shares = np.column_stack([1 - flagged, flagged])
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.6 else INK
        axes.text(column + 0.5, row + 0.5, f"{share:.0%}", ha="center", va="center", color=colour)
    axes.set_xticks([0.5, 1.5], CLASSES)
    axes.set_yticks([0.5, 1.5], CLASSES, rotation=90, va="center")
    axes.invert_yaxis()
    return figure


def _points(rows: pd.DataFrame) -> NDArray[np.float32]:
    return rows.drop(columns=["label", "score"]).to_numpy()


def _tsne(rows: pd.DataFrame) -> Figure:
    figure, axes = chart("", "")
    layout = TSNE(perplexity=min(30, len(rows) / 4), max_iter=500, random_state=0)
    points = layout.fit_transform(_points(rows))
    for label, (marker, colour) in enumerate((("o", BLUE), ("x", RED))):
        chosen = points[rows["label"] == label]
        axes.plot(*chosen.T, marker, color=colour, markersize=3, alpha=0.6, label=CLASSES[label])
    axes.tick_params(labelbottom=False, labelleft=False)
    figure.legend(frameon=False, fontsize=8, ncols=2, loc="outside lower center")
    return figure


def _distances(rows: pd.DataFrame) -> Figure:
    figure, axes = chart("Distance", "Share of pairs")
    distance, (first, second) = pdist(_points(rows)), np.triu_indices(len(rows), 1)
    labels = rows["label"].to_numpy()
    near = rows["score"].abs().rank().to_numpy() <= max(2, BOUNDARY_SHARE * len(rows))
    pairs = {
        "Same class": labels[first] == labels[second],
        "Different classes": labels[first] != labels[second],
        "Near the boundary": near[first] & near[second],
    }
    edges = np.histogram_bin_edges(distance, 30)
    for name, chosen in pairs.items():
        axes.stairs(
            np.histogram(distance[chosen], edges)[0] / max(chosen.sum(), 1), edges, label=name
        )
    axes.legend(frameon=False, fontsize=8)
    return figure
