"""Comparing models: on one split, year by year, or on few-shot episodes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from knockon.cli.book import day_and_revision
from knockon.cli.options import Json, PortfolioName, command
from knockon.cli.running import csv_path, finished
from knockon.cli.terminal import show, show_json, show_table
from knockon.workers.operations.table import EVALUATE
from knockon.workers.operations.train.options import EvaluateOptions

if TYPE_CHECKING:
    import pandas as pd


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
