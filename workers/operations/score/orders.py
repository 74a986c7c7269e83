"""The orders for scoring with a saved model, which is also how one becomes the active model."""

from knockon.graphstore.results.audit import Action, Decision
from knockon.portfolio.errors import InputError
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.governance.options import (
    PromoteOptions,
    RollbackOptions,
    VerifyOptions,
)
from knockon.workers.operations.governance.registry import of_transactions, previous_model
from knockon.workers.operations.score.options import Applicant, NewTransactions, ScoreOptions
from knockon.workers.operations.train.requests import ScoreRequest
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
        **options.model_dump(include={"as_of", "device", "partitions"}),
    )
    return caller.order_using(record, "score", request)


def promote(caller: Caller, options: PromoteOptions) -> Order:
    chosen = ScoreOptions(model=options.model, device=options.device)
    return score(caller, chosen, caller.decision(options.reason))


def rollback(caller: Caller, options: RollbackOptions) -> Order:
    model = previous_model(caller.cluster.store, caller.portfolio)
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
