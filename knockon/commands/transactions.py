"""Training and scoring on transactions: the options, the choice of target, and what is shown."""

import json
import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from graphstore.errors import InputError
from knockon.commands.terminal import live_progress, say, show, show_json, show_table

if TYPE_CHECKING:
    import pandas as pd

    from workers.jobs import Cluster
    from workers.training.requests import ScoreRequest, TrainRequest

SHOWN = 10
_QUERY_TO_TRY = (
    "MATCH (t:Transaction {portfolio: $portfolio})-[:SCORED]->(s)-[:OF]->(:Analysis {latest: true})"
    " RETURN t.id, t.time, t.amount, s.pd ORDER BY s.pd DESC LIMIT 10"
)


class Scored(StrEnum):
    FIRMS = "firms"
    TRANSACTIONS = "transactions"


Target = Annotated[
    Scored | None,
    Option(help="What to score, where both have labels.", rich_help_panel="Transactions"),
]
Reviews = Annotated[
    int | None,
    Option(
        min=1,
        max=10**9,
        help="How many transactions your team reviews a day. By default 100.",
        rich_help_panel="Transactions",
    ),
]


def aimed(
    request: "TrainRequest", target: str, labelled: list[str], reviews: int | None
) -> "TrainRequest":
    """The request as it is for firms, or its counterpart for transactions."""
    from workers.transactions.requests import for_transactions

    if len(labelled) > 1:
        (other,) = set(labelled) - {target}
        say(
            f"Both firms and transactions have labels. This model scores {target}. For the "
            f"{other}, use `knockon run --target {other}` with another --portfolio."
        )
    if target == Scored.TRANSACTIONS:
        return for_transactions(request, reviews)
    if reviews:
        raise InputError("--reviews applies to transactions, and this model scores firms.")
    return request


def train_and_show(
    cluster: "Cluster",
    name: str,
    request: "TrainRequest",
    queue: str,
    out: Path | None,
    as_json: bool,
) -> None:
    """Train on firms or on transactions, whichever the request is for."""
    from graphstore.portfolios import find
    from graphstore.table_files import write_csv
    from knockon.commands.training import show_trained
    from workers.files import models_of
    from workers.transactions.requests import TransactionsRequest

    if not isinstance(request, TransactionsRequest):
        return show_trained(cluster, "train", name, request, queue, out, as_json)
    with (
        live_progress() as progress,
        cluster.run("train-transactions", name, request, progress, queue) as job,
    ):
        record, scores = job.result, job.files.read_frame("scores")
    stored, model = find(cluster.store, name), record["model_id"]
    folder = models_of(cluster.files, stored) / model
    report = out.resolve() / "report.html" if out else f"{folder.url}/report.html"
    if out:
        (out / "report.html").write_bytes(folder.read("report.html"))
        (out / "metrics.json").write_text(json.dumps(record, indent=2))
        write_csv(scores, out / "scores.csv")
    if as_json:
        return show_json(record | {"report": str(report), "riskiest": _suspects(scores)})
    show("\n".join(_summary(record)))
    if len(record["candidates"]) > 1:
        show_table(record["candidates"], "\nCandidates")
    show_table(_suspects(scores), "\nThe most suspicious transactions that it did not learn from")
    show(f"\nReport: {report}")
    if stored.active_model == model:
        return show(f"Try:    {shlex.join(['knockon', 'cypher', '-p', name, _QUERY_TO_TRY])}")
    promote = shlex.join(["knockon", "models", "promote", model, "-p", name])
    return show(f"The graph keeps the scores of {stored.active_model}. To change that: {promote}")


def score_transactions(
    cluster: "Cluster", name: str, request: "ScoreRequest", queue: str, path: Path | None
) -> dict[str, Any]:
    """The job's result, with the `riskiest` transactions."""
    from graphstore.table_files import write_csv

    with (
        live_progress() as progress,
        cluster.run("score-transactions", name, request, progress, queue) as job,
    ):
        scores = job.files.read_frame("scores")
    if path:
        write_csv(scores, path)
    return job.result | {"riskiest": _suspects(scores)}


def show_scored(result: dict[str, Any], drift: str | None) -> None:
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


def _suspects(scores: "pd.DataFrame") -> "pd.DataFrame":
    from evaluation.review import most_suspicious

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
