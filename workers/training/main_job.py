"""The main job's first half: check the tables, load them, and order the training."""

from dataclasses import dataclass
from typing import Self

from graphstore.audit import Decision
from graphstore.loading import Loaded, Mode, load
from graphstore.portfolios import head
from portfolio.snapshot import Snapshot
from portfolio.tables import Tables
from workers.jobs import Cluster, Order, Progress, unwatched
from workers.training.options import TrainOptions
from workers.training.orders import queue_for, train_request, training_at
from workers.training.requests import TrainRequest
from workers.training.rows import labelled_rows, with_outcomes
from workers.transactions.rows import split_transactions
from workers.transactions.target import FIRMS, labelled_in, target_of


@dataclass(frozen=True, eq=False)
class MainJob:
    """What can be refused is refused first, so that a refused run leaves the store as it was."""

    tables: Tables
    labelled: list[str]
    target: str
    request: TrainRequest

    @classmethod
    def checked(cls, tables: Tables, options: TrainOptions, by: str) -> Self:
        """This needs no service."""
        labelled = labelled_in(tables)
        target = options.target or labelled[0]
        request = train_request(options, target, by, None)
        request.promotion = request.promotion or Decision(
            by=by, reason="The main job was run.", if_sound=True
        )
        snapshot, study = Snapshot.from_tables(tables), request.study
        if target == FIRMS:
            labelled_rows(with_outcomes(snapshot, study), study)
        else:
            split_transactions(snapshot, study)
        return cls(tables, labelled, target, request)

    def load(
        self, cluster: Cluster, name: str, mode: Mode, progress: Progress = unwatched
    ) -> tuple[Loaded, Order]:
        store, recipe = cluster.store, self.request.recipe
        target_of(store, head(store, name), self.labelled, self.target)
        queue_for(cluster, [recipe.model], recipe.device)
        loaded = load(
            store, name, self.tables, mode, progress=lambda stage: progress(stage, None, None)
        )
        return loaded, training_at(cluster, name, loaded.revision, self.request)
