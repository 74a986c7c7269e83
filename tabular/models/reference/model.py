"""The model: the shipped prior, and what a book's own labels add to it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sklearn.metrics import roc_auc_score

from knockon.tabular.contract import (
    NO_CHECKPOINT,
    Checkpoint,
    Examples,
    Files,
    Model,
    Monitor,
    Settings,
    Step,
    unwatched,
)
from knockon.tabular.features.signs import Sign, constraints
from knockon.tabular.models.reference import shipped, update
from knockon.tabular.models.reference.prior import FILE as PRIOR_FILE
from knockon.tabular.models.reference.prior import Prior
from knockon.tabular.models.reference.terms import located, ratios_of, spellings, too_few_items
from knockon.tabular.models.reference.update import Update
from knockon.tabular.panel import OWN_STATE, Floats, Panel, Reach, States
from knockon.tabular.sampling import in_batches, thinned

SETTINGS_FILE = "reference.json"
MOST_PER_CLASS = 20_000


class ReferenceSettings(Settings):
    spread: float = Field(
        1.5, ge=0, le=100, description="How far the book's own features may move the log-odds."
    )
    monotone: bool = Field(True, description="Those features keep their known signs too.")


class Reference(Model):
    """Without `fit`, it gives the one-year log-odds of a book that defaults at `default_rate`."""

    settings_type = ReferenceSettings
    _update: Update | None = None

    @cached_property
    def prior(self) -> Prior:
        """The shipped one, or the one that a loaded model was saved with."""
        return Prior.model_validate_json(shipped.read(PRIOR_FILE))

    @property
    def default_rate(self) -> float:
        return self.prior.default_rate

    @property
    def typical(self) -> dict[str, float]:
        """By feature, the median of the firms that the prior learned from."""
        curves = self.prior.curves.items()
        return {name: curve.median for term, curve in curves for name in spellings(term)}

    @classmethod
    def recognises(cls, panel: Panel) -> NDArray[np.bool_]:
        return ~too_few_items(panel)

    def fit(
        self,
        panel: Panel,
        train: Examples,
        valid: Examples,
        monitor: Monitor = unwatched,
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> None:
        """Any number of defaults will do, and `valid` is only reported on. Step 1 is the prior."""
        train, weights = thinned(train, MOST_PER_CLASS, self.seed)

        def step(done: int) -> Step:
            scores, auc = self._scores(panel, train.states), 0.5
            loss = np.average(np.logaddexp(0, scores) - train.labels * scores, weights=weights)
            if len(np.unique(valid.labels)) == 2:
                auc = roc_auc_score(valid.labels, self._scores(panel, valid.states))
            return Step(done, 2, float(loss), float(auc))

        self._update = None
        if not monitor(step(1)):
            return
        names = [feature.name for feature in panel.features]
        free = dict.fromkeys(range(len(names)), Sign.UNKNOWN)
        self._update = Update.fit(
            self.prior.intercept,
            self.prior.contributions(ratios_of(panel, train.states, self.prior.terms)),
            panel.values[train.states],
            train.labels,
            weights,
            constraints(names) if self.settings.monotone else free,
            self.settings.spread,
        )
        monitor(step(2))

    @property
    def reach(self) -> Reach:
        return OWN_STATE

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        return self._scores(panel, panel.rows)

    def contributions(self, values: Floats, names: Sequence[str]) -> NDArray[np.float64]:
        """[rows, names], like `values`: what each feature adds to `prior.intercept` in the prior.

        Zero stands for a value that says as little as a gap does.
        """
        ratios, columns = located(values, names, self.prior.terms)
        found = np.zeros(values.shape)
        rows, terms = np.nonzero(columns >= 0)
        found[rows, columns[rows, terms]] = self.prior.contributions(ratios)[rows, terms]
        return found

    def save(self) -> Files:
        return {
            SETTINGS_FILE: self.settings.model_dump_json().encode(),
            PRIOR_FILE: self.prior.model_dump_json().encode(),
            **(self._update.save() if self._update else {}),
        }

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        model = cls(ReferenceSettings.model_validate_json(files[SETTINGS_FILE]).model_dump())
        model.prior = Prior.model_validate_json(files[PRIOR_FILE])
        model._update = Update.load(files) if update.FILE in files else None
        return model

    def _scores(self, panel: Panel, states: States) -> NDArray[np.float64]:
        def score(batch: States) -> NDArray[np.float64]:
            ratios = ratios_of(panel, batch, self.prior.terms)
            if self._update is None:
                return self.prior.log_odds(ratios)
            return self._update.log_odds(self.prior.contributions(ratios), panel.values[batch])

        return in_batches(score, states)
