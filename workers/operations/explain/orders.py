"""The orders for looking into a model of firms. Nothing is stored."""

from knockon.portfolio.errors import InputError
from knockon.portfolio.files.names import to_name
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.explain.options import ExplainOptions, WeightsOptions
from knockon.workers.operations.governance.registry import of_transactions
from knockon.workers.operations.train.episode_requests import WeightsRequest
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Order


def explain(caller: Caller, options: ExplainOptions) -> Order:
    """It is a quick job on a CPU, unless a GPU is asked for by name."""
    record = caller.record(options.model)
    if of_transactions(record):
        raise InputError(f"{record['model_id']} scores transactions. Only firms are explained.")
    request = options.model_copy(update={"model": record["model_id"]})
    if request.device not in ("auto", "cpu"):
        return caller.order_using(record, "explain", request)
    return caller.order("explain", request.model_copy(update={"device": "cpu"}), QUICK_QUEUE)


def weights(caller: Caller, options: WeightsOptions) -> Order:
    record, by = caller.record(options.model), options.by and to_name(options.by)
    if of_transactions(record):
        raise InputError(f"{record['model_id']} scores transactions. This needs one of firms.")
    request = WeightsRequest(
        model_id=record["model_id"], by=by, rows=options.rows, device=options.device
    )
    return caller.order_using(record, "weights", request)
