"""Who trained, promoted, overrode and merged what, and why. Entries are only ever added."""

from datetime import UTC, date, datetime
from enum import StrEnum
from typing import Any

import pandas as pd
from pydantic import BaseModel

from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.publication import Publication
from knockon.graphstore.writer import Writer
from knockon.portfolio.errors import Conflict, InputError
from knockon.portfolio.standing import DEFAULT

LONGEST_REASON = 2_000
FIELDS = (
    *("at", "action", "by", "model", "previous", "id", "grade", "model_grade", "reason"),
    *("detail", "proposal", "approved_by"),
)


class Action(StrEnum):
    TRAINED = "trained"
    PROMOTED = "promoted"
    ROLLED_BACK = "rolled back"
    OVERRIDDEN = "overridden"
    WITHDRAWN = "override withdrawn"
    LOAD_UNDONE = "load undone"
    NAMES_MATCHED = "names matched"
    ALIAS_DECIDED = "alias decided"
    ALIAS_UNDONE = "alias undone"
    PROPOSED = "proposed"
    REJECTED = "proposal rejected"
    RETRACTED = "proposal withdrawn"
    APPROVAL_REQUIRED = "approval required"
    APPROVAL_WAIVED = "approval no longer required"
    MODEL_DELETED = "model deleted"
    ANALYSIS_DELETED = "analysis deleted"
    ANALYSES_PRUNED = "analyses pruned"
    RETENTION_SET = "retention set"


class Decision(BaseModel, frozen=True):
    action: Action = Action.PROMOTED
    by: str
    reason: str | None = None
    if_sound: bool = False
    """A promotion that nobody asked for by name. It lapses for a model no better than chance."""
    proposal: int | None = None
    approved_by: str | None = None
    comment: str | None = None
    """The approver's."""

    def model_post_init(self, context: Any) -> None:
        if max(len(self.reason or ""), len(self.comment or "")) > LONGEST_REASON:
            raise InputError(f"A reason has at most {LONGEST_REASON:,} characters.")


def append(publication: Publication, decision: Decision, **details: str | None) -> int:
    """Add an entry to a publication. Returns its ref."""
    return publication.create("Finding:AuditEntry", _entry(decision) | details)


def record(writer: Writer, decision: Decision, *details: str) -> None:
    """Add an entry for each detail in the last transaction of a write, such as a load's."""
    writer.run(
        "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.publications = $number "
        "WITH p UNWIND $details AS detail CREATE (n:Finding:AuditEntry) SET n = $entry, "
        "n.detail = detail, n._owner = $owner, n.portfolio = $portfolio, n._since = $number",
        number=writer.portfolio.publications + 1,
        entry=_entry(decision),
        details=list(details),
    )


def _entry(decision: Decision) -> dict[str, Any]:
    at = datetime.now(UTC).isoformat(timespec="microseconds")
    return {"at": at, **decision.model_dump(mode="json", exclude={"if_sound"})}


def trail(store: Store, portfolio: Portfolio, entity: str | None = None) -> list[dict[str, Any]]:
    """The entries of the portfolio, or of one firm, oldest first."""
    whose = "" if entity is None else ", id: $entity"
    found = store.run(
        f"MATCH (n:AuditEntry {{_owner: $owner{whose}}}) WHERE n._since <= $published "
        "RETURN properties(n) ORDER BY n._since, n.at",
        owner=portfolio.owner,
        published=portfolio.publications,
        entity=entity,
    )
    return [{field: entry.get(field) for field in FIELDS} for (entry,) in found]


def promotions(store: Store, portfolio: Portfolio) -> list[str]:
    """The models that were active, oldest first, without those that were rolled back."""
    models: list[str] = []
    for entry in trail(store, portfolio):
        if entry["action"] == Action.PROMOTED:
            models.append(entry["model"])
        elif entry["action"] == Action.ROLLED_BACK:
            models[-2:] = [entry["model"]]
    return models


def overridden_grades(store: Store, portfolio: Portfolio, day: date | None = None) -> pd.Series:
    """The grades that analysts had set and not withdrawn by that day, or by now, by id."""
    until = (day or date.max).isoformat()
    entries = [entry for entry in trail(store, portfolio) if entry["at"][:10] <= until]
    grades = {entry["id"]: entry["grade"] for entry in entries if entry["id"]}
    return pd.Series(grades, index=pd.Index(list(grades), dtype="str"), dtype="str").dropna()


def overrides_in_force(store: Store, portfolio: Portfolio, ids: list[str]) -> dict[str, str]:
    """Of these firms, those whose final grade is an analyst's."""
    found = store.run(
        "UNWIND $ids AS id MATCH (e:Entity {_owner: $owner, id: id}) "
        "WHERE e._override IS NOT NULL AND e.grade IS NOT NULL AND e.standing <> $default "
        "RETURN id, e._override",
        owner=portfolio.owner,
        ids=ids,
        default=DEFAULT,
    )
    return {row[0]: row[1] for row in found}


class KeyedDecision(Decision, frozen=True):
    """It can be sent twice and still count once. The audit entry keeps its key."""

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
