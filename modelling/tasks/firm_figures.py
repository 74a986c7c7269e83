"""The figures of a model of firms, for `metrics.json` and the report."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from knockon.evaluation import validation
from knockon.evaluation.auc import ENOUGH_OUTCOMES, has_both_classes
from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.low_defaults import bounds_by_grade
from knockon.evaluation.metrics import clustering_scores, paired_auc_test
from knockon.evaluation.rating import judge_later_years
from knockon.modelling.catalogue import OWN_FEATURES
from knockon.modelling.dataset import features_of
from knockon.modelling.ensemble import Ensemble
from knockon.modelling.explain.inputs import inputs
from knockon.modelling.explain.points import points_table
from knockon.modelling.explain.quality import data_quality
from knockon.modelling.fitting import Fitted
from knockon.modelling.tasks.task import Release
from knockon.portfolio.errors import InputError
from knockon.portfolio.exposure import totals

MOST_CLUSTERED_ROWS = 20_000
ALTMAN = {"altman_z": "Altman Z", "altman_z_private": "Altman Z''"}
Z_RANGE = (-5, 10)
"""Z has long tails, beyond which it says nothing more."""
SIZES = (
    "total_assets",
    "(total_)?revenue|(net_)?sales|turnover",
    "employees",
    r"regist\w*_capital",
)


class Judge:
    """Judges the PDs that firms are given, after any base rate, on the rated test rows.

    Where those lack a class, the validation rows stand in. A book with few defaults is judged on
    all its labels, by cross-validation.
    """

    def __init__(self, release: Release) -> None:
        self._release, self._dataset, self._ensemble = release, release.dataset, release.ensemble
        self._table = release.table
        self._pds = release.rating.pds(release.ensemble.log_odds)
        self._outcomes = self._dataset.rows["label"].to_numpy()
        self._firms = self._dataset.panel.entity[self._dataset.panel.rows]
        self._rated = self._table["pd"].notna().to_numpy()
        parts = (*validation.PARTS, "calibration", "unseen")
        self._parts = {name: self._dataset.part(name) & self._rated for name in parts}
        valid = self._parts["calibration"]
        if not has_both_classes(self._outcomes[valid] == 1):
            raise InputError(
                "Too few of the validation firms can be rated to judge a model: the others have no "
                "figures, or are unlike the training firms. Add their statements or columns."
            )
        self._metrics = self._dataset.measured(self._pds, self._rated)
        self.on: str = self._metrics["judged_on"]
        self._judged = self._parts[self.on]
        self._labels = self._outcomes[self._judged]

    def figures(self, challengers: Mapping[str, Ensemble]) -> dict[str, Any]:
        """`challengers` are simpler models, on the same rows."""
        return self._metrics | {
            "challengers": self._challengers(challengers),
            "network_gain": self._network_gain(),
            "validation": self._validation(),
            **todays_book(self._release),
            "clustering": self._clustering(),
            "candidates": self._candidates() if len(self._ensemble.candidates) > 1 else [],
            **self._description(challengers),
            "history": {name: fit.history for name, fit in self._ensemble.fitted.items()},
        }

    def _description(self, challengers: Mapping[str, Ensemble]) -> dict[str, Any]:
        """What the model is made of, and what it reads."""
        dataset, ensemble = self._dataset, self._ensemble
        learned = dataset.part("learned")
        return {
            "members": [
                {"name": name, "model": ensemble.fitted[name].model, "weight": weight}
                for name, weight in sorted(ensemble.weights.items(), key=lambda each: -each[1])
            ],
            "inputs": inputs(self._release.reasons, dataset.panel, learned),
            "data_quality": data_quality(dataset.panel, self._table, dataset.as_of, learned),
            "scorecard": self._points([ensemble, *challengers.values()]),
        }

    def _points(self, models: Iterable[Ensemble]) -> dict[str, Any] | None:
        """The table of the first model that is a scorecard, worked out for the riskiest firm."""
        panel, table = self._dataset.panel, self._table
        riskiest = table.loc[table["latest"] & self._rated, "pd"].nlargest(1).index
        example = dict(zip(table["id"][riskiest], panel.rows[riskiest], strict=True))
        for model in models:
            if found := points_table(model, self._release.rating, panel, example):
                return found | {"in_use": model is self._ensemble}
        return None

    def _validation(self) -> dict[str, Any]:
        rows, rating = self._table, self._release.rating
        judged = rows[self._judged]
        current = rows.loc[rows["latest"] & self._rated, "grade"]
        described = self._dataset.rows
        segments = {name: described[name][self._judged] for name in ("region", "industry")}
        if size := self._feature(rf"(statements|entities)\.({name})" for name in SIZES):
            by_size = pd.Series(size[1], index=rows.index)[self._judged]
            segments[f"size ({size[0].partition('.')[2]})"] = validation.quartiles(by_size)
        later = described.join(rows.filter(regex=r"^pd_\d+y$"))
        later["split"] = later["split"].mask(self._dataset.part(self.on), self.on)
        unrated = self._dataset.part(self.on) & ~self._rated
        unanchored = judged.assign(pd=self._ensemble.pds[self._judged])
        few = self._labels.sum() < ENOUGH_OUTCOMES or self.on == validation.CROSS_VALIDATION
        grades = validation.by_grade(judged, current, rating.scale)
        return {
            "level": validation.outcome(judged),
            "before_base_rate": validation.outcome(unanchored) if rating.anchor else None,
            "unrated": {"rows": int(unrated.sum()), "defaults": int(self._outcomes[unrated].sum())},
            "confusion": validation.confusion(judged, self._metrics["threshold"]),
            "grades": grades,
            "bounds": bounds_by_grade(grades) if few else None,
            "concentration": validation.concentration(current),
            "migration": validation.migration(rows, pd.Series(self._judged), rating.scale),
            "segments": {
                name: results
                for name, segment in segments.items()
                if (results := validation.by_segment(judged, segment))
            },
            "later_years": judge_later_years(later, self.on),
        }

    def _challengers(self, trained: Mapping[str, Ensemble]) -> list[dict[str, Any]]:
        """Simple models on the same rows, each with this model's lead over it in AUC."""
        rivals = {name: each.log_odds for name, each in trained.items()} | self._altman()
        return [
            {
                "model": name,
                "auc": self._auc(pds),
                "average_precision": average_precision_score(self._labels, pds[self._judged]),
                "brier": brier_score_loss(self._labels, pds[self._judged]),
                **self._lead_over(pds),
            }
            for name, pds in zip(
                rivals, map(self._release.rating.pds, rivals.values()), strict=True
            )
        ]

    def _network_gain(self) -> dict[str, Any] | None:
        own = self._ensemble.fitted.get(OWN_FEATURES)
        if own is None:
            return None
        aucs = {"auc": self._auc(self._pds), "own_auc": self._auc(own.log_odds)}
        return {**aucs, **self._lead_over(own.log_odds), "on": self.on}

    def _candidates(self) -> list[dict[str, Any]]:
        chosen_on = "unseen" if self._dataset.study.bagged else "valid"
        return [
            {
                "model": name,
                "weight": self._ensemble.weights.get(name, 0.0),
                "valid_auc": fit and self._auc(fit.log_odds, chosen_on),
                "test_auc": self._auc(fit.log_odds) if fit and self.on == "test" else None,
                "seconds": fit and fit.seconds,
                "note": _note(fit),
            }
            for name, fit in self._ensemble.candidates.items()
        ]

    def _clustering(self) -> dict[str, float] | None:
        if (embeddings := self._ensemble.embeddings) is None:
            return None
        rows = np.flatnonzero(self._judged)
        rows = rows[:: len(rows) // MOST_CLUSTERED_ROWS + 1]
        return clustering_scores(embeddings[rows], self._outcomes[rows])

    def _altman(self) -> dict[str, NDArray[np.float64]]:
        """Z as log-odds, calibrated on the validation rows. A firm without Z gets their median."""
        valid = self._dataset.part("calibration")
        for name, title in ALTMAN.items():
            found = self._feature([rf"(ratio|entities)\.{name}"])
            if found and np.isfinite(found[1][valid]).mean() > 0.5:
                z = np.nan_to_num(found[1], nan=np.nanmedian(found[1][valid])).astype(float)
                within = z.clip(*Z_RANGE)
                risk = -within - np.sign(z) * np.log1p(np.abs(z - within))
                calibrator = Calibrator.fit(risk[valid], self._dataset.labels("calibration"))
                return {title: calibrator.log_odds(risk)}
        return {}

    def _feature(self, patterns: Iterable[str]) -> tuple[str, np.ndarray] | None:
        """The first feature that one of the patterns names, with its value on every row."""
        panel = self._dataset.panel
        for pattern in patterns:
            for column, feature in enumerate(panel.features):
                if re.fullmatch(pattern, feature.name):
                    return feature.name, panel.values[panel.rows, column]
        return None

    def _auc(self, risks: np.ndarray, part: str | None = None) -> float:
        rows = self._parts[part or self.on]
        return float(roc_auc_score(self._outcomes[rows], risks[rows]))

    def _lead_over(self, risks: np.ndarray) -> dict[str, Any]:
        own, other = self._pds[self._judged], risks[self._judged]
        firms = self._firms[self._judged]
        return paired_auc_test(self._labels, own, other, groups=firms)._asdict()


def compared_for_drift(rows: pd.DataFrame) -> NDArray[np.bool_]:
    """The performing firms' newest rows. With undated labels, failed firms' too, as in training."""
    has_failed = (rows["label"] == 1) & ~rows["label_dated"] & rows["standing"].notna()
    return (rows["latest"] | rows["moment"].isna() | has_failed).to_numpy()


def todays_book(release: Release) -> dict[str, Any]:
    """What was left out, the `book` by standing, and its rated firms' `drift` from training."""
    table, dataset = release.table, release.dataset
    current = compared_for_drift(dataset.rows) & table["pd"].notna().to_numpy()
    features = release.baseline.binned(features_of(dataset.panel, current))
    return {
        "hindsight": dataset.study.left_out(),
        "book": totals(table, dataset.debtors),
        "relations_as_of": dataset.relations_as_of and dataset.relations_as_of.date().isoformat(),
        **(dataset.beside_totals or {}),
        "drift": release.baseline.drift(table["pd"].to_numpy()[current], features),
    }


def _note(fit: Fitted | None) -> str | None:
    if fit is None:
        return "skipped: the time budget was spent"
    return "stopped early: the time budget was spent" if fit.cut_short else None
