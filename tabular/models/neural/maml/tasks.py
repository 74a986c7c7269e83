"""Tasks for meta-learning, drawn from the training rows.

A task is a group of rows and a moment. Its support rows come before that moment, and its query
rows from then on. Each side holds three kinds of row, as a later adaptation will: the group's
failures, failures of any group, which must not be forgotten, and sound rows.

Those tasks all label a row alike, so one network could fit them without adapting. In a
*relabelled* task, the pattern is instead a corner of the sound rows, which other tasks call sound.
Only its support rows tell which corner.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Examples
from knockon.tabular.models.neural.maml.cases import copies_of, crossed
from knockon.tabular.models.neural.maml.learner import TaskRows
from knockon.tabular.models.neural.maml.settings import MamlSettings
from knockon.tabular.models.neural.segments import Flags, bands, segments
from knockon.tabular.panel import Panel

SOUND_PER_SHOT = 10
CANDIDATES_PER_SHOT = 25
"""A relabelled pattern is the farthest of so many sound rows, along a direction of its own."""
FEWEST_IN_PATTERN = 5
"""Failures for each cluster, on average."""
TELLING_FEATURES = 3
"""How many features set a relabelled or an invented pattern apart."""
SHIFT = (1.0, 3.0)
"""By how many standard deviations, in an invented one."""


class TaskSource(Protocol):
    random: np.random.Generator

    def draw(self) -> tuple[TaskRows, TaskRows]: ...


class Tasks:
    """`inputs` is [examples, features], on the device that trains."""

    def __init__(
        self, panel: Panel, train: Examples, inputs: torch.Tensor, settings: MamlSettings, seed: int
    ) -> None:
        self._inputs, self._settings = inputs, settings
        self._values = inputs.cpu().numpy()
        self.random = np.random.default_rng(seed)
        failed, moment = train.labels == 1, panel.moment[train.states]
        time = moment.astype(np.int64)
        dated = not np.isnat(moment).any() and len(_cuts(time, [failed, ~failed])) > 0
        if not dated:
            time = self._shuffled_time(failed)

        groups = [np.ones_like(failed)]
        if settings.segment is not None:
            groups += segments(panel, train.states, settings.segment)
        elif settings.tasks == "time" and not dated:
            raise InputError("tasks=time needs both outcomes on several dates. Use tasks=patterns.")
        else:
            if settings.tasks != "time":
                groups += _patterns(self._values, failed, settings.groups, seed)
            if settings.tasks != "patterns" and dated:
                groups += _windows(time, failed, settings.groups)
        self._index(time, failed, groups)

        # A rare flag is the same in nearly all rows, so it can set no pattern apart.
        spread = self._values.var(axis=0, dtype=np.float64) + np.finfo(float).tiny
        self._chances = spread / spread.sum()
        self._sides = [self._side(copies_of(settings.shots, settings.crossing)), self._side(1)]

    def draw(self) -> tuple[TaskRows, TaskRows]:
        """The support rows and the query rows of a batch of tasks.

        The failures of an invented pattern are sound rows, all shifted in the same few features.
        A support set's pattern is crossed, as the cases of an adaptation are.
        """
        settings, positions = self._settings, self.positions()
        shots, invented = settings.shots, self._invented
        inputs = self._inputs[torch.from_numpy(positions).to(self._inputs.device)]
        inputs[:, :invented, :shots] += inputs.new_tensor(self._shifts(invented))
        pattern = crossed(inputs[0, :, :shots], settings.crossing, self.random)
        support = torch.cat([pattern, inputs[0, :, shots:]], dim=1)
        return TaskRows(support, *self._sides[0]), TaskRows(inputs[1], *self._sides[1])

    def positions(self) -> NDArray[np.int64]:
        """[support and query, tasks, rows] among the examples, drawn with replacement.

        The invented tasks come first, and then the relabelled ones.
        """
        random, settings, invented = self.random, self._settings, self._invented
        shots, sound = settings.shots, SOUND_PER_SHOT * settings.shots
        group = random.integers(len(self._first) - 1, size=settings.batch)
        bounds = self._bounds[random.integers(self._first[group], self._first[group + 1])]
        kind = np.repeat(np.arange(3), [shots, shots, CANDIDATES_PER_SHOT * shots])
        start, cut, stop = bounds[:, kind].transpose(2, 0, 1)
        drawn = self._pool[random.integers([start, cut], [cut, stop])]
        pattern, _, candidates = np.split(drawn, [shots, 2 * shots], axis=2)
        made_up = invented + round(settings.relabelled * (settings.batch - invented))
        candidates[:, invented:made_up] = self._corner_last(candidates[:, invented:made_up], shots)
        pattern[:, :made_up] = candidates[:, :made_up, -shots:]
        return drawn[:, :, : 2 * shots + sound]

    @property
    def _invented(self) -> int:
        return round(self._settings.invented * self._settings.batch)

    def _corner_last(self, rows: NDArray[np.int64], count: int) -> NDArray[np.int64]:
        """Each task's rows in their order, but for the `count` farthest in a random direction."""
        size = (rows.shape[1], 1, TELLING_FEATURES)
        features = self.random.choice(len(self._chances), size, p=self._chances)
        along = (self._values[rows[..., None], features] * self.random.normal(size=size)).sum(-1)
        in_corner = along.argsort(kind="stable").argsort() >= rows.shape[2] - count
        return np.take_along_axis(rows, in_corner.argsort(kind="stable"), axis=2)

    def _side(self, copies: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The labels and the shares of a task's rows, with so many copies of its pattern's."""
        counts = np.array([copies, 1, SOUND_PER_SHOT]) * self._settings.shots
        kind, weight = np.repeat(np.arange(3), counts), self._settings.failure_weight
        shares = np.array([weight / 2, weight / 2, 1 - weight]) / counts
        return self._inputs.new_tensor(kind < 2), self._inputs.new_tensor(shares[kind])

    def _shifts(self, tasks: int) -> NDArray[np.float64]:
        random, size = self.random, (tasks, 1, self._inputs.shape[1])
        shifted = random.random(size) < TELLING_FEATURES / size[2]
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
    period = bands(time, failed, most + 1)
    return ((period == first) | (period == first + 1) for first in range(period.max()))
