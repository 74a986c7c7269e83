"""The path diagram, the cascade by round and the loss distribution."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from knockon.evaluation.reports.plots import BLUE, INK, MUTED, PALETTE, RED, chart

PATHS_DRAWN = 10
MOST_POINTS = 400
HALF_PAGE = (5.0, 3.0)
ROUNDS_DRAWN = 8
"""Later rounds share the last bar."""
BOX_WIDTH = 0.46
"""Of the distance from one firm to the next."""


def compact(value: float) -> str:
    """Three significant digits, with k, M or bn for the thousands."""
    rounded = float(f"{value:.3g}")
    for size, suffix in ((1e12, "tn"), (1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if abs(rounded) >= size:
            return f"{rounded / size:g}{suffix}"
    return f"{rounded:g}"


def path_diagram(hops: pd.DataFrame, inward: bool) -> Figure:
    """A row for each path, lined up on the firm asked about. Arrows widen with their strength."""
    hops = hops[hops["rank"] <= PATHS_DRAWN]
    paths, longest = hops["rank"].max(), hops["hop"].max()
    figure = Figure(figsize=(max(10, 2.1 * (longest + 1)), 0.66 * paths + 0.1))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-0.3 - 0.1 * (longest + 1), longest + 0.3), ylim=(paths + 0.5, 0.5))
    axes.set_axis_off()
    for rank, path in hops.groupby("rank"):
        left = longest - len(path) if inward else 0
        label = f"{rank}.  {path['score'].iloc[0]:.3g}"
        axes.text(axes.get_xlim()[0], rank, label, va="center", fontsize=9, color=MUTED)
        _firm(axes, left, rank, path["sender"].iloc[0], path["sender_name"].iloc[0], RED)
        for hop in path.itertuples():
            colour = BLUE if hop.hop == len(path) else MUTED
            _firm(axes, left + hop.hop, rank, hop.receiver, hop.receiver_name, colour)
            _arrow(axes, left + hop.hop - 0.5, rank, hop)
    return figure


def cascade_by_round(entities: pd.DataFrame) -> Figure:
    """Failures in each round, by what brought them about."""
    figure, axes = chart("Round (0 is the shock itself)", "Failures", HALF_PAGE)
    failed = entities.dropna(subset="round")
    counts = pd.crosstab(failed["round"].clip(upper=ROUNDS_DRAWN), failed["cause"])
    labels, below = counts.index.map(_round_label), np.zeros(len(counts))
    others = cycle(colour for colour in PALETTE if colour != RED)
    for cause, failures in counts.items():
        colour = RED if cause == "shock" else next(others)
        bars = axes.bar(labels, failures, 0.7, bottom=below, color=colour, label=cause)
        below = below + failures.to_numpy()
    axes.bar_label(bars, [f"{total:,.0f}" for total in below], fontsize=8)
    axes.set(xlim=(-0.6, max(len(counts) - 1, 3) + 0.6), ylim=(0, 1.12 * below.max()))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(False, axis="x")
    axes.legend(frameon=False, fontsize=8)
    return figure


def losses_by_round(entities: pd.DataFrame) -> Figure:
    """What was lost in the end by the firms that failed in each round, and by the others."""
    figure, axes = chart("Round of failure", "Loss", HALF_PAGE)
    latest = entities["round"].clip(upper=ROUNDS_DRAWN).astype("float64")
    sums = entities[["direct_loss", "knock_on_loss"]].groupby(latest, dropna=False).sum()
    labels = sums.index.map(_round_label)
    axes.bar(labels, sums["direct_loss"], 0.7, color=RED, label="direct")
    axes.bar(labels, sums["knock_on_loss"], 0.7, sums["direct_loss"], color=BLUE, label="knock-on")
    axes.set_ylim(0, 1.12 * sums.sum(axis=1).max() or 1)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: compact(value)))
    axes.grid(False, axis="x")
    axes.legend(frameon=False, fontsize=8)
    return figure


def loss_histogram(with_contagion: pd.Series, without: pd.Series) -> Figure:
    figure, axes = _loss_chart("Share of scenarios")
    edges = np.linspace(0, with_contagion.quantile(0.998) or 1, 61)
    for losses, colour, label in _both(with_contagion, without):
        shares = np.histogram(losses, edges)[0] / len(losses)
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.12)
        axes.stairs(shares, edges, color=colour, label=label)
    axes.legend(frameon=False, fontsize=8)
    return figure


def loss_tail(with_contagion: pd.Series, without: pd.Series, confidence: float) -> Figure:
    """The chance of passing each loss, on a logarithmic axis, with the VaR marked."""
    figure, axes = _loss_chart("Chance of a larger loss", logarithmic=True)
    chances = np.geomspace(1, 1 / len(without), MOST_POINTS)
    for losses, colour, label in _both(with_contagion, without):
        quantiles = np.quantile(losses, [*(1 - chances), confidence], method="inverted_cdf")
        axes.plot(quantiles[:-1], chances, color=colour, label=label)
        axes.plot(quantiles[-1], 1 - confidence, "o", color=colour, markersize=5)
    axes.legend(frameon=False, fontsize=8)
    return figure


def _round_label(failure_round: float) -> str:
    if np.isnan(failure_round):
        return "others"
    return f"{failure_round:.0f}{'+' * bool(failure_round == ROUNDS_DRAWN)}"


def _both(with_contagion: pd.Series, without: pd.Series) -> list[tuple[pd.Series, str, str]]:
    return [(without, BLUE, "without contagion"), (with_contagion, RED, "with contagion")]


def _loss_chart(ylabel: str, *, logarithmic: bool = False) -> tuple[Figure, Axes]:
    figure, axes = chart("Loss", ylabel, HALF_PAGE)
    if logarithmic:
        axes.set_yscale("log")
        axes.yaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: compact(value)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    return figure, axes


def _firm(axes: Axes, x: float, y: float, id: str, name: str | float, colour: str) -> None:
    axes.barh(y, BOX_WIDTH, 0.66, x - BOX_WIDTH / 2, color="white", edgecolor=colour, linewidth=1)
    letters = int(14 * BOX_WIDTH * axes.figure.bbox.width / 100 / np.ptp(axes.get_xlim()))
    lines = [_shortened(text, letters) for text in (id, name) if isinstance(text, str)]
    axes.text(x, y, "\n".join(lines), ha="center", va="center", fontsize=8, color=INK)


def _shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[: letters - 1]}…"


def _arrow(axes: Axes, x: float, y: float, hop: Any) -> None:
    half = (1 - BOX_WIDTH) / 2 - 0.01
    style = {
        "arrowstyle": "-|>",
        "color": RED if hop.assumed else MUTED,
        "linewidth": 0.6 + 2.6 * hop.strength,
    }
    axes.annotate("", (x + half, y), (x - half, y), arrowprops=style)
    amount = "no amount" if np.isnan(hop.amount) else compact(hop.amount)
    strength = f"{hop.strength:.2g}{' assumed' * hop.assumed}"
    centred: dict[str, Any] = {"ha": "center", "fontsize": 7.5}
    axes.text(x, y - 0.1, f"{hop.role}, {amount}", va="bottom", color=INK, **centred)
    axes.text(x, y + 0.12, strength, va="top", color=RED if hop.assumed else MUTED, **centred)
