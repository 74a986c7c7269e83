"""The stored analyses as users know them: listed, named, pinned, and read again."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import attrgetter
from typing import Any

import pandas as pd

from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.publication import publishing
from knockon.graphstore.schema import quote
from knockon.portfolio.errors import InputError, NotFound

PROVISIONS = "provisions"
IN_USE = {
    "scoring": "It holds the watch list.",
    "transaction_scoring": "It holds the transactions' scores.",
}
"""The kinds whose latest analysis other results are read from."""
REPLACED = ("transaction_scoring", "embedding")
"""The kinds of which there is only ever the latest."""
MOST_FINDINGS = 300_000

_OWN = "MATCH (a:Analysis {_owner: $owner, id: $id})"
_BOOKKEEPING = ["_owner", "_since", "portfolio"]


@dataclass(frozen=True)
class Analysis:
    id: str
    kind: str
    name: str | None
    description: str | None
    created: str
    revision: int
    as_of: str | None
    latest: bool
    pinned: bool
    """Those of format 1 have no such mark, and count as pinned: nobody expected them to go."""
    lender: str | None
    unit: str | None
    folder: str | None
    """That of its tables in the model store. Without one, it has only its findings."""
    rank: list[int]


def listed(store: Store, portfolio: Portfolio, kind: str | None = None) -> list[Analysis]:
    """Newest first."""
    found = store.run(
        "MATCH (a:Analysis {_owner: $owner}) WHERE a._since <= $published "
        "AND a.kind = coalesce($kind, a.kind) WITH a ORDER BY a._since DESC, a.id "
        "RETURN a{.id, .kind, .name, .description, .created, .revision, .latest, .lender, .unit, "
        "as_of: toString(a.as_of), pinned: coalesce(a.pinned, true), folder: a._folder, "
        "rank: coalesce(a._rank, []) + a._since}",
        owner=portfolio.owner,
        published=portfolio.publications,
        kind=kind,
    )
    return [Analysis(**row) for (row,) in found]


def named(every: list[Analysis], portfolio: Portfolio, wanted: str) -> Analysis:
    """The one with that id, else the newest of that name."""
    for key in ("id", "name"):
        for analysis in every:
            if getattr(analysis, key) == wanted:
                return analysis
    raise NotFound(
        f"{portfolio.name} has no analysis {wanted!r}. It may have been deleted or pruned."
    )


def contents(store: Store, portfolio: Portfolio, ids: list[str]) -> dict[str, dict[str, Any]]:
    """By id: each one's `summary`, and the `request` that it answers, where that was kept."""
    found = store.run(
        "MATCH (a:Analysis {_owner: $owner}) WHERE a.id IN $ids RETURN a.id, a.summary, a._request",
        owner=portfolio.owner,
        ids=ids,
    )
    return {
        id: {"summary": json.loads(summary or "{}"), "request": json.loads(request or "null")}
        for id, summary, request in found
    }


def finding_labels(store: Store, portfolio: Portfolio, analysis: Analysis) -> list[str]:
    found = store.run(
        f"{_OWN}<-[:OF]-(n) WITH DISTINCT labels(n) AS labels UNWIND labels AS label "
        "WITH DISTINCT label WHERE label <> 'Finding' RETURN label ORDER BY label",
        owner=portfolio.owner,
        id=analysis.id,
    )
    return [label for (label,) in found]


def findings(store: Store, portfolio: Portfolio, analysis: Analysis, label: str) -> pd.DataFrame:
    """Those with this label, each with its entity's `name`."""
    match, own = f"{_OWN}<-[:OF]-(n:{quote(label)})", {"owner": portfolio.owner, "id": analysis.id}
    ((count,),) = store.run(f"{match} RETURN count(n)", **own)
    if count > MOST_FINDINGS:
        raise InputError(
            f"{analysis.id} has {count:,} findings, and at most {MOST_FINDINGS:,} can be reopened. "
            "Read them with Cypher."
        )
    row = "n{.*, name: head([(e)-[:HAS]->(n) | e.name])}"
    found = store.run(f"{match} WITH n ORDER BY n.id RETURN {row}", **own)
    native = (
        {key: value.to_native() if hasattr(value, "to_native") else value for key, value in items}
        for items in (record[0].items() for record in found)
    )
    rows = pd.DataFrame(native).drop(columns=_BOOKKEEPING, errors="ignore")
    return rows[sorted(rows, key=lambda column: (column != "id", column != "name", column))]


def mark(store: Store, portfolio: Portfolio, wanted: str, marks: dict[str, Any]) -> str:
    """Set the `name` or `pinned` of an analysis, and give its id."""
    with publishing(store, portfolio) as publication:
        analysis = named(listed(store, publication.portfolio), portfolio, wanted)
        if analysis.kind in REPLACED and any(marks.values()):
            raise InputError(f"{analysis.id} cannot be kept: the next of its kind takes its place.")
        publication.in_the_switch.append(
            lambda: publication.writer.run(f"{_OWN} SET a += $marks", id=analysis.id, marks=marks)
        )
    return analysis.id


def needed(every: list[Analysis]) -> dict[str, str]:
    """Why, by id, for those that can be neither pruned nor deleted."""
    in_use = {each.id: IN_USE[each.kind] for each in every if each.latest and each.kind in IN_USE}
    starts = _starts_of_movements([each for each in every if each.kind == PROVISIONS])
    return in_use | dict.fromkeys(starts, "The next run of provisions may start from it.")


def _starts_of_movements(runs: list[Analysis]) -> Iterator[str]:
    """Of each book: the last run, and those that a repeat of it would start from and compare to."""
    for book in {(run.lender, run.unit) for run in runs}:
        own = [run for run in runs if (run.lender, run.unit) == book]
        own.sort(key=lambda run: (run.as_of, run.rank), reverse=True)
        for fields in (("as_of", "revision"), ("as_of",)):
            yield from [next(same).id for _, same in groupby(own, attrgetter(*fields))][:2]


def expiries(every: list[Analysis], portfolio: Portfolio) -> dict[str, datetime]:
    """From when the portfolio's policy prunes each analysis, for those that it does not keep.

    Provisions are accounting records, and go only when somebody deletes them. The last scoring of
    the revision before stays, since grades' migration is counted from it.
    """
    if not portfolio.prunes:
        return {}
    lifetime, expiry = timedelta(days=portfolio.kept_days), {}
    scorings = [each for each in every if each.kind == "scoring"]
    newest_of_each_revision = [next(same) for _, same in groupby(scorings, attrgetter("revision"))]
    compared_with = newest_of_each_revision[1:2]
    for kind in {each.kind for each in every} - {PROVISIONS}:
        for old in [each for each in every if each.kind == kind][portfolio.kept_newest :]:
            if not (old.name or old.pinned or old.latest or old in compared_with):
                expiry[old.id] = datetime.fromisoformat(old.created) + lifetime
    return expiry


def expired(every: list[Analysis], portfolio: Portfolio) -> list[Analysis]:
    expiry, now = expiries(every, portfolio), datetime.now(UTC)
    return [each for each in every if each.id in expiry and expiry[each.id] <= now]
