"""A study's rows and features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.evaluation.auc import has_both_classes
from knockon.evaluation.metrics import best_f1_threshold, measure
from knockon.gnn.temporal.peers import peer_panel
from knockon.modelling.study import Study
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import SPLITS
from knockon.portfolio.timeline.splits import Split
from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder
from knockon.tabular.panel import Panel


@dataclass(frozen=True, eq=False)
class Dataset:
    """`rows` are the observations, in the order of `panel.rows`, with what reports say of them."""

    study: Study
    rows: pd.DataFrame
    split: Split
    types: tuple[str, ...]
    encoder: Encoder
    panel: Panel
    portfolio: str
    synthetic: bool
    fingerprint: str
    as_of: pd.Timestamp | None
    debtors: pd.DataFrame | None = None
    """The position of everyone who owes something, even of a type that is not scored."""
    relations_as_of: pd.Timestamp | None = None
    beside_totals: dict[str, object] | None = None
    """The book's unit, and the debts that its totals leave out."""

    def part(self, name: str, fold: int | None = None) -> NDArray[np.bool_]:
        """A split's rows, or a refit's fresh ones. A given fold validates, and the rest train."""
        if name == "fresh":
            return self.rows["fresh"].to_numpy()
        if fold is None:
            return (self.rows["split"] == name).to_numpy()
        return self.part("train") & ((self.rows["fold"] == fold).to_numpy() == (name == "valid"))

    def labels(self, name: str, fold: int | None = None) -> NDArray[np.int8]:
        return self.rows["label"].to_numpy()[self.part(name, fold)].astype(np.int8)

    def firms(self, name: str) -> NDArray[np.int32]:
        return self.panel.entity[self.panel.rows[self.part(name)]]

    def measured(self, pds: NDArray[np.float64], rated: np.ndarray | bool = True) -> dict[str, Any]:
        """The `threshold` that suits the `rated` validation rows, and each split's figures at it.

        A model is `judged_on` the test rows, unless those lack a class.
        """
        labels, firms = self.rows["label"].to_numpy(), self.panel.entity[self.panel.rows]
        parts = {name: self.part(name) & rated for name in SPLITS}
        threshold = best_f1_threshold(labels[parts["valid"]], pds[parts["valid"]])
        on = "test" if has_both_classes(labels[parts["test"]] == 1) else "valid"
        return {"judged_on": on, "threshold": threshold, **dict.fromkeys(SPLITS)} | {
            name: measure(labels[rows], pds[rows], threshold=threshold, groups=firms[rows])
            for name, rows in parts.items()
            if rows.any()
        }

    def examples(self, name: str, fold: int | None = None) -> Examples:
        return Examples(self.panel.rows[self.part(name, fold)], self.labels(name, fold))


def features_of(panel: Panel, rows: NDArray[np.bool_]) -> Iterator[tuple[str, np.ndarray]]:
    """Each feature's name, with its values on these of the panel's rows."""
    states = panel.rows[rows]
    return ((feature.name, panel.values[states, i]) for i, feature in enumerate(panel.features))


def panel_of(
    encoder: Encoder, snapshot: Snapshot, rows: pd.DataFrame, similar: pd.DataFrame | None
) -> Panel:
    if similar is None:
        return encoder.transform(snapshot, rows)
    return peer_panel(encoder, snapshot, rows, similar)
