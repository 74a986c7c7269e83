"""Training, scoring, comparing and imputing."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from graphstore.errors import InputError
from graphstore.timeline import HORIZON_MONTHS
from knockon.commands import options
from knockon.commands.options import Json, PortfolioName
from knockon.commands.terminal import live_progress, show, show_json, show_table
from knockon.services.connect import open_cluster, open_store
from workers.catalogue import AUTO, BUDGET_SECONDS


class Part(StrEnum):
    VALID = "valid"
    TEST = "test"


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
    regions: options.Regions = None,
    industries: options.Industries = None,
    around: options.Around = None,
    hops: options.Hops = 2,
    as_json: Json = False,
) -> None:
    """Train a model on a stored portfolio, and write its PDs to the graph."""
    from graphstore.portfolios import find
    from knockon.commands.training import make_folder, train_and_show
    from workers.training.requests import Study

    recipe = options.recipe(model, settings, seed, device, budget)
    with open_cluster() as cluster:
        stored = find(cluster.store, portfolio)
        study = Study(
            revision=stored.revision,
            selection=options.selection(regions, industries, around, hops),
            horizon_months=horizon,
            observed_until=observed_until,
        )
        train_and_show(cluster, stored.name, study, recipe, out and make_folder(out), as_json)


def score(
    portfolio: PortfolioName = None,
    model: Annotated[
        str | None, Option(help="A model's id or name. By default, the active one.")
    ] = None,
    out: Annotated[Path | None, Option(help="A .csv file, or a folder for scores.csv.")] = None,
    as_of: options.AsOf = None,
    activate: Annotated[
        bool, Option("--activate", help="Put this model's PDs on the entities.")
    ] = False,
    device: options.Device = "auto",
    regions: options.Regions = None,
    industries: options.Industries = None,
    around: options.Around = None,
    hops: options.Hops = 2,
    as_json: Json = False,
) -> None:
    """Score the portfolio as it is now with a saved model, without training."""
    from graphstore.portfolios import find
    from graphstore.scores import model_record
    from graphstore.table_files import write_csv
    from knockon.commands.training import csv_path, riskiest
    from workers.training.checks import queue_for
    from workers.training.requests import ScoreRequest

    out = out and csv_path(out, "scores.csv")
    with open_cluster() as cluster, live_progress() as progress:
        stored = find(cluster.store, portfolio)
        record = model_record(cluster.store, stored, model)
        request = ScoreRequest(
            model_id=record["model_id"],
            selection=options.selection(regions, industries, around, hops),
            as_of=as_of,
            activate=activate,
            device=device,
        )
        queue = queue_for(cluster, [record["model"]], device)
        with cluster.run("score", stored.name, request, progress, queue) as job:
            result, scores = job.result, job.files.read_frame("scores")
    if out:
        write_csv(scores, out)
    if as_json:
        return show_json({**result, "riskiest": riskiest(scores)})
    show(f"Scored {result['firms']:,} firms of {stored.name} with {result['model_id']}.")
    if not result["active"]:
        show("The entities keep the active model's PDs. Use --activate to change that.")
    return show_table(riskiest(scores), "\nThe riskiest firms")


def evaluate(
    portfolio: PortfolioName = None,
    models: Annotated[
        list[str] | None,
        Option(
            "--models",
            "--model",
            help="Models, with commas or repeated. MODEL:PRESET names a preset. By default "
            "logistic, gbdt and hgnn-ebp.",
        ),
    ] = None,
    seeds: Annotated[int, Option(min=1, max=100, help="How many seeds, counted from 0.")] = 5,
    baseline: Annotated[
        str | None, Option(help="The model to test against: gbdt, else the first.")
    ] = None,
    on: Annotated[
        Part, Option(help="Use valid for as long as you are still choosing.")
    ] = Part.TEST,
    out: Annotated[Path | None, Option(help="A .csv file, or a folder for evaluation.csv.")] = None,
    settings: options.ModelSettings = None,
    device: options.Device = "auto",
    budget: options.Budget = BUDGET_SECONDS,
    horizon: options.Horizon = HORIZON_MONTHS,
    observed_until: options.ObservedUntil = None,
    regions: options.Regions = None,
    industries: options.Industries = None,
    around: options.Around = None,
    hops: options.Hops = 2,
    as_json: Json = False,
) -> None:
    """Compare models over several seeds on one split. The graph's PDs stay as they are."""
    from graphstore.portfolios import find
    from graphstore.table_files import write_csv
    from knockon.commands.training import csv_path
    from workers.training.checks import queue_for
    from workers.training.requests import EvaluateRequest, Study

    recipes = {}
    for name in ",".join(models or ["logistic", "gbdt", "hgnn-ebp"]).replace(" ", "").split(","):
        model, _, preset = name.partition(":")
        chosen = [*(settings or []), *([f"preset={preset}"] if preset else [])]
        recipes[name] = options.recipe(model, chosen, 0, device, budget)
    baseline = baseline or ("gbdt" if "gbdt" in recipes else next(iter(recipes)))
    if baseline not in recipes:
        raise InputError(f"The baseline {baseline!r} is not among {', '.join(recipes)}.")
    out = out and csv_path(out, "evaluation.csv")
    with open_cluster() as cluster, live_progress() as progress:
        stored = find(cluster.store, portfolio)
        study = Study(
            revision=stored.revision,
            selection=options.selection(regions, industries, around, hops),
            horizon_months=horizon,
            observed_until=observed_until,
        )
        request = EvaluateRequest(
            study=study, recipes=recipes, seeds=list(range(seeds)), baseline=baseline, on=on
        )
        queue = queue_for(cluster, [recipe.model for recipe in recipes.values()], device)
        with cluster.run("evaluate", stored.name, request, progress, queue) as job:
            result, table = job.result, job.files.read_frame("comparison")
    if out:
        write_csv(table, out)
    if as_json:
        return show_json({**result, "models": table})
    show(f"{result['rows']:,} {on} rows with {result['defaults']:,} defaults. {result['split']}")
    shown = table.drop(columns=["average_precision_sd", "brier_sd", "ks", "ks_sd"])
    return show_table(
        shown, f"Means over {seeds} seeds. Differences are in AUC against {baseline}."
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


def models(portfolio: PortfolioName = None, as_json: Json = False) -> None:
    """List a portfolio's trained models."""
    from graphstore.portfolios import find
    from graphstore.scores import model_records

    with open_store() as store:
        stored = find(store, portfolio)
        records = model_records(store, stored)
    rows = [
        {
            "id": record["model_id"],
            "active": record["model_id"] == stored.active_model,
            **{key: record[key] for key in ("created", "revision", "seed", "selection")},
            "valid_auc": record["valid"]["auc"],
            "test_auc": (record["test"] or {}).get("auc"),
        }
        for record in records
    ]
    (show_json if as_json else show_table)(rows)
