"""A study's rows and features, pulled from the store once for each process."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graphstore.pull import pull
from graphstore.snapshot import Snapshot
from graphstore.tables import LAYOUTS
from graphstore.timeline.observations import labelled_types
from graphstore.timeline.splits import Split
from tabular.contract import Examples
from tabular.features import Encoder
from tabular.panel import Panel
from workers.jobs import RunningJob
from workers.training.requests import Study
from workers.training.rows import described, labelled_rows

FIRM_TABLES = [table for table in LAYOUTS if table != "transactions"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """`rows` are the observations, in the order of `panel.rows`, with what reports say of them."""

    rows: pd.DataFrame
    split: Split
    types: tuple[str, ...]
    encoder: Encoder
    panel: Panel

    @classmethod
    def of(cls, snapshot: Snapshot, study: Study) -> Self:
        divided = labelled_rows(snapshot, study)
        rows = divided.observations
        encoder = Encoder.fit(snapshot, rows[rows["split"] == "train"])
        panel = encoder.transform(snapshot, rows)
        return cls(described(snapshot, rows), divided, labelled_types(snapshot), encoder, panel)

    def part(self, name: str) -> NDArray[np.bool_]:
        return (self.rows["split"] == name).to_numpy()

    def labels(self, name: str) -> NDArray[np.int8]:
        return self.rows["label"].to_numpy()[self.part(name)].astype(np.int8)

    def firms(self, name: str) -> NDArray[np.int32]:
        return self.panel.entity[self.panel.rows[self.part(name)]]

    def examples(self, name: str) -> Examples:
        return Examples(self.panel.rows[self.part(name)], self.labels(name))


_prepared: dict[tuple[str, Study], Dataset] = {}


def prepare(job: RunningJob, study: Study) -> Dataset:
    """A job and those that it runs itself share one dataset."""
    key = (job.portfolio, study)
    if key not in _prepared:
        job.progress("Pulling the graph from Neo4j")
        snapshot = pull(
            job.store,
            job.portfolio,
            revision=study.revision,
            selection=study.selection,
            tables=FIRM_TABLES,
        )
        job.progress("Building features")
        _prepared[key] = Dataset.of(snapshot, study)
    return _prepared[key]
