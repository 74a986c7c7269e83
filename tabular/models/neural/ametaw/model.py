"""`ametaw` under the model contract."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors import numpy as numpy_files
from safetensors import torch as torch_files
from scipy.special import logit
from torch import Tensor

from knockon.portfolio.errors import InputError
from knockon.tabular.contract import (
    NO_CHECKPOINT,
    Attributions,
    Checkpoint,
    Examples,
    Files,
    Model,
    Monitor,
    Step,
    require_both_outcomes,
    unwatched,
)
from knockon.tabular.models.boosting import TREES_FILE, GbdtSettings, Trees
from knockon.tabular.models.neural.ametaw.indicators import Indicators
from knockon.tabular.models.neural.ametaw.network import Mlp, shapley_values
from knockon.tabular.models.neural.ametaw.settings import PRESETS, AMetaWSettings
from knockon.tabular.models.neural.ametaw.training import ReweightingTrainer, meta_sets
from knockon.tabular.models.neural.design import Design
from knockon.tabular.models.neural.epochs import MOST_VALID_PER_CLASS, judged_by_auc, seeded
from knockon.tabular.models.rows import WeightedRows
from knockon.tabular.panel import Floats, Panel, States
from knockon.tabular.sampling import in_batches, thinned

MANIFEST_FILE, NETWORK_FILE, ROWS_FILE = "ametaw.json", "mlp.safetensors", "rows.safetensors"
MOST_PER_CLASS = 100_000
BACKGROUND_ROWS, BACKGROUND_POOL = 32, 4096


class Manifest(BaseModel):
    settings: AMetaWSettings
    indicators: Indicators
    offset: float
    """From the log-odds that the weighted classes give to those of the training rows."""


class AMetaW(Model):
    """Networks that learn a weight for each training row, and boosted trees under those weights.

    A row gains weight if a step on it would lower the class-balanced loss on a meta set, which
    comes out of the training rows.
    """

    settings_type = AMetaWSettings
    presets = PRESETS

    def fit(
        self,
        panel: Panel,
        train: Examples,
        valid: Examples,
        monitor: Monitor = unwatched,
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> None:
        """Any `train.trusted` are the meta set."""
        require_both_outcomes(train, valid)
        settings, rate = self.settings, train.labels.mean()
        train = train if settings.trusted else replace(train, trusted=None)
        train, _ = thinned(train, MOST_PER_CLASS, self.seed)
        valid, _ = thinned(valid, MOST_VALID_PER_CLASS, self.seed)
        indicators = Indicators.fit(panel, train.states, alone=settings.features == "indicators")
        if not indicators.names and not indicators.kept:
            raise InputError("The data has the inputs of none of the indicators. Set features=all.")
        panel = indicators.added(panel)
        target = rate if settings.weighting == "none" else 0.5
        offset = logit(rate) - logit(target)
        self._manifest = Manifest(settings=settings, indicators=indicators, offset=offset)
        self._design = Design.fit(panel.values[train.states])

        in_time = True

        def watched(step: Step) -> bool:
            nonlocal in_time
            return (in_time := monitor(step))

        meta = meta_sets(panel, train, settings, self.seed)
        start = target if settings.balanced_start else rate
        factors = self._fit_networks(panel, train, valid, meta, start, watched, checkpoint)
        weights = factors * _class_weights(train.labels, start)
        self._rows = {
            "entity": panel.entity[train.states],
            "moment": panel.moment[train.states].astype("datetime64[s]").astype(np.int64),
            "weight": weights / weights.mean(),
            "background": self._background(panel, train.states),
        }
        self._trees = None
        if settings.learner != "mlp" and in_time:
            self._trees = Trees.grow(
                _weighted(panel, train, _class_weights(train.labels, rate, factors)),
                _weighted(panel, valid, _class_weights(valid.labels, rate)),
                GbdtSettings(),
                self.seed,
                monitor,
            )

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        return np.mean([*self.by_learner(panel).values()], axis=0)

    def by_learner(self, panel: Panel) -> dict[str, NDArray[np.float64]]:
        """The log-odds that `predict` averages."""
        panel = self._manifest.indicators.added(panel)
        scores = {}
        if trees := self._trees:
            scores["gbdt"] = in_batches(lambda rows: trees.log_odds(panel.values[rows]), panel.rows)
        if self._networks_score:
            inputs = (torch.tensor(r, device=self.device) for r in self._design.batches(panel))
            logits = torch.cat([self._logits(rows) for rows in inputs])
            scores["mlp"] = logits.double().cpu().numpy() + self._manifest.offset
        return scores

    def weights(self, panel: Panel) -> NDArray[np.float64]:
        """The weight of each of the rows of the training snapshot. NaN unless it was trained on."""
        kept = self._rows
        moment = panel.moment[panel.rows].astype("datetime64[s]").astype(np.int64)
        known = pd.Series(kept["weight"]).groupby([kept["entity"], kept["moment"]]).mean()
        asked = pd.MultiIndex.from_arrays([panel.entity[panel.rows], moment])
        return known.reindex(asked).to_numpy()

    def attributions(self, panel: Panel) -> Attributions:
        """SHAP values of `predict` for each of `panel.rows`."""
        if not len(panel.rows):
            raise InputError("There are no rows to explain.")
        panel = self._manifest.indicators.added(panel)
        parts = [self._trees.contributions(panel.values[panel.rows])] if self._trees else []
        if self._networks_score:
            background = torch.tensor(self._rows["background"], device=self.device)
            sources = torch.tensor(self._design.sources, device=self.device)
            found = shapley_values(
                self._logits, self._inputs(panel, panel.rows), background, sources
            )
            part = np.zeros((len(panel.rows), len(panel.features) + 1))
            part[:, : found.shape[1]] = found.cpu().numpy()
            part[:, -1] = self._logits(background).mean().item() + self._manifest.offset
            parts.append(part)
        mean, names = np.mean(parts, axis=0), [feature.name for feature in panel.features]
        values, features = (
            pd.DataFrame(table, columns=names) for table in (mean[:, :-1], panel.values[panel.rows])
        )
        return Attributions(float(mean[0, -1]), values, features)

    def save(self) -> Files:
        return {
            MANIFEST_FILE: self._manifest.model_dump_json().encode(),
            NETWORK_FILE: torch_files.save(self._network.state_dict()),
            ROWS_FILE: numpy_files.save(self._rows),
            **self._design.save(),
            **(self._trees.save() if self._trees else {}),
        }

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        manifest = Manifest.model_validate_json(files[MANIFEST_FILE])
        model = cls(manifest.settings.model_dump(), device=device)
        model._manifest, model._design = manifest, Design.load(files)
        model._rows = numpy_files.load(files[ROWS_FILE])
        model._network = model._new_network().eval()
        model._network.load_state_dict(torch_files.load(files[NETWORK_FILE]))
        model._trees = Trees.load(files) if TREES_FILE in files else None
        return model

    @property
    def _networks_score(self) -> bool:
        """They also stand in for trees that there was no time to grow."""
        return self.settings.learner != "gbdt" or not self._trees

    def _fit_networks(
        self,
        panel: Panel,
        train: Examples,
        valid: Examples,
        meta: NDArray[np.bool_],
        start: float,
        monitor: Monitor,
        checkpoint: Checkpoint,
    ) -> NDArray[np.float64]:
        """Returns by how much each row's weight has moved, over the members that trained on it."""
        rows, held_out = (self._inputs(panel, part.states) for part in (train, valid))
        with seeded(self.seed, self.device):
            self._network = self._new_network()
            shares = np.array([1 - start, start])
            trainer = ReweightingTrainer(
                self._network,
                rows,
                train.labels,
                meta,
                shares,
                self.settings,
                self.seed,
                trusted=train.trusted is not None,
            )
            trainer.fit(
                lambda: judged_by_auc(valid.labels, self._logits(held_out).cpu()),
                monitor,
                checkpoint,
            )
        return trainer.mean_factors()

    def _background(self, panel: Panel, states: States) -> Floats:
        """Rows that stand for the book in SHAP values: evenly spaced from safest to riskiest."""
        rows = self._inputs(panel, states[:: len(states) // BACKGROUND_POOL + 1])
        middles = (2 * torch.arange(BACKGROUND_ROWS) + 1) * len(rows) // (2 * BACKGROUND_ROWS)
        return rows[self._logits(rows).argsort()[middles]].cpu().numpy()

    def _new_network(self) -> Mlp:
        settings, inputs = self.settings, len(self._design.sources)
        hidden = [settings.width] * settings.layers
        return Mlp(settings.members, inputs, hidden, settings.dropout).to(self.device)

    def _inputs(self, panel: Panel, states: States) -> Tensor:
        return torch.tensor(self._design.rows(panel.values[states]), device=self.device)

    @torch.no_grad()
    def _logits(self, rows: Tensor) -> Tensor:
        return self._network(rows.expand(self.settings.members, -1, -1)).mean(0)


def _weighted(panel: Panel, examples: Examples, weights: NDArray[np.float64]) -> WeightedRows:
    """The panel's own columns, so that each input of the trees is one feature."""
    return WeightedRows(panel.values[examples.states], examples.labels, weights)


def _class_weights(
    labels: NDArray[np.int8], share: float, within: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """Weights with a mean of one, of which the failures have this share."""
    within = np.ones(len(labels)) if within is None else within
    totals = np.bincount(labels, within).clip(min=1e-12)
    return within * (len(labels) * np.array([1 - share, share]) / totals)[labels]
