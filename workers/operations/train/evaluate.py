"""The job that compares models over seeds on one split. It publishes nothing."""

from typing import Any

from knockon.evaluation.metrics import compare
from knockon.graphstore import portfolios
from knockon.modelling.ensemble import fit_all
from knockon.modelling.peers import for_models
from knockon.modelling.screening import screened
from knockon.portfolio.errors import InputError
from knockon.workers.operations.train.requests import EvaluateRequest
from knockon.workers.operations.train.target import FIRMS, labelled_in_store, target_of
from knockon.workers.operations.train.transaction_requests import suits_transactions
from knockon.workers.runtime.running import RunningJob


def evaluate(job: RunningJob) -> dict[str, Any]:
    asked = EvaluateRequest.model_validate(job.request)
    request = _on_what_is_labelled(job, asked)
    study = for_models(request.study, (recipe.model for recipe in request.recipes.values()))
    study, dataset, _ = screened(job, study)
    rows, labels = dataset.part(request.on), dataset.labels(request.on)
    if len(set(labels)) < 2:
        raise InputError(f"The {request.on} rows hold one class only, so they cannot rank models.")
    runs = request.runs()
    recipes = list(runs.values())
    pds: dict[str, list[Any]] = {name: [] for name in request.recipes}
    for (name, _), ensemble in zip(runs, fit_all(job, study, dataset, recipes), strict=True):
        pds[name].append(ensemble.pds[rows])
    job.progress("Comparing")
    table = compare(labels, pds, request.baseline, groups=dataset.firms(request.on))
    job.files.write_frame("comparison", table)
    return {
        "portfolio": job.portfolio,
        "revision": request.study.revision,
        "as_of": dataset.as_of and dataset.as_of.date().isoformat(),
        "on": request.on,
        "rows": len(labels),
        "defaults": int(labels.sum()),
        "seeds": request.seeds,
        "baseline": request.baseline,
        "left_out": [name for name in asked.recipes if name not in request.recipes],
        "hindsight": study.left_out(),
        "split": dataset.split.description,
    }


def _on_what_is_labelled(job: RunningJob, request: EvaluateRequest) -> EvaluateRequest:
    """Where the portfolio's models score transactions, those of firms are left out."""
    portfolio = portfolios.find(job.store, job.portfolio)
    if target_of(job.store, portfolio, labelled_in_store(job.store, portfolio)) == FIRMS:
        return request
    recipes = {name: r for name, r in request.recipes.items() if suits_transactions(r.model)}
    if request.baseline not in recipes:
        raise InputError(f"{request.baseline} is a model of firms, and these are transactions.")
    study = request.study.model_copy(update={"transactions": True})
    return request.model_copy(update={"study": study, "recipes": recipes})
