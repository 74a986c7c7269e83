"""Modelling inside a job: its data and models come from the stores, and its fits go to workers."""

import time
from collections.abc import Sequence
from typing import Any

import pandas as pd

from knockon.evaluation.calibration import Calibrator
from knockon.graphstore import portfolios
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.results import audit, models
from knockon.modelling import fitting
from knockon.modelling.catalogue import spec_of
from knockon.modelling.dataset import Dataset
from knockon.modelling.fitting import FitRequest, Fitted
from knockon.modelling.host import Host
from knockon.modelling.record import ModelRecord
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of, task_of
from knockon.portfolio.snapshot import Snapshot
from knockon.workers.operations.data.similar import peer_edges
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.cluster import Finished
from knockon.workers.runtime.files import Folder, models_of
from knockon.workers.runtime.running import RunningJob

_FIGURES = ("model", "settings", "device", "seconds", "history", "cut_short", "folds")

_datasets: dict[tuple[str, Study], Dataset] = {}
"""The one that this process last used, which a job shares with the fits that it runs itself."""


class JobHost(Host):
    """Unless told to `keep` them, it stores none of the similarity edges that it builds."""

    def __init__(self, job: RunningJob, *, keep: bool = True) -> None:
        self.job, self._keep = job, keep
        self.portfolio = portfolios.find(job.store, job.portfolio)

    def record(self, model: str | None) -> ModelRecord:
        return ModelRecord(**models.model_record(self.job.store, self.portfolio, model))

    def folder(self, model_id: str) -> Folder:
        return models_of(self.job.cluster.files, self.portfolio) / model_id

    def progress(self, stage: str, done: int | None = None, total: int | None = None) -> None:
        self.job.progress(stage, done, total)

    def fit_each(self, dataset: Dataset, requests: Sequence[FitRequest]) -> list[Fitted | None]:
        job = self.job
        queues = [job.queue if spec_of(r.recipe.model).needs_torch else CPU_QUEUE for r in requests]
        _datasets[job.portfolio, dataset.study] = dataset
        try:
            return [_fitted(finished) for finished in job.fan_out("fit", requests, queues)]
        finally:
            _datasets.clear()

    def similarity_edges(self, snapshot: Snapshot) -> pd.DataFrame:
        return peer_edges(self.job, snapshot, self._keep)

    def new_model_id(self, model: str) -> str:
        return models.new_model_id(self.job.store, self.portfolio, model)

    def overridden_grades(self) -> pd.Series:
        return audit.overridden_grades(self.job.store, self.portfolio)


def pull_for(job: RunningJob, study: Study, revision: int | None) -> Snapshot:
    """What the study reads of a revision, by default the latest, with the study's outcomes."""
    job.progress("Pulling the graph from Neo4j")
    task = task_of(study)
    snapshot = pull(
        job.store, job.portfolio, revision=revision, selection=study.selection, tables=task.tables
    )
    return task.with_outcomes(snapshot, study)


def fit(job: RunningJob) -> dict[str, Any]:
    """The job that trains one model with one seed. Its result is empty if time had run out."""
    request, asked = FitRequest.model_validate(job.request), time.monotonic() - job.seconds_waited()
    if request.is_late(asked):
        return {}
    study = request.study
    if (key := (job.portfolio, study)) not in _datasets:
        _datasets.clear()
        _datasets[key] = dataset_of(pull_for(job, study, study.revision), study, JobHost(job))
    fitted = fitting.fit(request, _datasets[key], asked, job.progress, job.checkpoint)
    (job.files / "model").write_all(fitted.files())
    predictions = pd.DataFrame({"log_odds": fitted.log_odds, "spread": fitted.spread})
    job.files.write_frame("predictions", predictions)
    if fitted.embeddings is not None:
        job.files.write_frame("embeddings", pd.DataFrame(fitted.embeddings).rename(columns=str))
    return {
        **{name: getattr(fitted, name) for name in _FIGURES},
        "embedded": fitted.embeddings is not None,
        "calibrator": fitted.calibrator.model_dump(),
    }


def _fitted(finished: Finished) -> Fitted | None:
    if not (result := finished.result):
        return None
    rows = finished.table("predictions")
    return Fitted(
        **{name: result[name] for name in _FIGURES},
        calibrator=Calibrator(**result["calibrator"]),
        log_odds=rows["log_odds"].to_numpy(),
        files=(finished.files / "model").read_all,
        spread=rows["spread"].to_numpy() if rows["spread"].notna().all() else None,
        embeddings=finished.table("embeddings").to_numpy() if result["embedded"] else None,
    )
