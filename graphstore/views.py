"""What an analyst looks at: firms, their neighbours and scores, and the book as a whole.

Each view is of one moment, with all of the old scores or all of the new, and fits JSON. Its
Cypher is an expression, in which `p` is the portfolio's head and `today` its relations' day.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from neo4j.exceptions import Neo4jError

from knockon.graphstore import recovery, searching
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.query import public
from knockon.graphstore.results.models import model_record, outdated_notice
from knockon.portfolio.errors import NotFound
from knockon.portfolio.exposure import by_part
from knockon.portfolio.standing import DEFAULT, PERFORMING
from knockon.portfolio.timeline.asof import PUBLICATION_LAG
from knockon.portfolio.unrated import UNRATED

PATIENCE_SECONDS = 8
"""How long a view waits for a load, or for the switch to new scores."""

Row = dict[str, Any]
Order = Literal[
    "pd", "exposure", "expected_loss", "name", "id", "grade", "type", "industry", "region"
]
Direction = Literal["ascending", "descending"]
SupplierOrder = Literal["spend_at_risk", "pd", "spend"]

FIRM_COLUMNS = (
    *("id", "name", "type", "region", "industry"),
    *("pd", "grade", "final_grade", "live", "exposure", "expected_loss", "standing", "unrated"),
)

_FIRMS = "MATCH (e:Entity {_owner: p.owner}) WHERE e.id IS NOT NULL"
_ACTIVE = "-[:BY]->(:Model {id: p.active_model}) WHERE s._since <= p.publications"
_SCORE = (
    "s{.id, .pd, .pd_low, .pd_high, .grade, .unrated, .reasons, .exposure, .expected_loss, "
    "date: toString(s.date), as_of: toString(s.as_of)}"
)
_IN_FORCE = "($ended OR (coalesce(r.start <= today, true) AND coalesce(r.end > today, true)))"
_LAST_SCORING = "{_owner: p.owner, kind: 'scoring', latest: true, model_id: p.active_model}"
_CAUTIONS = (
    "[coalesce(p.scored, 0), p.revision, "
    "head(COLLECT { MATCH (m:Model {_owner: p.owner, id: p.active_model}) RETURN m.unvalidated })]"
)
_PAGE = "SKIP $offset LIMIT $limit"
_LIVE = f"e.standing IN {list(PERFORMING)}"
_PD_IN_USE = f"CASE WHEN {_LIVE} THEN e.pd WHEN e.standing = '{DEFAULT}' THEN 1 END"
_ORDERS: dict[Order, tuple[str, Direction]] = {
    "pd": ("e.pd", "descending"),
    "exposure": ("e.exposure", "descending"),
    "expected_loss": ("e.expected_loss", "descending"),
    "grade": (
        "head([at IN range(0, size($scale)) "
        f"WHERE ($scale + '{DEFAULT}')[at] = e.final_grade AND {_PD_IN_USE} IS NOT NULL])",
        "descending",
    ),
    "name": ("toLower(coalesce(e.name, e.id))", "ascending"),
    "id": ("e.id", "ascending"),
    "type": ("e.type", "ascending"),
    "industry": ("toLower(e.industry)", "ascending"),
    "region": ("toLower(e.region)", "ascending"),
}
"""What each order sorts by, and which way unless told."""


@dataclass(frozen=True)
class Span:
    """A page of a list."""

    offset: int
    limit: int


@dataclass(frozen=True)
class Page:
    items: list[Row]
    total: int
    outdated: str | None = None
    """What to tell the reader if the list has PDs that are older than the data."""
    unvalidated: str | None = None
    """The same, if their level is not validated on this book."""


def _cautions(scored: int, revision: int, unvalidated: str | None) -> Row:
    return {"outdated": outdated_notice(scored, revision), "unvalidated": unvalidated}


def _is_live(node: str) -> str:
    return f"{node}.standing IN {list(PERFORMING)}"


def _brief(node: str) -> str:
    """The `FIRM_COLUMNS` of an entity."""
    return (
        f"{node}{{.id, .name, .type, .region, .industry, .pd, .grade, .final_grade, "
        f".standing, .unrated, .exposure, .expected_loss, live: {_is_live(node)}}}"
    )


def _look(store: Store, name: str, expression: str, match: str = "", **parameters: Any) -> Any:
    """The head is read before and after in the same query, which usually saves two round trips."""
    query = (
        "MATCH (p:KnockonPortfolio {name: $name}) WHERE p.revision > 0 "
        "WITH p, properties(p) AS before, coalesce(date(p.relations_as_of), date()) AS today "
        f"{match} WITH p, before, {expression} AS found "
        "RETURN before, found, properties(p) = before"
    )
    with suppress(Neo4jError):  # as when a load deletes a node that is being read
        for before, found, unchanged in store.run(query, name=name, **parameters):
            if unchanged and not recovery.is_unsteady(Portfolio(**before), scores=True):
                return found
    return recovery.consistently(
        store,
        name,
        lambda _: store.run(query, name=name, **parameters)[0][1],
        scores=True,
        patience=PATIENCE_SECONDS,
    )


def _of_firm(
    store: Store, name: str, firm: str, expression: str, call: str = "", **parameters: Any
) -> Any:
    """An expression in which `e` is the firm. It may use what a subquery's `call` returns."""
    match = f"OPTIONAL MATCH (e:Entity {{_owner: p.owner, id: $id}}) {call}"
    exists, found = _look(
        store, name, f"[e IS NOT NULL, {expression}]", match, id=firm, **parameters
    )
    if not exists:
        raise NotFound(f"There is no entity {firm!r} in {name}.")
    return found


