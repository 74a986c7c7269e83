"""The orders for using a model."""

from knockon.portfolio.errors import InputError
from knockon.workers.operations.governance.registry import of_transactions
from knockon.workers.operations.score.options import Applicant, NewTransactions
from knockon.workers.operations.train.orders import chosen_model
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Cluster, Order


def assessing(cluster: Cluster, name: str | None, new: Applicant | NewTransactions) -> Order:
    portfolio, record = chosen_model(cluster, name, new.model)
    is_firm = isinstance(new, Applicant)
    if is_firm == of_transactions(record):
        scored, given = ("transactions", "a firm") if is_firm else ("firms", "transactions")
        raise InputError(f"{record['model_id']} scores {scored}, not {given}.")
    request = new.model_copy(update={"model": record["model_id"]})
    return Order(
        "applicant" if is_firm else "new-transactions", portfolio.name, request, QUICK_QUEUE
    )
