"""The main job's first half: check the tables, load them, and order the training."""

from dataclasses import dataclass
from typing import Self

from knockon.graphstore.facts.loading import Loaded, Mode, load
from knockon.graphstore.portfolios import head
from knockon.graphstore.results.audit import Decision
from knockon.modelling.tasks import task_of
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables
from knockon.workers.operations.train.options import TrainOptions
from knockon.workers.operations.train.orders import queue_for, train_request, training_at
from knockon.workers.operations.train.requests import TrainRequest
from knockon.workers.operations.train.target import labelled_in, target_of
from knockon.workers.runtime.cluster import Cluster, Order, Progress, unwatched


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
        study, task = request.study, task_of(request.study)
        task.split(task.with_outcomes(Snapshot.from_tables(tables), study), study)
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
