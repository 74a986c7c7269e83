"""A study's rows and features."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.evaluation.auc import has_both_classes, has_enough
from knockon.evaluation.metrics import best_f1_threshold, measure
from knockon.gnn.temporal.peers import peer_panel
from knockon.modelling.bag import held_out, with_folds
from knockon.modelling.study import Study
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import SPLITS, TRUSTED
from knockon.portfolio.timeline.folds import deal
from knockon.portfolio.timeline.splits import Split
from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder
from knockon.tabular.features.index import FactIndex
from knockon.tabular.panel import FULL_REACH, Panel, Reach

LARGE_BOOK, FOLDS_OF_A_LARGE_BOOK = 200_000, 3
"""In labelled rows."""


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
    labels_chose_words: bool = False

    def part(self, name: str) -> NDArray[np.bool_]:
        """The rows of a split, or those with one of these uses:

        learned: by the study's model. pooled: by a bag. unseen: the pooled rows that chose no
        feature, whose out-of-fold scores blend a bag. cross_validation: those, if no test rows
        are left to judge it. calibration: they set the level of the PDs.
        """
        study = self.study
        match name:
            case "learned":
                return self.rows["split"].isin(study.learned_splits).to_numpy()
            case "pooled":
                return self.rows["split"].isin(study.pooled_splits).to_numpy()
            case "cross_validation":
                lacks_a_test = not has_both_classes(self.labels("test") == 1)
                return self.part("unseen") & (
                    study.cross_validated or (study.bagged and lacks_a_test)
                )
            case "unseen":
                return self._fresh if self.labels_chose_words else self.part("pooled")
            case "calibration":
                return self.setting_the_level() if study.bagged else self.part("valid")
        return (self.rows["split"] == name).to_numpy()

    def setting_the_level(self) -> NDArray[np.bool_]:
        """A bag's unseen rows, or only the fresh ones if those come after the others in time."""
        moments, fresh = self.rows["moment"], self._fresh
        earlier = self.part("pooled") & ~fresh
        in_time = self.study.refit or moments[fresh].median() > moments[earlier].max()
        return fresh if in_time and has_enough(self.rows["label"][fresh]) else self.part("unseen")

    @property
    def _fresh(self) -> NDArray[np.bool_]:
        """The pooled rows to which the encoder was not fitted."""
        fresh = self.rows.get("fresh", self.rows["split"] != "train")
        return fresh.to_numpy() & self.part("pooled")

    @cached_property
    def lots(self) -> pd.DataFrame:
        """As `folds.deal` gives them, unless the split has dealt its own folds."""
        pooled = self.rows[self.part("pooled")]
        if "fold" in pooled:
            return pd.DataFrame({"id": pooled["id"], "lot": pooled["fold"], "until": pd.NaT})
        return deal(pooled)

    @cached_property
    def folded_panel(self) -> Panel:
        return with_folds(self.panel, self.rows, self.lots)

    def folds(self, most: int) -> list[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        """For each model of a bag, the rows that it learns from, and those that stop it."""
        panel, pooled = self.folded_panel, self.part("pooled")
        lots = pd.Series(cast(np.ndarray, panel.lots)[panel.rows[pooled]])
        count = min(most, lots.groupby(self.labels("pooled")).nunique().min())
        if pooled.sum() >= LARGE_BOOK:
            count = min(count, FOLDS_OF_A_LARGE_BOOK)
        held = (held_out(panel, fold, count) for fold in range(count))
        return [(pooled & ~rows, pooled & rows) for rows in held]

    def labels(self, name: str) -> NDArray[np.int8]:
        return self.rows["label"].to_numpy()[self.part(name)].astype(np.int8)

    def firms(self, name: str) -> NDArray[np.int32]:
        return self.panel.entity[self.panel.rows[self.part(name)]]

    def measured(self, pds: NDArray[np.float64], rated: np.ndarray | bool = True) -> dict[str, Any]:
        """The `threshold` that suits the `rated` calibration rows, and each split's figures at it.

        A model is `judged_on` its cross-validation, else the test rows, unless those lack a class.
        """
        labels, firms = self.rows["label"].to_numpy(), self.panel.entity[self.panel.rows]
        parts = {name: self.part(name) & rated for name in (*SPLITS, "cross_validation")}
        level = self.part("calibration") & rated
        threshold = best_f1_threshold(labels[level], pds[level])
        figures = {
            name: measure(labels[rows], pds[rows], threshold=threshold, groups=firms[rows])
            for name, rows in parts.items()
            if rows.any()
        }
        on = "test" if has_both_classes(labels[parts["test"]] == 1) else "valid"
        on = "cross_validation" if "cross_validation" in figures else on
        return {"judged_on": on, "threshold": threshold, **dict.fromkeys(SPLITS), **figures}

    @property
    def trusted(self) -> NDArray[np.bool_] | None:
        """The rows whose labels the user is sure of. None if there are none."""
        if TRUSTED not in self.rows:
            return None
        marked = ((self.rows[TRUSTED] == 1) & self.rows["label"].notna()).to_numpy()
        return marked if marked.any() else None

    def examples(self, name: str) -> Examples:
        rows, trusted = self.part(name), self.trusted
        sure = None if trusted is None else trusted[rows]
        return Examples(self.panel.rows[rows], self.labels(name), sure)


def features_of(panel: Panel, rows: NDArray[np.bool_]) -> Iterator[tuple[str, np.ndarray]]:
    """Each feature's name, with its values on these of the panel's rows."""
    states = panel.rows[rows]
    return ((feature.name, panel.values[states, i]) for i, feature in enumerate(panel.features))


def panel_of(
    encoder: Encoder,
    snapshot: Snapshot,
    rows: pd.DataFrame,
    similar: pd.DataFrame | None,
    horizon_months: int,
    reach: Reach = FULL_REACH,
    index: FactIndex | None = None,
) -> Panel:
    if similar is None:
        return encoder.transform(snapshot, rows, reach, index)
    return peer_panel(encoder, snapshot, rows, similar, reach, index, horizon_months)
