"""What can be refused before a job is queued, and which workers the job needs."""

from collections.abc import Iterable

from graphstore.errors import InputError
from graphstore.snapshot import Snapshot
from graphstore.tables import Tables
from workers.broker import CPU_QUEUE
from workers.catalogue import AUTO, check_model_name, model_class, uses_torch
from workers.jobs import Cluster
from workers.training.requests import Recipe, Study
from workers.training.rows import labelled_rows, with_outcomes


def check_recipe(recipe: Recipe) -> None:
    check_model_name(recipe.model)
    if recipe.settings and recipe.model == AUTO:
        raise InputError("Settings belong to one model: name it with --model.")
    if recipe.settings:
        model_class(recipe.model)(recipe.settings)


def check_learnable(tables: Tables, study: Study) -> None:
    labelled_rows(with_outcomes(Snapshot.from_tables(tables), study), study)


def queue_for(cluster: Cluster, models: Iterable[str], device: str) -> str:
    """The queue for a job with these models. Refuses a device that no live worker has."""
    needs_torch = any(model == AUTO or uses_torch(model) for model in models)
    for_torch = cluster.queue_for(device)
    queue = for_torch if needs_torch else CPU_QUEUE
    cluster.require_worker(queue)
    return queue
