"""The main job: pull, train, calibrate, save the model, and write its scores back."""

import time
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from evaluation.metrics import best_f1_threshold, clustering_scores, measure, paired_auc_test
from evaluation.report import render_report
from graphstore import portfolios, scores
from graphstore.findings import save_analysis
from graphstore.tables import SPLITS
from workers.catalogue import AUTO
from workers.files import models_of
from workers.jobs import RunningJob
from workers.training.dataset import Dataset, prepare
from workers.training.ensemble import OWN_FEATURES, Ensemble, fit_all
from workers.training.fitting import Fitted
from workers.training.requests import TrainRequest
from workers.training.saved import SavedModel
from workers.training.scoring import score_table

MOST_CLUSTERED_ROWS = 20_000


def train(job: RunningJob) -> dict[str, Any]:
    request = TrainRequest.model_validate(job.request)
    study, recipe, started = request.study, request.recipe, time.monotonic()
    portfolio = portfolios.find(job.store, job.portfolio)
    dataset = prepare(job, study)
    (ensemble,) = fit_all(job, study, dataset, [recipe], embed=True)

    job.progress("Measuring")
    embeddings = _embeddings(ensemble)
    record = {
        "model": recipe.model,
        "model_id": scores.new_model_id(job.store, portfolio, recipe.model),
        "portfolio": portfolio.name,
        "revision": study.revision,
        "synthetic": portfolios.revision(job.store, portfolio, study.revision).synthetic,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": version("knockon"),
        "seed": recipe.seed,
        "device": max(fit.device for fit in ensemble.fitted.values()),
        "seconds": time.monotonic() - started,
        "horizon_months": study.horizon_months,
        "selection": str(study.selection) or None,
        "split": {"method": dataset.split.method, "description": dataset.split.description},
        **_metrics(dataset, ensemble),
        "network_gain": _network_gain(dataset, ensemble),
        "clustering": None if embeddings is None else _clustering(dataset, embeddings),
        "candidates": _candidates(dataset, ensemble) if recipe.model == AUTO else [],
        "settings": {name: fit.settings for name, fit in ensemble.fitted.items()},
        "history": {name: fit.history for name, fit in ensemble.fitted.items()},
    }
    table = score_table(dataset.rows, ensemble.pds)
    report = render_report(record, table).encode()

    job.progress("Saving the model")
    folder = models_of(job.cluster.files, portfolio) / record["model_id"]
    SavedModel.write(folder, study, dataset, ensemble)
    folder.write("report.html", report)
    job.files.write_frame("scores", table)
    job.progress("Writing scores to Neo4j")
    # A model of a subgraph would leave the other firms without a PD, so it replaces no other.
    scores.publish(job.store, portfolio, record, table, activate=not study.selection)
    if embeddings is not None:
        job.progress("Writing embeddings to Neo4j")
        newest = ~table["id"].duplicated(keep="last").to_numpy()
        vectors = table.loc[newest, ["id", "date"]].assign(vector=list(embeddings[newest]))
        save_analysis(
            job.store,
            portfolio,
            "embedding",
            revision=study.revision,
            as_of=None,
            summary={"model": record["model_id"], **(record["clustering"] or {})},
            findings={"Embedding": vectors},
            keep_earlier=False,
        )
    return record


def _metrics(dataset: Dataset, ensemble: Ensemble) -> dict[str, Any]:
    pds = {name: ensemble.pds[dataset.part(name)] for name in SPLITS}
    threshold = best_f1_threshold(dataset.labels("valid"), pds["valid"])
    return {"threshold": threshold} | {
        name: measure(
            dataset.labels(name), pds[name], threshold=threshold, groups=dataset.firms(name)
        )
        if len(pds[name])
        else None
        for name in SPLITS
    }


def _judged_on(dataset: Dataset) -> str:
    """The test rows, unless they lack a class."""
    return "test" if len(np.unique(dataset.labels("test"))) == 2 else "valid"


def _auc(dataset: Dataset, part: str, risks: np.ndarray) -> float:
    return float(roc_auc_score(dataset.labels(part), risks[dataset.part(part)]))


def _network_gain(dataset: Dataset, ensemble: Ensemble) -> dict[str, Any] | None:
    own = ensemble.fitted.get(OWN_FEATURES)
    if own is None:
        return None
    on = _judged_on(dataset)
    rows = dataset.part(on)
    test = paired_auc_test(
        dataset.labels(on), ensemble.pds[rows], own.log_odds[rows], groups=dataset.firms(on)
    )
    aucs = {"auc": _auc(dataset, on, ensemble.pds), "own_auc": _auc(dataset, on, own.log_odds)}
    return {**aucs, **test._asdict(), "on": on}


def _candidates(dataset: Dataset, ensemble: Ensemble) -> list[dict[str, Any]]:
    has_test = _judged_on(dataset) == "test"
    return [
        {
            "model": name,
            "weight": ensemble.weights.get(name, 0.0),
            "valid_auc": fit and _auc(dataset, "valid", fit.log_odds),
            "test_auc": _auc(dataset, "test", fit.log_odds) if fit and has_test else None,
            "seconds": fit and fit.seconds,
            "note": _note(fit),
        }
        for name, fit in ensemble.candidates.items()
    ]


def _note(fit: Fitted | None) -> str | None:
    if fit is None:
        return "skipped: the time budget was spent"
    return "stopped early: the time budget was spent" if fit.cut_short else None


def _embeddings(ensemble: Ensemble) -> np.ndarray | None:
    embedded = [fit for fit in ensemble.fitted.values() if fit.embedded]
    return embedded[0].files.read_frame("embeddings").to_numpy() if embedded else None


def _clustering(dataset: Dataset, embeddings: np.ndarray) -> dict[str, float] | None:
    rows = np.flatnonzero(dataset.part(_judged_on(dataset)))
    rows = rows[:: len(rows) // MOST_CLUSTERED_ROWS + 1]
    return clustering_scores(embeddings[rows], dataset.rows["label"].to_numpy()[rows])
