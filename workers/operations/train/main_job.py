"""The main job's first half: check the tables, load them, and order the training."""

import getpass
from dataclasses import dataclass
from typing import Self

from knockon.graphstore.facts.loading import Loaded
from knockon.graphstore.portfolios import head
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.results.proposals import refuse_unapproved
from knockon.modelling.outside.reference import StandIn, why_reference
from knockon.modelling.tasks import task_of
from knockon.portfolio.snapshot import Snapshot
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.data.loading import Load
from knockon.workers.operations.train.options import RunOptions
from knockon.workers.operations.train.orders import (
    labelled_in,
    target_of,
    train_request,
    training_at,
)
from knockon.workers.operations.train.requests import TrainRequest
from knockon.workers.operations.train.sources import source_of
from knockon.workers.runtime.cluster import Cluster, Order, Progress, unwatched


@dataclass(frozen=True, eq=False)
class MainJob:
    """What can be refused is refused first, so that a refused run leaves the store as it was."""

    pending: Load
    labelled: list[str]
    target: str
    request: TrainRequest
    why_untrained: str | None
    """Set if the reference model is to score the book."""

    @classmethod
    def checked(cls, pending: Load, options: RunOptions) -> Self:
        """This needs no service."""
        tables = pending.tables
        labelled, by = labelled_in(tables), getpass.getuser()
        target = options.target or labelled[0]
        request = train_request(options, target, by)
        request.promotion = request.promotion or Decision(
            by=by, reason="The main job was run.", if_sound=True
        )
        why = None if request.source else _check_outcomes(Snapshot.from_tables(tables), request)
        return cls(pending, labelled, target, request, why)

    def load(self, cluster: Cluster, progress: Progress = unwatched) -> tuple[Loaded, Order]:
        name, tables = self.pending.portfolio, self.pending.tables
        caller, store, recipe = Caller(cluster, name), cluster.store, self.request.recipe
        target_of(store, stored := head(store, name), self.labelled, self.target)
        if stored and self.request.promotion:
            refuse_unapproved(stored, self.request.promotion)
        if self.request.source:
            source_of(cluster, self.request.source, name).check(Snapshot.from_tables(tables))
        caller.queue_for([recipe.model], recipe.device)
        loaded = self.pending.apply(store, progress, by=caller.by)
        return loaded, training_at(caller, loaded.revision, _asked_by(caller.by, self.request))


def _asked_by(person: str, request: TrainRequest) -> TrainRequest:
    """Only the store can say whose account token a command holds."""
    promotion = request.promotion and request.promotion.model_copy(update={"by": person})
    return request.model_copy(update={"by": person, "promotion": promotion})


def _check_outcomes(snapshot: Snapshot, request: TrainRequest) -> str | None:
    """Refuses a book on which no model can be trained, unless the reference model can score it."""
    study, task = request.study, task_of(request.study)
    snapshot = task.with_outcomes(snapshot, study)
    if why := why_reference(snapshot, request.recipe, study):
        StandIn.of(snapshot, study, request, why)
    else:
        task.split(snapshot, study.for_training(request.recipe.model))
    return why
