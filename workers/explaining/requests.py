"""What an explanation is asked for, and how a front door gets one."""

from datetime import date
from typing import Any

from pydantic import BaseModel

from graphstore import portfolios, scores
from graphstore.errors import InputError
from workers.jobs import Cluster, Progress
from workers.registry import of_transactions
from workers.training.checks import queue_for


class ExplainRequest(BaseModel):
    firm: str
    model: str | None = None
    """A model's id, or its name for the newest of that name. By default, the active one."""
    as_of: date | None = None
    """By default, the day of the firm's newest score."""
    what_if: dict[str, str] = {}
    """New values for the firm's columns, as typed."""
    without: list[str] = []
    """Counterparties whose relations with the firm are taken away."""
    device: str = "auto"


def explanation(
    cluster: Cluster, name: str | None, request: ExplainRequest, progress: Progress
) -> dict[str, Any]:
    """Have a worker explain the score. The result fits JSON, and nothing is stored."""
    portfolio = portfolios.find(cluster.store, name)
    record = scores.model_record(cluster.store, portfolio, request.model)
    if of_transactions(record):
        raise InputError(f"{record['model_id']} scores transactions. Only firms are explained.")
    request = request.model_copy(update={"model": record["model_id"]})
    queue = queue_for(cluster, [record["model"]], request.device)
    with cluster.run("explain", portfolio.name, request, progress, queue) as job:
        return job.result
