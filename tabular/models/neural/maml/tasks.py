"""Tasks for meta-learning, drawn from the training rows.

A task is a group of rows and a moment. Its support rows come before that moment, and its query
rows from then on. Each side holds three kinds of row, as a later adaptation will: the group's
failures, failures of any group, which must not be forgotten, and sound rows.
"""

import re
from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Examples
from knockon.tabular.models.neural.maml.learner import TaskRows
from knockon.tabular.models.neural.maml.settings import MamlSettings
from knockon.tabular.panel import Panel

Flags = NDArray[np.bool_]

SOUND_PER_SHOT = 3
FEWEST_IN_PATTERN = 5
"""Failures for each cluster, on average."""
SHIFTED_FEATURES = 3
"""How many features set an invented pattern apart, on average."""
SHIFT = (1.0, 3.0)
"""By how many standard deviations."""


class TaskSource(Protocol):
    random: np.random.Generator

    def draw(self) -> tuple[TaskRows, TaskRows]: ...


class Tasks:
    """`inputs` is [examples, features], on the device that trains."""

    def __init__(
        self, panel: Panel, train: Examples, inputs: torch.Tensor, settings: MamlSettings, seed: int
    ) -> None:
        self._inputs, self._settings = inputs, settings
        self.random = np.random.default_rng(seed)
        failed, moment = train.labels == 1, panel.moment[train.states]
        time = moment.astype(np.int64)
        dated = not np.isnat(moment).any() and len(_cuts(time, [failed, ~failed])) > 0
        if not dated:
            time = self._shuffled_time(failed)

        groups = [np.ones_like(failed)]
        if settings.segment is not None:
            groups += _segments(panel, train, settings.segment)
        elif settings.tasks == "time" and not dated:
            raise InputError("tasks=time needs both outcomes on several dates. Use tasks=patterns.")
        else:
            if settings.tasks != "time":
                groups += _patterns(inputs.cpu().numpy(), failed, settings.groups, seed)
            if settings.tasks != "patterns" and dated:
                groups += _windows(time, failed, settings.groups)
        self._index(time, failed, groups)

        counts = np.array([1, 1, SOUND_PER_SHOT]) * settings.shots
        self._kind = np.repeat(np.arange(3), counts)
        weight = settings.failure_weight
        shares = np.array([weight / 2, weight / 2, 1 - weight]) / counts
        self._labels = inputs.new_tensor(self._kind < 2)
        self._shares = inputs.new_tensor(shares[self._kind])

    def draw(self) -> tuple[TaskRows, TaskRows]:
        """The support rows and the query rows of a batch of tasks.

        The failures of an invented pattern are sound rows, all shifted in the same few features.
        """
        positions, shots = self.positions(), self._settings.shots
        invented = round(self._settings.invented * self._settings.batch)
        if invented:
            positions[:, :invented, :shots] = self.positions()[:, :invented, -shots:]
        inputs = self._inputs[torch.from_numpy(positions).to(self._inputs.device)]
        inputs[:, :invented, :shots] += inputs.new_tensor(self._shifts(invented))
        support, query = (TaskRows(side, self._labels, self._shares) for side in inputs)
        return support, query

    def positions(self) -> NDArray[np.int64]:
        """[support and query, tasks, rows] among the examples, drawn with replacement."""
        random = self.random
        group = random.integers(len(self._first) - 1, size=self._settings.batch)
        bounds = self._bounds[random.integers(self._first[group], self._first[group + 1])]
        start, cut, stop = bounds[:, self._kind].transpose(2, 0, 1)
        return self._pool[random.integers([start, cut], [cut, stop])]

    def _shifts(self, tasks: int) -> NDArray[np.float64]:
        random, size = self.random, (tasks, 1, self._inputs.shape[1])
        shifted = random.random(size) < SHIFTED_FEATURES / size[2]
        return shifted * random.uniform(*SHIFT, size) * random.choice([-1, 1], size)

    def _shuffled_time(self, failed: Flags) -> NDArray[np.int64]:
        """A random order, through which both outcomes are spread evenly."""
        time = np.empty(len(failed), np.int64)
        for rows in (failed, ~failed):
            time[rows] = self.random.permutation(rows.sum()) * len(failed) // rows.sum()
        return time

    def _index(self, time: NDArray[np.int64], failed: Flags, groups: list[Flags]) -> None:
        """Line up each group's three kinds of row by time, and note where each can be cut."""
        order, pools, bounds, start = np.argsort(time, kind="stable"), [], [], 0
        for group in groups:
            kinds = [group & failed, failed, group & ~failed]
            if not len(cuts := _cuts(time, kinds)):
                continue
            spans = []
            for kind in kinds:
                pools.append(rows := order[kind[order]])
                cut = start + np.searchsorted(time[rows], cuts)
                spans.append(np.column_stack(np.broadcast_arrays(start, cut, start + len(rows))))
                start += len(rows)
            bounds.append(np.stack(spans, axis=1))
        self._pool = np.concatenate(pools)
        self._bounds = np.concatenate(bounds)  # [cuts, kinds, (start, cut, stop)] in the pool
        self._first = np.cumsum([0, *map(len, bounds)])  # each group's first cut


def _cuts(time: NDArray[np.int64], kinds: list[Flags]) -> NDArray[np.int64]:
    """The times of the first kind's rows that leave every kind on both sides."""
    if not all(kind.any() for kind in kinds):
        return time[:0]
    cuts = np.sort(time[kinds[0]])
    after, until = max(time[kind].min() for kind in kinds), min(time[kind].max() for kind in kinds)
    return cuts[(cuts > after) & (cuts <= until)]


def _patterns(inputs: np.ndarray, failed: Flags, most: int, seed: int) -> Iterator[Flags]:
    """Each cluster of failures, with all the sound rows."""
    count = min(most, len(np.unique(inputs[failed], axis=0)) // FEWEST_IN_PATTERN)
    if count > 1:
        cluster = np.full(len(failed), -1)
        cluster[failed] = KMeans(count, n_init=3, random_state=seed).fit_predict(inputs[failed])
        yield from (~failed | (cluster == number) for number in range(count))


def _windows(time: NDArray[np.int64], failed: Flags, most: int) -> Iterator[Flags]:
    """Two periods in a row, of periods that hold about as many failures each."""
    levels = np.linspace(0, 1, most + 1, endpoint=False)[1:]
    starts = np.unique(np.quantile(time[failed], levels, method="higher"))
    period = np.searchsorted(starts, time, side="right")
    return ((period == first) | (period == first + 1) for first in range(len(starts)))


def _segments(panel: Panel, train: Examples, name: str) -> Iterator[Flags]:
    """The rows of each common value of a category, which the panel holds as indicators."""
    columns: dict[str, list[int]] = {}
    for column, feature in enumerate(panel.features):
        if category := re.match(r"(?:entities|statements|transactions)\.(\w+)=", feature.name):
            columns.setdefault(category[1], []).append(column)
    if name not in columns:
        known = ", ".join(sorted(columns)) or "none"
        raise InputError(f"segment={name} is no category of this data. It has: {known}.")
    return (panel.values[train.states, column] == 1 for column in columns[name])
