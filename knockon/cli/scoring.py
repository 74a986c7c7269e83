"""Following a scoring job, and presenting what it gives."""

from pathlib import Path

from knockon.cli.book import day_and_revision, show_book, show_notices
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.cli.training import RISKIEST_SHOWN, csv_path, riskiest, show_reach
from knockon.cli.transactions import show_scored, suspects
from knockon.evaluation.drift import in_words
from knockon.portfolio.files.writing import write_csv
from knockon.workers.operations.governance.registry import of_transactions
from knockon.workers.operations.train.orders import chosen_model
from knockon.workers.operations.train.requests import ScoreRequest
from knockon.workers.runtime.cluster import Cluster, Order

_WATCH_COLUMNS = ["id", "name", "date", "pd_before", "pd", "grade_before", "grade", "changed"]


def score_and_show(cluster: Cluster, order: Order, as_json: bool, out: Path | None = None) -> None:
    path = out and csv_path(out, "scores.csv")
    request = ScoreRequest.model_validate(order.request)
    stored, record = chosen_model(cluster, order.portfolio, request.model_id)
    with live_progress() as progress, cluster.run(order, progress) as job:
        result, scores = job.result, job.table("scores")
        watched = None if of_transactions(record) else job.table("watch")
    if path:
        write_csv(scores, path)
    if watched is None:
        result["riskiest"] = suspects(scores)
        drift = result["drift"] and in_words(result["drift"])
        return show_json(result) if as_json else show_scored(result, drift)
    if path and path != out:
        write_csv(watched, path.with_name("watchlist.csv"))
    if as_json:
        return show_json({**result, "riskiest": riskiest(scores), "watch_list": watched})
    show(
        f"Scored {result['firms']:,} firms of {stored.name} with {result['model_id']}, "
        f"{day_and_revision(result)}."
    )
    if request.as_of:
        show("Scores of a chosen day are not stored in the graph. --out writes them.")
    elif not result["active"]:
        show("The entities keep the active model's PDs. `knockon models promote` changes that.")
    elif stored.active_model != result["model_id"]:
        show(f"It is now the active model, in place of {stored.active_model}.")
        show_reach(record)
    if result["drift"] and result["drift"]["level"] == "stable":
        show(in_words(result["drift"]))
    show_notices(result["notices"])
    show_book(result)
    show_table(riskiest(scores), "\nThe riskiest firms")
    shown = watched.filter(_WATCH_COLUMNS).head(RISKIEST_SHOWN).dropna(axis="columns", how="all")
    return show_table(shown, f"\nWatch list: the largest of {len(watched):,} rises")
