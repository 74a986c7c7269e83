"""The days that a portfolio speaks of. A stray date moves none of them, and none is after the load.

A snapshot that was cut at a moment speaks of that moment alone. One that was pulled from the store
brings its revision's days along, so that a subgraph has the same ones as the whole.
"""

import numpy as np
import pandas as pd

from knockon.portfolio.snapshot import Days, Snapshot
from knockon.portfolio.sources.marks import own_rows
from knockon.portfolio.tables import among
from knockon.portfolio.timeline.asof import moments_of, usable_from

BULK_SHARE = 0.05
"""A month is part of the bulk if it has this share of the busiest month's firms, and at least 2."""
LONGEST_GAP = np.timedelta64(364, "D")
"""After the bulk, a date that follows a longer silence is a stray, such as a mistyped year."""
TIME_ZONES = pd.Timedelta(days=1)
"""A user's today may be the store's tomorrow."""


def record_end(snapshot: Snapshot) -> pd.Timestamp | None:
    """How far outcomes are known: the end of the last month with the bulk of any table's facts."""
    return days_of(snapshot).record_end


def result_day(snapshot: Snapshot) -> pd.Timestamp | None:
    """The day of a result: when the newest statement, event or label became known."""
    return days_of(snapshot).result


def relations_day(snapshot: Snapshot) -> pd.Timestamp | None:
    """The day on which relations are read: the result's, unless they are kept further than that."""
    return days_of(snapshot).relations


def days_of(snapshot: Snapshot) -> Days:
    if snapshot.moment is not None:
        return Days(snapshot.moment, snapshot.moment, snapshot.moment)
    if snapshot.days is not None:
        return snapshot.days
    tables = _dated_tables(snapshot, snapshot.statements, snapshot.events)
    relations = snapshot.relations
    starts = _facts(snapshot, relations["target"], relations["start"], relations["start"])
    if (bulk := _end_of_bulk(tables)) is None:
        tape = _end_of_bulk([starts])
        has_dates = relations[["start", "end"]].notna().any(axis=None)
        day = _followed(tape, [starts]) if tape else snapshot.loaded if has_dates else None
        return Days(day, day, day)
    result = _followed(bulk, tables)
    kept_until = max(result, _last_busy_day(starts) or result)
    bulk = min(bulk, _end_of_own_record(snapshot) or bulk)
    end = min(bulk + pd.offsets.MonthEnd(0), max(bulk, snapshot.loaded))
    return Days(end, result, _followed(kept_until, [starts]))


def _dated_tables(
    snapshot: Snapshot, statements: pd.DataFrame, events: pd.DataFrame
) -> list[pd.DataFrame]:
    labels = snapshot.labels
    labelled = statements[["id", "date", "available"]][among(statements["id"], labels["id"])]
    return [
        _facts(snapshot, statements["id"], statements["date"], usable_from(statements)),
        _facts(snapshot, events["id"], events["date"], events["date"]),
        _facts(snapshot, labels["id"], labels["date"], moments_of(labels, labelled)),
    ]


def _end_of_own_record(snapshot: Snapshot) -> pd.Timestamp | None:
    """A register's later statements say nothing of how far the user has recorded outcomes."""
    own, events = own_rows(snapshot.statements), snapshot.events
    if len(own) == len(snapshot.statements):
        return None
    outcomes = events if len(own) else events[events["type"] == "default"]
    return _end_of_bulk(_dated_tables(snapshot, own, outcomes))


def _facts(snapshot: Snapshot, ids: pd.Series, dates: pd.Series, known: pd.Series) -> pd.DataFrame:
    """`firm` and `day` of what has happened. Whatever was loaded was known by then."""
    happened = (dates <= snapshot.loaded + TIME_ZONES).to_numpy()
    day = known.mask(known > snapshot.loaded, dates.clip(lower=snapshot.loaded))
    return pd.DataFrame({"firm": ids.array[happened], "day": day.to_numpy()[happened]})


def in_bulk(firms: pd.Series, days: pd.Series) -> pd.Series:
    """Those of the `days` that lie in a month of the bulk."""
    month = days.to_numpy().astype("datetime64[M]").astype(np.int64)
    counts = firms.groupby(month).nunique()
    return days[np.isin(month, counts.index[counts >= max(2, BULK_SHARE * counts.max())])]


def _last_busy_day(facts: pd.DataFrame) -> pd.Timestamp | None:
    busy = in_bulk(facts["firm"], facts["day"])
    return busy.max() if len(busy) else None


def _end_of_bulk(tables: list[pd.DataFrame]) -> pd.Timestamp | None:
    """Without a bulk in the first table, it is the last day that two firms have reached."""
    days = [_last_busy_day(each) for each in tables]
    busy = max(filter(None, days), default=None)
    if days[0]:
        return busy
    facts = pd.concat(tables)
    if busy:
        facts = facts[facts["day"] <= _followed(busy, tables)]
    reached = facts.groupby("firm")["day"].max().nlargest(2)
    return reached.iloc[-1] if len(reached) else None


def _followed(day: pd.Timestamp, tables: list[pd.DataFrame]) -> pd.Timestamp:
    """The last of the days that follow `day` without a long gap."""
    later = [facts["day"][facts["day"] > day].to_numpy("datetime64[s]") for facts in tables]
    days = np.unique(np.concatenate([[day.to_datetime64()], *later], dtype="datetime64[s]"))
    gaps = np.flatnonzero(np.diff(days) > LONGEST_GAP)
    return pd.Timestamp(days[gaps[0] if len(gaps) else -1])
