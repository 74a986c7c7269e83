"""Keeping the stored similarity edges up to date."""

from typing import Any

import pandas as pd

from knockon.graphstore import portfolios
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.results import similarity
from knockon.portfolio.snapshot import Snapshot
from knockon.workers.operations.data.similar import SimilarityRequest, known_on
from knockon.workers.runtime.running import RunningJob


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
