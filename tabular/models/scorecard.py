"""A binned logistic scorecard: the challenger that a validator can check by hand."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from knockon.tabular.contract import Examples, Files, Learner, Run, Settings, Step
from knockon.tabular.panel import Panel
from knockon.tabular.sampling import thinned

FILE = "scorecard.json"
MOST_PER_CLASS = 30_000
SHORTLIST = 60


class ScorecardSettings(Settings):
    characteristics: int = Field(15, ge=1, le=SHORTLIST, description="The most features to use.")
    bins: int = Field(8, ge=2, le=20, description="The most bins of one feature.")


class Characteristic(BaseModel):
    """A value for each of the bins (-inf, edge], ..., (edge, inf), and last for a gap."""

    feature: str
    column: int
    edges: list[float]
    points: list[float]

    def of(self, values: NDArray[np.float32]) -> NDArray[np.float64]:
        return np.array(self.points)[_bins(self.edges, values)]


class Card(BaseModel):
    """The log-odds of default are `base` plus the points of each characteristic."""

    settings: ScorecardSettings
    base: float
    characteristics: list[Characteristic]


class Scorecard(Learner):
    """Weights of evidence under logistic regression, with features chosen one at a time.

    Each step adds the feature that best explains what is left, and must keep its sign. The
    step with the lowest validation loss is kept.
    """

    settings_type = ScorecardSettings

    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None:
        train, weights = thinned(train, MOST_PER_CLASS, self.seed)
        valid, valid_weights = thinned(valid, MOST_PER_CLASS, self.seed)
        shortlist = self._shortlist(panel, train)
        rows, held_out = (
            np.column_stack([c.of(panel.values[part.states, c.column]) for c in shortlist])
            for part in (train, valid)
        )
        chosen: list[int] = []
        risk, best_loss = np.full(len(rows), np.average(train.labels, weights=weights)), np.inf
        for done in range(1, min(self.settings.characteristics, len(shortlist)) + 1):
            merit = _merit(rows, chosen, train.labels, risk, weights)
            if chosen and merit.max() <= 0:
                break
            chosen.append(int(merit.argmax()))
            regression = LogisticRegression(solver="newton-cholesky")
            regression.fit(rows[:, chosen], train.labels, weights)
            risk, valid_risk = (
                expit(regression.decision_function(part[:, chosen])) for part in (rows, held_out)
            )
            loss = log_loss(valid.labels, valid_risk, sample_weight=valid_weights)
            if loss < best_loss:
                best_loss, self.card = loss, self._card(regression, [shortlist[i] for i in chosen])
            train_loss = log_loss(train.labels, risk, sample_weight=weights)
            valid_auc = roc_auc_score(valid.labels, valid_risk)
            if not run.monitor(Step(done, self.settings.characteristics, train_loss, valid_auc)):
                break

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        points = [c.of(panel.values[panel.rows, c.column]) for c in self.card.characteristics]
        return self.card.base + np.sum(points, axis=0)

    def save(self) -> Files:
        return {FILE: self.card.model_dump_json(indent=1).encode()}

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        card = Card.model_validate_json(files[FILE])
        model = cls(card.settings.model_dump())
        model.card = card
        return model

    def _shortlist(self, panel: Panel, train: Examples) -> list[Characteristic]:
        """The features with the highest information value, with weights of evidence as points."""
        failed, ranked = train.labels == 1, []
        balanced = np.where(failed, 0.5 / failed.sum(), 0.5 / (~failed).sum())
        for column, feature in enumerate(panel.features):
            values = panel.values[train.states, column]
            edges = _edges(values, balanced, self.settings.bins)
            bins, size = _bins(edges, values), len(edges) + 2
            # Each bin gets a default's worth of rows at the overall rate, so that none is extreme.
            bad, good = (
                np.bincount(bins[rows], minlength=size) / rows.sum() + 1 / _rarer(failed)
                for rows in (failed, ~failed)
            )
            evidence = np.log(bad / good)
            characteristic = Characteristic(
                feature=feature.name, column=column, edges=edges, points=evidence.tolist()
            )
            ranked.append(((bad - good) @ evidence, characteristic))
        return [entry[1] for entry in sorted(ranked, key=lambda entry: -entry[0])[:SHORTLIST]]

    def _card(self, regression: LogisticRegression, chosen: list[Characteristic]) -> Card:
        scaled = [
            c.model_copy(update={"points": (weight * np.array(c.points)).tolist()})
            for c, weight in zip(chosen, regression.coef_[0], strict=True)
        ]
        return Card(settings=self.settings, base=regression.intercept_[0], characteristics=scaled)


def _rarer(failed: NDArray[np.bool_]) -> int:
    return min(failed.sum(), (~failed).sum())


def _edges(values: NDArray[np.float32], weights: NDArray[np.float64], bins: int) -> list[float]:
    """Quantiles with both classes weighing the same, so that bins are fine where defaults are."""
    known = ~np.isnan(values)
    if not known.any():
        return []
    levels = np.arange(1, bins) / bins
    edges = np.quantile(values[known], levels, method="inverted_cdf", weights=weights[known])
    # A bin ends with its edge, so an edge at the highest value moves to the one below.
    below_highest = values[values < np.nanmax(values)]
    return np.unique(edges.clip(max=below_highest.max())).tolist() if len(below_highest) else []


def _bins(edges: list[float], values: NDArray[np.float32]) -> NDArray[np.int64]:
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))


def _merit(
    rows: np.ndarray, chosen: list[int], labels: np.ndarray, risk: np.ndarray, weights: np.ndarray
) -> NDArray[np.float64]:
    """The signed score statistic of adding each column. Zero for one that adds nothing new."""
    root = np.sqrt(weights * risk * (1 - risk))[:, None]
    basis = np.linalg.qr(root * np.column_stack([np.ones(len(rows)), rows[:, chosen]]))[0]
    new = root * rows - basis @ (basis.T @ (root * rows))
    size = np.linalg.norm(new, axis=0)
    slope = (weights * (labels - risk) / root[:, 0]) @ new
    return np.where(size > 1e-6, slope / size.clip(1e-6), 0)
