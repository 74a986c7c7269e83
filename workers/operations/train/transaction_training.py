"""The main job on transactions: pull, train, calibrate, save the model, and publish its scores."""

import time
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.metrics import average_precision_score

from knockon.evaluation import review
from knockon.evaluation.drift import Baseline
from knockon.evaluation.metrics import best_f1_threshold, measure
from knockon.evaluation.rating import Rating, anchor_for
from knockon.evaluation.reports.review_report import render_review
from knockon.graphstore import portfolios
from knockon.modelling.dataset import Dataset, features_of
from knockon.modelling.ensemble import Ensemble, fit_all
from knockon.modelling.release import Release
from knockon.modelling.screening import screen
from knockon.modelling.tasks.transaction_table import transaction_table
from knockon.portfolio.tables import SPLITS
from knockon.workers.operations.train.prepared import prepare
from knockon.workers.operations.train.target import TRANSACTIONS
from knockon.workers.operations.train.transaction_requests import TransactionsRequest
from knockon.workers.runtime.running import RunningJob


def train(job: RunningJob) -> dict[str, Any]:
    request = TransactionsRequest.model_validate(job.request)
    study, recipe, started = request.study, request.recipe, time.monotonic()
    portfolio = portfolios.find(job.store, job.portfolio)
    dataset = prepare(job, study)
    job.progress("Checking for leaks")
    leaks = screen(dataset, study)
    (ensemble,) = fit_all(job, study, dataset, [recipe])

    job.progress("Measuring")
    rating = Rating(anchor=anchor_for(request.base_rate, dataset.labels("valid")))
    table = transaction_table(dataset.rows, rating.pds(ensemble.log_odds), request.reviews_per_day)
    learned = dataset.part("train")
    baseline = Baseline.of(table["pd"][learned], features_of(dataset.panel, learned))
    release = Release(study, dataset, ensemble, rating, table, baseline)
    record: dict[str, Any] = release.provenance(job.store, portfolio, recipe.model) | {
        "target": TRANSACTIONS,
        "horizon_months": None,
        "by": request.by,
        "seed": recipe.seed,
        "base_rate": request.base_rate,
        "reviews_per_day": request.reviews_per_day,
        "seconds": time.monotonic() - started,
        "leaks": [asdict(leak) for leak in leaks],
        **_figures(release, request),
    }

    report = render_review(record, table.assign(sample_pd=ensemble.pds))
    return release.publish(job, portfolio, record, report.encode(), request.promotion)


def _figures(release: Release, request: TransactionsRequest) -> dict[str, Any]:
    """Outcomes come from the sample, so they meet the probabilities that no base rate moved."""
    dataset, pds, rate = release.dataset, release.ensemble.pds, request.base_rate
    on = dataset.judged_on
    threshold = best_f1_threshold(dataset.labels("valid"), pds[dataset.part("valid")])
    judged = dataset.rows.assign(pd=pds)[dataset.part(on)]
    budgets = review.at_budgets(judged, [*review.BUDGETS, request.reviews_per_day], rate)
    measured = {
        name: measure(
            dataset.labels(name), pds[rows], threshold=threshold, groups=dataset.firms(name)
        )
        for name in SPLITS
        if (rows := dataset.part(name)).any()
    }
    return {
        "judged_on": on,
        "threshold": float(release.rating.pds(logit(threshold))),
        "sample_threshold": threshold,
        **dict.fromkeys(SPLITS) | measured,
        "review": next(b for b in budgets if b["reviews_per_day"] == request.reviews_per_day),
        "review_budgets": budgets,
        "at_base_rate": rate
        and review.at_base_rate(judged["label"], judged["pd"], threshold, rate),
        "candidates": _candidates(dataset, release.ensemble, on),
    }


def _candidates(dataset: Dataset, ensemble: Ensemble, on: str) -> list[dict[str, Any]]:
    def precision(log_odds: np.ndarray, part: str) -> float:
        return float(average_precision_score(dataset.labels(part), log_odds[dataset.part(part)]))

    return [
        {
            "model": name,
            "weight": ensemble.weights.get(name, 0.0),
            "valid_average_precision": precision(fit.log_odds, "valid"),
            "test_average_precision": precision(fit.log_odds, on) if on == "test" else None,
            "seconds": fit.seconds,
            "cut_short": fit.cut_short,
        }
        for name, fit in ensemble.fitted.items()
    ]
