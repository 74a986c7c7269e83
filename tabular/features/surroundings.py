"""The panel of one firm, as it is and as it might be, at the cost of what its score reads.

Each is what `Encoder.transform` gives for the book with that change, less the states that no model
reads. A counterfactual takes over all that it leaves as it was.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.features import keys
from knockon.tabular.features.categories import first_types
from knockon.tabular.features.encoder import Encoder
from knockon.tabular.features.index import FactIndex
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.links import (
    DEGREE,
    THEIR_RELATIONS,
    Coded,
    Links,
    StateLinks,
    network_columns,
)
from knockon.tabular.features.rewiring import Rewiring
from knockon.tabular.features.states import StateRows
from knockon.tabular.features.unroll import grid_day
from knockon.tabular.panel import Edges, Panel, Reach

HUB_RELATIONS = 200
MOST_REMEMBERED = 50_000
"""States of hubs."""


class Tallies:
    """`Links.tally` for any states. A hub's costs all of its relations, so it is made only once."""

    def __init__(self, links: Links) -> None:
        self._links, self._of_hubs = links, _ByState(self._counted)

    def of(self, states: Ints) -> NDArray[np.float64]:
        """[states, sums] Zero for a firm that the book lacks."""
        if len(self._of_hubs.states) > MOST_REMEMBERED:
            self._of_hubs = _ByState(self._counted)
        known = np.flatnonzero(keys.owner_of(states) < len(self._links.is_person))
        is_hub = self._links.count(keys.owner_of(states[known])) > HUB_RELATIONS
        small = self._counted(states[known[~is_hub]])
        tallies = np.zeros((len(states), small.shape[1]))
        tallies[known[~is_hub]] = small
        if is_hub.any():
            tallies[known[is_hub]] = self._of_hubs.of(states[known[is_hub]])
        return tallies

    def _counted(self, states: Ints) -> NDArray[np.float64]:
        return self._links.tally(states).T


class _ByState:
    """The rows that `make` gives for sorted states. None is made twice."""

    def __init__(self, make: Callable[[Ints], np.ndarray]) -> None:
        self.states: Ints = np.empty(0, np.int64)
        self._make, self._row, self._rows = make, self.states, np.empty(0)

    def of(self, states: Ints) -> np.ndarray:
        new = np.setdiff1d(states, self.states, assume_unique=True)
        if len(new) or not len(self.states):
            made, known = self._make(new), np.concatenate([self.states, new])
            self._rows = np.vstack([self._rows, made]) if len(self.states) else made.copy("C")
            order = np.argsort(known, kind="stable")
            self._row = np.append(self._row, np.arange(len(self.states), len(known)))[order]
            self.states = known[order]
        return self._rows[self._row[self.states.searchsorted(states)]]


class _Heard(NamedTuple):
    """Edges between states, by their keys."""

    source: Ints
    target: Ints
    relation: NDArray[np.int16]
    amount: NDArray[np.float32]
    age: NDArray[np.float32]

    @classmethod
    def joined(cls, parts: Iterable["_Heard"]) -> "_Heard":
        none = [np.empty(0, kind) for kind in (np.int64, np.int64, np.int16, *[np.float32] * 2)]
        return cls._make(map(np.concatenate, zip(none, *parts, strict=True)))

    def take(self, rows: np.ndarray) -> "_Heard":
        return _Heard._make(column[rows] for column in self)


class OwnFacts:
    """A firm's entity, statements and events, and its features on any day."""

    def __init__(self, encoder: Encoder, facts: Snapshot) -> None:
        self.index = FactIndex.of(facts, encoder.relations, encoder.by_months)

        def encoded(days: Ints) -> np.ndarray:
            return _encoded(encoder, StateRows(facts, self.index.filings, days, encoder.literal))

        self.features = _ByState(encoded)


