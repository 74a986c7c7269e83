"""Fitting and blending the candidates of a recipe on transactions, on all free workers."""

import time
from collections.abc import Sequence
from typing import Any

from workers.broker import CPU_QUEUE
from workers.catalogue import AUTO, uses_torch
from workers.jobs import RunningJob
from workers.training import fitting
from workers.training.ensemble import BASELINE, Ensemble, _blend
from workers.training.requests import FitRequest, Recipe, Study
from workers.transactions.dataset import prepare

CANDIDATES = (BASELINE, "logistic", "maml")


def fit(job: RunningJob) -> dict[str, Any]:
    prepare(job, FitRequest.model_validate(job.request).study)
    return fitting.fit(job)


def fit_all(job: RunningJob, study: Study, recipes: Sequence[Recipe]) -> list[Ensemble]:
    """An ensemble for each recipe. The time budget never cuts the baseline short."""
    deadline = time.time() + sum(r.budget_seconds for r in recipes if r.model == AUTO)
    plans = [CANDIDATES if recipe.model == AUTO else (recipe.model,) for recipe in recipes]
    requests = [
        FitRequest(
            study=study,
            recipe=recipe.model_copy(update={"model": model}),
            deadline=None if model in (recipe.model, BASELINE) else deadline,
        )
        for recipe, plan in zip(recipes, plans, strict=True)
        for model in plan
    ]
    queues = [job.queue if uses_torch(request.recipe.model) else CPU_QUEUE for request in requests]
    fits = map(fitting.Fitted.of, job.fan_out("fit-transactions", requests, queues))
    return [_blend({model: next(fits) for model in plan}, prepare(job, study)) for plan in plans]
