"""What kinds of links a portfolio has, which says by what rule its losses spread."""

from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio

_IS_DEBT = "(r.receivable > 0 OR (r:LENDS_TO AND r.amount > 0))"
_OF_ALL = f"""
    RETURN EXISTS {{ (:Entity {{_owner: $owner}})-[:SUPPLIES]->() }}
    AND NOT EXISTS {{ (:Entity {{_owner: $owner}})-[r]->(:Entity) WHERE {_IS_DEBT} }}"""
_OF_ONE = f"""
    MATCH (e:Entity {{_owner: $owner, id: $id}})
    RETURN EXISTS {{ (e)-[r:SUPPLIES]-() WHERE r.amount > 0 }}
    AND NOT EXISTS {{ (e)<-[r]-(:Entity) WHERE {_IS_DEBT} OR r:OWNS }}
    AND NOT EXISTS {{ (e)-[:GUARANTEES]->() }}"""


def only_trade_carries_losses(store: Store, portfolio: Portfolio, firm: str | None = None) -> bool:
    """Whether there are supply links but no debts: in the portfolio, or else of that firm's."""
    queries = [_OF_ALL] if firm is None else [_OF_ONE, _OF_ALL]
    found = (store.run(query, owner=portfolio.owner, id=firm) for query in queries)
    return any(rows and rows[0][0] for rows in found)
