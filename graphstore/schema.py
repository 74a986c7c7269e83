"""The labels, constraints and format version of the stored graph.

Every node of a portfolio carries that portfolio's random `_owner`. Knockon finds its nodes by
it, never by label or name alone, so that it leaves other applications' nodes alone.
"""

import re

from knockon.graphstore.connection import Store
from knockon.portfolio.errors import InputError, Unavailable
from knockon.portfolio.tables import INPUT_PREFIX, Kind

FORMAT = 2

ENTITY_OUTPUTS = {
    "standing": Kind.CATEGORY,
    "exposure": Kind.NUMBER,
    "_loss": Kind.NUMBER,
    "pd": Kind.NUMBER,
    "grade": Kind.CATEGORY,
    "unrated": Kind.CATEGORY,
    "_override": Kind.CATEGORY,
    "final_grade": Kind.CATEGORY,
    "expected_loss": Kind.NUMBER,
}
"""The properties that Knockon gives an entity. See `graphstore.facts.positions`."""

SHADOWED = {
    name: INPUT_PREFIX + name for name in ("standing", "exposure", "unrated", "expected_loss")
}
"""The property that holds an entity's own column of such a name. In tables it keeps its name."""

LINKED_FACTS = {
    "statements": ("REPORTED", "Statement"),
    "events": ("HAD", "Event"),
    "labels": ("LABELLED", "Label"),
}
"""The tables whose rows are nodes that hang from an entity: the link, and the node's label."""

PAST_LABELS = {
    "entities": "PastEntity",
    "statements": "PastStatement",
    "relations": "PastRelation",
    "events": "PastEvent",
    "labels": "PastLabel",
    "transactions": "PastTransaction",
}

RESULT_LABELS = ("Score", "Finding", "Analysis", "Model")
OWNED_LABELS = (
    *RESULT_LABELS,
    *(label for _, label in LINKED_FACTS.values()),
    *("Transaction", "History", "RetiredEntity", "Entity", "Revision", "Similarity"),
)
"""Every node of a portfolio has exactly one of these labels."""

_UNIQUE = {
    "KnockonStore": "n.name",
    "KnockonPortfolio": "n.name",
    "KnockonLock": "n.portfolio",
    "KnockonJob": "n.id",
    "KnockonAccount": "n.key",
    "KnockonToken": "n.hash",
    "Entity": "n._owner, n.id",
    "Model": "n._owner, n.id",
    "Revision": "n._owner, n.number",
}
_INDEXES = {
    "entity": "(n:Entity) ON (n.portfolio, n.id)",
    "retiredentity": "(n:RetiredEntity) ON (n._owner)",
    "transaction": "(n:Transaction) ON (n._owner)",
    "history": "(n:History) ON (n._owner)",
    "audit_firm": "(n:AuditEntry) ON (n._owner, n.id)",
    "token_account": "(n:KnockonToken) ON (n.account)",
    "job_state": "(n:KnockonJob) ON (n.state)",
    "job_parent": "(n:KnockonJob) ON (n.parent)",
}


def quote(name: str) -> str:
    """A label, relationship type or property name, made safe to stand in a query."""
    if not re.fullmatch(r"\w+", name):
        raise InputError(f"{name!r} cannot be a name in the graph: use letters, digits and _.")
    return f"`{name}`"


def relationship_type(relation_type: str) -> str:
    """`lends_to` as `LENDS_TO`. Case-folding the result always gives the original back."""
    upper = relation_type.upper()
    return upper if upper.casefold() == relation_type else relation_type


def stored_format(store: Store) -> int | None:
    """The format of the store, or None if it is new. A newer format is refused."""
    found = store.run("MATCH (store:KnockonStore) RETURN store.format")
    if found and found[0][0] > FORMAT:
        raise Unavailable(
            f"The store at {store.address.uri} has format {found[0][0]}, and this Knockon knows "
            f"formats up to {FORMAT}. Upgrade Knockon. Nothing was changed."
        )
    return found[0][0] if found else None


def install(store: Store) -> None:
    """Create the constraints and indexes, unless the store has them already."""
    found = store.run("MATCH (store:KnockonStore) RETURN store.format, store.indexes")
    if [tuple(record) for record in found] == [(FORMAT, list(_INDEXES))]:
        return
    stored_format(store)
    for label, properties in _UNIQUE.items():
        store.update(
            f"CREATE CONSTRAINT knockon_{label.lower()}_key IF NOT EXISTS "
            f"FOR (n:{label}) REQUIRE ({properties}) IS UNIQUE"
        )
    for name, index in _INDEXES.items():
        store.update(f"CREATE INDEX knockon_{name} IF NOT EXISTS FOR {index}")
    store.run("CALL db.awaitIndexes()")
    store.update(
        "MERGE (n:KnockonStore {name: 'knockon'}) SET n.format = $format, n.indexes = $indexes",
        format=FORMAT,
        indexes=list(_INDEXES),
    )
