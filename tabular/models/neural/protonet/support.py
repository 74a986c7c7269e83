"""The support set: the labelled cases that a model compares every firm with."""

import json
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors import numpy as safetensors

from knockon.tabular.contract import Examples, Files
from knockon.tabular.models.neural.pretrained import AnyDesign
from knockon.tabular.panel import Floats, Panel, States

ARRAYS_FILE, NAMES_FILE = "support.safetensors", "support.json"


@dataclass(frozen=True, eq=False)
class Support:
    rows: Floats  # [cases, inputs]
    labels: NDArray[np.int8]
    weights: NDArray[np.float64]  # within its class
    states: States  # in the panel that the case came from
    names: list[tuple[str, str | None] | None]  # the firm's id and the row's date, once known

    @classmethod
    def of(cls, panel: Panel, examples: Examples, design: AnyDesign) -> Self:
        count, rows = len(examples.states), design.rows(panel.values[examples.states])
        return cls(rows, examples.labels, np.ones(count), examples.states, [None] * count)

    @property
    def shares(self) -> Floats:
        """[2, cases] Each case's part in the prototype of survivors, and in that of failures."""
        by_class = self.weights * (self.labels == np.arange(2)[:, None])
        return (by_class / by_class.sum(axis=1, keepdims=True)).astype(np.float32)

    def joined(self, new: Self, memory: float) -> Self:
        """With the new cases, beside which each old class counts as at most `memory` cases."""
        totals = np.bincount(self.labels, self.weights)
        faded = self.weights * np.minimum(1, memory / totals)[self.labels]
        return type(self)(
            np.vstack([self.rows, new.rows]),
            np.concatenate([self.labels, new.labels]),
            np.concatenate([faded, new.weights]),
            np.concatenate([np.full(len(self.states), -1), new.states]),
            [*self.names, *new.names],
        )

    def named(self, panel: Panel, observations: pd.DataFrame) -> Self:
        """With names for the newest cases, from the observations behind `panel.rows`."""
        known = observations[["id", "date"]].set_axis(panel.rows)
        known = known[known.index.isin(self.states)]
        found = {
            state: (firm, None if pd.isna(date) else date.date().isoformat())
            for state, firm, date in known.itertuples()
        }
        names = [old or found.get(s) for old, s in zip(self.names, self.states, strict=True)]
        return replace(self, names=names)

    def table(self) -> pd.DataFrame:
        """Each case's `id`, `date` and `label`."""
        names = pd.DataFrame([name or (None, None) for name in self.names], columns=["id", "date"])
        return names.astype({"id": "str", "date": "datetime64[s]"}).assign(label=self.labels)

    def save(self) -> Files:
        arrays = {name: value for name, value in vars(self).items() if name != "names"}
        return {ARRAYS_FILE: safetensors.save(arrays), NAMES_FILE: json.dumps(self.names).encode()}

    @classmethod
    def load(cls, files: Files) -> Self:
        return cls(**safetensors.load(files[ARRAYS_FILE]), names=json.loads(files[NAMES_FILE]))