def _page(store: Store, name: str, paged: str, firm: str | None = None, **parameters: Any) -> Page:
    """A `_paged` list that holds PDs, of the portfolio or of one firm."""
    look = _look if firm is None else partial(_of_firm, firm=firm)
    (items, total), cautions = look(store, name, expression=f"[{paged}, {_CAUTIONS}]", **parameters)
    return Page(items, total, **_cautions(*cautions))


def _paged(match: str, order: str, item: str) -> str:
    items = f"COLLECT {{ {match} WITH * ORDER BY {order} {_PAGE} RETURN {item} }}"
    return f"[{items}, COUNT {{ {match} }}]"


def firm(store: Store, name: str, firm_id: str) -> Row:
    """The firm, with its other columns as `attributes` and its newest `score`."""
    brief, properties, model, cautions, day, has_suppliers, newest = _of_firm(
        store,
        name,
        firm_id,
        f"[{_brief('e')}, properties(e), p.active_model, {_CAUTIONS}, p.as_of, "
        "EXISTS { ()-[:SUPPLIES]->(e) }, COLLECT { MATCH (e)-[:SCORED]->(s:Score)"
        f"{_ACTIVE} WITH s ORDER BY s.as_of DESC, s.date DESC LIMIT 1 RETURN {_SCORE} }}]",
    )
    named = ("portfolio", *(name for name in FIRM_COLUMNS if name != "live"))
    attributes = {key: value for key, value in public(properties).items() if key not in named}
    return brief | {
        "attributes": attributes,
        "model": model,
        "revision": cautions[1],
        "as_of": day,
        **_cautions(*cautions),
        "has_suppliers": has_suppliers,
        "score": next(iter(newest), None),
    }


@dataclass(frozen=True)
class Filters:
    """What a firm must be, to be listed. A PD is the one in use, and so 1 in default."""

    type: str | None = None
    grades: list[str] | None = None
    region: str | None = None
    industry: str | None = None
    live: bool | None = None
    standing: str | None = None
    min_pd: float | None = None
    max_pd: float | None = None

    def conditions(self) -> list[str]:
        grade = f"coalesce(e.final_grade, CASE WHEN e.exposure > 0 THEN '{UNRATED}' END)"
        conditions = {
            "type": "$type IN split(e.type, ';')",
            "grades": f"{grade} IN $grades",
            "region": "e.region = $region",
            "industry": "e.industry = $industry",
            "live": f"({_LIVE}) = $live",
            "standing": "e.standing = $standing",
            "min_pd": f"{_PD_IN_USE} >= $min_pd",
            "max_pd": f"{_PD_IN_USE} <= $max_pd",
        }
        return [conditions[key] for key, value in vars(self).items() if value is not None]


UNFILTERED = Filters()


@dataclass(frozen=True)
class FirmPage(Page):
    guessed: bool = False
    """Nothing matches the text as typed, so these are near misses."""


