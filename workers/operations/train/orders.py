"""The orders for training and for using a model. What can be refused at once is refused here.

`name` is the portfolio's, and may be None if there is only one.
"""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from pydantic import BaseModel

from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.results.audit import Action, Decision
from knockon.graphstore.results.models import model_record
from knockon.modelling.catalogue import AUTO, check_model_name, model_class, uses_torch
from knockon.modelling.study import TRANSACTIONS, Case, Comparison, Recipe
from knockon.portfolio.errors import Conflict, InputError
from knockon.workers.operations.governance.registry import of_transactions, previous_model
from knockon.workers.operations.train.episode_requests import EpisodesRequest
from knockon.workers.operations.train.options import ScoreOptions, TrainOptions
from knockon.workers.operations.train.requests import RefitRequest, ScoreRequest, TrainRequest
from knockon.workers.operations.train.target import for_transactions, labelled_in_store, target_of
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.cluster import Cluster, Order

MOST_CASES = 2_000
_AS_IT_IS = ScoreOptions()


def check_recipe(recipe: Recipe) -> None:
    check_model_name(recipe.model)
    if recipe.settings and recipe.model == AUTO:
        raise InputError("Settings belong to one model: name it with --model.")
    if recipe.settings:
        model_class(recipe.model)(recipe.settings)


def queue_for(cluster: Cluster, models: Iterable[str], device: str) -> str:
    """The queue for a job with these models. Refuses a device that no live worker has."""
    needs_torch = any(model == AUTO or uses_torch(model) for model in models)
    for_torch = cluster.queue_for(device)
    queue = for_torch if needs_torch else CPU_QUEUE
    cluster.require_worker()
    if not cluster.broker.workers(queue):
        raise Conflict("No worker with a GPU is running. Start one, or use --device cpu.")
    return queue


def train_request(options: TrainOptions, target: str, by: str, why: str | None) -> TrainRequest:
    """For firms or for transactions. `why` is the audit trail's reason for a promotion."""
    check_recipe(options.recipe)
    request = TrainRequest(
        study=options.study,
        recipe=options.recipe,
        base_rate=options.base_rate,
        scale=options.scale,
        by=by,
        promotion=Decision(by=by, reason=why) if options.promote else None,
    )
    if target == TRANSACTIONS:
        return for_transactions(request, options.reviews)
    if options.reviews:
        raise InputError("--reviews applies to transactions, and this model scores firms.")
    return request


def training(cluster: Cluster, name: str | None, options: TrainOptions, by: str) -> Order:
    portfolio = find(cluster.store, name)
    labelled = labelled_in_store(cluster.store, portfolio)
    target = target_of(cluster.store, portfolio, labelled, options.target)
    request = train_request(options, target, by, None)
    return training_at(cluster, portfolio.name, portfolio.revision, request)


def training_at(cluster: Cluster, name: str, revision: int, request: TrainRequest) -> Order:
    request = request.model_copy(update={"study": request.study.at(revision)})
    queue = queue_for(cluster, [request.recipe.model], request.recipe.device)
    return Order("train", name, request, queue)


def comparing(
    cluster: Cluster, name: str | None, kind: str, request: Comparison | EpisodesRequest
) -> Order:
    portfolio, recipes = find(cluster.store, name), list(request.recipes.values())
    request = request.model_copy(update={"study": request.study.at(portfolio.revision)})
    queue = queue_for(cluster, [recipe.model for recipe in recipes], recipes[0].device)
    return Order(kind, portfolio.name, request, queue)


def chosen_model(
    cluster: Cluster, name: str | None, model: str | None
) -> tuple[Portfolio, dict[str, Any]]:
    """The portfolio, and the record of the model with that id or name, else of the active one."""
    portfolio = find(cluster.store, name)
    return portfolio, model_record(cluster.store, portfolio, model)


def using(
    cluster: Cluster, kind: str, record: dict[str, Any], portfolio: Portfolio, request: BaseModel
) -> Order:
    """An order for a job that loads this model on the request's `device`."""
    device = request.model_dump(include={"device"})["device"]
    return Order(kind, portfolio.name, request, queue_for(cluster, [record["model"]], device))


def scoring(
    cluster: Cluster,
    name: str | None,
    options: ScoreOptions = _AS_IT_IS,
    promotion: Decision | None = None,
) -> Order:
    portfolio, record = chosen_model(cluster, name, options.model)
    if of_transactions(record) and (options.as_of or options.selection or options.partitions):
        raise InputError(
            "A model of transactions scores all of them, each as of its own time. "
            "Leave out --as-of, --region, --industry, --around and --partitions."
        )
    request = ScoreRequest(
        model_id=record["model_id"],
        selection=options.selection,
        promotion=promotion,
        **options.model_dump(include={"as_of", "device", "partitions"}),
    )
    return using(cluster, "score", record, portfolio, request)


def rollback(cluster: Cluster, name: str | None, device: str, decision: Decision) -> Order:
    model = previous_model(cluster.store, find(cluster.store, name))
    back = decision.model_copy(update={"action": Action.ROLLED_BACK})
    return scoring(cluster, name, ScoreOptions(model=model, device=device), back)


def refitting(cluster: Cluster, name: str | None, model: str, **how: Any) -> Order:
    """`how` is the rest of a `RefitRequest`."""
    portfolio, record = chosen_model(cluster, name, model)
    request = RefitRequest(model_id=record["model_id"], revision=portfolio.revision, **how)
    return using(cluster, "refit", record, portfolio, request)


def reproducing(cluster: Cluster, name: str | None, model: str, device: str) -> Order:
    portfolio, record = chosen_model(cluster, name, model)
    request = ScoreRequest(model_id=record["model_id"], device=device)
    return using(cluster, "reproduce", record, portfolio, request)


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
