"""The main job: pull, train, calibrate, save the model, and write its scores back."""

import time
from dataclasses import asdict
from typing import Any

import numpy as np

from knockon.evaluation.reports.report import render_report
from knockon.graphstore import portfolios
from knockon.graphstore.results import audit
from knockon.modelling.ensemble import Ensemble, fit_all
from knockon.modelling.judging import Judge
from knockon.modelling.peers import for_models
from knockon.modelling.release import Release
from knockon.modelling.screening import screened
from knockon.workers.operations.train.requests import TrainRequest
from knockon.workers.runtime.running import RunningJob

SCORECARD = "scorecard"


def train(job: RunningJob) -> dict[str, Any]:
    request = TrainRequest.model_validate(job.request)
    recipe, started = request.recipe, time.monotonic()
    portfolio = portfolios.find(job.store, job.portfolio)
    study, dataset, leaks = screened(job, for_models(request.study, [recipe.model]))
    (ensemble,) = fit_all(job, study, dataset, [recipe], embed=True)
    # On its own, this quick model runs here, and no other worker has to pull the graph for it.
    challenger = recipe.model_copy(update={"model": SCORECARD, "settings": {}})
    (scorecard,) = fit_all(job, study, dataset, [challenger])

    job.progress("Measuring")
    overrides = audit.overridden_grades(job.store, portfolio)
    release = Release.of(study, dataset, ensemble, request.base_rate, request.scale, overrides)
    judge, embeddings = Judge(release), _embeddings(ensemble)
    record: dict[str, Any] = release.provenance(job.store, portfolio, recipe.model) | {
        "by": request.by,
        "seed": recipe.seed,
        "base_rate": request.base_rate,
        "seconds": time.monotonic() - started,
        "leaks": [asdict(leak) for leak in leaks],
        "hindsight": study.left_out(),
        **judge.figures({SCORECARD: scorecard.log_odds}, embeddings),
    }
    report = render_report(record, judge.rows, embeddings)
    return release.publish(job, portfolio, record, report.encode(), request.promotion, embeddings)


def _embeddings(ensemble: Ensemble) -> np.ndarray | None:
    embedded = [fit for fit in ensemble.fitted.values() if fit.embedded]
    return embedded[0].files.read_frame("embeddings").to_numpy() if embedded else None
