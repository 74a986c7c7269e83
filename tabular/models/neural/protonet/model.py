"""`protonet` under the model contract."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors import torch as safetensors
from scipy.special import logit
from torch import Tensor

from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Examples, Files, Learner, Run
from knockon.tabular.models.neural.design import Design
from knockon.tabular.models.neural.epochs import MOST_VALID_PER_CLASS, judged_by_auc, seeded
from knockon.tabular.models.neural.pretrained import AnyDesign, PriorDesign, load_design, suits
from knockon.tabular.models.neural.protonet.groups import feature_groups
from knockon.tabular.models.neural.protonet.network import EmbeddingNetwork
from knockon.tabular.models.neural.protonet.pools import pools_of
from knockon.tabular.models.neural.protonet.settings import PRESETS, ProtoNetSettings
from knockon.tabular.models.neural.protonet.support import Support
from knockon.tabular.models.neural.protonet.training import EpisodeTrainer
from knockon.tabular.models.reference import shipped
from knockon.tabular.panel import OWN_STATE, Floats, Panel, Reach, States
from knockon.tabular.sampling import thinned

MANIFEST_FILE, WEIGHTS_FILE = "protonet.json", "protonet.safetensors"
MOST_PER_CLASS = 100_000
FEW_DEFAULTS = 15
"""With fewer, the shipped network does better than one trained on the book."""
PRECEDENTS = 5


class Manifest(BaseModel):
    settings: ProtoNetSettings
    base_log_odds: float


class ProtoNet(Learner):
    """Scores a firm by its distances to the prototypes of the support set's two classes.

    Episodes are balanced, so their log-odds are a likelihood ratio. Adding the log-odds of the
    training rows corrects them to the portfolio's base rate. With few defaults, the network is
    the one that ships, which was trained across other portfolios.
    """

    settings_type = ProtoNetSettings
    presets = PRESETS
    first_release: ClassVar[dict[str, Any]] = {"groups": False, "pools": False}
    fewest_to_train = 2

    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None:
        settings = self.settings
        self._base_log_odds = float(logit(train.labels.mean()))
        train, _ = thinned(train, MOST_PER_CLASS, self.seed)
        valid, _ = thinned(valid, MOST_VALID_PER_CLASS, self.seed)
        few = train.labels.sum() < FEW_DEFAULTS
        shipped_start = few and suits(panel, train, settings, {"support", "memory"})
        design = PriorDesign.of(panel) if shipped_start else Design.fit(panel.values[train.states])
        self._design: AnyDesign = design
        cases, _ = thinned(train, settings.support, self.seed)
        self._support = Support.of(panel, cases, self._design)
        if isinstance(design, PriorDesign):
            self._restore(shipped.read(WEIGHTS_FILE))
            return
        inputs, held_out = (design.rows(panel.values[part.states]) for part in (train, valid))
        rows, ways, groups = self._tensor(inputs), pools_of(panel, train, settings), None
        if settings.groups:
            sources = [panel.features[source] for source in design.sources]
            groups = torch.tensor(feature_groups(sources, inputs))
        with seeded(self.seed, self.device):
            self._network = EmbeddingNetwork(rows.shape[1], settings, groups).to(self.device)
            if self._network.spectral:
                self._network.spectral.fit_basis(rows, settings.explained)
            EpisodeTrainer(self._network, rows, ways, settings, self.seed).fit(
                lambda: judged_by_auc(valid.labels, self._logits(self._support, held_out)), *run
            )

    @property
    def reach(self) -> Reach:
        return OWN_STATE

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        logits = [self._logits(self._support, rows) for rows in self._design.batches(panel)]
        return self._base_log_odds + np.concatenate(logits)

    def episode(self, panel: Panel, support: Examples, queries: States) -> NDArray[np.float64]:
        """The balanced log-odds of these states, with prototypes from `support` alone."""
        rows = self._design.rows(panel.values[queries])
        return self._logits(Support.of(panel, support, self._design), rows)

    def adapt(self, panel: Panel, examples: Examples) -> Self:
        """A new model whose support set also has these cases. The network does not change."""
        if not len(examples.states):
            raise InputError("There is no labelled case to adapt to.")
        adapted = copy.copy(self)
        new = Support.of(panel, examples, self._design)
        adapted._support = self._support.joined(new, self.settings.memory)
        return adapted

    def identify(self, panel: Panel, observations: pd.DataFrame) -> None:
        """Name the cases that `fit` or `adapt` has just taken from this panel.

        `observations` has the `id` and `date` of each of `panel.rows`. The names are saved.
        """
        self._support = self._support.named(panel, observations)

    def embed(self, panel: Panel) -> Floats:
        """[rows, members * width] The space in which distances are Euclidean."""
        return np.vstack(
            [self._points(rows)[1].cpu().numpy() for rows in self._design.batches(panel)]
        )

    def precedents(self, panel: Panel, count: int = PRECEDENTS) -> pd.DataFrame:
        """The nearest support cases of each of `panel.rows`, nearest first.

        Gives the position of the `row`, the `rank`, and the case's `id`, `date`, `label` and
        `distance`. A row that is itself a case comes first, at a distance of zero.
        """
        cases = self._support.table()
        count, nearest = min(count, len(cases)), []
        for rows in self._design.batches(panel):
            known, asked = self._points(rows)
            nearest.append(torch.cdist(asked.double(), known.double()).topk(count, largest=False))
        distance, case = (torch.cat(part).flatten().cpu() for part in zip(*nearest, strict=True))
        row, rank = np.divmod(np.arange(len(case)), count)
        found = cases.take(case.numpy()).reset_index(drop=True).assign(distance=distance.numpy())
        return pd.DataFrame({"row": row, "rank": rank + 1}).join(found)

    def save(self) -> Files:
        manifest = Manifest(settings=self.settings, base_log_odds=self._base_log_odds)
        return {
            MANIFEST_FILE: manifest.model_dump_json().encode(),
            WEIGHTS_FILE: safetensors.save(self._network.state_dict()),
            **self._design.save(),
            **self._support.save(),
        }

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        manifest = Manifest.model_validate_json(files[MANIFEST_FILE])
        settings = cls.first_release | manifest.settings.model_dump(exclude_unset=True)
        model = cls(settings, device=device)
        model._base_log_odds = manifest.base_log_odds
        model._design, model._support = load_design(files), Support.load(files)
        model._restore(files[WEIGHTS_FILE])
        return model

    def _restore(self, weights: bytes) -> None:
        saved = safetensors.load(weights)
        groups = saved.get("grouped.groups")
        network = EmbeddingNetwork(len(self._design.sources), self.settings, groups)
        network.load_state_dict(saved)
        self._network = network.to(self.device).eval()

    def _tensor(self, rows: Floats) -> Tensor:
        return torch.tensor(rows, device=self.device)

    def _embedded(self, support: Support, rows: Floats) -> tuple[Tensor, Tensor]:
        cases, asked = (
            self._tensor(part).expand(self.settings.members, 1, -1, -1)
            for part in (support.rows, rows)
        )
        return self._network(cases, self._tensor(support.shares), asked)

    @torch.no_grad()
    def _logits(self, support: Support, rows: Floats) -> NDArray[np.float64]:
        cases, asked = self._embedded(support, rows)
        logits = self._network.logits(self._tensor(support.shares) @ cases, asked)
        return logits.mean((0, 1)).double().cpu().numpy()

    @torch.no_grad()
    def _points(self, rows: Floats) -> list[Tensor]:
        """The support's and the rows' embeddings, scaled so that d_0^2 - d_1^2 is the logit."""
        temperature = self._network.log_temperature.exp()
        scale = (temperature * self.settings.members * self.settings.width).rsqrt()
        parts = self._embedded(self._support, rows)
        return [(part[:, 0] * scale).transpose(0, 1).flatten(1) for part in parts]