def firms(
    store: Store,
    name: str,
    span: Span,
    filters: Filters = UNFILTERED,
    *,
    text: str | None = None,
    order: Order | None = None,
    direction: Direction | None = None,
) -> FirmPage:
    """`text` is sought in ids, names and aliases. By default, its best matches come first."""
    conditions, parameters = filters.conditions(), vars(filters) | vars(span)
    if order == "grade":
        parameters["scale"] = _grades(store, name)
    sorting = f"{_sorting(order or 'pd', direction)}, e.id"
    if text is None:
        expression = _paged(" AND ".join([_FIRMS, *conditions]), sorting, _brief("e"))
        return FirmPage(**vars(_page(store, name, expression, **parameters)))

    ids, guessed = searching.find(store, name, text, PATIENCE_SECONDS)
    total = None
    if not conditions and order is None:  # so Neo4j need not see more than the page
        total, ids, parameters["offset"] = len(ids), ids.slice(span.offset, span.limit), 0
    matching = (
        "CALL (p) { UNWIND range(0, size($ids) - 1) AS rank "
        "MATCH (e:Entity {_owner: p.owner, id: $ids[rank]}) "
        f"WHERE {' AND '.join(conditions) or 'true'} "
        f"WITH e, rank ORDER BY {sorting if order else 'rank'} RETURN collect(e) AS matches }}"
    )
    items = f"[e IN matches[$offset..$offset + $limit] | {_brief('e')}]"
    expression = f"[{items}, coalesce($total, size(matches))]"
    parameters |= {"ids": ids.to_pylist(), "total": total}
    return FirmPage(
        **vars(_page(store, name, expression, match=matching, **parameters)), guessed=guessed
    )


def _sorting(order: Order, direction: Direction | None = None) -> str:
    """Either way, firms without the value come last, and so do PDs that are no longer in use."""
    value, usual = _ORDERS[order]
    in_use = f"{_LIVE} DESC, " * (order == "pd")
    return f"{in_use}{value} IS NULL, {value} {direction or usual}"


def _grades(store: Store, name: str) -> list[str]:
    """Those of the active model, from the safest."""
    portfolio = find(store, name)
    scale = model_record(store, portfolio, None)["scale"] if portfolio.active_model else {}
    return sorted(scale, key=scale.__getitem__)


def suppliers(
    store: Store, name: str, span: Span, order: SupplierOrder, customer: str | None
) -> Page:
    """The firms with a spend, as `portfolio.spend` defines it, or with that of one customer."""
    orders = {
        "spend_at_risk": "coalesce(at_risk, -1) DESC",
        "spend": "spend DESC",
        "pd": _sorting("pd"),
    }
    ranked = (
        f"CALL (p, today) {{ {_FIRMS} MATCH (e)-[r:SUPPLIES]->(n) "
        f"WHERE r.amount IS NOT NULL AND {_IN_FORCE} AND n.id = coalesce($customer, n.id) "
        "WITH e, n.id AS customer, sum(r.amount) AS amount ORDER BY amount DESC, customer "
        "WITH e, head(collect(customer)) AS customer, sum(amount) AS spend "
        f"WITH e, customer, spend, spend * {_PD_IN_USE} AS at_risk ORDER BY {orders[order]}, e.id "
        "RETURN collect([e, customer, spend, at_risk]) AS ranked } "
        "CALL (ranked) { UNWIND ranked[$offset..$offset + $limit] AS row WITH row[0] AS e, row "
        f"RETURN collect([{_brief('e')}, row[1..]]) AS page }}"
    )
    page, total, cautions = _look(
        store,
        name,
        f"[page, size(ranked), {_CAUTIONS}]",
        ranked,
        ended=False,
        customer=customer,
        **vars(span),
    )
    columns = ("main_customer", "spend", "spend_at_risk")
    items = [brief | dict(zip(columns, supplied, strict=True)) for brief, supplied in page]
    return Page(items, total, **_cautions(*cautions))


def scores(store: Store, name: str, span: Span) -> Page:
    """All of the active model's scores, by firm and date."""
    match = f"{_FIRMS} MATCH (e)-[:SCORED]->(s:Score){_ACTIVE}"
    return _page(store, name, _paged(match, "e.id, s.as_of", _SCORE), **vars(span))


def score_history(store: Store, name: str, firm_id: str, span: Span) -> Page:
    """The firm's scores from the active model, newest first.

    A year without a statement is scored too, so `statement` is the newest one known by then.
    """
    match = f"MATCH (e)-[:SCORED]->(s:Score){_ACTIVE}"
    known = f"coalesce(n.available, n.date + duration({{days: {PUBLICATION_LAG.days}}}))"
    statement = (
        f"head(COLLECT {{ MATCH (e)-[:REPORTED]->(n) WHERE {known} <= s.as_of "
        "RETURN toString(n.date) ORDER BY n.date DESC LIMIT 1 })"
    )
    item = f"{_SCORE.removesuffix('}')}, statement: {statement}}}"
    expression = _paged(match, "s.as_of DESC, s.date DESC", item)
    return _page(store, name, expression, firm_id, **vars(span))


