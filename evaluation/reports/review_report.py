"""The pages of a model of transactions, and of a model that was adapted to confirmed cases."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from knockon.evaluation.reports import charts
from knockon.evaluation.reports.pages import TEMPLATES, render
from knockon.evaluation.reports.plots import chart, svg
from knockon.evaluation.reports.verdict import ENOUGH_OUTCOMES
from knockon.evaluation.review import most_suspicious
from knockon.portfolio.tables import SPLITS

MOST_LISTED = 25


def render_review(record: Mapping[str, Any], scores: pd.DataFrame) -> str:
    """`scores` has the columns of scores.csv, and `sample_pd`: `pd` before a base rate moved it."""
    judged = scores[scores["split"] == record["judged_on"]]
    labels, pds = judged["label"].astype(int), judged["sample_pd"]
    recall = charts.precision_recall(labels, pds, record["sample_threshold"])
    recall.axes[0].set(xlabel="Frauds caught", ylabel="Flagged that are fraud")
    calibration = charts.calibration(labels, pds)
    calibration.axes[0].set(xlabel="Mean probability", ylabel="Fraud rate")
    return render(
        TEMPLATES / "review.html",
        run=record,
        judged=record[record["judged_on"]],
        splits={name: record[name] for name in SPLITS if record[name]},
        enough_outcomes=ENOUGH_OUTCOMES,
        budgets=svg(_budgets(record["review_budgets"], record["reviews_per_day"])),
        precision_recall=svg(recall),
        calibration=svg(calibration),
        suspects=most_suspicious(scores, MOST_LISTED).to_dict("records"),
    )


def render_adaptation(record: Mapping[str, Any]) -> str:
    return render(TEMPLATES / "review_adaptation.html", run=record)


def _budgets(budgets: Sequence[Mapping[str, Any]], chosen: int) -> Figure:
    figure, axes = chart("Reviews a day", "")
    table = pd.DataFrame(budgets).set_index("reviews_per_day")
    for name in ("precision", "recall"):
        axes.plot(table[name], marker="o", markersize=3, label=name.capitalize())
    axes.axvline(chosen, linestyle="--", linewidth=0.8, color="grey")
    axes.set(xscale="log", ylim=(-0.02, 1.02))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(frameon=False, fontsize=8)
    return figure
