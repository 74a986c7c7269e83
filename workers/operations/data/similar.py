"""A firm's peers, and the stored similarity edges that they come from."""

from dataclasses import replace
from datetime import date
from typing import Any

import pandas as pd
from pydantic import BaseModel

from knockon.contagion.result import Result
from knockon.graphstore import portfolios
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.results import similarity
from knockon.portfolio.errors import InputError, NotFound
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import (
    DEFAULT,
    EXIT_EVENT,
    EXITED,
    LIVE,
    STALE,
    default_spells,
    standing,
)
from knockon.portfolio.timeline import asof
from knockon.portfolio.timeline.days import result_day
from knockon.workers.operations.data.options import SimilarOptions
from knockon.workers.runtime.cluster import Cluster, Order, Progress, unwatched
from knockon.workers.runtime.running import RunningJob

KIND = "similarity"
FATES = {LIVE: "reporting", STALE: "silent", DEFAULT: "defaulted"}
"""The other standings go by their own names."""


class SimilarityRequest(BaseModel):
    revision: int
    as_of: date | None = None


def building(cluster: Cluster, name: str | None) -> Order:
    portfolio = portfolios.find(cluster.store, name)
    return Order(KIND, portfolio.name, SimilarityRequest(revision=portfolio.revision))


def similar(
    cluster: Cluster, name: str | None, options: SimilarOptions, progress: Progress = unwatched
) -> Result:
    """The peers of the firm's last statement by a day, and what was known of them on that day."""
    from knockon.gnn.temporal.similarity import fingerprints

    portfolio, firm, day = portfolios.find(cluster.store, name), options.firm, options.as_of
    progress("Pulling the graph from Neo4j", None, None)
    tables = ["statements", "events", "labels"]
    snapshot = pull(cluster.store, portfolio.name, revision=portfolio.revision, tables=tables)
    if not (snapshot.entities["id"] == firm).any():
        raise NotFound(f"There is no entity {firm!r} in {portfolio.name}.")
    snapshot = known_on(snapshot, day)
    by_then = f" by {day:%Y-%m-%d}" if day else ""
    if not (snapshot.statements["id"] == firm).any():
        raise InputError(f"{firm!r} has published no statement{by_then}, so it has no peers.")

    stored, edges = similarity.read_valid(cluster.store, portfolio, fingerprints(snapshot), firm)
    if not stored.complete:
        request = SimilarityRequest(revision=snapshot.revision, as_of=day)
        with cluster.run(Order(KIND, portfolio.name, request), progress) as job:
            edges = job.table("edges")
    edges = edges[edges["source"] == firm]
    if edges.empty:
        raise InputError(
            f"{firm!r} has no peers{by_then}: when it published, no other firm had a recent"
            " statement with numbers to compare."
        )
    edges = edges[edges["as_of"] == edges["as_of"].max()]
    summary = {
        "portfolio": portfolio.name,
        "revision": snapshot.revision,
        "id": firm,
        "as_of": result_day(snapshot),
        "statement": edges["date"].iloc[0],
        "published": edges["as_of"].iloc[0],
    }
    peers = edges.set_index("target")[["weight", "uncertainty"]].rename_axis("id")
    peers = snapshot.entities.set_index("id")[["name"]].join(peers, how="right")
    peers = peers.join(_fates(snapshot, peers.index))
    return Result({"peers": peers.sort_values("weight", ascending=False).reset_index()}, summary)


def known_on(snapshot: Snapshot, day: date | None) -> Snapshot:
    return snapshot if day is None else asof.as_of(snapshot, pd.Timestamp(day))


def _fates(snapshot: Snapshot, firms: pd.Index) -> pd.DataFrame:
    """Each firm's standing as its `fate`, and `since`: its default, exit or last statement."""
    if snapshot.moment is not None:
        # An outcome without a date may have come after any day that is asked about.
        events, labels = (rows.dropna(subset="date") for rows in (snapshot.events, snapshot.labels))
        snapshot = replace(snapshot, events=events, labels=labels)
    stands = standing(snapshot).set_axis(snapshot.entities["id"]).reindex(firms)
    exits = snapshot.events[snapshot.events["type"] == EXIT_EVENT]
    filed, defaulted, exited = (
        rows.groupby("id")[day].max().reindex(firms)
        for rows, day in (
            (snapshot.statements, "date"),
            (default_spells(snapshot), "start"),
            (exits, "date"),
        )
    )
    since = filed.mask(stands == DEFAULT, defaulted).mask(stands == EXITED, exited)
    return pd.DataFrame({"fate": stands.replace(FATES), "since": since})


def peer_edges(job: RunningJob, snapshot: Snapshot, keep: bool = True) -> pd.DataFrame:
    """A snapshot's similarity edges: read where stored, else built and, with `keep`, stored.

    The store holds those of the whole portfolio at its latest revision. Any other snapshot gets
    its own edges too, from the days that it shares with the store and from memory beyond them.
    """
    from knockon.gnn.temporal.similarity import fingerprints, similarity_edges

    def progress(done: int, total: int) -> None:
        job.progress("Finding similar firms", done, total)

    if snapshot.focus is not None:
        return similarity_edges(snapshot, progress=progress)
    portfolio = portfolios.find(job.store, snapshot.portfolio)
    job.progress("Reading similarity edges from Neo4j")
    stored, edges = similarity.read_valid(job.store, portfolio, fingerprints(snapshot))
    withdrawn = snapshot.moment is None and len(stored.recorded) > len(stored.wanted)
    if stored.complete and not withdrawn:
        return edges
    added = similarity_edges(snapshot, stored.through, progress)
    if keep:
        job.progress("Writing similarity edges to Neo4j")
        similarity.extend(job.store, portfolio, snapshot, stored, added)
    return pd.concat([edges, added], ignore_index=True)


def build(job: RunningJob) -> dict[str, Any]:
    """The job that brings the stored edges up to date."""
    request = SimilarityRequest.model_validate(job.request)
    job.progress("Pulling the graph from Neo4j")
    snapshot = pull(job.store, job.portfolio, revision=request.revision, tables=["statements"])
    edges = peer_edges(job, known_on(snapshot, request.as_of))
    job.files.write_frame("edges", edges)
    return {"edges": len(edges)}