def facts(
    store: Store, name: str, firm_id: str, table: Literal["statements", "events"], span: Span
) -> Page:
    """Newest first."""
    link = {"statements": "REPORTED", "events": "HAD"}[table]
    order = "n.date DESC, n.available DESC, elementId(n)"
    expression = _paged(f"MATCH (e)-[:{link}]->(n)", order, "properties(n)")
    rows, total = _of_firm(store, name, firm_id, expression, **vars(span))
    return Page([_without(public(row), "portfolio", "id") for row in rows], total)


def neighbourhood(store: Store, name: str, firm_id: str, span: Span, *, ended: bool) -> Row:
    """The firm's counterparties, by the amount between them and then by risk.

    Relations of one type and direction between two parties count as one.
    """
    centre, items, total, cautions = _of_firm(
        store,
        name,
        firm_id,
        f"[{_brief('e')}, page, size(ranked), {_CAUTIONS}]",
        f"CALL (e, today) {{ MATCH (e)-[r:!SIMILAR_TO]-(n:Entity) WHERE {_IN_FORCE} "
        "WITH n, collect(r) AS held, sum(r.amount) AS amount "
        "ORDER BY amount DESC, coalesce(n.pd, -1) DESC, n.id RETURN collect([n, held]) AS ranked } "
        "CALL (ranked) { UNWIND ranked[$offset..$offset + $limit] AS pair "
        f"WITH pair[0] AS n, pair[1] AS held RETURN collect([{_brief('n')}, "
        "[r IN held | [type(r), endNode(r) = n, r.amount, r.share, r.receivable]]]) AS page }",
        ended=ended,
        **vars(span),
    )
    neighbours = [
        brief | {"relations": _merged(held, firm_id, brief["id"])} for brief, held in items
    ]
    return {"firm": centre, "items": neighbours, "total": total, **_cautions(*cautions)}


def _merged(held: list[list[Any]], firm_id: str, other: str) -> list[Row]:
    merged: dict[tuple[str, bool], Row] = {}
    for kind, outward, amount, share, receivable in held:
        source, target = (firm_id, other) if outward else (other, firm_id)
        blank = {"count": 0, "amount": None, "share": None, "receivable": None}
        row = merged.setdefault(
            (kind, outward), {"type": kind.casefold(), "source": source, "target": target, **blank}
        )
        row["count"] += 1
        if amount is not None:
            row["amount"] = amount + (row["amount"] or 0)
        if receivable is not None:
            row["receivable"] = receivable + (row["receivable"] or 0)
        if share is not None:
            row["share"] = min(1.0, share + (row["share"] or 0))
    return [merged[key] for key in sorted(merged)]


def peers(store: Store, name: str, firm_id: str, span: Span) -> Page:
    """The firms that its newest compared statement resembles, once similarity edges are built."""
    match = (
        "MATCH (e)-[r:SIMILAR_TO]->(n:Entity) WHERE r.as_of = head(COLLECT { "
        "MATCH (built:Similarity {_owner: p.owner}) MATCH (e)-[each:SIMILAR_TO]->() "
        "WHERE each.as_of <= built.through RETURN each.as_of ORDER BY each.as_of DESC LIMIT 1 })"
    )
    item = f"{{firm: {_brief('n')}, edge: r{{.weight, .uncertainty, date: toString(r.date)}}}}"
    page = _page(store, name, _paged(match, "r.weight DESC", item), firm_id, **vars(span))
    return replace(page, items=[row["firm"] | row["edge"] for row in page.items])


