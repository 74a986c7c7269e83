"""The results of analyses: `(:Entity)-[:HAS]->(:Finding)-[:OF]->(:Analysis)`."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from knockon.graphstore import recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.reader import read_nodes
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import retention
from knockon.graphstore.results.publication import Publication
from knockon.graphstore.schema import quote
from knockon.portfolio.tables import Kind


def add_analysis(
    publication: Publication,
    kind: str,
    *,
    revision: int,
    as_of: pd.Timestamp | None,
    summary: Mapping[str, Any],
    findings: Mapping[str, pd.DataFrame],
    keep_earlier: bool = True,
    of_now: bool = False,
    request: Mapping[str, Any] | None = None,
    folder: str | None = None,
) -> str:
    """Add an analysis and return its id, such as `stress-4`.

    Each frame of `findings` gives nodes with that label, linked to the entity in its `id` column
    if it has one. A cell may hold a flat list. Scalars of `summary` become properties of the
    `:Analysis`, and the whole of it a JSON property. With the `request` that it answers and the
    `folder` of its tables, it can be reopened whole.
    """
    scalars = {key: value for key, value in summary.items() if isinstance(value, str | int | float)}
    properties = {"as_of": None if as_of is None else as_of.date(), "summary": json.dumps(summary)}
    properties |= {"_request": json.dumps(request), "_folder": folder}
    parent = create_analysis(publication, kind, revision, scalars | properties, of_now=of_now)
    for label, rows in findings.items():
        publication.attach(rows, "HAS", f"Finding:{quote(label)}", "OF", parent)
    if not keep_earlier:
        delete_all_but_the_latest(publication, kind, findings)
    return _id(publication, kind)


def add_watch_list(
    publication: Publication,
    watched: pd.DataFrame,
    summary: Mapping[str, Any],
    revision: int,
    as_of: pd.Timestamp | None,
    *,
    trial: bool = False,
) -> str:
    return add_analysis(
        publication,
        "trial_scoring" if trial else "scoring",
        revision=revision,
        as_of=as_of,
        summary=summary,
        findings={"Watch": watched},
        of_now=True,
    )


def create_analysis(
    publication: Publication,
    kind: str,
    revision: int,
    properties: Mapping[str, Any],
    *,
    of_now: bool = False,
) -> int:
    """Returns its ref. The expired ones of its kind go as it comes.

    One that is `of_now` goes with the scores that are being published, and so is the latest.
    """
    now = [publication.portfolio.revision, publication.store.now()]
    retention.prune(publication, kind=kind)
    retention.rank_in_the_switch(publication, kind)
    own = {
        "id": _id(publication, kind),
        "kind": kind,
        "revision": revision,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "latest": False,
        "pinned": False,
        "_rank": now if of_now else [revision, publication.asked],
    }
    return publication.create("Analysis", {**properties, **own})


def _id(publication: Publication, kind: str) -> str:
    return f"{kind}-{publication.number}"


def delete_all_but_the_latest(publication: Publication, kind: str, labels: Iterable[str]) -> None:
    """Once published. `labels` are those of this kind's findings."""
    store, owner = publication.store, publication.portfolio.owner

    def delete() -> None:
        ((earlier,),) = store.run(
            "MATCH (n:Analysis {_owner: $owner, kind: $kind, latest: false}) "
            "WHERE n._since <= $number RETURN collect(n._since)",
            owner=owner,
            kind=kind,
            number=publication.number,
        )
        matches = [f"Finding:{quote(label)} {{_owner: $owner}}" for label in labels]
        for nodes in [*matches, "Analysis {_owner: $owner, kind: $kind}"] if earlier else ():
            match = f"MATCH (n:{nodes}) WHERE n._since IN $earlier"
            recovery.delete_nodes(store, match, owner=owner, kind=kind, earlier=earlier)

    publication.afterwards.append(delete)


def latest_findings(
    store: Store, portfolio: Portfolio, kind: str, revision: int, columns: Mapping[str, Kind]
) -> pd.DataFrame:
    """These columns of the findings of the newest analysis of a kind, if of that revision."""
    return read_nodes(
        store,
        "MATCH (n:Finding)-[:OF]->"
        "(:Analysis {_owner: $owner, kind: $kind, revision: $revision, latest: true})",
        columns,
        owner=portfolio.owner,
        kind=kind,
        revision=revision,
    )
