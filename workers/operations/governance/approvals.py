"""The second pair of eyes: who may propose a change, and who may decide on it."""

from dataclasses import asdict
from typing import Any

from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.results import proposals
from knockon.graphstore.results.audit import Action
from knockon.graphstore.results.models import model_record
from knockon.graphstore.results.proposals import Proposal, Terms
from knockon.graphstore.rights import Right, allows
from knockon.portfolio.errors import Forbidden, InputError
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.governance import registry
from knockon.workers.operations.governance.options import (
    OverrideOptions,
    ProposalsOptions,
    ProposeOptions,
    RejectOptions,
    RequireApprovalOptions,
)

LISTED = [
    *("number", "state", "change", "by", "at", "reason", "decided_by", "decided_at", "comment"),
    *("action", "model", "firm", "grade"),
]


def person_with(caller: Caller, right: Right) -> str:
    """Only an account names a person. With a shared token, one person could be both."""
    account, name = caller.cluster.account, caller.portfolio.name
    if account is None:
        raise Forbidden("A shared token names nobody. Proposals need a person's own account.")
    if not allows(account.grants, right, name):
        raise Forbidden(f"This needs the right to {right} in {name}.")
    return account.name


def listed(store: Store, name: str | None, options: ProposalsOptions) -> list[dict[str, Any]]:
    """Newest first."""
    found = reversed(proposals.listing(store, find(store, name)))
    return [_row(each) for each in found if options.state in (None, each.state)]


def propose(caller: Caller, options: ProposeOptions) -> dict[str, Any]:
    by, store, portfolio = person_with(caller, Right.WRITE), caller.cluster.store, caller.portfolio
    number = proposals.add(store, portfolio, _terms(store, portfolio, options), by, options.reason)
    return shown(store, portfolio.name, number)


def reject(caller: Caller, options: RejectOptions) -> dict[str, Any]:
    by, store, portfolio = person_with(caller, Right.WRITE), caller.cluster.store, caller.portfolio
    if proposals.numbered(store, portfolio, options.proposal).by != by:
        person_with(caller, Right.APPROVE)
    proposals.close(store, portfolio, options.proposal, by, options.reason)
    return shown(store, portfolio.name, options.proposal)


def require(
    store: Store, name: str | None, options: RequireApprovalOptions, by: str
) -> dict[str, Any]:
    portfolio = find(store, name)
    proposals.require(store, portfolio, not options.off, by, options.reason)
    return {"portfolio": portfolio.name, "needs_approval": not options.off}


def shown(store: Store, name: str | None, number: int) -> dict[str, Any]:
    return _row(proposals.numbered(store, find(store, name), number))


def _row(proposal: Proposal) -> dict[str, Any]:
    fields = asdict(proposal)
    return {key: fields[key] for key in LISTED}


def _terms(store: Store, portfolio: Portfolio, options: ProposeOptions) -> Terms:
    """A model is named by its id, so that what is approved is what was proposed."""
    if firm := options.override:
        wanted = OverrideOptions(firm=firm, **options.model_dump(include=_OF_AN_OVERRIDE))
        own = registry.check_override(store, portfolio, wanted)
        if options.withdraw:
            change = f"Withdraw the override of {firm}. The model gives it {own}."
            return Terms(action=Action.WITHDRAWN, firm=firm, change=change)
        change = f"Grade {firm} as {options.grade}. The model gives it {own}."
        return Terms(action=Action.OVERRIDDEN, firm=firm, grade=options.grade, change=change)
    active = portfolio.active_model
    if options.rollback:
        model = registry.previous_model(store, portfolio)
        change = f"Roll back from {active} to {model}."
        return Terms(action=Action.ROLLED_BACK, model=model, change=change)
    model = model_record(store, portfolio, options.promote)["model_id"]
    if model == active:
        raise InputError(f"{model} is the active model already.")
    change = f"Make {model} the active model{f', in place of {active}' if active else ''}."
    return Terms(action=Action.PROMOTED, model=model, change=change)


_OF_AN_OVERRIDE = {"reason", "grade", "withdraw"}
