"""A study's rows and features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.graphstore.facts.pull import pull
from knockon.modelling.peers import panel_of
from knockon.modelling.tasks.firm_rows import (
    described,
    kept_features,
    labelled_rows,
    visible,
    with_outcomes,
)
from knockon.portfolio.exposure import positions, starting_later
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import LAYOUTS
from knockon.portfolio.timeline.days import relations_day, result_day
from knockon.portfolio.timeline.observations import labelled_types
from knockon.portfolio.timeline.splits import Split
from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder
from knockon.tabular.panel import Panel
from knockon.workers.operations.train.requests import Study
from knockon.workers.runtime.running import RunningJob

FIRM_TABLES = [table for table in LAYOUTS if table != "transactions"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """`rows` are the observations, in the order of `panel.rows`, with what reports say of them."""

    rows: pd.DataFrame
    split: Split
    types: tuple[str, ...]
    encoder: Encoder
    panel: Panel
    fingerprint: str
    as_of: pd.Timestamp | None
    debtors: pd.DataFrame | None = None
    """The position of everyone who owes something, even of a type that is not scored."""
    relations_as_of: pd.Timestamp | None = None
    starting_later: float = 0
    """The debts that had yet to start on that day."""

    @classmethod
    def of(cls, snapshot: Snapshot, study: Study, similar: pd.DataFrame | None = None) -> Self:
        divided = labelled_rows(snapshot, study)
        rows, seen = divided.observations, visible(snapshot, study)
        encoder = Encoder.fit(
            seen, rows[(rows["split"] == "train") & ~rows.get("fresh", np.False_)]
        )
        encoder.features = kept_features(snapshot, study, encoder.features)
        return cls(
            rows=described(snapshot, rows, study),
            split=divided,
            types=labelled_types(snapshot),
            encoder=encoder,
            panel=panel_of(encoder, seen, rows, similar),
            fingerprint=snapshot.fingerprint(),
            as_of=result_day(snapshot),
            debtors=_debtors(snapshot),
            relations_as_of=relations_day(snapshot),
            starting_later=starting_later(snapshot),
        )

    def part(self, name: str, fold: int | None = None) -> NDArray[np.bool_]:
        """A split's rows, or a refit's fresh ones. A given fold validates, and the rest train."""
        if name == "fresh":
            return self.rows["fresh"].to_numpy()
        if fold is None:
            return (self.rows["split"] == name).to_numpy()
        return self.part("train") & ((self.rows["fold"] == fold).to_numpy() == (name == "valid"))

    @property
    def judged_on(self) -> str:
        """The test rows, unless those lack a class."""
        return "test" if len(np.unique(self.labels("test"))) == 2 else "valid"

    def labels(self, name: str, fold: int | None = None) -> NDArray[np.int8]:
        return self.rows["label"].to_numpy()[self.part(name, fold)].astype(np.int8)

    def firms(self, name: str) -> NDArray[np.int32]:
        return self.panel.entity[self.panel.rows[self.part(name)]]

    def examples(self, name: str, fold: int | None = None) -> Examples:
        return Examples(self.panel.rows[self.part(name, fold)], self.labels(name, fold))


def _debtors(snapshot: Snapshot) -> pd.DataFrame:
    owing = positions(snapshot).dropna(subset="exposure")
    return owing if snapshot.focus is None else owing[owing["id"].isin(snapshot.focus)]


def features_of(panel: Panel, rows: NDArray[np.bool_]) -> Iterator[tuple[str, np.ndarray]]:
    """Each feature's name, with its values on these of the panel's rows."""
    states = panel.rows[rows]
    return ((feature.name, panel.values[states, i]) for i, feature in enumerate(panel.features))


def pull_firms(job: RunningJob, study: Study, revision: int | None) -> Snapshot:
    job.progress("Pulling the graph from Neo4j")
    snapshot = pull(
        job.store, job.portfolio, revision=revision, selection=study.selection, tables=FIRM_TABLES
    )
    return with_outcomes(snapshot, study)
