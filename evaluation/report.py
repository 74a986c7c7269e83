"""The report on one trained model: a single HTML page for a credit analyst or a validator."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from markupsafe import Markup

from evaluation import charts
from evaluation.grades import MASTER_SCALE
from evaluation.pages import TEMPLATES, render
from evaluation.plots import svg
from graphstore.tables import SPLITS

RISKIEST_FIRMS = 25
ENOUGH_OUTCOMES = 30
"""With fewer defaults, or fewer survivors, an AUC's interval is wider than about ±0.1."""


def render_report(record: Mapping[str, Any], scores: pd.DataFrame) -> str:
    """The page for a training run. Its size does not grow with the number of rows.

    `record` is the content of metrics.json. `scores` has `id`, `name`, `date`, `pd`, `grade`,
    `label`, `split`, `trained_on` and `latest`, which marks the newest row of a firm that is
    still trading. The model is judged on the test split, or on validation data if there is none.
    """
    splits = {name: record[name] for name in SPLITS if record[name] and record[name]["n"]}
    judged_on = "test" if "test" in splits else "valid"
    labelled = scores[scores["label"].notna()]
    judged = labelled[labelled["split"] == judged_on]
    latest = scores[scores["latest"]]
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
        mean_pd=judged["pd"].mean(),
        curves=_curves(judged, record["threshold"]),
        training=_training(record["history"]),
        firms=len(latest),
        flagged=int((latest["pd"] >= record["threshold"]).sum()),
        riskiest=riskiest.head(RISKIEST_FIRMS).to_dict("records"),
        named=riskiest["name"].notna().any(),
        dated=scores["date"].notna().any(),
        grades=_grades(latest, judged),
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


def _grades(latest: pd.DataFrame, judged: pd.DataFrame) -> list[dict[str, Any]]:
    """For each grade: the firms in it now, and how the judged rows in it fared."""
    outcomes = judged.groupby("grade").agg(
        rows=("pd", "size"), pd=("pd", "mean"), defaults=("label", "sum"), rate=("label", "mean")
    )
    table = pd.DataFrame({"highest": pd.Series(MASTER_SCALE)}).join(outcomes)
    table["firms"] = latest["grade"].value_counts()
    table = table.fillna({"firms": 0, "rows": 0, "defaults": 0})
    table["width"] = table["firms"] / max(table["firms"].max(), 1)
    return table.reset_index(names="grade").to_dict("records")
