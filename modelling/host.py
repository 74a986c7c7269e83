"""All that modelling asks of the program that runs it."""

import time
from collections.abc import Sequence

import pandas as pd

from knockon.modelling.dataset import Dataset
from knockon.modelling.fitting import FitRequest, Fitted, fit
from knockon.portfolio.snapshot import Snapshot


class Host:
    """This one does everything in this process, in silence, and stores nothing. A job's host
    reports, shares the fits among workers with checkpoints, and asks the store.
    """

    def progress(self, stage: str, done: int | None = None, total: int | None = None) -> None:
        """Told of each stage. It may raise, to stop the work."""

    def fit_each(self, dataset: Dataset, requests: Sequence[FitRequest]) -> list[Fitted | None]:
        """None for a model whose time budget was spent before it began."""
        asked = time.monotonic()
        return [
            None if request.is_late(asked) else fit(request, dataset, asked, self.progress)
            for request in requests
        ]

    def similarity_edges(self, snapshot: Snapshot) -> pd.DataFrame:
        from knockon.gnn.temporal.similarity import similarity_edges

        return similarity_edges(snapshot)

    def new_model_id(self, model: str) -> str:
        return model

    def overridden_grades(self) -> pd.Series:
        """The grades that analysts have set, by id."""
        return pd.Series(dtype="str")


IN_PROCESS = Host()
