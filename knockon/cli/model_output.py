"""Following a job that trains or scores, and presenting what it gives."""

import json
import shlex
from pathlib import Path
from typing import Any

import pandas as pd

from knockon.cli.book import day_and_revision, show_book, show_notices
from knockon.cli.running import csv_path
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.evaluation.drift import in_words
from knockon.evaluation.review import most_suspicious
from knockon.evaluation.validation import CROSS_VALIDATION, SIGNIFICANCE
from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.results.models import model_record
from knockon.modelling.files import REPORT
from knockon.modelling.origin import CAUTION
from knockon.portfolio.files.writing import write_csv
from knockon.portfolio.spend import costliest
from knockon.workers.operations.governance.registry import of_transactions
from knockon.workers.operations.train.requests import ScoreRequest
from knockon.workers.runtime.cluster import Cluster, Order
from knockon.workers.runtime.files import models_of

RISKIEST_SHOWN = 10
_QUERY_TO_TRY = (
    "MATCH (e:Entity {portfolio: $portfolio}) WHERE e.pd IS NOT NULL "
    'AND e.standing IN ["live", "cured"] '
    "RETURN e.id, e.name, e.pd, e.grade ORDER BY e.pd DESC LIMIT 10"
)
_QUERY_OF_TRANSACTIONS = (
    "MATCH (t:Transaction {portfolio: $portfolio})-[:SCORED]->(s)-[:OF]->(:Analysis {latest: true})"
    " RETURN t.id, t.time, t.amount, s.pd ORDER BY s.pd DESC LIMIT 10"
)
_SYNTHETIC = "The data is synthetic: its figures show the mechanics, not accuracy."
_WATCH_COLUMNS = ["id", "name", "date", "pd_before", "pd", "grade_before", "grade", "changed"]


def train_and_show(cluster: Cluster, order: Order, out: Path | None, as_json: bool) -> None:
    """Run a job that makes a model, of firms or of transactions."""
    was_active = find(cluster.store, order.portfolio).active_model
    with live_progress() as progress, cluster.run(order, progress) as job:
        record, scores, page = job.result, job.table("scores"), job.files.read(REPORT)
    portfolio = find(cluster.store, order.portfolio)
    report = f"{models_of(cluster.files, portfolio).url}/{record['model_id']}/{REPORT}"
    if out:
        write_csv(_as_written(scores), out / "scores.csv")
        (out / "metrics.json").write_text(json.dumps(record, indent=2))
        (out / REPORT).write_bytes(page)
        report = str(out.resolve() / REPORT)
    if as_json:
        brief = {key: value for key, value in record.items() if key != "history"}
        worst = suspects if of_transactions(record) else riskiest
        ranked = {"riskiest": worst(scores), "costliest": _costliest(scores)}
        show_json({**brief, "report": report, **ranked})
    elif of_transactions(record):
        _show_trained_on_transactions(record, scores, portfolio, report)
        if record["chance_warning"]:
            show(record["chance_warning"])
    else:
        _show_trained(record, scores, portfolio, report, was_active)


def score_and_show(cluster: Cluster, order: Order, as_json: bool, out: Path | None = None) -> None:
    path = out and csv_path(out, "scores.csv")
    request = ScoreRequest.model_validate(order.request)
    stored = find(cluster.store, order.portfolio)
    record = model_record(cluster.store, stored, request.model_id)
    with live_progress() as progress, cluster.run(order, progress) as job:
        result, scores = job.result, job.table("scores")
        watched = None if of_transactions(record) else job.table("watch")
    if path:
        write_csv(_as_written(scores), path)
    if watched is None:
        result["riskiest"] = suspects(scores)
        drift = result["drift"] and in_words(result["drift"])
        return show_json(result) if as_json else _show_scored_transactions(result, drift)
    if path and path != out:
        write_csv(watched, path.with_name("watchlist.csv"))
    if as_json:
        ranked = {"riskiest": riskiest(scores), "costliest": _costliest(scores)}
        return show_json({**result, **ranked, "watch_list": watched})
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
    if result["unvalidated"]:
        show(result["unvalidated"])
    if "origin" not in record and result["drift"] and result["drift"]["level"] == "stable":
        show(in_words(result["drift"]))
    show_notices(result["notices"])
    show_book(result)
    _show_ranked(scores)
    shown = watched.filter(_WATCH_COLUMNS).head(RISKIEST_SHOWN).dropna(axis="columns", how="all")
    return show_table(shown, f"\nWatch list: the largest of {len(watched):,} rises")


