"""The job that trains a validated model again, on every label that has matured, for live use.

Each member is trained once for each fold of the firms, which stops and calibrates it, and the
folds are averaged. So every label is learned from, and every PD is calibrated out of sample:
on the rows that had no part in choosing the features, which are also the most recent.
"""

from typing import Any

from scipy.special import logit

from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.metrics import best_f1_threshold, measure
from knockon.graphstore import portfolios
from knockon.graphstore.results import audit
from knockon.graphstore.results.models import model_record
from knockon.modelling.ensemble import Ensemble, fit_each, weighted
from knockon.modelling.judging import todays_book
from knockon.modelling.peers import for_models
from knockon.modelling.release import Release
from knockon.modelling.scorer import SavedModel
from knockon.modelling.screening import screened
from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.splits import FOLDS
from knockon.workers.operations.governance.registry import REPORT
from knockon.workers.operations.train.requests import FitRequest, Recipe, RefitRequest
from knockon.workers.runtime.files import models_of
from knockon.workers.runtime.running import RunningJob


def refit(job: RunningJob) -> dict[str, Any]:
    request = RefitRequest.model_validate(job.request)
    portfolio = portfolios.find(job.store, job.portfolio)
    parent = model_record(job.store, portfolio, request.model_id)
    if "validated_as" in parent:
        parent = model_record(job.store, portfolio, parent["validated_as"])
    if "validation" not in parent:
        raise InputError(
            f"{parent['model_id']} has no validation of its own, so it is not refitted."
        )
    folder = models_of(job.cluster.files, portfolio) / parent["model_id"]
    saved = SavedModel.read(folder)
    until = request.observed_until or saved.study.observed_until
    changes = {"revision": request.revision, "observed_until": until}
    study = saved.study.model_copy(update=changes | {"refit": True})
    study = for_models(study, (member.model for member in saved.members.values()))
    study, dataset, _ = screened(job, study)

    requests, weights = {}, {}
    for name, member in saved.members.items():
        settings, seed = parent["settings"][name], parent["seed"]
        recipe = Recipe(model=member.model, settings=settings, seed=seed, device=request.device)
        for fold in range(FOLDS):
            requests[f"{name}.{fold}"] = FitRequest(study=study, recipe=recipe, fold=fold)
            weights[f"{name}.{fold}"] = member.weight / FOLDS
    fits = fit_each(job, requests)
    unseen = {
        name: FOLDS * fit.log_odds * dataset.part("valid", requests[name].fold)
        for name, fit in fits.items()
        if fit
    }
    out_of_fold, labels = weighted(unseen, weights)[dataset.part("fresh")], dataset.labels("fresh")
    calibrator = Calibrator.fit(out_of_fold, labels)
    ensemble = Ensemble(fits, weights, calibrator)

    overrides = audit.overridden_grades(job.store, portfolio)
    release = Release.of(study, dataset, ensemble, parent["base_rate"], parent["scale"], overrides)
    pds = calibrator.probability(out_of_fold)
    threshold = best_f1_threshold(labels, pds)
    record = release.provenance(job.store, portfolio, parent["model"]) | {
        "validated_as": parent["model_id"],
        "by": request.by,
        "seed": parent["seed"],
        "base_rate": parent["base_rate"],
        "threshold": float(release.rating.pds(logit(threshold))),
        "valid": measure(labels, pds, threshold=threshold, groups=dataset.firms("fresh")),
        "test": None,
        "hindsight": study.left_out(),
        **todays_book(release),
    }
    return release.publish(job, portfolio, record, folder.read(REPORT), request.promotion)
