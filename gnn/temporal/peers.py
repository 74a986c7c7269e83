"""A panel that also says who each state's peers are."""

from dataclasses import dataclass, replace
from typing import Self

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
from knockon.tabular.panel import FULL_REACH, Panel, Reach, moved, places_among

WEIGHTS = ["kernel", "weight", "uncertainty"]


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

    def _part(self, observed: np.ndarray, states: np.ndarray, edges: np.ndarray) -> Self:
        heard = observed[self.peers.target]
        states[self.peers.source[heard]] = True
        peers = moved(self.peers, places_among(states), heard)
        return replace(super()._part(observed, states, edges), peers=peers)


@dataclass(frozen=True, eq=False)
class PeerIndex:
    """Similarity edges between states, sorted by `report`.

    A state has the peers of its firm's latest report, each as it was on the day of that report.
    """

    report: Ints
    source: Ints
    weights: NDArray[np.float32]  # [edges, WEIGHTS]
    defaults: Ints

    @classmethod
    def of(cls, index: FactIndex, edges: pd.DataFrame) -> Self:
        day, snapshot = keys.days(edges["as_of"], keys.ALWAYS), index.snapshot
        report, peer = (
            keys.pack(snapshot.positions(edges[end]), day) for end in ("source", "target")
        )
        weights = edges[WEIGHTS].to_numpy(np.float32)
        return cls.between(index, report, peer, weights, endings(snapshot, (DEFAULT,)))

    @classmethod
    def between(
        cls, index: FactIndex, report: Ints, peer: Ints, weights: np.ndarray, defaults: Ints
    ) -> Self:
        order = np.lexsort((peer, report))
        sources = index.publications[keys.latest(index.publications, peer[order])]
        return cls(report[order], sources, weights[order].astype(np.float32), defaults)

    def heard_by(self, listeners: Ints) -> Ints:
        """The peers' states."""
        return keys.distinct(self.source[self._into(listeners)[1]])

    def joined(self, panel: Panel, listeners: Ints) -> PeerPanel:
        """The panel holds these sorted states, and those that they have heard."""
        listener, edge = self._into(listeners)
        states = keys.pack(panel.entity, keys.days(panel.moment, keys.UNDATED))
        sources, now = self.source[edge], keys.day_of(listener)
        peers = PeerEdges(
            source=states.searchsorted(sources).astype(np.int32),
            target=states.searchsorted(listener).astype(np.int32),
            age=np.nan_to_num(keys.years_between(keys.day_of(sources), now)).astype(np.float32),
            defaulted=keys.latest(self.defaults, keys.pack(keys.owner_of(sources), now)) >= 0,
            **dict(zip(WEIGHTS, self.weights[edge].T.copy(), strict=True)),
        )
        return PeerPanel(**vars(panel), peers=peers)

    def _into(self, listeners: Ints) -> tuple[Ints, Ints]:
        report = self.report
        latest = keys.take(report, keys.latest(report, listeners), -1)
        place, edge = keys.spread(report.searchsorted(latest), report.searchsorted(latest, "right"))
        return listeners[place], edge


def peer_panel(
    encoder: Encoder,
    snapshot: Snapshot,
    rows: pd.DataFrame,
    edges: pd.DataFrame,
    reach: Reach = FULL_REACH,
    index: FactIndex | None = None,
) -> PeerPanel:
    """`encoder.transform(snapshot, rows)`, with the peers in the snapshot's similarity `edges`."""
    index = index or encoder.index(snapshot)
    listeners = _with_history(index.filings, keys_of(snapshot, rows))
    peers = PeerIndex.of(index, edges)
    extra = peers.heard_by(listeners)
    ids = snapshot.entities["id"].array.take(keys.owner_of(extra))
    theirs = pd.DataFrame({"id": ids, "moment": keys.dates(keys.day_of(extra))})
    observed = pd.concat([rows[["id", "moment"]], theirs])
    panel = encoder.transform(snapshot, observed, Reach(reach.hops, history=True), index)
    return peers.joined(replace(panel, rows=panel.rows[: len(rows)]), listeners)


def _with_history(filings: Filings, states: Ints) -> Ints:
    found = frontier = keys.distinct(states)
    while len(frontier):
        before = keys.distinct(filings.previous(frontier))
        frontier = np.setdiff1d(before[before >= 0], found, assume_unique=True)
        found = np.sort(np.concatenate([found, frontier]))
    return found
