"""The report on a model that learned elsewhere: what it says of this book, and on what grounds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from knockon.evaluation.auc import ENOUGH_OUTCOMES
from knockon.evaluation.low_defaults import bounds_by_grade
from knockon.evaluation.reports.pages import render
from knockon.evaluation.reports.report import RISKIEST_FIRMS, book_context
from knockon.evaluation.validation import by_grade
from knockon.modelling.explain.reasons.titles import title
from knockon.portfolio.spend import costliest

TEMPLATE = Path(__file__).parent / "templates" / "report.html"


def render_report(record: Mapping[str, Any], scores: pd.DataFrame) -> str:
    """`record` is the content of metrics.json, and `scores` that of scores.csv."""
    rated = scores[scores["pd"].notna()]
    current, known = rated[rated["latest"]], rated[rated["label"].notna()]
    grades = by_grade(known, current["grade"], record["scale"])
    few_defaults = len(known) and known["label"].sum() < ENOUGH_OUTCOMES
    costs = costliest(scores, RISKIEST_FIRMS)
    return render(
        TEMPLATE,
        run=record,
        **book_context(record, scores),
        mean_pd=current["pd"].mean(),
        grades=grades,
        inputs=record["inputs"],
        quality=record["data_quality"],
        bounds=bounds_by_grade(grades) if few_defaults else None,
        costliest=costs.to_dict("records"),
        cost_columns=list(costs.columns[-2:]),
        ratios=[row | {"words": title(row["ratio"])} for row in record.get("ratios", [])],
    )
