"""The rows that the strongest models read: a firm's features, and its neighbours' averages."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from knockon.tabular.aggregates import REACH, Aggregates, PanelAggregates
from knockon.tabular.contract import Examples, Files, Learner, Run
from knockon.tabular.models.boosting import GbdtSettings, gains
from knockon.tabular.models.rows import MatrixSettings, WeightedRows, signed_columns
from knockon.tabular.panel import OWN_STATE, Floats, Group, Panel, Reach, States
from knockon.tabular.sampling import BATCH_STATES, MOST_OF_A_CLASS, batches, in_batches, thinned
from knockon.tabular.spool import spooled

FILE = "columns.json"
MOST_PER_CLASS = (2_000, MOST_OF_A_CLASS)
"""The range within which the setting `thinning` says how many rows of a class are kept."""

_COLUMNS = TypeAdapter(list[int] | None)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Some columns of a panel, and then the aggregates."""

    columns: list[int] | None
    """None in a model of 0.1.0, which read all that `network` allows."""
    network: bool
    aggregates: Aggregates | None

    @classmethod
    def fit(
        cls,
        panel: Panel,
        train: Examples,
        weights: NDArray[np.float64],
        allowed: Mapping[int, int],
        scout: GbdtSettings,
        seed: int,
    ) -> Self:
        """A short fit of trees picks the `allowed` columns to average over neighbours."""
        columns = [column for column in _all(panel, scout.network) if column in allowed]
        if not (scout.network and panel.relations):
            return cls(columns, scout.network, None)
        own = WeightedRows(panel.select(train.states, columns), train.labels, weights)
        importance = dict(zip(columns, gains(own, scout, seed), strict=True))
        return cls(columns, scout.network, Aggregates.fit(panel, train.states, importance))

    def sources(self, panel: Panel) -> list[int]:
        """The column of the panel that each of ours is made from, and rises with."""
        return self._own(panel) + (self.aggregates.sources if self.aggregates else [])

    def on(self, panel: Panel) -> Callable[[States], Floats]:
        """A function from this panel's states to their rows."""
        columns = self._own(panel)
        around = self.aggregates and PanelAggregates(panel, self.aggregates)

        def rows(states: States) -> Floats:
            own = panel.select(states, columns)
            return np.hstack([own, around.of(states)]) if around else own

        def gathered(states: States) -> Floats:
            if len(states) <= BATCH_STATES:
                return rows(states)
            return spooled(map(rows, batches(states)), np.float32, len(self.sources(panel)))

        return gathered

    def save(self) -> Files:
        around = self.aggregates.save() if self.aggregates else {}
        return {FILE: _COLUMNS.dump_json(self.columns), **around}

    @classmethod
    def load(cls, files: Files, network: bool) -> Self:
        columns = _COLUMNS.validate_json(files[FILE]) if FILE in files else None
        return cls(columns, network, Aggregates.load(files))

    def _own(self, panel: Panel) -> list[int]:
        return _all(panel, self.network) if self.columns is None else self.columns


def _all(panel: Panel, network: bool) -> list[int]:
    return panel.columns(*(Group if network else (Group.INTERNAL, Group.EXTERNAL)))


class MatrixModel(Learner):
    """A model of a `Matrix`. A subclass sees only rows of numbers, with NaN for a gap."""

    settings_type: ClassVar[type[MatrixSettings]]
    settings_file: ClassVar[str]

    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None:
        train, weights = thinned(train, self._most_per_class(train), self.seed)
        valid, valid_weights = thinned(valid, self._most_per_class(valid), self.seed)
        signs = signed_columns(panel, getattr(self.settings, "monotone", False))
        self._matrix = Matrix.fit(panel, train, weights, signs, self._scout(), self.seed)
        rows = self._matrix.on(panel)
        self._fit_rows(
            WeightedRows(rows(train.states), train.labels, weights),
            WeightedRows(rows(valid.states), valid.labels, valid_weights),
            [int(signs[column]) for column in self._matrix.sources(panel)],
            run,
        )

    @property
    def reach(self) -> Reach:
        return REACH if self._matrix.aggregates else OWN_STATE

    def predict(self, panel: Panel) -> NDArray[np.float64]:
        rows = self._matrix.on(panel)
        return in_batches(lambda batch: self._log_odds(rows(batch)), panel.rows)

    def save(self) -> Files:
        settings = self.settings.model_dump_json().encode()
        return {self.settings_file: settings, **self._files(), **self._matrix.save()}

    @classmethod
    def load(cls, files: Files, device: str = "cpu") -> Self:
        settings = cls.settings_type.model_validate_json(files[cls.settings_file])
        model = cls(settings.model_dump(), device=device)
        model._matrix = Matrix.load(files, settings.network)
        model._restore(files)
        return model

    def _most_per_class(self, examples: Examples) -> int:
        rarer = np.bincount(examples.labels).min()
        return int(np.clip((self.settings.thinning or np.inf) * rarer, *MOST_PER_CLASS))

    def _scout(self) -> GbdtSettings:
        return GbdtSettings(network=self.settings.network)

    @abstractmethod
    def _fit_rows(
        self, train: WeightedRows, valid: WeightedRows, signs: list[int], run: Run
    ) -> None:
        """The log-odds must not fall as a column of sign 1 rises, or one of sign -1 falls."""

    @abstractmethod
    def _log_odds(self, values: Floats) -> NDArray[np.float64]: ...

    @abstractmethod
    def _files(self) -> Files: ...

    @abstractmethod
    def _restore(self, files: Files) -> None: ...
