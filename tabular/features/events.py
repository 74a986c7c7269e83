"""What has happened to a firm so far: events by type, recency and detail."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from knockon.portfolio.codes import written
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind
from knockon.portfolio.timeline.observations import DEFAULT, EXIT
from knockon.tabular.features import keys
from knockon.tabular.features.categories import common_values
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.numbers import SpecialCodes, columns_of
from knockon.tabular.features.spelling import codes_of
from knockon.tabular.features.states import Columns, StateRows

MOST_VALUES = 12
RECENT_YEARS = (1, 3)


def endings(snapshot: Snapshot, types: tuple[str, ...] = (DEFAULT, EXIT)) -> Ints:
    """Dated defaults and exits, as sorted keys. Undated ones are outcomes, and never features."""
    events = snapshot.events
    events = events[events["type"].isin(types) & events["date"].notna()]
    day = keys.days(events["date"], keys.ALWAYS)
    return np.sort(keys.pack(snapshot.positions(events["id"]), day))


def ending_columns(states: StateRows) -> Columns:
    """Whether a firm has defaulted or exited. No labelled row has, but its neighbours may."""
    for name in (DEFAULT, EXIT):
        ended = endings(states.snapshot, (name,))
        day = keys.take(keys.day_of(ended), keys.latest(ended, states.keys), keys.ALWAYS)
        years_ago = keys.years_between(day, states.day)
        yield f"events.{name}.happened", years_ago >= 0
        yield f"events.{name}.last_1y", years_ago <= 1


class History:
    """The events other than defaults and exits, as sorted `keys`, and their `rows` in the table."""

    def __init__(self, snapshot: Snapshot) -> None:
        events = snapshot.events
        rows = np.flatnonzero(~events["type"].isin((DEFAULT, EXIT)))
        day = keys.days(events["date"], keys.ALWAYS)
        packed = keys.pack(snapshot.positions(events["id"]), day)[rows]
        order = np.argsort(packed, kind="stable")
        self.keys, self.rows = packed[order], rows[order]

    def known_to(self, states: StateRows) -> np.ndarray:
        """Which events any of these states knows."""
        last = keys.latest(states.keys, self.keys | keys.NEVER)
        return keys.take(states.day, last, -1) >= keys.day_of(self.keys)


class Events(BaseModel):
    types: list[str]
    details: dict[str, list[str]]
    """The common values of each category column."""
    special: SpecialCodes = SpecialCodes()

    @classmethod
    def fit(cls, train: StateRows) -> Self:
        history = History(train.snapshot)
        seen = history.known_to(train)
        rows, firms = history.rows[seen], keys.owner_of(history.keys[seen])
        details = columns_of(train.snapshot, "events", Kind.CATEGORY)
        numbers = columns_of(train.snapshot, "events", Kind.NUMBER).items()
        return cls(
            special=SpecialCodes.fit((name, column.to_numpy()[rows]) for name, column in numbers),
            types=common_values(train.snapshot.events["type"].iloc[rows], firms, MOST_VALUES),
            details={
                name: common_values(column.iloc[rows], firms, MOST_VALUES)
                for name, column in details.items()
            },
        )

    def columns(self, states: StateRows) -> Columns:
        snapshot, history = states.snapshot, History(states.snapshot)
        start, stop = keys.known(history.keys, states.keys)
        total = stop - start
        if len(self.types) != 1:
            yield "events.count", total
        types = codes_of(snapshot.events["type"], self.types, literal=True)[history.rows]
        for code, name in enumerate(self.types):
            yield from _recency(f"events.{name}", history.keys[types == code], states)

        def counted(name: str, marked: np.ndarray) -> Columns:
            so_far = np.concatenate([[0], np.cumsum(marked)])
            count = so_far[stop] - so_far[start]
            yield f"{name}.count", count
            yield f"{name}.share", count / np.where(total > 0, total, np.nan)

        for name, values in self.details.items():
            column = snapshot.events.get(name, pd.Series(dtype="str"))
            codes = keys.take(codes_of(column, values, states.literal), history.rows, -1)
            for code, value in enumerate(values):
                yield from counted(f"events.{name}={value}", codes == code)

        for name, column in columns_of(snapshot, "events", Kind.NUMBER).items():
            cells = column.to_numpy()[history.rows]
            yield from _summary(
                f"events.{name}", history, self.special.amounts(name, cells), states
            )
            for special in self.special.codes.get(name, ()):
                yield from counted(f"events.{name}={written(special)}", cells == special)


def _recency(name: str, events: Ints, states: StateRows) -> Columns:
    start, stop = keys.known(events, states.keys)
    yield f"{name}.count", stop - start
    last = keys.take(keys.day_of(events), np.where(stop > start, stop - 1, -1), keys.ALWAYS)
    yield f"{name}.years_ago", keys.years_between(last, states.day)
    for years in RECENT_YEARS:
        older = np.searchsorted(events, states.keys - round(years * keys.YEAR), side="right")
        yield f"{name}.last_{years}y", stop - older


def _summary(name: str, history: History, values: np.ndarray, states: StateRows) -> Columns:
    given = ~np.isnan(values)
    order = np.lexsort((values[given], history.keys[given]))
    events = history.keys[given][order]
    so_far = pd.Series(values[given][order]).groupby(keys.owner_of(events))
    last = keys.latest(events, states.keys)
    yield f"{name}.min", keys.take(so_far.cummin().to_numpy(), last)
    yield f"{name}.mean", keys.take((so_far.cumsum() / (so_far.cumcount() + 1)).to_numpy(), last)
    yield f"{name}.max", keys.take(so_far.cummax().to_numpy(), last)
