"""Decisions that can be sent twice and still count once. The audit entry keeps their key."""

from typing import Any

from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.audit import FIELDS, Decision
from knockon.portfolio.errors import Conflict


class KeyedDecision(Decision, frozen=True):
    key: str
    fingerprint: str
    """Of what was sent with the key."""


def entry_of(store: Store, portfolio: Portfolio, decision: KeyedDecision) -> dict[str, Any] | None:
    """The entry that the decision's key has made already, if any."""
    found = store.run(
        "MATCH (n:AuditEntry {_owner: $owner, key: $key}) WHERE n._since <= $published "
        "RETURN properties(n)",
        owner=portfolio.owner,
        published=portfolio.publications,
        key=decision.key,
    )
    for (entry,) in found:
        if entry["fingerprint"] != decision.fingerprint:
            raise Conflict("This idempotency key was used before, for another request.")
        return {field: entry.get(field) for field in FIELDS}
    return None
