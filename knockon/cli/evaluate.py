"""Comparing models: on one split, year by year, or on few-shot episodes."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from knockon.cli import fewshot, options
from knockon.cli.book import day_and_revision
from knockon.cli.options import Json, PortfolioName
from knockon.cli.terminal import live_progress, show, show_json, show_table
from knockon.modelling.catalogue import BUDGET_SECONDS
from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.services.connect import open_cluster

if TYPE_CHECKING:
    from knockon.modelling.study import Comparison

MODELS = ["logistic", "gbdt", "hgnn-ebp"]


class Part(StrEnum):
    VALID = "valid"
    TEST = "test"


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
    seeds: Annotated[
        int | None,
        Option(min=1, max=100, help="How many seeds, counted from 0: 5, or 1 in a walk forward."),
    ] = None,
    baseline: Annotated[
        str | None, Option(help="The model to test against: gbdt, else the first.")
    ] = None,
    on: Annotated[
        Part, Option(help="Use valid for as long as you are still choosing.")
    ] = Part.TEST,
    walk_forward: Annotated[
        bool, Option("--walk-forward", help="Retrain for each year, and test on it.")
    ] = False,
    periods: Annotated[int, Option(min=1, max=50, help="How many years to walk through.")] = 5,
    episodes: fewshot.Episodes = False,
    shots: fewshot.Shots = 20,
    queries: fewshot.Queries = 25,
    ever_failed: fewshot.EverFailed = False,
    out: Annotated[Path | None, Option(help="A .csv file, or a folder for evaluation.csv.")] = None,
    settings: options.ModelSettings = None,
    device: options.Device = "auto",
    budget: options.Budget = BUDGET_SECONDS,
    horizon: options.Horizon = HORIZON_MONTHS,
    observed_until: options.ObservedUntil = None,
    crisis: options.Crisis = False,
    exclude: options.Exclude = None,
    accepted_leaks: options.AcceptedLeaks = None,
    regions: options.Regions = None,
    industries: options.Industries = None,
    around: options.Around = None,
    hops: options.Hops = 2,
    as_json: Json = False,
) -> None:
    """Compare models over several seeds on one split. The graph's PDs stay as they are."""
    from knockon.modelling.study import Comparison
    from knockon.workers.operations.train.episode_requests import EpisodesRequest, Protocol
    from knockon.workers.operations.train.options import StudyOptions

    if episodes and walk_forward:
        raise InputError("Choose one of --episodes and --walk-forward.")
    protocol = Protocol(shots=shots, queries=queries, on=on, ever_failed=ever_failed)
    if not episodes and protocol != Protocol(on=on):
        raise InputError("--shots, --queries and --ever-failed belong to --episodes.")
    recipes, names = {}, models or (fewshot.EPISODE_MODELS if episodes else MODELS)
    for name in ",".join(names).replace(" ", "").split(","):
        model, _, preset = name.partition(":")
        chosen = [*(settings or []), *([f"preset={preset}"] if preset else [])]
        recipes[name] = options.train_options(
            chosen, None, None, model=model, device=device, budget=budget
        ).recipe
    baseline = baseline or ("gbdt" if "gbdt" in recipes and not episodes else next(iter(recipes)))
    if baseline not in recipes:
        raise InputError(f"The baseline {baseline!r} is not among {', '.join(recipes)}.")
    study = StudyOptions.of(
        horizon=horizon,
        observed_until=observed_until,
        crisis=crisis,
        exclude=exclude,
        accepted_leaks=accepted_leaks,
        regions=regions,
        industries=industries,
        around=around,
        hops=hops,
    ).study
    numbers = list(range(seeds or (1 if walk_forward else 5)))
    if episodes:
        recipes = {baseline: recipes[baseline]} | recipes
        trial = EpisodesRequest(study=study, recipes=recipes, seeds=numbers, protocol=protocol)
        fewshot.show_episodes(portfolio, trial, out, as_json)
    else:
        request = Comparison(
            study=study, recipes=recipes, seeds=numbers, baseline=baseline, on=on, periods=periods
        )
        _compare(portfolio, request, walk_forward, out, as_json)


def _compare(
    portfolio: str | None,
    request: "Comparison",
    walk_forward: bool,
    out: Path | None,
    as_json: bool,
) -> None:
    from knockon.cli.training import csv_path
    from knockon.portfolio.files.writing import write_csv
    from knockon.workers.operations.train.orders import comparing

    out = out and csv_path(out, "evaluation.csv")
    kind = "walk-forward" if walk_forward else "evaluate"
    with (
        open_cluster() as cluster,
        live_progress() as progress,
        cluster.run(comparing(cluster, portfolio, kind, request), progress) as job,
    ):
        result, table = job.result, job.table("comparison")
    if out:
        write_csv(table, out)
    if as_json:
        return show_json({**result, "models": table})
    show(f"{result['portfolio']}, {day_and_revision(result)}.")
    for fact in result["hindsight"]:
        show(fact["message"])
    if walk_forward:
        warning = f"among the riskiest {result['warning_share']:.0%}"
        return show_table(table, f"Lead time is the median months {warning} before a default.")
    show(f"{result['rows']:,} {request.on} rows with {result['defaults']:,} defaults.")
    show(result["split"])
    if result["left_out"]:
        show(f"Left out, since they do not score transactions: {', '.join(result['left_out'])}.")
    shown = table.drop(columns=["average_precision_sd", "brier_sd", "ks", "ks_sd"])
    return show_table(shown, f"Means over {len(request.seeds)} seeds, against {request.baseline}:")
