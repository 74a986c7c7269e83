"""The order that carries out an accepted proposal."""

from pydantic import BaseModel

from knockon.graphstore.results import proposals
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.rights import Right
from knockon.portfolio.errors import Forbidden
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.governance import registry
from knockon.workers.operations.governance.approvals import person_with
from knockon.workers.operations.governance.options import AcceptOptions, OverrideOptions
from knockon.workers.operations.score.options import ScoreOptions
from knockon.workers.operations.score.orders import score
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Order


class OverrideRequest(BaseModel):
    override: OverrideOptions
    decision: Decision


def accept(caller: Caller, options: AcceptOptions) -> Order:
    """The proposal stays open until the job publishes, so one that fails can be accepted again."""
    approver, store = person_with(caller, Right.APPROVE), caller.cluster.store
    proposal = proposals.still_open(store, caller.portfolio, options.proposal)
    if proposal.by.casefold() == approver.casefold():
        raise Forbidden(f"Proposal {proposal.number} is your own. Another person must accept it.")
    decision = proposal.approved_by(approver, options.reason)
    if proposal.firm is None:
        return score(caller, ScoreOptions(model=proposal.model, device=options.device), decision)
    wanted = OverrideOptions(
        firm=proposal.firm,
        reason=proposal.reason,
        grade=proposal.grade,
        withdraw=not proposal.grade,
    )
    registry.check_override(store, caller.portfolio, wanted)
    request = OverrideRequest(override=wanted, decision=decision)
    return caller.order("override", request, QUICK_QUEUE)