def _as_written(scores: pd.DataFrame) -> pd.DataFrame:
    """PDs whose level is not validated serve to rank, so one row a firm comes riskiest first."""
    if CAUTION in scores and scores["id"].is_unique:
        return scores.sort_values("pd", ascending=False, kind="stable")
    return scores


def _show_trained(
    record: dict[str, Any],
    scores: pd.DataFrame,
    portfolio: Portfolio,
    report: str,
    was_active: str | None,
) -> None:
    name = portfolio.name
    show("\n".join(_summary_of_untrained(record) if "origin" in record else _summary(record)))
    show_notices(record.get("notices", []))
    if record.get("candidates"):
        show_table(
            pd.DataFrame(record["candidates"]).dropna(axis="columns", how="all"), "\nCandidates"
        )
    is_active = portfolio.active_model == record["model_id"]
    if record["chance_warning"]:
        show(f"\n{record['chance_warning']}")
    if is_active or not record["chance_warning"]:
        show_book(record)
        _show_unrated(record.get("data_quality", {}).get("unrated", {}))
        _show_ranked(scores)
    if not is_active:
        promote = shlex.join(["knockon", "models", "promote", record["model_id"], "-p", name])
        if portfolio.needs_approval:
            promote = promote.replace("models promote", "proposals add --reason WHY --promote", 1)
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


def _summary_of_untrained(record: dict[str, Any]) -> list[str]:
    lines = [
        f"Scored {record['portfolio']} with {record['model_id']}, {day_and_revision(record)}.",
        record["why_untrained"],
        record["unvalidated"] + " --base-rate moves that level." * (not record["base_rate"]),
    ]
    if record["synthetic"]:
        lines.append(_SYNTHETIC)
    if known := record["outcomes"]:
        auc = "" if known["auc"] is None else f", and their AUC is {known['auc']:.3f}"
        lines.append(
            f"Of {known['rows']:,} rated rows with a known outcome, {known['defaults']:,} "
            f"defaulted. The PDs expected {known['expected']:,.1f}{auc}."
        )
    return lines


def _summary(record: dict[str, Any]) -> list[str]:
    trained = f"Trained {record['model_id']} on {record['portfolio']}, {day_and_revision(record)}."
    lines = [f"{trained} {record['split']['description']}"]
    if record["synthetic"]:
        lines.append(_SYNTHETIC)
    crossed = record.get("judged_on") == CROSS_VALIDATION
    test = record[CROSS_VALIDATION if crossed else "test"]
    if "validated_as" in record:
        lines.append(
            f"Out-of-fold AUC {record['valid']['auc']:.3f}. No rows are left to test it on: its "
            f"report is that of {record['validated_as']}."
        )
    elif test and test["auc_interval"]:
        (low, high), kind = test["auc_interval"], "Cross-validated" if crossed else "Test"
        lines.append(
            f"{kind} AUC {test['auc']:.3f} (95%: {low:.3f} to {high:.3f}), average precision "
            f"{test['average_precision']:.3f}, on {test['n']:,} rows "
            f"with {test['defaults']:,} defaults."
        )
    elif test:
        rows = "Its rows" if crossed else "The test rows"
        lines.append(f"{rows} have too few defaults, or too few survivors, to judge it.")
    else:
        lines.append(f"There are no test rows. The validation AUC is {record['valid']['auc']:.3f}.")
    if record.get("judged_on") == "test" and not record["base_rate"]:
        level = record["validation"]["level"]
        if level["p"] < SIGNIFICANCE:
            lines.append(
                f"Its PDs are too low for the test rows: they average {level['pd']:.2%}, and "
                f"{test['defaults'] / test['n']:.2%} defaulted."
            )
    if record.get("unvalidated"):
        lines.append(record["unvalidated"])
    if (record.get("monotone") or {}).get("used"):
        lines.append("It respects the known signs: worse accounts never lower a PD.")
    if others := record.get("challengers"):
        aucs = ", ".join(f"{other['model']} {other['auc']:.3f}" for other in others)
        lines.append(f"The challengers' AUC: {aucs}.")
    if gain := record.get("network_gain"):
        lines.append(f"On the firms' own features alone, the AUC is {gain['own_auc']:.3f}.")
    if record["drift"]:
        lines.append(in_words(record["drift"]))
    lines += [fact["message"] for fact in record["hindsight"]]
    return lines + [f"Check for a leak: {leak['message']}" for leak in record.get("leaks", [])]


