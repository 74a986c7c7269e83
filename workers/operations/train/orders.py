"""The orders for training and comparing models, and whether those score firms or transactions."""

from typing import Any

import pandas as pd

from knockon.evaluation.grades import MASTER_SCALE
from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.results.models import model_records
from knockon.modelling.catalogue import (
    AUTO,
    BASELINE,
    check_model_name,
    check_monotone,
    model_class,
    specs,
)
from knockon.modelling.fewshot.episodes import EpisodeProtocol
from knockon.modelling.study import FIRMS, TRANSACTIONS, Case, Comparison, Recipe, Study
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import read_side_table
from knockon.portfolio.files.names import to_name
from knockon.portfolio.tables import Kind, Tables
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.portfolio.timeline.observations import DEFAULT
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.data.options import ImputeOptions
from knockon.workers.operations.governance.registry import of_transactions
from knockon.workers.operations.options import as_source
from knockon.workers.operations.train.options import (
    AdaptOptions,
    EvaluateOptions,
    FitOptions,
    RefitOptions,
    StudyOptions,
    TrainOptions,
)
from knockon.workers.operations.train.requests import (
    AdaptRequest,
    EpisodesRequest,
    ModelFrom,
    RefitRequest,
    TrainRequest,
)
from knockon.workers.runtime.cluster import Order

COMPARED = ("logistic", "gbdt", "hgnn-ebp")
COMPARED_ON_EPISODES = ("protonet", "protonet:baseline", "gbdt")
MOST_CASES = 2_000


def train(caller: Caller, options: TrainOptions) -> Order:
    store, portfolio = caller.cluster.store, caller.portfolio
    target = target_of(store, portfolio, labelled_in_store(store, portfolio), options.target)
    return training_at(caller, portfolio.revision, train_request(options, target, caller.by))


def train_request(options: TrainOptions, target: str, by: str) -> TrainRequest:
    """For firms or for transactions."""
    model, source = options.model, None
    if options.model_from is not None:
        named = None if model == AUTO else model
        model, source = (
            AUTO,
            ModelFrom(portfolio=options.model_from, model=named, scale=options.scale),
        )
        if target == TRANSACTIONS:
            raise InputError("--model-from copies a model of firms, and these are transactions.")
    request = TrainRequest(
        study=_study(options),
        recipe=_recipe(options, model, options.settings, options.seed),
        source=source,
        base_rate=options.base_rate,
        scale=options.scale or dict(MASTER_SCALE),
        by=by,
        promotion=Decision(by=by) if options.promote else None,
    )
    if target == TRANSACTIONS:
        return for_transactions(request, options.reviews)
    if options.reviews:
        raise InputError("--reviews applies to transactions, and this model scores firms.")
    return request


def training_at(caller: Caller, revision: int, request: TrainRequest) -> Order:
    request = request.model_copy(update={"study": request.study.at(revision)})
    model = request.recipe.model
    if wanted := request.source:
        from knockon.workers.operations.train.sources import source_of

        record = source_of(caller.cluster, wanted, caller.portfolio.name).record
        model, request.source = record.model, wanted.model_copy(update={"model": record.model_id})
    return caller.order("train", request, caller.queue_for([model], request.recipe.device))


def evaluate(caller: Caller, options: EvaluateOptions) -> Order:
    """On one split, year by year, or on few-shot episodes."""
    names = options.models or (COMPARED_ON_EPISODES if options.episodes else COMPARED)
    recipes = {}
    for name in ",".join(names).replace(" ", "").split(","):
        model, _, preset = name.partition(":")
        settings = options.settings | ({"preset": preset} if preset else {})
        recipes[name] = _recipe(options, model, settings)
    usual = BASELINE if BASELINE in recipes and not options.episodes else next(iter(recipes))
    baseline = options.baseline or usual
    if baseline not in recipes:
        raise InputError(f"The baseline {baseline!r} is not among {', '.join(recipes)}.")
    study, seeds = _study(options), list(range(options.seeds or (1 if options.walk_forward else 5)))
    if options.episodes:
        protocol = EpisodeProtocol(
            **options.model_dump(include={"shots", "queries", "on", "ever_failed"})
        )
        recipes = {baseline: recipes[baseline]} | recipes
        trial = EpisodesRequest(study=study, recipes=recipes, seeds=seeds, protocol=protocol)
        return comparing(caller, "episodes", trial)
    how = options.model_dump(include={"on", "periods"})
    request = Comparison(study=study, recipes=recipes, seeds=seeds, baseline=baseline, **how)
    return comparing(caller, "walk-forward" if options.walk_forward else "evaluate", request)


def comparing(caller: Caller, kind: str, request: Comparison | EpisodesRequest) -> Order:
    recipes = list(request.recipes.values())
    request = request.model_copy(update={"study": request.study.at(caller.portfolio.revision)})
    queue = caller.queue_for([recipe.model for recipe in recipes], recipes[0].device)
    return caller.order(kind, request, queue)


def impute(caller: Caller, options: ImputeOptions) -> Order:
    return caller.order("impute", options, caller.cluster.queue_for(options.device))


