"""The job that compares models over seeds on one split. It publishes nothing."""

from typing import Any

from evaluation.metrics import compare
from graphstore.errors import InputError
from workers.jobs import RunningJob
from workers.training.dataset import prepare
from workers.training.ensemble import fit_all
from workers.training.peers import for_models
from workers.training.requests import EvaluateRequest
from workers.training.screening import screen


def evaluate(job: RunningJob) -> dict[str, Any]:
    request = EvaluateRequest.model_validate(job.request)
    study = for_models(request.study, (recipe.model for recipe in request.recipes.values()))
    dataset = prepare(job, study)
    screen(dataset, study)
    rows, labels = dataset.part(request.on), dataset.labels(request.on)
    if len(set(labels)) < 2:
        raise InputError(f"The {request.on} rows hold one class only, so they cannot rank models.")
    runs = [(name, seed) for seed in request.seeds for name in request.recipes]
    recipes = [request.recipes[name].model_copy(update={"seed": seed}) for name, seed in runs]
    pds: dict[str, list[Any]] = {name: [] for name in request.recipes}
    for (name, _), ensemble in zip(runs, fit_all(job, study, dataset, recipes), strict=True):
        pds[name].append(ensemble.pds[rows])
    job.progress("Comparing")
    table = compare(labels, pds, request.baseline, groups=dataset.firms(request.on))
    job.files.write_frame("comparison", table)
    return {
        "portfolio": job.portfolio,
        "revision": request.study.revision,
        "on": request.on,
        "rows": len(labels),
        "defaults": int(labels.sum()),
        "seeds": request.seeds,
        "baseline": request.baseline,
        "split": dataset.split.description,
    }
