"""A panel that also says who each state's peers are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.observations import DEFAULT
from knockon.tabular.features import Encoder, keys
from knockon.tabular.features.events import endings
from knockon.tabular.features.filings import Filings
from knockon.tabular.features.index import FactIndex
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.states import keys_of
from knockon.tabular.panel import FULL_REACH, Panel, Reach


@dataclass(frozen=True, eq=False)
class PeerEdges:
    """Edges from a peer's state into the state that resembles it, sorted by target."""

    source: NDArray[np.int32]
    target: NDArray[np.int32]
    weight: NDArray[np.float32]
    kernel: NDArray[np.float32]  # the weight without the uncertainty correction
    uncertainty: NDArray[np.float32]
    age: NDArray[np.float32]  # years from the peer's publication to the target's moment
    defaulted: NDArray[np.bool_]  # whether the peer had defaulted by the target's moment


@dataclass(frozen=True, eq=False)
class PeerPanel(Panel):
    """`peers` is complete for the observed states and their `previous` chains.

    It is kept apart from `edges`, so a model that knows nothing of peers scores as on a `Panel`.
    """

    peers: PeerEdges


def peer_panel(
    encoder: Encoder,
    snapshot: Snapshot,
    rows: pd.DataFrame,
    edges: pd.DataFrame,
    reach: Reach = FULL_REACH,
    index: FactIndex | None = None,
) -> PeerPanel:
    """`encoder.transform(snapshot, rows)`, with the peers in the snapshot's similarity `edges`.

    A state has the peers of its firm's latest report, each as it was on the day of that report.
    """
    index = index or encoder.index(snapshot)
    listeners = _with_history(index.filings, keys_of(snapshot, rows))
    day = keys.days(edges["as_of"], keys.ALWAYS)
    report = keys.pack(snapshot.positions(edges["source"]), day)
    peer = keys.pack(snapshot.positions(edges["target"]), day)
    order = np.lexsort((peer, report))
    report = report[order]
    latest = keys.take(report, keys.latest(report, listeners), -1)
    listener, edge = keys.spread(report.searchsorted(latest), report.searchsorted(latest, "right"))
    listener, edge = listeners[listener], order[edge]
    sources = index.publications[keys.latest(index.publications, peer[edge])]

    extra = keys.distinct(sources)
    ids = snapshot.entities["id"].array.take(keys.owner_of(extra))
    theirs = pd.DataFrame({"id": ids, "moment": keys.dates(keys.day_of(extra))})
    observed = pd.concat([rows[["id", "moment"]], theirs])
    panel = encoder.transform(snapshot, observed, Reach(reach.hops, history=True), index)
    states = keys.pack(panel.entity, keys.days(panel.moment, keys.UNDATED))
    now = keys.day_of(listener)
    peers = PeerEdges(
        source=states.searchsorted(sources).astype(np.int32),
        target=states.searchsorted(listener).astype(np.int32),
        weight=edges["weight"].to_numpy(np.float32)[edge],
        kernel=edges["kernel"].to_numpy(np.float32)[edge],
        uncertainty=edges["uncertainty"].to_numpy(np.float32)[edge],
        age=np.nan_to_num(keys.years_between(keys.day_of(sources), now)).astype(np.float32),
        defaulted=keys.latest(endings(snapshot, (DEFAULT,)), keys.pack(keys.owner_of(sources), now))
        >= 0,
    )
    return PeerPanel(**{**vars(panel), "rows": panel.rows[: len(rows)]}, peers=peers)


def _with_history(filings: Filings, states: Ints) -> Ints:
    found = frontier = keys.distinct(states)
    while len(frontier):
        before = keys.distinct(filings.previous(frontier))
        frontier = np.setdiff1d(before[before >= 0], found, assume_unique=True)
        found = np.sort(np.concatenate([found, frontier]))
    return found
