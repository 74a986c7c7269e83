"""Noticing that rows were added to the graph, or taken from it, outside Knockon.

A lost exposure would look like less risk, so such a graph is not used.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sized

from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio, Revision
from knockon.graphstore.schema import LINKED_FACTS, quote
from knockon.portfolio.errors import KnockonError
from knockon.portfolio.tables import RESERVED_RELATIONS

_EACH_ENTITY = "MATCH (e:Entity {_owner: $owner}) WHERE e.id IS NOT NULL"
_ROWS = {
    "entities": f"{_EACH_ENTITY} WITH e AS n",
    "relations": f"{_EACH_ENTITY} MATCH (e)-[n:!SIMILAR_TO]->()",
    "transactions": "MATCH (n:Transaction {_owner: $owner})",
} | {table: f"{_EACH_ENTITY} MATCH (e)-[:{link}]->(n)" for table, (link, _) in LINKED_FACTS.items()}


def check_complete(portfolio: Portfolio, revision: Revision, frames: Mapping[str, Sized]) -> None:
    for table, rows in frames.items():
        check_count(portfolio, revision, table, len(rows))


def check_count(portfolio: Portfolio, revision: Revision, table: str, held: int) -> None:
    if held != revision.rows[table]:
        raise KnockonError(
            f"Revision {revision.number} of {portfolio.name} had {revision.rows[table]:,} "
            f"{table}, but the graph holds {held:,}. It was changed outside Knockon: "
            "load the portfolio again, or restore a backup."
        )


def count(store: Store, portfolio: Portfolio, table: str) -> int:
    """The current rows of a table. This visits each of them."""
    return store.run(f"{_ROWS[table]} RETURN count(n._since)", owner=portfolio.owner)[0][0]


def surplus(store: Store) -> Counter[str]:
    """By table, how many more rows the whole database holds than its portfolios account for.

    Neo4j keeps these totals, so nothing is visited. They tell nothing while any portfolio is being
    loaded or deleted, and are then given as zero.
    """
    ((types, recorded),) = store.run(
        "RETURN COLLECT { CALL db.relationshipTypes() YIELD relationshipType RETURN "
        "relationshipType }, COLLECT { MATCH (p:KnockonPortfolio) "
        "OPTIONAL MATCH (r:Revision {_owner: p.owner, number: p.revision}) "
        "RETURN CASE p.writing WHEN 'facts' THEN null ELSE r.rows END }"
    )
    found: Counter[str] = Counter()
    if None in recorded:
        return found
    totals = [("entities", "(:Entity)"), ("transactions", "(:Transaction)")]
    totals += [(table, f"(:Entity)-[:{link}]->()") for table, (link, _) in LINKED_FACTS.items()]
    totals += [
        ("relations", f"(:Entity)-[:{quote(name)}]->()")
        for name in types
        if re.fullmatch(r"\w+", name) and name.casefold() not in RESERVED_RELATIONS
    ]
    query = " UNION ALL ".join(
        f"MATCH {pattern} WITH count(*) AS held RETURN '{table}' AS table, held"
        for table, pattern in totals
    )
    for table, held in store.run(query):
        found[table] += held
    for rows in recorded:
        found.subtract(json.loads(rows))
    return found
