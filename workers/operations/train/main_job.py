"""The main job's first half: check the tables, load them, and order the training."""

import getpass
from dataclasses import dataclass
from typing import Self

from knockon.graphstore.facts.loading import Loaded, Mode, load
from knockon.graphstore.portfolios import head
from knockon.graphstore.results.audit import Decision
from knockon.modelling.tasks import task_of
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.data.loading import mode_of
from knockon.workers.operations.train.options import RunOptions
from knockon.workers.operations.train.orders import (
    labelled_in,
    target_of,
    train_request,
    training_at,
)
from knockon.workers.operations.train.requests import TrainRequest
from knockon.workers.runtime.cluster import Cluster, Order, Progress, unwatched


@dataclass(frozen=True, eq=False)
class MainJob:
    """What can be refused is refused first, so that a refused run leaves the store as it was."""

    tables: Tables
    labelled: list[str]
    target: str
    request: TrainRequest
    mode: Mode

    @classmethod
    def checked(cls, tables: Tables, options: RunOptions) -> Self:
        """This needs no service."""
        labelled, by = labelled_in(tables), getpass.getuser()
        target = options.target or labelled[0]
        request = train_request(options, target, by)
        request.promotion = request.promotion or Decision(
            by=by, reason="The main job was run.", if_sound=True
        )
        study, task = request.study, task_of(request.study)
        task.split(task.with_outcomes(Snapshot.from_tables(tables), study), study)
        return cls(tables, labelled, target, request, mode_of(replace=options.replace))

    def load(
        self, cluster: Cluster, name: str, progress: Progress = unwatched
    ) -> tuple[Loaded, Order]:
        caller, store, recipe = Caller(cluster, name), cluster.store, self.request.recipe
        target_of(store, head(store, name), self.labelled, self.target)
        caller.queue_for([recipe.model], recipe.device)
        loaded = load(
            store, name, self.tables, self.mode, progress=lambda stage: progress(stage, None, None)
        )
        return loaded, training_at(caller, loaded.revision, self.request)