def refit(caller: Caller, options: RefitOptions) -> Order:
    record = caller.record(options.model)
    if "origin" in record:
        raise InputError(
            f"{record['model_id']} was not trained on this book, so it is not refitted. Once the "
            "book has defaults, train a model with `knockon train`."
        )
    request = RefitRequest(
        model_id=record["model_id"],
        revision=caller.portfolio.revision,
        observed_until=options.observed_until,
        device=options.device,
        by=caller.by,
        promotion=caller.decision() if options.promote else None,
    )
    return caller.order_using(record, "refit", request)


def adapt(caller: Caller, options: AdaptOptions) -> Order:
    columns = {"id": Kind.TEXT, "label": Kind.NUMBER}
    cases = cases_of(read_side_table(as_source(options.labels), columns, {"date": Kind.DATE}))
    record = caller.record(options.model)
    promotion = caller.decision("It was adapted to confirmed cases.") if options.promote else None
    request = AdaptRequest(
        model_id=record["model_id"],
        cases=cases,
        device=options.device,
        by=caller.by,
        promotion=promotion,
    )
    return caller.order_using(record, "adapt", request)


def cases_of(table: pd.DataFrame) -> list[Case]:
    """From a user's table of `id`, `label` and `date`."""
    table = table.drop_duplicates()
    if not 0 < len(table) <= MOST_CASES:
        raise InputError(
            f"Adapting takes 1 to {MOST_CASES:,} cases, not {len(table):,}. "
            "With more than that, load them as labels and train again."
        )
    if len(wrong := table[~table["label"].isin([0, 1])]):
        raise InputError(f"The label of {wrong['id'].iloc[0]!r} must be 1 (bad) or 0 (sound).")
    return [
        Case(id=id, label=label, day=None if pd.isna(day) else day.date())
        for id, label, day in table[["id", "label", "date"]].itertuples(index=False)
    ]


def _study(options: StudyOptions) -> Study:
    def names(given: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(to_name(name) for item in given for name in item.split(","))

    return Study(
        horizon_months=options.horizon,
        observed_until=options.observed_until,
        crisis=options.crisis,
        exclude=names(options.exclude),
        accepted_leaks=names(options.accepted_leaks),
        selection=options.selection,
    )


def _recipe(options: FitOptions, model: str, settings: dict[str, Any], seed: int = 0) -> Recipe:
    check_model_name(model)
    if options.monotone:
        check_monotone(model)
    if settings and model == AUTO:
        raise InputError("Settings belong to one model: name it with --model.")
    if settings:
        model_class(model)(settings)
    return Recipe(
        model=model,
        settings=settings,
        seed=seed,
        device=options.device,
        budget_seconds=options.budget,
        monotone=options.monotone,
    )


def labelled_in(tables: Tables) -> list[str]:
    """What has outcomes to learn from, in order of precedence."""
    return _labelled(tables, tables.transactions["label"].notna().any())


def labelled_in_store(store: Store, portfolio: Portfolio) -> list[str]:
    if "label" not in portfolios.revision(store, portfolio).filled["transactions"]:
        return [FIRMS]
    return _labelled(pull(store, portfolio.name, tables=["labels", "events"]), True)


def _labelled(tables: Tables, transactions: bool) -> list[str]:
    firms = len(tables.labels) or (tables.events["type"] == DEFAULT).any()
    return [FIRMS] * bool(firms or not transactions) + [TRANSACTIONS] * bool(transactions)


def target_of(
    store: Store, portfolio: Portfolio | None, labelled: list[str], wanted: str | None = None
) -> str:
    """What was asked for, else what the portfolio's models score, else the first with labels."""
    records = model_records(store, portfolio) if portfolio else []
    if not portfolio or not records:
        return wanted or labelled[0]
    settled = TRANSACTIONS if of_transactions(records[0]) else FIRMS
    target = wanted or (settled if settled in labelled else labelled[0])
    if target != settled:
        raise InputError(
            f"The models of {portfolio.name} score {settled}, not {target}, and all of a "
            f"portfolio's models score the same. Say --target {settled}, or load the data under "
            "another name with --portfolio."
        )
    return target


def for_transactions(request: TrainRequest, reviews_per_day: int | None) -> TrainRequest:
    """Refuses a model or an option that is only for firms."""
    study, model = request.study, request.recipe.model
    if not request.recipe.suits_transactions:
        suited = ", ".join([AUTO, *(name for name, spec in specs().items() if spec.transactions)])
        raise InputError(f"{model} is a model of firms. For transactions, choose from {suited}.")
    for option, given in {
        "--horizon": study.horizon_months != HORIZON_MONTHS,
        "--observed-until": study.observed_until,
        "--scale": request.scale != MASTER_SCALE,
    }.items():
        if given:
            raise InputError(f"{option} applies to firms, and this model scores transactions.")
    study = study.model_copy(update={"transactions": True})
    reviews = reviews_per_day or request.reviews_per_day
    return request.model_copy(update={"study": study, "reviews_per_day": reviews})
