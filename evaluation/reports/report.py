"""The report on a model of firms or of transactions, or on its adaptation: one HTML page each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from knockon.evaluation.auc import ENOUGH_OUTCOMES
from knockon.evaluation.reports import charts
from knockon.evaluation.reports.book import book_rows
from knockon.evaluation.reports.pages import TEMPLATES, render
from knockon.evaluation.reports.plots import chart, svg
from knockon.evaluation.reports.verdict import verdict
from knockon.evaluation.review import most_suspicious
from knockon.evaluation.validation import CROSS_VALIDATION, PARTS, SIGNIFICANCE
from knockon.portfolio.exposure import remarks
from knockon.portfolio.tables import SPLITS

RISKIEST_FIRMS = 25

MOST_LISTED = 25


def render_report(
    record: Mapping[str, Any], scores: pd.DataFrame, embeddings: np.ndarray | None = None
) -> str:
    """The page for a training run. Its size does not grow with the number of rows.

    `record` is the content of metrics.json, and `scores` that of scores.csv. `embeddings` has a
    vector for each of its rows.
    """
    splits = {name: record[name] for name in PARTS if record.get(name) and record[name]["n"]}
    judged_on = record["judged_on"]
    labelled = scores.loc[scores["label"].notna(), ["split", "date"]]
    rated = scores["pd"].notna()
    judged_splits = SPLITS if judged_on == CROSS_VALIDATION else [judged_on]
    is_judged = (scores["split"].isin(judged_splits) & rated).to_numpy()
    judged = scores.loc[is_judged, ["label", "pd"]]
    return render(
        TEMPLATES / "report.html",
        run=record,
        splits=splits,
        judged_on=judged_on,
        judged=record[judged_on],
        enough_outcomes=ENOUGH_OUTCOMES,
        significance=SIGNIFICANCE,
        verdict=verdict(record),
        curves=_curves(judged, record["threshold"]),
        embedding=None
        if embeddings is None
        else svg(charts.embedding(embeddings[is_judged], judged["label"])),
        training=_training(record["history"]),
        flagged=int((scores["pd"][scores["latest"]] >= record["threshold"]).sum()),
        periods=labelled.groupby("split")["date"].agg(["min", "max"]).to_dict("index"),
        **book_context(record, scores),
    )


def book_context(record: Mapping[str, Any], scores: pd.DataFrame) -> dict[str, Any]:
    """What "book.html" and "riskiest.html" show. It needs no labels."""
    latest, book = scores[scores["latest"] & scores["pd"].notna()], book_rows(record["book"])
    riskiest = latest.nlargest(RISKIEST_FIRMS, "pd", keep="all").sort_values(
        ["pd", "id"], ascending=[False, True]
    )
    return {
        "firms": len(latest),
        "riskiest": riskiest.head(RISKIEST_FIRMS).to_dict("records"),
        "named": riskiest["name"].notna().any(),
        "dated": scores["date"].notna().any(),
        "book": book,
        "remarks": remarks(record),
        "totals": book[-1] if book and "exposure" in book[-1] else None,
    }


def _curves(judged: pd.DataFrame, threshold: float) -> dict[str, Markup]:
    labels, pds = judged["label"].astype(int), judged["pd"]
    if labels.nunique() < 2:
        return {}
    return {
        "roc": svg(charts.roc(labels, pds, threshold)),
        "precision_recall": svg(charts.precision_recall(labels, pds, threshold)),
        "calibration": svg(charts.calibration(labels, pds)),
    }


def _training(history: Mapping[str, Any]) -> list[Markup]:
    history = {model: steps for model, steps in history.items() if steps}
    figures = {"train_loss": "Training loss", "valid_auc": "Validation AUC"} if history else {}
    return [svg(charts.training(history, name, title)) for name, title in figures.items()]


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
