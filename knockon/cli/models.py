"""Training, scoring and imputing."""

from pathlib import Path
from typing import Annotated

from typer import Option

from knockon.cli import options
from knockon.cli.options import Json, PortfolioName
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.modelling.catalogue import AUTO, BUDGET_SECONDS
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.services.connect import open_cluster


def train(
    portfolio: PortfolioName = None,
    model: options.ModelName = AUTO,
    out: Annotated[
        Path | None, Option(help="A folder for scores.csv, metrics.json and report.html.")
    ] = None,
    settings: options.ModelSettings = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    budget: options.Budget = BUDGET_SECONDS,
    horizon: options.Horizon = HORIZON_MONTHS,
    observed_until: options.ObservedUntil = None,
    crisis: options.Crisis = False,
    exclude: options.Exclude = None,
    accepted_leaks: options.AcceptedLeaks = None,
    base_rate: options.BaseRate = None,
    scale: options.ScaleFile = None,
    promote: options.Promote = False,
    target: options.Target = None,
    reviews: options.Reviews = None,
    regions: options.Regions = None,
    industries: options.Industries = None,
    around: options.Around = None,
    hops: options.Hops = 2,
    as_json: Json = False,
) -> None:
    """Train a model on a stored portfolio. The active model stays, unless you say --promote."""
    from knockon.cli.training import make_folder, train_and_show
    from knockon.workers.operations.train.orders import training

    chosen = options.train_options(
        settings,
        base_rate,
        scale,
        model=model,
        seed=seed,
        device=device,
        budget=budget,
        horizon=horizon,
        observed_until=observed_until,
        crisis=crisis,
        exclude=exclude,
        accepted_leaks=accepted_leaks,
        promote=promote,
        target=target,
        reviews=reviews,
        regions=regions,
        industries=industries,
        around=around,
        hops=hops,
    )
    out = out and make_folder(out)
    with open_cluster() as cluster:
        train_and_show(cluster, training(cluster, portfolio, chosen, options.user()), out, as_json)


def score(
    portfolio: PortfolioName = None,
    model: Annotated[
        str | None, Option(help="A model's id or name. By default, the active one.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="A .csv file, or a folder for scores.csv and watchlist.csv.")
    ] = None,
    as_of: options.AsOf = None,
    partitions: Annotated[
        int | None, Option(help="Jobs to share the work. The result is the same.")
    ] = None,
    device: options.Device = "auto",
    regions: options.Regions = None,
    industries: options.Industries = None,
    around: options.Around = None,
    hops: options.Hops = 2,
    as_json: Json = False,
) -> None:
    """Score the portfolio as it is now with a saved model, and list the firms to watch."""
    from knockon.cli.scoring import score_and_show
    from knockon.workers.operations.train.options import ScoreOptions
    from knockon.workers.operations.train.orders import scoring

    chosen = ScoreOptions.of(
        model=model,
        as_of=as_of,
        partitions=partitions,
        device=device,
        regions=regions,
        industries=industries,
        around=around,
        hops=hops,
    )
    with open_cluster() as cluster:
        score_and_show(cluster, scoring(cluster, portfolio, chosen), as_json, out)


def impute(
    portfolio: PortfolioName = None,
    out: Annotated[Path | None, Option(help="A .csv file, or a folder for imputed.csv.")] = None,
    as_of: options.AsOf = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    regions: options.Regions = None,
    industries: options.Industries = None,
    around: options.Around = None,
    hops: options.Hops = 2,
    as_json: Json = False,
) -> None:
    """Fill the gaps in firms' numbers, each with an interval, apart from the reported values."""
    from knockon.cli.training import csv_path
    from knockon.graphstore.portfolios import find
    from knockon.portfolio.files.writing import write_csv
    from knockon.workers.operations.data.options import ImputeOptions
    from knockon.workers.runtime.cluster import Order

    request = ImputeOptions.of(
        regions=regions,
        industries=industries,
        around=around,
        hops=hops,
        as_of=as_of,
        seed=seed,
        device=device,
    )
    out = out and csv_path(out, "imputed.csv")
    with open_cluster() as cluster, live_progress() as progress:
        name = find(cluster.store, portfolio).name
        order = Order("impute", name, request, cluster.queue_for(device))
        with cluster.run(order, progress) as job:
            result, cells = job.result, job.table("cells")
    if out:
        write_csv(cells, out)
    if as_json:
        return show_json(result)
    show(f"Filled {result['cells']:,} gaps in {name}.")
    return show_table(result["errors"], "\nThe error on reported values that were hidden from it")
