"""The end of every training run: rate the rows, save the model, and publish its scores."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, Self

import pandas as pd

from evaluation.drift import Baseline
from evaluation.horizons import fit_later_years
from evaluation.rating import Rating, anchor_for
from graphstore import portfolios, scores
from graphstore.audit import Decision
from graphstore.connection import Store
from graphstore.portfolios import Portfolio
from tabular.explain import Reasons
from workers.files import models_of
from workers.jobs import RunningJob
from workers.training.dataset import Dataset, features_of
from workers.training.ensemble import Ensemble
from workers.training.requests import Study
from workers.training.saved import REASONS, SavedModel, inside
from workers.training.table import score_table

LIBRARIES = ("knockon", "dgl", "lightgbm", "numpy", "pandas", "scikit-learn", "torch")


@dataclass(frozen=True, eq=False)
class Release:
    """A model that has been trained and is not yet public."""

    study: Study
    dataset: Dataset
    ensemble: Ensemble
    rating: Rating
    table: pd.DataFrame
    baseline: Baseline
    reasons: Reasons | None = None

    @classmethod
    def of(
        cls,
        study: Study,
        dataset: Dataset,
        ensemble: Ensemble,
        base_rate: float | None,
        scale: dict[str, float],
        overrides: pd.Series,
    ) -> Self:
        yearly = study.horizon_months == 12
        rating = Rating(
            anchor=anchor_for(base_rate, dataset.labels("fresh" if study.refit else "valid")),
            scale=scale,
            later_years=fit_later_years(dataset.rows, ensemble.log_odds) if yearly else (),
        )
        rated = rating.table(ensemble.log_odds, ensemble.spread)
        train = dataset.part("train")
        reasons = Reasons.fit(dataset.panel, ensemble.log_odds, train)
        told = reasons.of(dataset.panel, ensemble.log_odds, dataset.rows["industry"])
        table = score_table(dataset.rows, rated, overrides).join(told)
        baseline = Baseline.of(table["pd"][train], features_of(dataset.panel, train))
        return cls(study, dataset, ensemble, rating, table, baseline, reasons)

    def provenance(self, store: Store, portfolio: Portfolio, model: str) -> dict[str, Any]:
        """The start of the model's record, with a new id: what it takes to make it again."""
        study, dataset = self.study, self.dataset
        return {
            "model": model,
            "model_id": scores.new_model_id(store, portfolio, model),
            "portfolio": portfolio.name,
            "revision": study.revision,
            "fingerprint": dataset.fingerprint,
            "as_of": dataset.as_of and dataset.as_of.date().isoformat(),
            "synthetic": portfolios.revision(store, portfolio, study.revision).synthetic,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {library: version(library) for library in LIBRARIES},
            "device": max(fit.device for fit in self.ensemble.fitted.values()),
            "horizon_months": study.horizon_months,
            "crisis": study.crisis,
            "selection": str(study.selection) or None,
            "excluded": list(study.exclude),
            "accepted_leaks": list(study.accepted_leaks),
            "split": {"method": dataset.split.method, "description": dataset.split.description},
            "reasons_agreement": self.reasons and self.reasons.agreement,
            "scale": self.rating.scale,
            "settings": {name: fit.settings for name, fit in self.ensemble.fitted.items()},
        }

    def publish(
        self,
        job: RunningJob,
        portfolio: Portfolio,
        record: dict[str, Any],
        report: bytes,
        promotion: Decision | None,
    ) -> None:
        job.progress("Saving the model")
        folder = models_of(job.cluster.files, portfolio) / record["model_id"]
        saved, files = SavedModel.of(
            self.study, self.dataset, self.ensemble, self.rating, self.baseline
        )
        files |= inside(REASONS, self.reasons.save() if self.reasons else {})
        saved.write(folder, files, self.table)
        folder.write("report.html", report)
        job.files.write_frame("scores", self.table)
        job.progress("Writing scores to Neo4j")
        scores.publish(job.store, portfolio, record, self.table, promotion)
