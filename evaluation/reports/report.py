"""The report on one trained model: a single HTML page for a credit analyst or a validator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from knockon.evaluation.reports import charts
from knockon.evaluation.reports.book import book_rows
from knockon.evaluation.reports.pages import TEMPLATES, render
from knockon.evaluation.reports.plots import svg
from knockon.evaluation.reports.verdict import ENOUGH_OUTCOMES, verdict
from knockon.evaluation.validation import SIGNIFICANCE
from knockon.portfolio.exposure import remarks
from knockon.portfolio.tables import SPLITS

RISKIEST_FIRMS = 25


def render_report(
    record: Mapping[str, Any], scores: pd.DataFrame, embeddings: np.ndarray | None = None
) -> str:
    """The page for a training run. Its size does not grow with the number of rows.

    `record` is the content of metrics.json, and `scores` that of scores.csv. `embeddings` has a
    vector for each of its rows.
    """
    splits = {name: record[name] for name in SPLITS if record[name] and record[name]["n"]}
    judged_on = record["judged_on"]
    labelled = scores[scores["label"].notna()]
    rated = scores["pd"].notna()
    is_judged = ((scores["split"] == judged_on) & rated).to_numpy()
    judged, latest = scores[is_judged], scores[scores["latest"] & rated]
    book = book_rows(record["book"])
    riskiest = latest.nlargest(RISKIEST_FIRMS, "pd", keep="all").sort_values(
        ["pd", "id"], ascending=[False, True]
    )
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
        firms=len(latest),
        flagged=int((latest["pd"] >= record["threshold"]).sum()),
        riskiest=riskiest.head(RISKIEST_FIRMS).to_dict("records"),
        named=riskiest["name"].notna().any(),
        dated=scores["date"].notna().any(),
        book=book,
        remarks=remarks(record),
        totals=book[-1] if book and "exposure" in book[-1] else None,
        periods=labelled.groupby("split")["date"].agg(["min", "max"]).to_dict("index"),
    )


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
