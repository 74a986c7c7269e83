"""The bilevel loop: each step first moves the weights of its rows, and then the networks."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Checkpoint, Examples, Monitor
from knockon.tabular.models.neural.ametaw.network import BatchPass, Mlp
from knockon.tabular.models.neural.ametaw.settings import FOLD_RATE, TRUSTED_RATE, AMetaWSettings
from knockon.tabular.models.neural.epochs import Stopping, Training, Validation
from knockon.tabular.panel import Panel

FEWEST_STEPS = 4
LEAST_SHARE = 0.25
"""Of a batch, for the rarer class. The rows' weights make up for it."""
TINY = 1e-12


class ReweightingTrainer:
    """`meta` is [members, rows]: the rows that judge each member's weights.

    A row's weight is its class's starting weight times its `factors`, which start at one. The meta
    rows never train their member, unless they are `trusted`: then they stay at the ceiling.
    """

    def __init__(
        self,
        network: Mlp,
        rows: Tensor,
        labels: NDArray[np.int8],
        meta: NDArray[np.bool_],
        start: NDArray[np.float64],
        settings: AMetaWSettings,
        seed: int,
        *,
        trusted: bool = False,
    ) -> None:
        """`start` is the share of all weight that each class has at first."""
        self._network, self._rows, self._settings = network, rows, settings
        self._random = np.random.default_rng(seed)
        self._meta_loss = "log" if trusted else settings.meta_loss
        self._trained_on = ~meta | trusted
        self._own, self._meta = (
            [[np.flatnonzero(part & (labels == label)) for label in (0, 1)] for part in parts]
            for parts in (self._trained_on, meta)
        )
        failing = round(settings.batch * np.clip(labels.mean(), LEAST_SHARE, 1 - LEAST_SHARE))
        self._sizes = np.array([settings.batch - failing, failing])
        self._meta_sizes = np.full(2, settings.meta_batch // 2)
        self._labels, self._meta_labels, self._start = (
            self._tensor(np.repeat(values, sizes)).float().expand(len(meta), -1)
            for values, sizes in (
                ([0, 1], self._sizes),
                ([0, 1], self._meta_sizes),
                (start / self._sizes, self._sizes),
            )
        )
        self._fixed = self._tensor(meta)
        self.factors = torch.ones(meta.shape, device=rows.device)
        self.factors[self._fixed] = settings.ceiling or 1
        rate = settings.weight_rate or (TRUSTED_RATE if trusted else FOLD_RATE)
        self._rates = self._tensor(rate * self._paces()).float()
        one_pass = math.ceil(len(labels) / settings.batch)
        self._steps = min(settings.steps, max(FEWEST_STEPS, one_pass))
        self._optimizer = torch.optim.AdamW(
            network.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )

    def fit(
        self, validate: Callable[[], Validation], monitor: Monitor, checkpoint: Checkpoint
    ) -> None:
        """Leave the network and the `factors` as they were when `validate` judged them best."""
        kept = nn.ModuleDict({"network": self._network})
        kept.register_buffer("factors", self.factors)
        Training(
            kept=kept,
            parts={"optimizer": self._optimizer, "random": self._random},
            train_epoch=self.train_epoch,
            validate=validate,
            stopping=Stopping(self._settings.epochs, self._settings.patience),
        ).run(monitor, checkpoint)

    def mean_factors(self) -> NDArray[np.float64]:
        """Each row's, over the members that trained on it."""
        factors = np.ma.array(self.factors.double().cpu().numpy(), mask=~self._trained_on)
        return factors.mean(axis=0).filled(1)

    def train_epoch(self) -> float:
        drawn, learned = self._draw(self._own, self._sizes), self._settings.weighting == "learned"
        judges = self._draw(self._meta, self._meta_sizes) if learned else [None] * self._steps
        return torch.stack([*map(self._step, drawn, judges)]).mean().item()

    def _step(self, drawn: Tensor, judges: Tensor | None) -> Tensor:
        batch = BatchPass(self._network, self._take(drawn), self._labels)
        if judges is not None:
            self._reweigh(drawn, batch, self._take(judges))
        weights = self._weights(drawn)
        for parameter, slope in zip(
            self._network.parameters(), batch.gradient(weights), strict=True
        ):
            parameter.grad = slope
        self._optimizer.step()
        return (weights * batch.losses).sum(1).mean()

    def _reweigh(self, drawn: Tensor, batch: BatchPass, meta_rows: Tensor) -> None:
        """Against the meta-gradient, in units of its typical size, and never below zero."""
        settings, weights = self._settings, self._weights(drawn)
        slopes = batch.meta_gradient(
            weights, settings.look_ahead, meta_rows, self._meta_labels, self._meta_loss
        )
        slopes /= slopes.square().mean(1, keepdim=True).sqrt() + TINY
        moves = (-self._rates * slopes).masked_fill_(self._fixed.gather(1, drawn), 0)
        self.factors.scatter_add_(1, drawn, moves)
        self.factors.clamp_(0, settings.ceiling)

    def _paces(self) -> NDArray[np.float64]:
        """[members, batch] Rows that are drawn n times as often take steps 1/n as long."""
        draws = self._sizes / np.array([[len(pool) for pool in member] for member in self._own])
        return np.repeat(draws.min(axis=1, keepdims=True) / draws, self._sizes, axis=1)

    def _weights(self, drawn: Tensor) -> Tensor:
        weights = self._start * self.factors.gather(1, drawn)
        return weights / (weights.sum(1, keepdim=True) + TINY)

    def _draw(self, pools: list[list[NDArray[np.int64]]], sizes: NDArray[np.int64]) -> Tensor:
        """An epoch's [steps, members, rows], with so many of each class, survivors first."""
        drawn = [
            pool[self._random.integers(len(pool), size=(self._steps, size))]
            for member in pools
            for pool, size in zip(member, sizes, strict=True)
        ]
        return self._tensor(np.hstack(drawn).reshape(self._steps, len(pools), -1))

    def _take(self, drawn: Tensor) -> Tensor:
        return self._rows.index_select(0, drawn.flatten()).unflatten(0, drawn.shape)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self._rows.device)


