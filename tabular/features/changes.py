"""Which scores a change to the facts can reach: `unroll`, followed backwards.

A state knows only the past, so each entity needs one number: the day from which on its states, or
what they hear, may differ. It may name too many rows, and never too few.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.portfolio.timeline.asof import usable_from
from knockon.tabular.features import keys
from knockon.tabular.features.index import FactIndex
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.links import MEASURES
from knockon.tabular.features.unroll import grid_day
from knockon.tabular.panel import Reach

Changes = Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]
"""For each table that differs between two snapshots, the rows that went and those that came."""


def reached(index: FactIndex, changes: Changes, observed: Ints, reach: Reach) -> NDArray[np.bool_]:
    """Which `observed` states of the later snapshot may score otherwise than in the earlier one."""
    own, counted = _touched(index, changes)
    since = np.full(len(index.snapshot.entities), keys.NEVER)
    frontier = _lowered(since, np.concatenate([own, counted, index.links.met_since(counted)]))
    if len(frontier) and reach.hops:
        dated = keys.distinct(np.concatenate([observed, index.publications, index.endings]))
        grid = keys.distinct(grid_day(keys.distinct(keys.day_of(dated))))
        for _ in range(reach.hops):
            states = _states_between(index.links.met_since(frontier), since, dated, grid)
            day = keys.day_of(states)
            hearing = [
                states[links.state[day[links.state] >= since[links.neighbour]]]
                for _, links in index.links.heard(states)
            ]
            frontier = _lowered(since, np.concatenate([states[:0], *hearing]))
    # Whether a firm is a bank is read from its statements of all times.
    since[keys.owner_of(own)] = keys.ALWAYS
    return keys.day_of(observed) >= since[keys.owner_of(observed)]


def _touched(index: FactIndex, changes: Changes) -> tuple[Ints, Ints]:
    """The states from which on entities' own facts differ, and those from which on something
    differs that all their neighbours count: their relations, or whether they are persons.
    """

    def states(ids: pd.Series, dates: pd.Series | None = None) -> Ints:
        entity = index.snapshot.positions(ids)
        day = keys.ALWAYS if dates is None else keys.days(dates, keys.ALWAYS)
        return keys.pack(entity, day)[entity >= 0]

    own, counted = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for table, (went, came) in changes.items():
        for rows in (went, came):
            if table == "entities":
                own.append(states(rows["id"]))
            elif table == "statements":
                own.append(states(rows["id"], usable_from(rows)))
            elif table == "events":
                own.append(states(rows["id"], rows["date"]))
        if table == "entities":
            counted.append(states(_differing(went, came, ["id", "type"])["id"]))
        elif table == "relations":
            terms = ["source", "target", "type", "start", *MEASURES]
            started = _differing(went, came, terms)
            ended = _differing(went, came, [*terms, "end"]).dropna(subset="end")
            for side in ("source", "target"):
                counted += [
                    states(started[side], started["start"]),
                    states(ended[side], ended["end"]),
                ]
    return np.concatenate(own), _earliest(np.concatenate(counted))


def _differing(went: pd.DataFrame, came: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The values of these columns that did not come as often as they went."""
    signed = pd.concat([went[columns].assign(sign=-1), came[columns].assign(sign=1)])
    balance = signed.groupby(columns, dropna=False, as_index=False)["sign"].sum()
    return balance[balance["sign"] != 0]


def _earliest(states: Ints) -> Ints:
    states = np.sort(states)
    return states[keys.run_starts(keys.owner_of(states))]


def _lowered(since: Ints, states: Ints) -> Ints:
    """Bring `since` forward to these states, and return those that did so."""
    first = _earliest(states)
    first = first[keys.day_of(first) < since[keys.owner_of(first)]]
    since[keys.owner_of(first)] = keys.day_of(first)
    return first


def _states_between(starts: Ints, since: Ints, dated: Ints, grid: Ints) -> Ints:
    """Every state that a panel can hold of these entities, from their starts up to `since`."""
    first = _earliest(starts)
    first = first[keys.day_of(first) < since[keys.owner_of(first)]]
    entity = keys.owner_of(first)
    last = keys.pack(entity, since[entity])
    own = keys.spread(dated.searchsorted(first), dated.searchsorted(last))[1]
    which, day = keys.spread(*(grid.searchsorted(keys.day_of(ends)) for ends in (first, last)))
    return keys.distinct(np.concatenate([dated[own], keys.pack(entity[which], grid[day])]))
