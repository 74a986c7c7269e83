"""The arrays that every model reads: firms' states, and the relations between them.

A *state* is one entity as it was known at one moment. An edge runs into a state from the
latest state of a neighbour that is not later than it. Information therefore flows forward in
time only, and one graph serves all dates of a portfolio. Undated data has one state an entity.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

States = NDArray[np.int64]
"""Positions among a panel's states."""
Floats = NDArray[np.float32]
AnyEdges = TypeVar("AnyEdges")

HOPS = 3
"""The most that any model may look."""


@dataclass(frozen=True)
class Reach:
    """What a score depends on: the states within `hops` edges of its own.

    With `history`, also those within as many of the states of its `previous` chain. A panel holds
    no more than its reach, so a model that looks further would score a state by what else happens
    to be in it. `features.unroll` follows a reach forwards, and `features.changes` backwards.
    """

    hops: int = HOPS
    history: bool = True

    def __or__(self, other: "Reach") -> "Reach":
        return Reach(max(self.hops, other.hops), self.history or other.history)


FULL_REACH, OWN_STATE = Reach(), Reach(0, history=False)


class Group(StrEnum):
    """Where a feature comes from."""

    INTERNAL = "internal"  # the firm's own numbers, their ratios and changes
    EXTERNAL = "external"  # its types, categories, events and text
    NETWORK = "network"  # its place in the graph: degrees, amounts, QIR, TIR


@dataclass(frozen=True)
class Feature:
    name: str
    group: Group


@dataclass(frozen=True, eq=False)
class Edges:
    """Directed edges between states, sorted by relation, target and source.

    Several relations of one type between the same two parties are one edge.
    """

    source: NDArray[np.int32]
    target: NDArray[np.int32]
    relation: NDArray[np.int16]  # index into `Panel.relations`
    amount: NDArray[np.float32]  # in multiples of the relation's typical amount; NaN if unknown
    age: NDArray[np.float32]  # years since the relation started; NaN if undated


@dataclass(frozen=True, eq=False)
class Panel:
    """States, in an order that does not depend on the order of the input's rows.

    `features` and `relations` are fixed when the encoder is fitted, so they are the same in
    every panel that a model meets. Each relation type appears once for each direction, and a
    type that was not seen in training falls under the last pair, "(other)". Without
    relations in training, `relations` is empty and there are no edges.
    """

    entity: NDArray[np.int32]  # [states] row of `Snapshot.entities`
    entity_type: NDArray[np.int8]  # [states] index into ENTITY_TYPES of the entity's first type
    moment: NDArray[np.datetime64]  # [states] NaT in undated data
    previous: NDArray[np.int32]  # [states] the same entity at its statement before, if held, or -1
    values: Floats  # [states, features] unscaled, finite or NaN
    features: tuple[Feature, ...]
    edges: Edges
    relations: tuple[str, ...]
    rows: States  # [observations] the state of each observation that was asked for
    # [states] tells which model of a bag scores an observed state: see `modelling.bag`
    lots: NDArray[np.int8] | None = field(default=None, kw_only=True)
    # [states] marks banks and insurers, where a model must know them: see `modelling.misread`
    financial: NDArray[np.bool_] | None = field(default=None, kw_only=True)

    def columns(self, *groups: Group) -> list[int]:
        """The columns of `values` that belong to these groups."""
        return [index for index, feature in enumerate(self.features) if feature.group in groups]

    def select(self, states: States, columns: list[int]) -> Floats:
        """[states, columns] of `values`, without copying whole rows."""
        return self.values[states[:, None], np.array(columns, dtype=np.int64)]

    def identities(self, states: np.ndarray) -> dict[str, Any]:
        """The fields that say who and when each of these states is."""
        names = ("entity", "entity_type", "moment", "lots", "financial")
        return {name: vars(self)[name][states] for name in names if vars(self)[name] is not None}

    def within(self, reach: Reach) -> Self:
        """The part of the panel on which the scores of its rows depend."""
        reached = np.zeros(len(self.entity), bool)
        chain: np.ndarray = self.rows
        while len(chain):
            reached[chain] = True
            chain = self.previous[chain] if reach.history else chain[:0]
            chain = chain[chain >= 0]
        observed, heard = reached.copy(), np.zeros(len(self.edges.source), bool)
        for _ in range(reach.hops):
            heard = reached[self.edges.target]
            reached[self.edges.source[heard]] = True
        return self._part(observed, reached, heard)

    def _part(self, observed: np.ndarray, states: np.ndarray, edges: np.ndarray) -> Self:
        """Of the marked states and edges."""
        place = places_among(states)
        return replace(
            self,
            **self.identities(states),
            values=self.values[states],
            previous=place[self.previous[states]],
            edges=moved(self.edges, place, edges),
            rows=place[self.rows].astype(np.int64),
        )


def places_among(kept: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Each state's position among those that are kept, or -1. So has the state -1."""
    return np.append(np.where(kept, kept.cumsum() - 1, -1), -1).astype(np.int32)


def concatenated(parts: Sequence[AnyEdges]) -> AnyEdges:
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return type(parts[0])(*map(np.concatenate, columns))


def taken(edges: AnyEdges, rows: np.ndarray | slice) -> AnyEdges:
    return type(edges)(*(column[rows] for column in vars(edges).values()))


def moved(edges: AnyEdges, place: np.ndarray, rows: np.ndarray | slice = slice(None)) -> AnyEdges:
    """Some of the edges, once each state has gone to its `place`."""
    columns = {name: column[rows] for name, column in vars(edges).items()}
    return type(edges)(**columns | {end: place[columns[end]] for end in ("source", "target")})
