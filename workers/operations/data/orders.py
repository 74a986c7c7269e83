"""The orders for work on a portfolio's data."""

from knockon.workers.operations.caller import Caller
from knockon.workers.operations.data.options import ImputeOptions
from knockon.workers.runtime.cluster import Order


def impute(caller: Caller, options: ImputeOptions) -> Order:
    return caller.order("impute", options, caller.cluster.queue_for(options.device))
