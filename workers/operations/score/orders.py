"""The orders that use a saved model: to score, to explain, and to make it the active one."""

from knockon.graphstore.results.audit import Action, Decision
from knockon.portfolio.errors import InputError
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.explain.options import ExplainOptions, WeightsOptions
from knockon.workers.operations.governance.options import (
    PromoteOptions,
    RollbackOptions,
    VerifyOptions,
)
from knockon.workers.operations.governance.registry import of_transactions, previous_model
from knockon.workers.operations.score.options import Applicant, NewTransactions, ScoreOptions
from knockon.workers.operations.train.requests import ScoreRequest, WeightsRequest
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Order


def score(caller: Caller, options: ScoreOptions, promotion: Decision | None = None) -> Order:
    record = caller.record(options.model)
    if of_transactions(record) and (options.as_of or options.selection or options.partitions):
        raise InputError(
            "A model of transactions scores all of them, each as of its own time. "
            "Leave out --as-of, --region, --industry, --around and --partitions."
        )
    request = ScoreRequest(
        model_id=record["model_id"],
        selection=options.selection,
        promotion=promotion,
        **options.model_dump(include={"as_of", "device", "partitions", "full"}),
    )
    return caller.order_using(record, "score", request)


def promote(caller: Caller, options: PromoteOptions) -> Order:
    chosen = ScoreOptions(model=options.model, device=options.device)
    return score(caller, chosen, caller.decision(options.reason))


def rollback(caller: Caller, options: RollbackOptions) -> Order:
    model = previous_model(caller.cluster.store, caller.portfolio, options.to)
    decision = Decision(action=Action.ROLLED_BACK, by=caller.by, reason=options.reason)
    return score(caller, ScoreOptions(model=model, device=options.device), decision)


def verify(caller: Caller, options: VerifyOptions) -> Order:
    record = caller.record(options.model)
    request = ScoreRequest(model_id=record["model_id"], device=options.device)
    return caller.order_using(record, "reproduce", request)


def assess(caller: Caller, new: Applicant | NewTransactions) -> Order:
    record, is_firm = caller.record(new.model), isinstance(new, Applicant)
    if is_firm == of_transactions(record):
        scored, given = ("transactions", "a firm") if is_firm else ("firms", "transactions")
        raise InputError(f"{record['model_id']} scores {scored}, not {given}.")
    request = new.model_copy(update={"model": record["model_id"]})
    return caller.order("applicant" if is_firm else "new-transactions", request, QUICK_QUEUE)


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
    from knockon.portfolio.files.names import to_name

    record, by = caller.record(options.model), options.by and to_name(options.by)
    if of_transactions(record):
        raise InputError(f"{record['model_id']} scores transactions. This needs one of firms.")
    if "origin" in record:
        raise InputError(f"{record['model_id']} was not trained here, so no row has a weight.")
    request = WeightsRequest(
        model_id=record["model_id"], by=by, rows=options.rows, device=options.device
    )
    return caller.order_using(record, "weights", request)
