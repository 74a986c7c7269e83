"""The strongest paths into a firm in plain Cypher: what `paths` is measured against.

It gives the same paths and scores on the synthetic economy, and leaves out the rules for what that
never has, such as relations without an amount. It does not enumerate all paths. It goes out hop by
hop, works out each entity's hops once a level, and drops every path that is already weaker than
the k-th best so far.
"""

from typing import Any

from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio


def _in_force(relation: str) -> str:
    return f"coalesce({relation}.start, day) <= day AND coalesce({relation}.end > day, true)"


def _newest(entity: str, value: str) -> str:
    return f"""head(COLLECT {{
        MATCH ({entity})-[:REPORTED]->(t) WITH t, {value} AS value WHERE value IS NOT NULL
        RETURN value ORDER BY t.date DESC LIMIT 1 }})"""


_ASSETS = "coalesce(t.total_assets, t.total_liabilities + t.equity)"
_LIABILITIES = "coalesce(t.total_liabilities, t.total_assets - t.equity)"
_EQUITY = f"{_ASSETS} - {_LIABILITIES}"
_DEBT = "CASE type(d) WHEN 'LENDS_TO' THEN d.amount ELSE d.receivable END"

_CLAIMS = f"""
    MATCH (r)-[d:LENDS_TO|SUPPLIES]->(s) WHERE {_in_force("d")}
    WITH s, type(d) AS role, {_DEBT} AS owed, coalesce(d.lgd, 1) AS lgd WHERE owed > 0
    WITH s, role, sum(owed) AS amount, sum(owed * lgd) AS at_risk
    RETURN s, amount, at_risk
  UNION ALL
    MATCH (r)-[d:OWNS]->(s) WHERE {_in_force("d")}
    WITH s, d, {_newest("s", _EQUITY)} AS equity
    WITH s, sum(coalesce(d.amount, d.share * CASE WHEN equity < 0 THEN 0 ELSE equity END)) AS amount
    RETURN s, amount, amount AS at_risk
  UNION ALL
    MATCH (r)-[g:GUARANTEES]->(s) WHERE {_in_force("g")}
    CALL (s, g, day) {{
        MATCH (c)-[d:LENDS_TO|SUPPLIES]->(s)
        WHERE {_in_force("d")} AND coalesce(g.beneficiary = c.id, true)
        RETURN sum({_DEBT}) AS owed, sum({_DEBT} * (1 - coalesce(d.lgd, 1))) AS secured }}
    WITH s, g, owed, secured, CASE WHEN g.beneficiary IS NULL THEN {_newest("s", _LIABILITIES)} END
        AS reported
    WITH s, g, secured, CASE WHEN reported > owed THEN reported ELSE owed END AS covered
    WITH s, covered - secured AS unsecured, covered,
        CASE WHEN covered > 0 AND coalesce(g.amount > covered, true) THEN covered ELSE g.amount END
        AS promised
    WITH s, sum(promised) AS amount,
        sum(CASE WHEN covered > 0 AND unsecured < promised THEN unsecured ELSE promised END)
        AS at_risk
    RETURN s, amount, at_risk
"""


def _trade(pattern: str, total: str) -> str:
    return f"""
    MATCH {pattern} WHERE {_in_force("d")}
    WITH r, s, sum(d.amount) AS amount
    WITH r, collect([s, amount]) AS pairs, sum(amount) AS known
    WITH pairs, known, {_newest("r", total)} AS reported
    UNWIND pairs AS pair
    RETURN pair[0] AS s, pair[1] AS at_risk,
        CASE WHEN reported > known THEN reported ELSE known END AS base
"""


_HOPS = f"""
CALL (r, day) {{
    CALL (r, day) {{ {_CLAIMS} }}
    WITH r, collect([s, at_risk]) AS pairs, sum(amount) AS known
    WITH pairs, coalesce({_newest("r", _EQUITY)}, known) AS base
    UNWIND pairs AS pair
    RETURN pair[0] AS s, pair[1] AS at_risk, base
  UNION ALL {_trade("(r)-[d:SUPPLIES]->(s)", "t.revenue")}
  UNION ALL {_trade("(r)<-[d:SUPPLIES]-(s)", "t.cost_of_goods_sold")}
}}
WITH * WHERE at_risk > 0
"""

_LEVEL = f"""
CALL (open, day, typical, best) {{
    UNWIND open AS path
    WITH path.firms[0] AS r, collect(path) AS paths, day, typical,
        CASE WHEN size(best) = $k THEN best[-1].score ELSE 0 END AS least
    {_HOPS}
    WITH r, paths, typical, least, s,
        max(CASE WHEN base > at_risk THEN at_risk / base ELSE 1.0 END) AS hop
    UNWIND paths AS path
    WITH s, path, typical, least, path.strength * hop AS strength
    WHERE strength > least AND NOT s IN path.firms
    RETURN collect({{firms: [s] + path.firms, strength: strength, score: strength * CASE
        WHEN s.standing = 'default' THEN 1.0
        WHEN s.standing IN ['live', 'cured'] THEN coalesce(s.pd, typical)
        ELSE typical END}}) AS longer
}}
WITH day, typical, longer,
    COLLECT {{ UNWIND best + longer AS path RETURN path ORDER BY path.score DESC LIMIT $k }} AS best
WITH day, typical, best,
    [path IN longer WHERE size(best) < $k OR path.strength > best[-1].score] AS open
"""


def typical_pd(store: Store, portfolio: Portfolio) -> float:
    """What a source without a PD is given. It is worked out once, and not timed."""
    return store.run(
        "MATCH (n:Entity {_owner: $owner}) WHERE n.id IS NOT NULL "
        "AND n.standing IN ['live', 'cured'] RETURN percentileCont(n.pd, 0.5)",
        owner=portfolio.owner,
    )[0][0]


def paths_into(
    store: Store, portfolio: Portfolio, firm: str, typical: float, k: int = 10, max_hops: int = 4
) -> list[dict[str, Any]]:
    query = f"""
        MATCH (firm:Entity {{_owner: $owner, id: $firm}})
        WITH date($day) AS day, $typical AS typical, [] AS best,
            [{{firms: [firm], strength: 1.0}}] AS open
        {_LEVEL * max_hops}
        UNWIND best AS path RETURN [each IN path.firms | each.id] AS firms, path.score AS score
    """
    found = store.run(
        query, owner=portfolio.owner, firm=firm, day=portfolio.relations_as_of, typical=typical, k=k
    )
    return [dict(path) for path in found]
