"""TabM: several small networks that share most of their weights, and train side by side."""

import copy

import numpy as np
import tabm
import torch
from numpy.typing import NDArray
from pydantic import Field
from safetensors import torch as safetensors
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from knockon.tabular.contract import Files, Run
from knockon.tabular.device import mixed_precision
from knockon.tabular.models.matrix import MatrixModel
from knockon.tabular.models.neural.design import BATCH_ROWS, Design
from knockon.tabular.models.neural.epochs import (
    MovingAverage,
    Stopping,
    Training,
    Validation,
    seeded,
    valid_auc,
)
from knockon.tabular.models.rows import MatrixSettings, WeightedRows
from knockon.tabular.panel import Floats

WEIGHTS_FILE, SCALER_FILE = "tabm.safetensors", "inputs.safetensors"
LEAST_GAIN = 1e-4


class TabMSettings(MatrixSettings):
    heads: int = Field(8, ge=1, le=64, description="The networks that share weights.")
    width: int = Field(48, ge=4, le=1024)
    layers: int = Field(2, ge=1, le=8, description="Hidden layers.")
    dropout: float = Field(0.0, ge=0, lt=1)
    batch: int = Field(64, ge=8, le=65_536, description="The rows that each head draws for a step.")
    failure_share: float = Field(0.2, gt=0, lt=1, description="The least share of those rows.")
    epochs: int = Field(60, ge=1)
    patience: int = Field(3, ge=1, description="Epochs without a better validation loss.")
    learning_rate: float = Field(0.01, gt=0, le=1)
    weight_decay: float = Field(0.1, ge=0)


class TabM(MatrixModel):
    """Gorishniy et al. (2025), on normal scores. The log-odds are the mean of the heads'.

    Each head draws its own rows, with rare failures drawn more often. The weights that are kept
    are a moving average, and their last bias is moved back to the book's rate of failure.
    """

    settings_type, settings_file = TabMSettings, "tabm.json"

    def _fit_rows(
        self, train: WeightedRows, valid: WeightedRows, signs: list[int], run: Run
    ) -> None:
        self._design = Design.fit(train.values)
        share = max(self.settings.failure_share, float(train.labels.mean()))
        with seeded(self.seed, self.device):
            self._network = self._new_network()
            nn.init.constant_(self._network.output.bias, _logit(share))
            self._training(train, valid, share).run(*run)
        rate = np.average(train.labels, weights=train.weights)
        self._network.output.bias.data += _logit(rate) - _logit(share)

    def _training(self, train: WeightedRows, valid: WeightedRows, share: float) -> Training:
        settings, kept = self.settings, self._network
        live, random = copy.deepcopy(kept), np.random.default_rng(self.seed)
        rows, held_out = self._inputs(train.values), self._inputs(valid.values)
        labels, outcomes = (self._tensor(part.labels) for part in (train, valid))
        chances, shares = _shares(train.labels, share), self._tensor(_shares(valid.labels, share))
        # An epoch shows each head about half of the rarer class.
        rarer = min(train.labels.sum() / share, (1 - train.labels).sum() / (1 - share))
        steps = int(np.clip(rarer / 2 / settings.batch, 10, 200))
        optimizer = torch.optim.AdamW(
            live.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        average = MovingAverage(
            kept.parameters(), live.parameters(), lambda step: max(0.5 / steps, 2 / (step + 1))
        )

        def train_epoch() -> float:
            drawn = random.choice(len(rows), (steps, settings.batch, settings.heads), p=chances)
            total = rows.new_zeros(())
            for batch in torch.from_numpy(drawn).to(self.device):
                with mixed_precision(self.device):
                    scores = live(rows[batch])[..., 0]
                loss = cross_entropy(scores.float(), labels[batch])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                average.step()
                total += loss.detach()
            return total.item() / steps

        def validate() -> Validation:
            scores = self._scores(held_out)
            loss = cross_entropy(scores, outcomes, shares, reduction="sum").item()
            return Validation(-loss, valid_auc(valid.labels, scores.cpu()))

        return Training(
            kept=kept,
            parts={"live": live, "optimizer": optimizer, "average": average, "random": random},
            train_epoch=train_epoch,
            validate=validate,
            stopping=Stopping(settings.epochs, settings.patience, LEAST_GAIN),
        )

    def _log_odds(self, values: Floats) -> NDArray[np.float64]:
        return self._scores(self._inputs(values)).double().cpu().numpy()

    def _files(self) -> Files:
        weights = safetensors.save(self._network.state_dict())
        return {WEIGHTS_FILE: weights, **self._design.save(SCALER_FILE)}

    def _restore(self, files: Files) -> None:
        self._design = Design.load(files, SCALER_FILE)
        with seeded(self.seed, self.device):
            self._network = self._new_network().eval()
        self._network.load_state_dict(safetensors.load(files[WEIGHTS_FILE]))

    def _new_network(self) -> tabm.TabM:
        settings = self.settings
        network = tabm.TabM.make(
            n_num_features=len(self._design.sources),
            d_out=1,
            k=settings.heads,
            d_block=settings.width,
            n_blocks=settings.layers,
            dropout=settings.dropout,
            arch_type="tabm-mini",
        )
        return network.to(self.device)

    @torch.no_grad()
    def _scores(self, rows: Tensor) -> Tensor:
        batches = rows.split(BATCH_ROWS // self.settings.heads)
        return torch.cat([self._network(batch).mean(dim=(1, 2)) for batch in batches])

    def _inputs(self, values: Floats) -> Tensor:
        return self._tensor(self._design.rows(values))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def _shares(labels: NDArray[np.int8], of_failures: float) -> NDArray[np.float64]:
    """Each row's part of one, when the failures together have this much."""
    return (np.array([1 - of_failures, of_failures]) / np.bincount(labels))[labels]


def _logit(share: float) -> float:
    return float(np.log(share / (1 - share)))
