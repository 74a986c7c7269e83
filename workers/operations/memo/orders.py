"""The order for a credit memo."""

from knockon.graphstore import views
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.explain.options import ExplainOptions
from knockon.workers.operations.memo.options import MemoOptions
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Order


def memo(caller: Caller, options: MemoOptions) -> Order:
    """Its request is that of the explanation which the memo holds."""
    views.firm(caller.cluster.store, caller.portfolio.name, options.firm)
    return caller.order("memo", ExplainOptions(firm=options.firm, device="cpu"), QUICK_QUEUE)
