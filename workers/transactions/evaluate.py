"""The job that compares models over seeds, on whatever the portfolio's models score."""

from typing import Any

from evaluation.metrics import compare
from graphstore import portfolios
from graphstore.errors import InputError
from workers.jobs import RunningJob
from workers.training import evaluate as on_firms
from workers.training.requests import EvaluateRequest
from workers.training.screening import screen
from workers.transactions.dataset import prepare
from workers.transactions.fitting import fit_all
from workers.transactions.requests import suits_transactions
from workers.transactions.target import FIRMS, labelled_in_store, target_of


def evaluate(job: RunningJob) -> dict[str, Any]:
    portfolio = portfolios.find(job.store, job.portfolio)
    if target_of(job.store, portfolio, labelled_in_store(job.store, portfolio)) == FIRMS:
        return on_firms.evaluate(job)
    request = EvaluateRequest.model_validate(job.request)
    study, on = request.study, request.on
    recipes = {name: r for name, r in request.recipes.items() if suits_transactions(r.model)}
    if request.baseline not in recipes:
        raise InputError(f"{request.baseline} is a model of firms, and these are transactions.")
    dataset = prepare(job, study)
    screen(dataset, study)
    labels = dataset.labels(on)
    if not 0 < labels.sum() < len(labels):
        raise InputError(f"The {on} rows lack frauds or genuine transactions to rank models by.")
    seeded = [r.model_copy(update={"seed": s}) for r in recipes.values() for s in request.seeds]
    fitted = iter(fit_all(job, study, seeded))
    pds = {name: [next(fitted).pds[dataset.part(on)] for _ in request.seeds] for name in recipes}
    table = compare(labels, pds, request.baseline, groups=dataset.firms(on))
    job.files.write_frame("comparison", table)
    left_out = [f" {name} is left out: it scores firms." for name in request.recipes.keys() - pds]
    return request.model_dump(include={"on", "seeds", "baseline"}) | {
        "portfolio": job.portfolio,
        "revision": study.revision,
        "rows": len(labels),
        "defaults": int(labels.sum()),
        "split": dataset.split.description + "".join(sorted(left_out)),
    }
