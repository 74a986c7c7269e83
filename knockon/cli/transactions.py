"""Presenting a model of transactions, and its scores."""

import shlex
from typing import Any

import pandas as pd

from knockon.cli.book import show_notices
from knockon.cli.terminal import show, show_table
from knockon.graphstore.portfolios import Portfolio

SHOWN = 10
_QUERY_TO_TRY = (
    "MATCH (t:Transaction {portfolio: $portfolio})-[:SCORED]->(s)-[:OF]->(:Analysis {latest: true})"
    " RETURN t.id, t.time, t.amount, s.pd ORDER BY s.pd DESC LIMIT 10"
)


def show_trained(
    record: dict[str, Any], scores: pd.DataFrame, stored: Portfolio, report: str
) -> None:
    name, model = stored.name, record["model_id"]
    show("\n".join(_summary(record)))
    if len(record["candidates"]) > 1:
        show_table(record["candidates"], "\nCandidates")
    show_table(suspects(scores), "\nThe most suspicious transactions that it did not learn from")
    show(f"\nReport: {report}")
    if stored.active_model == model:
        return show(f"Try:    {shlex.join(['knockon', 'cypher', '-p', name, _QUERY_TO_TRY])}")
    promote = shlex.join(["knockon", "models", "promote", model, "-p", name])
    kept = f"keeps the scores of {stored.active_model}" if stored.active_model else "has no scores"
    return show(f"The graph {kept}. To change that: {promote}")


def show_scored(result: dict[str, Any], drift: str | None) -> None:
    show_notices(result["notices"])
    show(
        f"Scored {result['scores']:,} transactions of {result['portfolio']} with "
        f"{result['model_id']}, and marked {result['to_review']:,} for review."
    )
    if result["active"]:
        show("It is the active model, and the graph holds its scores.")
    else:
        show("The graph keeps the active model's scores. `knockon models promote` changes that.")
    if drift:
        show(drift)
    show_table(result["riskiest"], "\nThe most suspicious transactions that it did not learn from")


def suspects(scores: pd.DataFrame) -> pd.DataFrame:
    from knockon.evaluation.review import most_suspicious

    return most_suspicious(scores, SHOWN).dropna(axis="columns", how="all")


def _summary(record: dict[str, Any]) -> list[str]:
    judged, review = record[record["judged_on"]], record["review"]
    lines = [
        f"Trained {record['model_id']} on the transactions of {record['portfolio']}. "
        + record["split"]["description"],
        f"On {judged['n']:,} {record['judged_on']} rows with {judged['defaults']:,} frauds: "
        f"average precision {judged['average_precision']:.3f}, AUC {judged['auc']:.3f}.",
        f"At {review['reviews_per_day']:,} reviews a day ({review['reviewed']:,} in that period): "
        f"precision {review['precision']:.1%}, recall {review['recall']:.1%}.",
    ]
    if record["at_base_rate"]:
        lines.append(
            f"At a fraud rate of {record['base_rate']:.3%}, the average precision would be "
            f"{record['at_base_rate']['average_precision']:.3f}."
        )
    if record["synthetic"]:
        lines.append("The data is synthetic: its figures show the mechanics, not accuracy.")
    return lines + [f"Check for a leak: {leak['message']}" for leak in record["leaks"]]
