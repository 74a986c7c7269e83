"""A model that has just been trained: its rated rows, its record and its findings."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import pandas as pd

from knockon.evaluation.drift import Baseline
from knockon.evaluation.horizons import fit_later_years
from knockon.evaluation.rating import Rating, anchor_for
from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.results.findings import add_analysis
from knockon.graphstore.results.models import new_model_id
from knockon.graphstore.results.publication import Publication
from knockon.modelling.dataset import Dataset, features_of
from knockon.modelling.ensemble import Ensemble
from knockon.modelling.explain.reasons import Reasons
from knockon.modelling.scorer import REASONS, SavedModel, domain_of, inside, rate_within
from knockon.modelling.tasks.firm_table import score_table
from knockon.workers.operations.governance.registry import REPORT
from knockon.workers.operations.score.watch import add_watch_list, watch_list
from knockon.workers.operations.train.publishing import publish_model
from knockon.workers.operations.train.requests import Study
from knockon.workers.runtime.running import RunningJob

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
        log_odds, rated = rate_within(
            domain_of(dataset), rating, dataset.panel, ensemble.log_odds, ensemble.spread
        )
        train = dataset.part("train")
        reasons = Reasons.fit(dataset.panel, ensemble.log_odds, train)
        told = reasons.of(dataset.panel, log_odds, dataset.rows["industry"])
        table = score_table(dataset.rows, rated.join(told), overrides)
        baseline = Baseline.of(rated["pd"][train].dropna(), features_of(dataset.panel, train))
        return cls(study, dataset, ensemble, rating, table, baseline, reasons)

    def provenance(self, store: Store, portfolio: Portfolio, model: str) -> dict[str, Any]:
        """The start of the model's record, with a new id: what it takes to make it again."""
        study, dataset = self.study, self.dataset
        return {
            "model": model,
            "model_id": new_model_id(store, portfolio, model),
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
        embeddings: np.ndarray | None = None,
    ) -> dict[str, Any]:
        saved, files = SavedModel.of(
            self.study, self.dataset, self.ensemble, self.rating, self.baseline
        )
        files |= inside(REASONS, self.reasons.save() if self.reasons else {}) | {REPORT: report}
        watched = self._watched(self.reasons) if self.reasons else None

        def findings(publication: Publication, active: bool) -> None:
            if active and watched is not None:
                summary = {"model_id": record["model_id"], "watched": len(watched)}
                add_watch_list(
                    publication, watched, summary, self.study.revision, self.dataset.as_of
                )
            if embeddings is not None:
                self._add_embeddings(publication, record, embeddings)

        return publish_model(job, portfolio, record, saved, files, self.table, promotion, findings)

    def _watched(self, reasons: Reasons) -> pd.DataFrame:
        """A new model has no earlier scoring, so firms are compared with their own earlier rows."""
        watched = watch_list(self.table, self.table.iloc[:0])
        places = self.table[["id", "as_of"]].reset_index().groupby(["id", "as_of"])["index"].last()
        before, now = (
            places.reindex(pd.MultiIndex.from_frame(watched[["id", day]])).to_numpy("int64")
            for day in ("as_of_before", "as_of")
        )
        changes = reasons.changes(self.dataset.panel, before, now) if len(watched) else []
        return watched.assign(changed=changes)

    def _add_embeddings(
        self, publication: Publication, record: dict[str, Any], embeddings: np.ndarray
    ) -> None:
        newest = ~self.table["id"].duplicated(keep="last").to_numpy()
        vectors = self.table.loc[newest, ["id", "date"]].assign(vector=list(embeddings[newest]))
        add_analysis(
            publication,
            "embedding",
            revision=self.study.revision,
            as_of=None,
            summary={"model": record["model_id"], **(record["clustering"] or {})},
            findings={"Embedding": vectors},
            keep_earlier=False,
        )