def _show_unrated(firms_by_cause: dict[str, int]) -> None:
    if rows := [{"firms": firms, "cause": cause} for cause, firms in firms_by_cause.items()]:
        show_table(rows, "\nUnrated")


def _show_ranked(scores: pd.DataFrame) -> None:
    show_table(riskiest(scores), "\nThe riskiest firms")
    if len(costs := _costliest(scores)):
        show_table(costs, f"\nThe costliest firms, by {costs.columns[-1].replace('_', ' ')}")
    if "main_customer" in costs:
        # In a chain of several tiers, the largest amounts may be other buyers' spend.
        buyer = scores["main_customer"].mode()[0]
        direct = scores["main_customer"].dropna() == buyer
        if 1 / 3 <= direct.mean() < 1:
            own = _costliest(scores[scores["main_customer"] == buyer])
            show_table(own, f"\nThe costliest of those whose main customer is {buyer}")


def _costliest(scores: pd.DataFrame) -> pd.DataFrame:
    return costliest(scores, RISKIEST_SHOWN).dropna(axis="columns", how="all")


def riskiest(scores: pd.DataFrame) -> pd.DataFrame:
    """The performing firms whose newest PD is highest."""
    top = scores[scores["latest"] & scores["pd"].notna()].nlargest(RISKIEST_SHOWN, "pd")
    return top[["id", "name", "date", "pd", "grade"]].dropna(axis="columns", how="all")


def _show_trained_on_transactions(
    record: dict[str, Any], scores: pd.DataFrame, stored: Portfolio, report: str
) -> None:
    name, model = stored.name, record["model_id"]
    show("\n".join(_summary_of_transactions(record)))
    if len(record["candidates"]) > 1:
        show_table(record["candidates"], "\nCandidates")
    show_table(suspects(scores), "\nThe most suspicious transactions that it did not learn from")
    show(f"\nReport: {report}")
    if stored.active_model == model:
        return show(
            f"Try:    {shlex.join(['knockon', 'cypher', '-p', name, _QUERY_OF_TRANSACTIONS])}"
        )
    promote = shlex.join(["knockon", "models", "promote", model, "-p", name])
    kept = f"keeps the scores of {stored.active_model}" if stored.active_model else "has no scores"
    return show(f"The graph {kept}. To change that: {promote}")


def _show_scored_transactions(result: dict[str, Any], drift: str | None) -> None:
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
    return most_suspicious(scores, RISKIEST_SHOWN).dropna(axis="columns", how="all")


def _summary_of_transactions(record: dict[str, Any]) -> list[str]:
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
        lines.append(_SYNTHETIC)
    return lines + [f"Check for a leak: {leak['message']}" for leak in record["leaks"]]
