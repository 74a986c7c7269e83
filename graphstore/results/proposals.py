"""Changes that wait for a second person.

A proposal is an entry of the audit trail, and its state follows from the entries after it. So it
is in every backup, and its acceptance is the very entry that records the change.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any

from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import audit
from knockon.graphstore.results.audit import Action, Decision
from knockon.graphstore.results.publication import Publication, publishing
from knockon.portfolio.errors import Conflict, Forbidden, NotFound


class State(StrEnum):
    OPEN = "open"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    LAPSED = "lapsed"
    """What it would change was changed in another way first, or its model was deleted."""


_CHANGES = (Action.PROMOTED, Action.ROLLED_BACK, Action.OVERRIDDEN, Action.WITHDRAWN)
_CLOSINGS = {Action.REJECTED: State.REJECTED, Action.RETRACTED: State.WITHDRAWN}
_BEARING = (Action.PROPOSED, Action.MODEL_DELETED, *_CHANGES, *_CLOSINGS)


@dataclass(frozen=True, kw_only=True)
class Terms:
    """A change of the active model or, with a `firm`, of that firm's final grade."""

    action: Action
    model: str | None = None
    firm: str | None = None
    grade: str | None = None
    change: str
    """In words."""


@dataclass(frozen=True, kw_only=True)
class Proposal(Terms):
    number: int
    by: str
    at: str
    reason: str
    state: State = State.OPEN
    decided_by: str | None = None
    decided_at: str | None = None
    comment: str | None = None

    def approved_by(self, person: str, comment: str | None) -> Decision:
        asked = {"action": self.action, "by": self.by, "reason": self.reason}
        return Decision(**asked, proposal=self.number, approved_by=person, comment=comment)


def from_trail(entries: Iterable[Mapping[str, Any]]) -> list[Proposal]:
    """Oldest first, as the entries are."""
    proposals: dict[int, Proposal] = {}
    for entry in entries:
        action, number = entry["action"], entry.get("proposal", 0)
        if action == Action.PROPOSED:
            said = {key: entry[key] for key in ("by", "at", "reason")}
            proposals[number] = Proposal(**json.loads(entry["terms"]), **said, number=number)
        elif number:
            proposals[number] = replace(
                proposals[number],
                state=_CLOSINGS.get(action, State.ACCEPTED),
                decided_by=entry.get("approved_by", entry["by"]),
                decided_at=entry["at"],
                comment=entry.get("reason" if action in _CLOSINGS else "comment"),
            )
        for other in proposals.values():
            if other.state is State.OPEN and _overtakes(entry, other):
                proposals[other.number] = replace(other, state=State.LAPSED, decided_at=entry["at"])
    return list(proposals.values())


def _overtakes(entry: Mapping[str, Any], proposal: Proposal) -> bool:
    if entry["action"] == Action.MODEL_DELETED:
        return proposal.model == entry["model"]
    return entry["action"] in _CHANGES and proposal.firm == entry.get("id")


def listing(store: Store, portfolio: Portfolio) -> list[Proposal]:
    found = store.run(
        "MATCH (n:AuditEntry {_owner: $owner}) WHERE n._since <= $published "
        "AND n.action IN $actions RETURN properties(n) ORDER BY n._since, n.at",
        owner=portfolio.owner,
        published=portfolio.publications,
        actions=[action.value for action in _BEARING],
    )
    return from_trail(entry for (entry,) in found)


def numbered(store: Store, portfolio: Portfolio, number: int) -> Proposal:
    for proposal in listing(store, portfolio):
        if proposal.number == number:
            return proposal
    raise NotFound(f"{portfolio.name} has no proposal {number}.")


def still_open(store: Store, portfolio: Portfolio, number: int) -> Proposal:
    proposal = numbered(store, portfolio, number)
    if proposal.state is State.LAPSED:
        raise Conflict(
            f"Proposal {number} has lapsed: what it would change has changed since, or is deleted."
        )
    if proposal.state is not State.OPEN:
        raise Conflict(f"Proposal {number} was {proposal.state} by {proposal.decided_by}.")
    return proposal


def add(store: Store, portfolio: Portfolio, terms: Terms, by: str, reason: str) -> int:
    """Gives its number. The same person's same proposal, while that is open, is not doubled."""
    decision = Decision(action=Action.PROPOSED, by=by, reason=reason)
    with publishing(store, portfolio) as publication:
        earlier = listing(store, publication.portfolio)
        for each in earlier:
            if (each.state, each.change, each.by) == (State.OPEN, terms.change, by):
                return each.number
        entry = decision.model_copy(update={"proposal": len(earlier) + 1})
        audit.append(publication, entry, terms=json.dumps(asdict(terms)), detail=terms.change)
    return len(earlier) + 1


def close(store: Store, portfolio: Portfolio, number: int, by: str, reason: str | None) -> None:
    """Reject it or, if it is this person's own, withdraw it."""
    proposal = still_open(store, portfolio, number)
    action = Action.RETRACTED if by == proposal.by else Action.REJECTED
    decision = Decision(action=action, by=by, reason=reason, proposal=number)
    with publishing(store, portfolio) as publication:
        still_open(store, publication.portfolio, number)
        audit.append(publication, decision, detail=proposal.change)


def require(
    store: Store, portfolio: Portfolio, required: bool, by: str, reason: str | None
) -> None:
    """Say whether the portfolio's promotions and overrides need a second person."""
    action = Action.APPROVAL_REQUIRED if required else Action.APPROVAL_WAIVED
    decision = Decision(action=action, by=by, reason=reason)
    with publishing(store, portfolio) as publication:
        if publication.portfolio.needs_approval != required:
            audit.append(publication, decision)
            query = "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.needs_approval = $required"
            publication.in_the_switch.append(
                lambda: publication.writer.run(query, required=required)
            )


def is_cleared(publication: Publication, decision: Decision | None) -> bool:
    """Whether a change may take effect. This is asked under the lock, so nothing comes between."""
    if decision and decision.proposal:
        return bool(still_open(publication.store, publication.portfolio, decision.proposal))
    return not publication.portfolio.needs_approval


def refuse_unapproved(portfolio: Portfolio, decision: Decision) -> None:
    """Spares the work for a change that `is_cleared` would stop in the end."""
    if portfolio.needs_approval and not (decision.proposal or decision.if_sound):
        raise Forbidden(
            f"In {portfolio.name}, a second person approves promotions, rollbacks and overrides. "
            "Leave out any --promote, and propose the change with `knockon proposals add`."
        )