def _encoded(encoder: Encoder, states: StateRows) -> np.ndarray:
    """[states, features + 1] The last column is the entity's type."""
    return np.column_stack([encoder.values(states), first_types(states)]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Subject:
    """A firm of the book or a new one, on one day."""

    id: str
    day: int
    facts: OwnFacts
    relations: pd.DataFrame


class Surroundings:
    """`reaches` are those of the panel's readers."""

    def __init__(
        self,
        encoder: Encoder,
        index: FactIndex,
        tallies: Tallies,
        subject: Subject,
        reaches: Sequence[Reach],
    ) -> None:
        self._encoder, self._index, self._subject, self._reaches = encoder, index, subject, reaches
        book, relations = index.snapshot, subject.relations
        (position,) = book.positions(pd.Series([subject.id]))
        self._is_new = position < 0
        self.firm = len(book.entities) if self._is_new else int(position)
        self._rank = _rank(book.entities["id"], subject.id) if self._is_new else self.firm
        source, target = (
            np.where(relations[end] == subject.id, self.firm, book.positions(relations[end]))
            for end in ("source", "target")
        )
        self._ties = Coded.of(relations, source, target, encoder.relations)
        self._parties = np.where(source == self.firm, target, source)
        self._tallies = _ByState(tallies.of)
        self._features = _ByState(lambda each: _encoded(encoder, index.own(each, encoder.literal)))
        self._listened, self._heard = np.empty(0, np.int64), _Heard.joined([])

    @cached_property
    def history(self) -> Ints:
        """The firm's state on its day, and those of its `previous` chain, sorted."""
        chain = [np.array([self._subject.day])]
        while (before := self._subject.facts.index.filings.previous(chain[-1]))[0] >= 0:
            chain.append(before)
        return keys.pack(np.array(self.firm), np.concatenate(chain[::-1]))

    def panel(self, facts: OwnFacts, kept: NDArray[np.bool_], others: Ints) -> Panel:
        """With these facts of the firm's own, and only the `kept` ones of its relations.

        The `others` are further states to hold, without their neighbours.
        """
        rewiring = self._rewiring(kept)
        states, heard = self._reached(rewiring)
        states = keys.distinct(np.concatenate([states, others]))
        low, high = states.searchsorted(keys.pack(np.array([self.firm, self.firm + 1]), 0))
        values = np.empty((len(states), len(self._encoder.features) + 1), np.float32)
        values[low:high] = facts.features.of(keys.day_of(states[low:high]))
        if len(theirs := np.r_[:low, high : len(states)]):
            values[theirs] = self._features.of(states[theirs])
        tally = self._tally(states, rewiring)
        if rewiring:
            tally[THEIR_RELATIONS] += rewiring.neighbours_change(states)
        self._encoder.fill(values, network_columns(self._encoder.relations, tally))

        previous, chain = np.full(len(states), -1, np.int32), states.searchsorted(self.history)
        if any(reach.history for reach in self._reaches):
            previous[chain[1:]] = chain[:-1]
        source, target = (states.searchsorted(end).astype(np.int32) for end in heard[:2])
        order = np.argsort(heard.relation.astype(np.int64) * len(states) + target, kind="stable")
        return Panel(
            entity=keys.owner_of(states).astype(np.int32),
            entity_type=values[:, -1].astype(np.int8),
            moment=keys.dates(keys.day_of(states)),
            previous=previous,
            values=values[:, :-1],
            features=self._encoder.features,
            edges=Edges(source[order], target[order], *heard.take(order)[2:]),
            relations=self._encoder.relations.channels,
            rows=chain[-1:],
        )

    def _rewiring(self, kept: NDArray[np.bool_]) -> Rewiring | None:
        if self._is_new:
            old, new = np.zeros_like(kept), kept
        elif kept.all():
            return None
        else:
            old = np.isin(self._parties, self._parties[~kept])
            new = old & kept
        book, own, ties = self._index.links, self._subject.facts.index.links, self._ties
        return Rewiring(book, self.firm, own, self._rank, ties.take(old), ties.take(new))

    def _reached(self, rewiring: Rewiring | None) -> tuple[Ints, _Heard]:
        """All states within reach, and the edges into those that are not at its end."""
        hops = max(reach.hops for reach in self._reaches)
        of_history = max((reach.hops for reach in self._reaches if reach.history), default=-1)
        frontier, listened, parts = self.history[-1:], self.history[:0], []
        for left in range(hops, -1, -1):
            if left == of_history:
                frontier = np.concatenate([frontier, self.history])
            frontier = np.setdiff1d(keys.distinct(frontier), listened, assume_unique=True)
            listened = np.concatenate([listened, frontier])
            if left:
                parts.append(self._heard_by(frontier, rewiring))
                frontier = parts[-1].source
        return listened, _Heard.joined(parts)

    def _heard_by(self, states: Ints, rewiring: Rewiring | None) -> _Heard:
        parts = []
        if rewiring and (touched := rewiring.touches(states)).any():
            parts.append(self._listen(states[touched], rewiring))
            states = states[~touched]
        if len(new := np.setdiff1d(states, self._listened, assume_unique=True)):
            heard = _Heard.joined([self._heard, self._listen(new, None)])
            self._heard = heard.take(np.argsort(heard.target, kind="stable"))
            self._listened = np.concatenate([self._listened, new])
        ranges = (self._heard.target.searchsorted(states, side) for side in ("left", "right"))
        return _Heard.joined([*parts, self._heard.take(keys.spread(*ranges)[1])])

    def _listen(self, states: Ints, rewiring: Rewiring | None) -> _Heard:
        """As `Links.heard`, but a hub that hears nobody is not asked for its links."""
        book, most = self._index.links, self._encoder.relations.most_heard
        keeps = rewiring.is_scored(states) if rewiring else book.is_scored[keys.owner_of(states)]
        parts = []
        for relation, degree in enumerate(self._tally(states, rewiring)[DEGREE]):
            hears = (degree > 0) & (keeps | (degree <= (most or np.inf)))
            if not len(asking := states[hears]):
                continue
            found: Iterable[StateLinks] = (
                [rewiring.around(relation, asking)]
                if rewiring
                else book.channels[relation].around(asking)
            )
            for links in found:
                heard = links.largest(most, keeps[hears]) if most else links
                parts.append(self._edges(relation, asking[heard.state], heard))
        return _Heard.joined(parts)

    def _edges(self, relation: int, targets: Ints, links: StateLinks) -> _Heard:
        day = keys.day_of(targets)
        grid, own = grid_day(day), links.neighbour == self.firm
        sources = self._index.anchors(keys.pack(links.neighbour, day), grid)
        if own.any():
            days = self._subject.facts.index.anchors(day[own], grid[own])
            sources[own] = keys.pack(np.array(self.firm), days)
        age = keys.years_between(links.start, day).astype(np.float32)
        return _Heard(sources, targets, np.full(len(day), relation, np.int16), links.amount, age)

    def _tally(self, states: Ints, rewiring: Rewiring | None) -> NDArray[np.float64]:
        tally = self._tallies.of(states).T
        if rewiring:
            touched = rewiring.touches(states)
            tally[:, touched] += rewiring.own_change(states[touched])
        return tally


def _rank(ids: pd.Series, id: str) -> float:
    """Between the positions of the sorted ids that come before and after it."""
    return bisect_left(ids.array, id) - 0.5