def meta_sets(
    panel: Panel, train: Examples, settings: AMetaWSettings, seed: int
) -> NDArray[np.bool_]:
    """[members, rows] The trusted rows, or else for each member its own fold of the firms."""
    members, labels = settings.members, train.labels
    if settings.weighting != "learned":
        return np.zeros((members, len(labels)), dtype=bool)
    if train.trusted is not None:
        survivors, failures = np.bincount(labels[train.trusted], minlength=2)
        if not (survivors and failures):
            raise InputError(
                "The trusted training rows are the meta set, which needs both outcomes. They have "
                f"{failures:,} failures and {survivors:,} survivors. Mark more labels as trusted, "
                "or set trusted=false."
            )
        return np.tile(train.trusted, (members, 1))
    fold, folds = folds_by_firm(panel.entity[train.states], labels, settings.folds, seed)
    meta = fold == np.arange(members)[:, None] % folds
    if any(len(np.unique(labels[part])) < 2 for part in (*meta, *~meta)):
        raise InputError(
            "The meta set and the other training rows each need a failure and a survivor."
        )
    return meta


def folds_by_firm(
    firms: NDArray[np.int32], labels: NDArray[np.int8], most: int, seed: int
) -> tuple[NDArray[np.int64], int]:
    """Each row's fold, and their number: no more than there are firms of the rarer kind."""
    _, firm = np.unique(firms, return_inverse=True)
    failed = np.bincount(firm, labels) > 0
    folds = int(
        np.clip(min(np.bincount(firm, 1 - labels).astype(bool).sum(), failed.sum()), 2, most)
    )
    order = np.lexsort((np.random.default_rng(seed).random(len(failed)), failed))
    return np.argsort(order)[firm] % folds, folds
