"""What an explanation is asked for, and its order."""

from datetime import date

from pydantic import Field

from knockon.portfolio.errors import InputError
from knockon.workers.operations.governance.registry import of_transactions
from knockon.workers.operations.options import Options
from knockon.workers.operations.train.options import Device
from knockon.workers.operations.train.orders import chosen_model, using
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Cluster, Order


class ExplainRequest(Options, frozen=True):
    firm: str
    model: str | None = Field(None, description="An id or a name. By default, the active one.")
    as_of: date | None = Field(None, description="By default, the day of the firm's newest score.")
    what_if: dict[str, str | float] = Field(
        {}, description="New values for the firm's columns: 1200, 2.5m or +20%."
    )
    without: tuple[str, ...] = Field((), description="Counterparties to take away.")
    device: Device = "auto"


def explaining(cluster: Cluster, name: str | None, request: ExplainRequest) -> Order:
    """Nothing is stored. It is a quick job on a CPU, unless a GPU is asked for by name."""
    portfolio, record = chosen_model(cluster, name, request.model)
    if of_transactions(record):
        raise InputError(f"{record['model_id']} scores transactions. Only firms are explained.")
    request = request.model_copy(update={"model": record["model_id"]})
    if request.device not in ("auto", "cpu"):
        return using(cluster, "explain", record, portfolio, request)
    on_a_cpu = request.model_copy(update={"device": "cpu"})
    return Order("explain", portfolio.name, on_a_cpu, QUICK_QUEUE)
