"""Training, comparing, scoring, adapting and imputing."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from knockon.cli.book import day_and_revision
from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.running import csv_path, finished, make_folder
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.services.connect import open_cluster
from knockon.workers.operations import table
from knockon.workers.operations.data.options import ImputeOptions
from knockon.workers.operations.score.options import ScoreOptions
from knockon.workers.operations.table import EVALUATE
from knockon.workers.operations.train.options import AdaptOptions, EvaluateOptions, TrainOptions

if TYPE_CHECKING:
    import pandas as pd


@command
def train(
    options: TrainOptions,
    portfolio: PortfolioName = None,
    out: Annotated[
        Path | None, Option(help="A folder for scores.csv, metrics.json and report.html.")
    ] = None,
    as_json: Json = False,
) -> None:
    from knockon.cli.model_output import train_and_show

    out = out and make_folder(out)
    with open_cluster() as cluster:
        train_and_show(cluster, table.TRAIN.order(cluster, portfolio, options), out, as_json)


@command
def score(
    options: ScoreOptions,
    portfolio: PortfolioName = None,
    out: Annotated[
        Path | None, Option(help="A .csv file, or a folder for scores.csv and watchlist.csv.")
    ] = None,
    as_json: Json = False,
) -> None:
    from knockon.cli.model_output import score_and_show

    with open_cluster() as cluster:
        score_and_show(cluster, table.SCORE.order(cluster, portfolio, options), as_json, out)


@command
def adapt(
    options: AdaptOptions,
    portfolio: PortfolioName = None,
    out: Annotated[Path | None, Option(help="A .csv file, or a folder for scores.csv.")] = None,
    as_json: Json = False,
) -> None:
    from knockon.graphstore.portfolios import find
    from knockon.portfolio.files.writing import write_csv

    out = out and csv_path(out, "scores.csv")
    with open_cluster() as cluster, live_progress() as progress:
        order = table.ADAPT.order(cluster, portfolio, options)
        stored = find(cluster.store, order.portfolio)
        with cluster.run(order, progress) as job:
            new = job.result
            if out:
                write_csv(job.table("scores"), out)
    if as_json:
        return show_json(new | {"active": options.promote})
    outcome = new["adaptation"]
    show(f"Adapted {new['adapted_from']} to {outcome['cases']:,} cases, as {new['model_id']}.")
    for note in outcome["notes"]:
        show(note)
    show_table(outcome["comparison"], "\nEach row is judged by a version that did not learn it")
    if new["chance_warning"]:
        show(f"\n{new['chance_warning']}")
    was_active = stored.active_model
    if options.promote:
        back = f" `knockon models rollback` restores {was_active}." if was_active else ""
        return show(f"\nIt is now active.{back}")
    promote = shlex.join(["knockon", "models", "promote", new["model_id"], "-p", stored.name])
    kept = f"{was_active} stays the active model" if was_active else "No model is active"
    return show(f"\n{kept}. To change that: {promote}")


@command
def impute(
    options: ImputeOptions,
    portfolio: PortfolioName = None,
    out: Annotated[Path | None, Option(help="A .csv file, or a folder for imputed.csv.")] = None,
    as_json: Json = False,
) -> None:
    from knockon.portfolio.files.writing import write_csv

    out = out and csv_path(out, "imputed.csv")
    with open_cluster() as cluster, live_progress() as progress:
        order = table.IMPUTE.order(cluster, portfolio, options)
        with cluster.run(order, progress) as job:
            result, cells = job.result, job.table("cells")
    if out:
        write_csv(cells, out)
    if as_json:
        return show_json(result)
    show(f"Filled {result['cells']:,} gaps in {order.portfolio}.")
    return show_table(result["errors"], "\nThe error on reported values that were hidden from it")


@command
def evaluate(
    options: EvaluateOptions,
    portfolio: PortfolioName = None,
    out: Annotated[Path | None, Option(help="A .csv file, or a folder for evaluation.csv.")] = None,
    as_json: Json = False,
) -> None:
    from knockon.portfolio.files.writing import write_csv

    out = out and csv_path(out, "evaluation.csv")
    with finished(EVALUATE, portfolio, options) as job:
        result, table = job.result, job.table("comparison")
        if out:
            write_csv(table, out)
        if out and options.episodes:
            out.with_suffix(".html").write_bytes(job.files.read("episodes.html"))
    if as_json:
        return show_json({**result, "models": table})
    if not options.episodes:
        show(f"{result['portfolio']}, {day_and_revision(result)}.")
    for fact in result["hindsight"]:
        show(fact["message"])
    if options.episodes:
        return _show_episodes(result, table, out)
    if result.get("left_out"):
        show(f"Left out, since they do not score transactions: {', '.join(result['left_out'])}.")
    if options.walk_forward:
        warning = f"among the riskiest {result['warning_share']:.0%}"
        lead = f"Lead time is the median months {warning} before a default."
        return show_table(table, lead if "lead_months" in table else "Defaults are frauds.")
    show(f"{result['rows']:,} {result['on']} rows with {result['defaults']:,} defaults.")
    show(result["split"])
    return show_table(
        table.drop(columns=["average_precision_sd", "brier_sd", "ks", "ks_sd"]),
        f"Means over {len(result['seeds'])} seeds, against {result['baseline']}:",
    )


def _show_episodes(result: dict[str, Any], table: "pd.DataFrame", out: Path | None) -> None:
    show(
        f"{result['episodes']} episodes of {result['shots']} shots on the {result['on']} firms,"
        f" under each of {len(result['seeds'])} seeds."
    )
    show_table(
        table.drop(columns=["f1_sd", "f1_difference", "f1_p"]),
        f"Differences and paired t-tests are against {table['model'][0]}.",
    )
    show(f"\nPlots: {out.with_suffix('.html')}" if out else "\n--out also writes the plots.")
