"""`tgcn`, and `lstm`, which is the same recipe without the graph."""

import json
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from knockon.gnn.temporal.network import GruLayer, LstmLayer, SequenceNetwork
from knockon.gnn.temporal.sequences import SequenceLayout, Sequences
from knockon.gnn.temporal.settings import SequenceSettings, TgcnSettings
from knockon.gnn.temporal.training import SequenceTrainer, logits_of, with_foresight
from knockon.tabular.contract import Examples, Files, Learner, Run, Settings
from knockon.tabular.models.neural.epochs import seeded
from knockon.tabular.panel import Panel, Reach, States
from knockon.tabular.scaling import Scaler

DESCRIPTION_FILE, WEIGHTS_FILE = "sequence.json", "sequence.safetensors"
DRAWS = 20
"""The fewest scores behind a standard deviation."""


class Tgcn(Learner):
    """Peers' and counterparties' hidden states, convolved at each statement, and then a GRU.

    It hears peers from a `PeerPanel`. Trained on any other panel, it does without them.
    """

    settings_type: ClassVar[type[Settings]] = TgcnSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {
            "width": 128,
            "message_width": 128,
            "failures": False,
            "members": 1,
            "learning_rate": 0.003,
            "relations": False,
            "foresight": 0,
        },
        "no-correction": {"correction": False},
        "no-contrast": {"contrast": 0},
        "no-decomposition": {"decomposition": False},
        "no-peers": {"peers": False},
        "no-failures": {"failures": False},
    }
    first_release: ClassVar[dict[str, Any]] = {"message_width": 0}

    @property
    def recipe(self) -> TgcnSettings:
        return self.settings

    def recurrence(self) -> nn.Module:
        return GruLayer(self.settings.members, self.settings.width)

    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None:
        self._layout, self._scaler = SequenceLayout.fit(panel, train.states, self.recipe)
        self._log_odds = train.log_odds
        sequences = self._sequences(panel, np.concatenate([train.states, valid.states]))
        with seeded(self.seed, self.device):
            self._network = self._untrained()
            trainer = SequenceTrainer(self._network, sequences, self.recipe, self.device)
            train = with_foresight(panel, train, self.settings.foresight)
            trainer.fit(train, valid, self.seed, *run)

    @property
    def reach(self) -> Reach:
        return Reach(1 if self._layout.relations else 0, history=True)

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        return self._logits(panel, [None]).mean(axis=0) + self._log_odds

    def uncertainty(self, panel: Panel) -> NDArray[np.float64]:
        """The standard deviation of each row's log-odds, over members and Monte Carlo dropout.

        All rows meet the same masks, so the figure depends on no other row, and on no device.
        """
        generator = torch.Generator().manual_seed(self.seed)
        masks: list[Tensor | None] = [
            self._network.mask(self.settings.masking, 1, generator)
            for _ in range(math.ceil(DRAWS / self.settings.members))
        ]
        return self._logits(panel, masks).std(axis=0, ddof=1)

    def save(self) -> Files:
        description = {
            "settings": self.settings.model_dump(),
            "layout": self._layout.model_dump(),
            "log_odds": self._log_odds,
            "seed": self.seed,
        }
        return self._scaler.save() | {
            DESCRIPTION_FILE: json.dumps(description).encode(),
            WEIGHTS_FILE: safetensors.torch.save(self._network.state_dict()),
        }

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        saved = json.loads(files[DESCRIPTION_FILE])
        model = cls(cls.first_release | saved["settings"], seed=saved["seed"], device=device)
        model._layout, model._scaler = SequenceLayout(**saved["layout"]), Scaler.load(files)
        model._log_odds, model._network = saved["log_odds"], model._untrained()
        model._network.load_state_dict(safetensors.torch.load(files[WEIGHTS_FILE]))
        return model

    def _untrained(self) -> SequenceNetwork:
        return SequenceNetwork(self._layout, self.recipe, self.recurrence()).to(self.device).eval()

    def _sequences(self, panel: Panel, states: States) -> Sequences:
        return Sequences(panel, states, self._layout, self._scaler, self.recipe, self.device)

    def _logits(self, panel: Panel, masks: list[Tensor | None]) -> np.ndarray:
        states, rows = np.unique(panel.rows, return_inverse=True)
        if not len(states):
            return np.empty((DRAWS, 0))
        return logits_of(self._network, self._sequences(panel, states), states, masks)[:, rows]


class Lstm(Tgcn):
    """An LSTM over a firm's own trailing statements."""

    settings_type = SequenceSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    first_release: ClassVar[dict[str, Any]] = {}

    @property
    def recipe(self) -> TgcnSettings:
        own = self.settings.model_dump()
        return TgcnSettings(**own, decomposition=False, peers=False, relations=False, contrast=0)

    def recurrence(self) -> nn.Module:
        return LstmLayer(self.settings.members, self.settings.width)
