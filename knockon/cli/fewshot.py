"""Comparing models on few-shot episodes, and looking into the weights of `ametaw`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from knockon.cli import options
from knockon.cli.options import Json, PortfolioName
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.portfolio.errors import InputError
from knockon.services.connect import open_cluster

if TYPE_CHECKING:
    from knockon.workers.operations.train.episode_requests import EpisodesRequest

EPISODE_MODELS = ["protonet", "protonet:baseline", "gbdt"]
FEATURES_SHOWN, FEATURES_OF_GROUP, ROWS_SHOWN = 10, 3, 10

_PANEL = "Few-shot episodes"
Episodes = Annotated[
    bool, Option("--episodes", help="Compare on balanced episodes.", rich_help_panel=_PANEL)
]
Shots = Annotated[
    int, Option(min=1, max=200, help="Support rows of each class.", rich_help_panel=_PANEL)
]
Queries = Annotated[
    int, Option(min=1, max=200, help="Query rows of each class.", rich_help_panel=_PANEL)
]
EverFailed = Annotated[
    bool,
    Option(
        "--ever-failed",
        help="Count every row of a firm that ever fails as a failure.",
        rich_help_panel=_PANEL,
    ),
]


def show_episodes(
    portfolio: str | None, request: "EpisodesRequest", out: Path | None, as_json: bool
) -> None:
    """Run the episode protocol on the portfolio as it is now. The page goes beside the table."""
    from knockon.cli.training import csv_path
    from knockon.portfolio.files.writing import write_csv
    from knockon.workers.operations.train.orders import comparing

    out = out and csv_path(out, "evaluation.csv")
    with (
        open_cluster() as cluster,
        live_progress() as progress,
        cluster.run(comparing(cluster, portfolio, "episodes", request), progress) as job,
    ):
        result, table = job.result, job.table("comparison")
        if out:
            write_csv(table, out)
            out.with_suffix(".html").write_bytes(job.files.read("episodes.html"))
    if as_json:
        return show_json({**result, "models": table})
    for fact in result["hindsight"]:
        show(fact["message"])
    show(
        f"{result['episodes']} episodes of {result['shots']} shots on the {result['on']} firms,"
        f" under each of {len(result['seeds'])} seeds."
    )
    show_table(
        table.drop(columns=["f1_sd", "f1_difference", "f1_p"]),
        f"Differences and paired t-tests are against {table['model'][0]}.",
    )
    return show(f"\nPlots: {out.with_suffix('.html')}" if out else "\n--out also writes the plots.")


def weights(
    model: Annotated[str, Argument(help="An ametaw model, by id or name.")] = "ametaw",
    portfolio: PortfolioName = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Group by this column. By default, the region.")
    ] = None,
    rows: Annotated[
        int, Option(min=100, max=20_000, help="About how many rows to compute SHAP values for.")
    ] = 1000,
    out: Annotated[
        Path | None, Option(help="A folder for shap.csv, weights.csv and weights.html.")
    ] = None,
    device: options.Device = "auto",
    as_json: Json = False,
) -> None:
    """Show what an ametaw model relies on, overall and by group, and which labels it doubts."""
    from knockon.cli.training import make_folder
    from knockon.portfolio.files.names import to_name
    from knockon.portfolio.files.writing import write_csv
    from knockon.workers.operations.governance.registry import of_transactions
    from knockon.workers.operations.train.episode_requests import WeightsRequest
    from knockon.workers.operations.train.orders import chosen_model, using

    out = out and make_folder(out)
    with open_cluster() as cluster, live_progress() as progress:
        stored, record = chosen_model(cluster, portfolio, model)
        if of_transactions(record):
            raise InputError(f"{record['model_id']} scores transactions. This needs one of firms.")
        request = WeightsRequest(
            model_id=record["model_id"], by=by and to_name(by), rows=rows, device=device
        )
        with cluster.run(using(cluster, "weights", record, stored, request), progress) as job:
            result, shap, doubted = job.result, *map(job.table, ("shap", "weights"))
            if out:
                write_csv(shap, out / "shap.csv")
                write_csv(doubted, out / "weights.csv")
                (out / "weights.html").write_bytes(job.files.read("weights.html"))
    doubted = doubted.head(ROWS_SHOWN).dropna(axis="columns", how="all")
    if as_json:
        return show_json({**result, "shap": shap, "lowest_weights": doubted})
    overall = shap["group"] == shap["group"][0]
    show_table(
        shap.loc[overall, ["feature", "signed", "absolute"]].head(FEATURES_SHOWN),
        f"Weighted mean SHAP values of {result['model_id']}, in log-odds",
    )
    if result["by"]:
        show_table(shap[~overall].groupby("group").head(FEATURES_OF_GROUP), f"\nBy {result['by']}")
    show_table(doubted, "\nThe training rows that it weighted lowest: check their labels")
    return show(f"\nPlots: {out / 'weights.html'}" if out else "\n--out also writes the plots.")