def totals(store: Store, name: str) -> Row:
    """The book by standing (`parts`); and its counted parts by `grade`, `industry` and `region`.

    There, `firms` and `mean_pd` are of the performing firms, while `exposure` and `expected_loss`
    also hold what firms in default owe. `notices` are those of the active model's last scoring.
    """
    performing = f"({_is_live('e')} AND e.pd IS NOT NULL)"
    sums = "sum(e.exposure) AS exposure, sum(e.expected_loss) AS loss"

    def by(column: str, also: str = "false") -> str:
        return (
            f"COLLECT {{ {_FIRMS} AND ({performing} OR {also}) "
            f"WITH e, CASE WHEN {performing} THEN e.pd END AS pd "
            f"WITH e.{column} AS name, count(pd) AS firms, avg(pd) AS pd, {sums} "
            "ORDER BY loss DESC, coalesce(firms * pd, 0) DESC LIMIT 50 "
            "RETURN {name: name, firms: firms, mean_pd: pd, exposure: exposure, "
            "expected_loss: loss} }"
        )

    # An entity that no model has looked at and that owes nothing, such as a lender, is no part.
    groups = (
        f"COLLECT {{ {_FIRMS} AND coalesce(e.grade, e.final_grade, e.exposure) IS NOT NULL "
        f"WITH e.standing AS standing, e.pd IS NOT NULL AS rated, count(*) AS firms, {sums} "
        "RETURN {standing: standing, rated: rated, firms: firms, exposure: exposure, "
        "expected_loss: loss} }"
    )
    owing = f"(e.standing = '{DEFAULT}' AND e.exposure > 0)"
    found = _look(
        store,
        name,
        f"{{grades: {by('final_grade')}, industries: {by('industry', owing)}, "
        f"regions: {by('region', owing)}, parts: {groups}, model: p.active_model, "
        f"notices: head(COLLECT {{ MATCH (a:Analysis {_LAST_SCORING}) RETURN a.summary }})}}",
    )
    notices = json.loads(found["notices"] or "{}").get("notices", [])
    return found | {"parts": by_part(found["parts"]), "notices": notices}


def sectors(store: Store, name: str) -> dict[str, list[str]]:
    """Its `regions` and `industries`, in order."""
    both = "[collect(DISTINCT e.region), collect(DISTINCT e.industry)]"
    regions, industries = _look(store, name, f"head(COLLECT {{ {_FIRMS} RETURN {both} }})")
    return {"regions": sorted(regions), "industries": sorted(industries)}


def watch_list(store: Store, name: str, span: Span) -> Page:
    """That of the active model's last scoring, less the firms that have failed or left since."""
    match = (
        f"MATCH (e:Entity)-[:HAS]->(n:Watch)-[:OF]->(:Analysis {_LAST_SCORING}) "
        f"WHERE {_is_live('e')}"
    )
    page = _page(store, name, _paged(match, "n.rank", "properties(n)"), **vars(span))
    return replace(page, items=[_without(public(row), "portfolio") for row in page.items])


def overrides(store: Store, name: str, span: Span) -> Page:
    """The firms whose grade an analyst has set and not withdrawn, the newest decision first."""
    match = (
        "MATCH (n:AuditEntry {_owner: p.owner})<-[:HAS]-(e:Entity) "
        "WHERE e._override IS NOT NULL AND n.grade IS NOT NULL AND n._since <= p.publications "
        "WITH e, n ORDER BY n._since WITH e, last(collect(n)) AS n"
    )
    decided = "n{override: n.grade, grade_then: n.model_grade, .at, .by, .reason}"
    page = _page(
        store,
        name,
        _paged(match, "n.at DESC", f"{{firm: {_brief('e')}, decision: {decided}}}"),
        **vars(span),
    )
    return replace(page, items=[row["firm"] | row["decision"] for row in page.items])


def imputed(store: Store, name: str, firm_id: str | None, span: Span) -> Page:
    """The values of the latest imputation, of one firm or of all."""
    match = (
        "MATCH (e:Entity)-[:HAS]->(n:Imputed)-[:OF]->"
        "(a:Analysis {_owner: p.owner, kind: 'imputation', latest: true})"
    )
    item = (
        "n{.id, name: e.name, .table, date: toString(n.date), .column, .value, .low, .high, "
        "revision: a.revision}"
    )
    look = _look if firm_id is None else partial(_of_firm, firm=firm_id)
    expression = _paged(match, "n.id, n.date DESC, n.column", item)
    return Page(*look(store, name, expression=expression, **vars(span)))


def suspect_transactions(store: Store, name: str, span: Span) -> Page:
    """The active model's scores of transactions, highest first."""
    match = (
        "MATCH (t:Transaction)-[:SCORED]->(s:TransactionScore)-[:OF]->"
        "(:Analysis {_owner: p.owner, kind: 'transaction_scoring', latest: true})"
    )
    item = "t{.id, .time, .entity, .amount, .label, pd: s.pd, review: s.review}"
    page = _page(store, name, _paged(match, "s.pd DESC, t.id", item), **vars(span))
    return replace(page, items=[public(row) for row in page.items])


def _without(row: Row, *keys: str) -> Row:
    return {key: value for key, value in row.items() if key not in keys}
