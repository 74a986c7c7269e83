"""Following a training job, and presenting what it gives."""

import json
import shlex
from pathlib import Path
from typing import Any

import pandas as pd

from knockon.cli import transactions
from knockon.cli.book import day_and_revision, show_book
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.evaluation.drift import in_words
from knockon.graphstore.portfolios import Portfolio, find
from knockon.modelling.files import REPORT
from knockon.portfolio.files.writing import write_csv
from knockon.workers.operations.governance.registry import of_transactions
from knockon.workers.runtime.cluster import Cluster, Order
from knockon.workers.runtime.files import models_of

RISKIEST_SHOWN = 10
_QUERY_TO_TRY = (
    "MATCH (e:Entity {portfolio: $portfolio}) WHERE e.pd IS NOT NULL "
    'AND e.standing IN ["live", "cured"] '
    "RETURN e.id, e.name, e.pd, e.grade ORDER BY e.pd DESC LIMIT 10"
)


def train_and_show(cluster: Cluster, order: Order, out: Path | None, as_json: bool) -> None:
    """Run a job that makes a model, of firms or of transactions."""
    was_active = find(cluster.store, order.portfolio).active_model
    with live_progress() as progress, cluster.run(order, progress) as job:
        record, scores, page = job.result, job.table("scores"), job.files.read(REPORT)
    portfolio = find(cluster.store, order.portfolio)
    report = f"{models_of(cluster.files, portfolio).url}/{record['model_id']}/{REPORT}"
    if out:
        write_csv(scores, out / "scores.csv")
        (out / "metrics.json").write_text(json.dumps(record, indent=2))
        (out / REPORT).write_bytes(page)
        report = str(out.resolve() / REPORT)
    if as_json:
        brief = {key: value for key, value in record.items() if key != "history"}
        worst = transactions.suspects if of_transactions(record) else riskiest
        show_json({**brief, "report": report, "riskiest": worst(scores)})
    elif of_transactions(record):
        transactions.show_trained(record, scores, portfolio, report)
        if record["chance_warning"]:
            show(record["chance_warning"])
    else:
        _show_trained(record, scores, portfolio, report, was_active)


def _show_trained(
    record: dict[str, Any],
    scores: pd.DataFrame,
    portfolio: Portfolio,
    report: str,
    was_active: str | None,
) -> None:
    name = portfolio.name
    show("\n".join(_summary(record)))
    if record.get("candidates"):
        show_table(
            pd.DataFrame(record["candidates"]).dropna(axis="columns", how="all"), "\nCandidates"
        )
    is_active = portfolio.active_model == record["model_id"]
    if record["chance_warning"]:
        show(f"\n{record['chance_warning']}")
    if is_active or not record["chance_warning"]:
        show_book(record)
        show_table(riskiest(scores), "\nThe riskiest firms")
    if not is_active:
        promote = shlex.join(["knockon", "models", "promote", record["model_id"], "-p", name])
        kept = (
            f"keep the PDs of {portfolio.active_model}" if portfolio.active_model else "have no PD"
        )
        show(f"\nIt is not the active model: the entities {kept}. To change that: {promote}")
        return show(f"\nReport: {report}")
    if was_active:
        show(f"\nIt is now the active model. `knockon models rollback` goes back to {was_active}.")
    show_reach(record)
    command = shlex.join(["knockon", "cypher", "--portfolio", name, _QUERY_TO_TRY])
    return show(f"\nReport: {report}\nTry:    {command}")


def show_reach(record: dict[str, Any]) -> None:
    """Say so if the model that has just become active leaves firms without a PD."""
    if record["selection"]:
        show(f"Only firms {record['selection']} now have a PD, since it was trained on those.")


def _summary(record: dict[str, Any]) -> list[str]:
    trained = f"Trained {record['model_id']} on {record['portfolio']}, {day_and_revision(record)}."
    lines = [f"{trained} {record['split']['description']}"]
    if record["synthetic"]:
        lines.append("The data is synthetic: its figures show the mechanics, not accuracy.")
    test = record["test"]
    if "validated_as" in record:
        lines.append(
            f"Out-of-fold AUC {record['valid']['auc']:.3f}. No rows are left to test it on: its "
            f"report is that of {record['validated_as']}."
        )
    elif test and test["auc_interval"]:
        low, high = test["auc_interval"]
        lines.append(
            f"Test AUC {test['auc']:.3f} (95%: {low:.3f} to {high:.3f}), average precision "
            f"{test['average_precision']:.3f}, on {test['n']:,} rows "
            f"with {test['defaults']:,} defaults."
        )
    else:
        lines.append("The test rows have too few defaults, or too few survivors, to judge it.")
    if others := record.get("challengers"):
        aucs = ", ".join(f"{other['model']} {other['auc']:.3f}" for other in others)
        lines.append(f"The challengers' AUC: {aucs}.")
    if gain := record.get("network_gain"):
        lines.append(f"On the firms' own features alone, the AUC is {gain['own_auc']:.3f}.")
    if record["drift"]:
        lines.append(in_words(record["drift"]))
    lines += [fact["message"] for fact in record["hindsight"]]
    return lines + [f"Check for a leak: {leak['message']}" for leak in record.get("leaks", [])]


def riskiest(scores: pd.DataFrame) -> pd.DataFrame:
    """The performing firms whose newest PD is highest."""
    top = scores[scores["latest"] & scores["pd"].notna()].nlargest(RISKIEST_SHOWN, "pd")
    return top[["id", "name", "date", "pd", "grade"]].dropna(axis="columns", how="all")


def make_folder(folder: Path) -> Path:
    """Made before the work starts, so that a bad path costs no training run."""
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def csv_path(out: Path, name_in_folder: str) -> Path:
    path = out if out.suffix.lower() == ".csv" else out / name_in_folder
    make_folder(path.parent)
    return path
