"""The page of weighted SHAP values and doubted labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from knockon.evaluation.reports.pages import render
from knockon.evaluation.reports.plots import BLUE, INK, MUTED, RED, chart, svg
from knockon.tabular.contract import Attributions

TEMPLATE = Path(__file__).parent / "templates" / "weights.html"
OVERALL = "(all)"
FEATURES_SHOWN = 12
ROWS_SHOWN = 25
MOST_DOTS = 200
LONGEST_NAME = 44


def weights_page(
    run: Mapping[str, Any], shap: pd.DataFrame, found: Attributions, doubted: pd.DataFrame
) -> str:
    overall = shap[shap["group"] == OVERALL].head(FEATURES_SHOWN)
    top = list(overall["feature"])
    grouped = shap.pivot(index="feature", columns="group", values="absolute").loc[top]
    return render(
        TEMPLATE,
        run=run,
        means=svg(_means(overall)),
        dots=svg(_dots(found, top)),
        grouped=run["by"] and svg(_heat_map(grouped)),
        spread=svg(_spread(doubted)),
        doubted=doubted.head(ROWS_SHOWN).fillna({"name": ""}).to_dict("records"),
    )


def _by_feature(xlabel: str, features: list[str]) -> Figure:
    figure, axes = chart(xlabel, "", (9, 1.2 + 0.26 * len(features)))
    axes.set_yticks(range(len(features)), map(_short, features))
    axes.set_ylim(len(features) - 0.5, -0.5)
    return figure


def _short(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"


def _means(overall: pd.DataFrame) -> Figure:
    figure = _by_feature("Log-odds", list(overall["feature"]))
    axes, places = figure.axes[0], np.arange(len(overall))
    axes.barh(places - 0.18, overall["absolute"], 0.36, color=BLUE, label="Absolute")
    axes.barh(places + 0.18, overall["signed"], 0.36, color=MUTED, label="Signed")
    axes.legend(frameon=False, fontsize=8)
    return figure


def _dots(found: Attributions, features: list[str]) -> Figure:
    figure = _by_feature("SHAP value, in log-odds", features)
    rows = slice(None, None, len(found.values) // MOST_DOTS + 1)
    values, rank = found.values[features][rows], found.features[features].rank(pct=True)[rows]
    height = np.arange(len(features)) + np.random.default_rng(0).uniform(-0.3, 0.3, values.shape)
    for colour, chosen in ((MUTED, rank.isna()), (BLUE, rank <= 0.5), (RED, rank > 0.5)):
        points = values.to_numpy()[chosen], height[chosen]
        figure.axes[0].plot(*points, "o", color=colour, markersize=2.5, alpha=0.6, mew=0)
    return figure


def _heat_map(absolute: pd.DataFrame) -> Figure:
    figure = _by_feature("", list(absolute.index))
    axes, values = figure.axes[0], absolute.to_numpy()
    axes.pcolormesh(*map(range, values.shape[::-1]), values, cmap="Blues", vmin=0)
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value > 0.6 * values.max() else INK
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(values.shape[1]), map(_short, absolute), rotation=30, ha="right")
    return figure


def _spread(rows: pd.DataFrame) -> Figure:
    figure, axes = chart("Weight relative to the class's mean", "Share of the class", (9, 2.4))
    edges = np.histogram_bin_edges(rows["relative_weight"].dropna(), 30)
    for label, (name, colour) in enumerate((("Survivors", BLUE), ("Failures", RED))):
        weights = rows.loc[rows["label"] == label, "relative_weight"]
        axes.stairs(np.histogram(weights, edges)[0] / len(weights), edges, color=colour, label=name)
    axes.legend(frameon=False, fontsize=8)
    return figure
