"""A panel that also says who each state's peers are."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.gnn.temporal.edges import MARKS, WEIGHTS
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import defaults_reported
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.portfolio.timeline.observations import DEFAULT
from knockon.tabular.features import Encoder, keys
from knockon.tabular.features.events import endings
from knockon.tabular.features.filings import Filings
from knockon.tabular.features.index import FactIndex
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.states import keys_of
from knockon.tabular.features.unroll import grid_day
from knockon.tabular.panel import FULL_REACH, Floats, Panel, Reach, moved, places_among

RECENT_DAYS = 730
"""For how long a peer counts as having failed: about as long as its last report stays current."""


@dataclass(frozen=True, eq=False)
class PeerEdges:
    """Edges from a peer's state into the state that resembles it, sorted by target."""

    source: NDArray[np.int32]
    target: NDArray[np.int32]
    weight: NDArray[np.float32]
    kernel: NDArray[np.float32]  # the weight without the uncertainty correction
    uncertainty: NDArray[np.float32]
    age: NDArray[np.float32]  # years from the peer's publication to the target's moment, or 0
    failed: NDArray[np.bool_]  # whether a recent default of the peer was known at that moment
    had_default_event: NDArray[np.bool_]  # what models of 0.1.0 read instead
    chosen: NDArray[np.bool_]  # as in `MARKS`
    nearest: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class PeerPanel(Panel):
    """`peers` is complete for the observed states and their `previous` chains.

    It is kept apart from `edges`, so a model that knows nothing of peers scores as on a `Panel`.
    """

    peers: PeerEdges

    def hearing(self, values: Floats) -> Self:
        """The panel in which peers have these `values` of its states, and all others their own."""
        speakers, speaker = np.unique(self.peers.source, return_inverse=True)
        count = len(self.entity)
        states = np.concatenate([np.arange(count), speakers])
        return replace(
            self,
            **self.identities(states),
            previous=self.previous[states],
            values=np.concatenate([self.values, values[speakers]]),
            peers=replace(self.peers, source=(count + speaker).astype(np.int32)),
        )

    def _part(self, observed: np.ndarray, states: np.ndarray, edges: np.ndarray) -> Self:
        heard = observed[self.peers.target]
        states[self.peers.source[heard]] = True
        peers = moved(self.peers, places_among(states), heard)
        return replace(super()._part(observed, states, edges), peers=peers)


@dataclass(frozen=True, eq=False)
class PeerIndex:
    """Similarity edges between states, sorted by `report`.

    A state has the peers of its firm's latest report, each as it was on the day of that report.
    The peers of an undated report are heard from the yearly grid, as counterparties are.
    """

    report: Ints
    source: Ints
    figures: NDArray[np.float32]  # [edges, WEIGHTS + MARKS]
    failures: Ints
    default_events: Ints

    @classmethod
    def of(cls, index: FactIndex, edges: pd.DataFrame, horizon_months: int) -> Self:
        day, snapshot = keys.days(edges["as_of"], keys.ALWAYS), index.snapshot
        report, peer = (
            keys.pack(snapshot.positions(edges[end]), day) for end in ("source", "target")
        )
        marked = edges if MARKS[0] in edges else edges.assign(chosen=True, nearest=False)
        failed = defaults_reported(snapshot, horizon_months)
        known = keys.days(failed["start"], keys.ALWAYS)
        return cls(
            *_in_order(index, report, peer, marked[WEIGHTS + MARKS].to_numpy(np.float32)),
            np.sort(keys.pack(snapshot.positions(failed["id"]), known)),
            endings(snapshot, (DEFAULT,)),
        )

    def between(self, index: FactIndex, report: Ints, peer: Ints, figures: np.ndarray) -> Self:
        """With these edges in place of its own."""
        edges = _in_order(index, report, peer, figures)
        return type(self)(*edges, self.failures, self.default_events)

    def heard_by(self, listeners: Ints) -> Ints:
        """The peers' states."""
        return keys.distinct(self._into(listeners)[0])

    def joined(self, panel: Panel, listeners: Ints) -> PeerPanel:
        """The panel holds these sorted states, and those that they have heard."""
        sources, listener, edge = self._into(listeners)
        states = keys.pack(panel.entity, keys.days(panel.moment, keys.UNDATED))
        now, figures = keys.day_of(listener), self.figures[edge].T.copy()
        asked, published = keys.pack(keys.owner_of(sources), now), keys.day_of(self.source[edge])
        failure = keys.take(self.failures, keys.latest(self.failures, asked), -RECENT_DAYS - 1)
        peers = PeerEdges(
            source=states.searchsorted(sources).astype(np.int32),
            target=states.searchsorted(listener).astype(np.int32),
            age=np.nan_to_num(keys.years_between(published, now)).astype(np.float32),
            failed=asked - failure <= RECENT_DAYS,
            had_default_event=keys.latest(self.default_events, asked) >= 0,
            **dict(zip(WEIGHTS, figures[: len(WEIGHTS)], strict=True)),
            **dict(zip(MARKS, figures[len(WEIGHTS) :] > 0, strict=True)),
        )
        return PeerPanel(**vars(panel), peers=peers)

    def _into(self, listeners: Ints) -> tuple[Ints, Ints, Ints]:
        """Each edge's source and target states, and its row."""
        report = self.report
        latest = keys.take(report, keys.latest(report, listeners), -1)
        place, edge = keys.spread(report.searchsorted(latest), report.searchsorted(latest, "right"))
        source, listener = self.source[edge], listeners[place]
        undated = keys.day_of(source) == keys.ALWAYS
        source[undated] |= grid_day(keys.day_of(listener[undated]))
        return source, listener, edge


def _in_order(
    index: FactIndex, report: Ints, peer: Ints, figures: np.ndarray
) -> tuple[Ints, Ints, NDArray[np.float32]]:
    order = np.lexsort((peer, report))
    peer, published = peer[order], index.publications
    dated = keys.take(published, keys.latest(published, peer), -1)
    sources = np.where(keys.day_of(peer) == keys.ALWAYS, peer, dated)
    return report[order], sources, figures[order].astype(np.float32)


def peer_panel(
    encoder: Encoder,
    snapshot: Snapshot,
    rows: pd.DataFrame,
    edges: pd.DataFrame,
    reach: Reach = FULL_REACH,
    index: FactIndex | None = None,
    horizon_months: int = HORIZON_MONTHS,
) -> PeerPanel:
    """`encoder.transform(snapshot, rows)`, with the peers in the snapshot's similarity `edges`."""
    index = index or encoder.index(snapshot)
    listeners = _with_history(index.filings, keys_of(snapshot, rows))
    peers = PeerIndex.of(index, edges, horizon_months)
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
