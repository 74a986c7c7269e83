"""Stored provisions: `(:Entity)-[:HAS]->(:Provision)-[:OF]->(:Analysis {kind: 'provisions'})`."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from knockon.graphstore.connection import Store
from knockon.graphstore.facts.reader import read_nodes
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.analyses import PROVISIONS
from knockon.graphstore.views import Page, Span
from knockon.portfolio.errors import NotFound
from knockon.portfolio.tables import Kind

KIND, TRIAL = PROVISIONS, "trial_provisions"
FINDINGS = {
    "facilities": "Provision",
    "assumptions": "ProvisionAssumption",
    "movement": "ProvisionMovement",
    "changes": "ProvisionChange",
}
"""The label of each table's rows."""

_RUN = "(:Analysis {_owner: $owner, id: $analysis})"
_BOOKKEEPING = {"_owner", "_since", "portfolio"}


def runs(store: Store, portfolio: Portfolio) -> dict[str, dict[str, Any]]:
    """The summary of each that was no trial, with its `revision`, by id. The last comes last."""
    found = store.run(
        "MATCH (n:Analysis {_owner: $owner, kind: $kind}) WHERE n._since <= $published "
        "RETURN n.id, n.revision, n.summary ORDER BY n.as_of, n._rank, n._since",
        owner=portfolio.owner,
        kind=KIND,
        published=portfolio.publications,
    )
    return {id: json.loads(summary) | {"revision": revision} for id, revision, summary in found}


def facilities_of(
    store: Store, portfolio: Portfolio, analysis: str, columns: Mapping[str, Kind]
) -> pd.DataFrame:
    match = f"MATCH (n:Provision)-[:OF]->{_RUN}"
    return read_nodes(store, match, columns, owner=portfolio.owner, analysis=analysis)


def of_firm(store: Store, portfolio: Portfolio, firm: str) -> list[dict[str, Any]]:
    """A borrower's facilities in the runs of the last reporting date, the largest provision first.

    Each has its `analysis`, with the `as_of` and `revision` of that. Where several runs hold a
    facility, the last counts. Trials do not.
    """
    every = runs(store, portfolio)
    last = {run["lender"]: id for id, run in every.items()}
    day = max((run["as_of"] for run in every.values()), default=None)
    ids = [id for id, run in every.items() if id in last.values() and run["as_of"] == day]
    found = store.run(
        "MATCH (a:Analysis {_owner: $owner})<-[:OF]-(n:Provision {id: $firm}) WHERE a.id IN $ids "
        "RETURN a.id, n{.facility, .lender, .part, .reason, .exposure, .provision}",
        owner=portfolio.owner,
        ids=ids,
        firm=firm,
    )
    rows = {
        row["facility"]: row | {"analysis": id, "as_of": day, "revision": every[id]["revision"]}
        for id, row in sorted(found, key=lambda each: ids.index(each[0]))
    }
    return sorted(rows.values(), key=lambda row: (-(row["provision"] or 0), row["facility"]))


def listed(
    store: Store, portfolio: Portfolio, analysis: str, table: str, part: str | None, span: Span
) -> Page:
    """A run's `facilities` or `changes`, largest first, each with its borrower's `name`."""
    own = {"owner": portfolio.owner, "analysis": analysis, "part": part}
    ((exists,),) = store.run(
        "RETURN EXISTS { (n:Analysis {_owner: $owner, id: $analysis}) "
        "WHERE n.kind IN $kinds AND n._since <= $published }",
        kinds=[KIND, TRIAL],
        published=portfolio.publications,
        **own,
    )
    if not exists:
        raise NotFound(f"{portfolio.name} has no run of provisions {analysis!r}.")
    match = f"MATCH (n:{FINDINGS[table]})-[:OF]->{_RUN} WHERE $part IS NULL OR n.part = $part"
    ((total,),) = store.run(f"{match} RETURN count(n)", **own)
    found = store.run(
        f"{match} WITH n ORDER BY coalesce(abs(n.change), n.provision, -1) DESC, n.facility "
        "SKIP $offset LIMIT $limit RETURN n{.*, clear_since: toString(n.clear_since), "
        "name: head([(e)-[:HAS]->(n) | e.name])}",
        **own | vars(span),
    )
    rows = [{key: row[key] for key in row.keys() - _BOOKKEEPING} for (row,) in found]
    return Page(rows, total)
