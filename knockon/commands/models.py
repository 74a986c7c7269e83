"""Training, scoring and imputing."""

from pathlib import Path
from typing import Annotated

from typer import Option

from graphstore.timeline import HORIZON_MONTHS
from knockon.commands import options, transactions
from knockon.commands.options import Json, PortfolioName
from knockon.commands.terminal import live_progress, show, show_json, show_table
from knockon.services.connect import open_cluster
from workers.catalogue import AUTO, BUDGET_SECONDS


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
    target: transactions.Target = None,
    reviews: transactions.Reviews = None,
    regions: options.Regions = None,
    industries: options.Industries = None,
    around: options.Around = None,
    hops: options.Hops = 2,
    as_json: Json = False,
) -> None:
    """Train a model on a stored portfolio. The active model stays, unless you say --promote."""
    from graphstore.portfolios import find
    from knockon.commands.training import make_folder
    from workers.training.checks import queue_for
    from workers.training.requests import TrainRequest
    from workers.transactions.target import labelled_in_store, target_of

    selection = options.selection(regions, industries, around, hops)
    request = TrainRequest(
        study=options.study(horizon, observed_until, crisis, exclude, accepted_leaks, selection),
        recipe=options.recipe(model, settings, seed, device, budget),
        by=options.user(),
        promotion=options.decision(None) if promote else None,
        **options.rating(base_rate, scale),
    )
    out = out and make_folder(out)
    with open_cluster() as cluster:
        stored = find(cluster.store, portfolio)
        labelled = labelled_in_store(cluster.store, stored)
        scored = target_of(cluster.store, stored, labelled, target)
        request = transactions.aimed(request, scored, labelled, reviews)
        request.study = request.study.at(stored.revision)
        queue = queue_for(cluster, [model], device)
        transactions.train_and_show(cluster, stored.name, request, queue, out, as_json)


def score(
    portfolio: PortfolioName = None,
    model: Annotated[
        str | None, Option(help="A model's id or name. By default, the active one.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="A .csv file, or a folder for scores.csv and watchlist.csv.")
    ] = None,
    as_of: options.AsOf = None,
    device: options.Device = "auto",
    regions: options.Regions = None,
    industries: options.Industries = None,
    around: options.Around = None,
    hops: options.Hops = 2,
    as_json: Json = False,
) -> None:
    """Score the portfolio as it is now with a saved model, and list the firms to watch."""
    from knockon.commands.scoring import score_and_show

    selection = options.selection(regions, industries, around, hops)
    with open_cluster() as cluster:
        score_and_show(
            cluster, portfolio, model, as_json, out, selection=selection, as_of=as_of, device=device
        )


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
    from graphstore.portfolios import find
    from graphstore.table_files import write_csv
    from knockon.commands.training import csv_path
    from workers.imputing import ImputeRequest

    selection = options.selection(regions, industries, around, hops)
    request = ImputeRequest(selection=selection, as_of=as_of, seed=seed, device=device)
    out = out and csv_path(out, "imputed.csv")
    with open_cluster() as cluster, live_progress() as progress:
        name = find(cluster.store, portfolio).name
        with cluster.run("impute", name, request, progress, cluster.queue_for(device)) as job:
            result, cells = job.result, job.files.read_frame("cells")
    if out:
        write_csv(cells, out)
    if as_json:
        return show_json(result)
    show(f"Filled {result['cells']:,} gaps in {name}.")
    return show_table(result["errors"], "\nThe error on reported values that were hidden from it")
