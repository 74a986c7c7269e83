"""A binned logistic scorecard: the challenger that a validator can check by hand."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from knockon.tabular.contract import Examples, Files, Learner, Run, Step
from knockon.tabular.models.binning import Characteristic, binned, special_codes
from knockon.tabular.models.rows import MonotoneSettings, signed_columns
from knockon.tabular.panel import OWN_STATE, Panel, Reach
from knockon.tabular.sampling import thinned

FILE = "scorecard.json"
MOST_PER_CLASS = 30_000
SHORTLIST = 60


class ScorecardSettings(MonotoneSettings):
    characteristics: int = Field(15, ge=1, le=SHORTLIST, description="The most features to use.")
    bins: int = Field(8, ge=2, le=20, description="The most bins of one feature.")


class Card(BaseModel):
    """The log-odds of default are `base` plus the points of each characteristic."""

    settings: ScorecardSettings
    base: float
    characteristics: list[Characteristic]

    @classmethod
    def mean(cls, cards: Sequence[Self]) -> Self:
        """The one card whose log-odds are the mean of theirs."""
        by_feature: dict[str, list[Characteristic]] = {}
        for each in (each for card in cards for each in card.characteristics):
            by_feature.setdefault(each.feature, []).append(each.times(1 / len(cards)))
        return cls(
            settings=cards[0].settings,
            base=sum(card.base for card in cards) / len(cards),
            characteristics=[_summed(parts) for parts in by_feature.values()],
        )


class Scorecard(Learner):
    """Weights of evidence under logistic regression, with features chosen one at a time.

    Each step adds the feature that best explains what is left. A feature whose coefficient then
    turns negative would reverse its bins, and is dropped for good. The step with the lowest
    validation loss is kept.
    """

    settings_type = ScorecardSettings

    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None:
        train, weights = thinned(train, MOST_PER_CLASS, self.seed)
        valid, valid_weights = thinned(valid, MOST_PER_CLASS, self.seed)
        shortlist = self._shortlist(panel, train)
        rows, held_out = (
            np.column_stack([c.of(panel, part.states) for c in shortlist])
            for part in (train, valid)
        )
        chosen: list[int] = []
        dropped: list[int] = []
        risk, best_loss = np.full(len(rows), np.average(train.labels, weights=weights)), np.inf
        for done in range(1, min(self.settings.characteristics, len(shortlist)) + 1):
            merit = _merit(rows, chosen, train.labels, risk, weights)
            merit[dropped] = 0
            if chosen and merit.max() <= 0:
                break
            chosen.append(int(merit.argmax()))
            regression = LogisticRegression(solver="newton-cholesky")
            regression.fit(rows[:, chosen], train.labels, weights)
            while len(chosen) > 1 and regression.coef_.min() < 0:
                dropped.append(chosen.pop(int(regression.coef_.argmin())))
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

    @property
    def reach(self) -> Reach:
        return OWN_STATE

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        points = [c.of(panel, panel.rows) for c in self.card.characteristics]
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
        """The features with the highest information value. A special code goes with its figure."""
        codes, failed = special_codes(panel), train.labels == 1
        marks = {column for each in codes.values() for column in each.values()}
        ranked = [
            binned(
                panel,
                train.states,
                failed,
                column,
                codes[panel.features[column].name],
                self.settings.bins,
            )
            for column in signed_columns(panel, self.settings.monotone)
            if column not in marks
        ]
        return [entry[1] for entry in sorted(ranked, key=lambda entry: -entry[0])[:SHORTLIST]]

    def _card(self, regression: LogisticRegression, chosen: list[Characteristic]) -> Card:
        weights = regression.coef_[0].clip(min=0)
        scaled = [each.times(weight) for each, weight in zip(chosen, weights, strict=True)]
        return Card(settings=self.settings, base=regression.intercept_[0], characteristics=scaled)


def _summed(parts: Sequence[Characteristic]) -> Characteristic:
    """One feature's points on several cards, added up on all their edges."""
    edges = sorted({edge for part in parts for edge in part.edges})
    points = np.zeros(len(edges) + 2 + len(parts[0].codes))
    for part in parts:
        bins = np.searchsorted(part.edges, [*edges, np.inf])
        points += np.take(part.points, [*bins, *range(len(part.edges) + 1, len(part.points))])
    return parts[0].model_copy(update={"edges": edges, "points": points.tolist()})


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
