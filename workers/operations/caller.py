"""Who asks for an operation, and on which portfolio: what every order is made from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.results.models import model_record
from knockon.graphstore.results.proposals import refuse_unapproved
from knockon.modelling.catalogue import AUTO, spec_of
from knockon.portfolio.errors import Conflict
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.cluster import Cluster, Order


@dataclass(frozen=True)
class Caller:
    cluster: Cluster
    name: str | None
    """The portfolio's. It may be None if there is only one."""
    user: str | None = None
    """By default, the cluster's."""

    @cached_property
    def portfolio(self) -> Portfolio:
        return find(self.cluster.store, self.name)

    @property
    def by(self) -> str:
        """Who the audit trail names."""
        return self.user or self.cluster.by

    def decision(self, reason: str | None = None) -> Decision:
        return Decision(by=self.by, reason=reason)

    def record(self, model: str | None) -> dict[str, Any]:
        """Of the model with that id or name, else of the active one."""
        return model_record(self.cluster.store, self.portfolio, model)

    def queue_for(self, models: Iterable[str], device: str) -> str:
        """The queue for a job with these models. Refuses a device that no live worker has."""
        needs_torch = any(model == AUTO or spec_of(model).needs_torch for model in models)
        for_torch = self.cluster.queue_for(device)
        queue = for_torch if needs_torch else CPU_QUEUE
        self.cluster.require_worker()
        if not self.cluster.broker.workers(queue):
            raise Conflict(
                "No worker with a GPU is running. Start one, or use --device cpu. "
                "`knockon check-gpu` on a worker's machine says why its GPU is not used."
            )
        return queue

    def order(
        self,
        kind: str,
        request: BaseModel,
        queue: str = CPU_QUEUE,
        inputs: Mapping[str, bytes] | None = None,
    ) -> Order:
        if promotion := getattr(request, "promotion", None):
            refuse_unapproved(self.portfolio, promotion)
        return Order(kind, self.portfolio.name, request, queue, inputs or {})

    def order_using(self, record: dict[str, Any], kind: str, request: BaseModel) -> Order:
        """For a job that loads this model on the request's `device`."""
        device = request.model_dump(include={"device"})["device"]
        return self.order(kind, request, self.queue_for([record["model"]], device))
