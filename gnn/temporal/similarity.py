"""Each firm's peers on each day that it published, from the statements known by that day.

A *report* is a firm on a day when its newest statement changed: a new period, or a restatement
of the newest. It is linked to the most similar of the other firms' reports that were current then.
The edges of a day are a function of the statements published up to it, and of nothing else.

A book without statements is compared on its entities' numbers: one undated report for each.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.gnn.temporal.decomposition import multiscale, trailing
from knockon.gnn.temporal.edges import MARKS, METHOD, WEIGHTS
from knockon.gnn.temporal.search import MOST_DIMENSIONS, Points, nearest, on_grid
from knockon.portfolio.periods import YEAR, months_of
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind
from knockon.portfolio.timeline.asof import usable_from
from knockon.portfolio.timeline.observations import STALE_MONTHS
from knockon.tabular.features import keys
from knockon.tabular.features.filings import Filings
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.numbers import LARGEST, columns_of, on_yearly_footing
from knockon.tabular.features.ratios import ratios
from knockon.tabular.scaling import Scaler

PEERS = 8
CANDIDATES = 32
"""The nearest reports, among which those of the highest corrected weight become peers."""
WINDOW = 12
"""The statements that are decomposed: twelve years of them."""
BALANCE = 0.5
"""α: the share of the plain kernel in a weight. The rest is its expectation under noise."""
BANDWIDTH = 0.25
"""σ² for each indicator. Two firms taken at random then have a kernel of about exp(-4)."""
PRIOR_NOISE = 0.1
"""The noise variance of an indicator without a past. A missing one has the full variance, 1."""
REDUNDANT = 0.9
"""An indicator is left out if it correlates this much with one that is already in."""
LEAST_COVERAGE = 0.2
RESCALE_DAYS, RESCALE_GROWTH = 365, 1.5
SIZE = "total_assets"
QUERIES_AT_ONCE = 128

Compared = Literal["statements", "entities"]


def similarity_edges(
    snapshot: Snapshot,
    after: pd.Timestamp | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    table: Compared = "statements",
    nearest_too: bool = False,
) -> pd.DataFrame:
    """The edges of the days later than `after`, sorted by `as_of`, `source` and `target`.

    `target` is a peer of `source`, whose statement of that `date` was published on `as_of`.
    `kernel`, `weight` and `uncertainty` are those of `edge_weights`. In a subgraph, only the
    selected firms are compared: who else is in it depends on later relations.

    With `nearest_too`, the peers that would be chosen without the correction are listed as well,
    and the `MARKS` tell the two kinds apart.
    """
    reports = Reports(snapshot, table)
    first = keys.ALWAYS if after is None else keys.days(pd.Series([after]), keys.ALWAYS)[0] + 1
    eras = [(start, stop) for start, stop in reports.eras() if stop > first]
    found = [(np.empty((2, 0), np.int64), np.empty((len(WEIGHTS + MARKS), 0)))]
    for done, (start, stop) in enumerate(eras):
        progress(done, len(eras))
        found += _edges_of_era(reports, start, max(start, first), stop, nearest_too)
    (source, target), figures = map(np.hstack, zip(*found, strict=True))
    columns = dict(zip(WEIGHTS + MARKS, figures, strict=True))
    order = np.lexsort((target, source, reports.day[source]))
    source, ids = source[order], snapshot.entities["id"].array
    day = reports.day[source]
    return pd.DataFrame(
        {
            "source": ids.take(reports.entity[source]),
            "target": ids.take(reports.entity[target[order]]),
            "date": keys.dates(reports.date[source]),
            "as_of": keys.dates(np.where(day == keys.ALWAYS, keys.UNDATED, day)),
            **{name: columns[name][order] for name in ("weight", "kernel", "uncertainty")},
            **{name: columns[name][order] > 0 for name in MARKS if nearest_too},
        }
    )


def fingerprints(snapshot: Snapshot) -> pd.Series:
    """For each day of publication, a hash of all that the edges up to that day are made from."""
    statements = snapshot.statements
    day = usable_from(statements)
    identity = statements[["id", "date"]].assign(day=day, method=METHOD)
    hashes = pd.util.hash_pandas_object(identity, index=False).to_numpy(copy=True)
    months = pd.Series(months_of(statements))
    lengths = {"(months)": months.where(months != YEAR)}
    for name, column in (columns_of(snapshot, "statements", Kind.NUMBER) | lengths).items():
        salt = pd.util.hash_array(np.array([name], dtype=object))
        cells = pd.util.hash_array(pd.util.hash_array(column.to_numpy()) ^ salt)
        hashes += cells * column.notna().to_numpy()
    return pd.Series(pd.util.hash_array(hashes).view(np.int64)).groupby(day).sum().cumsum()


def edge_weights(difference: np.ndarray, noise: np.ndarray) -> NDArray[np.float64]:
    """[3, pairs] The kernel A, the weight αA + (1 - α)E[A], and A's standard deviation.

    A = exp(-|δ|² / 2σ²) for the `difference` δ [pairs, indicators]. Under δ + ε, where ε is normal
    with the variances `noise`, E[A] = Π (1 + s/σ²)^-½ · exp(-δ² / 2(σ² + s)) over indicators.
    A² is the kernel of bandwidth σ²/2, which gives the second moment.
    """
    squares, variance = np.square(difference, dtype=np.float64), BANDWIDTH * difference.shape[1]

    def expected(bandwidth: float) -> np.ndarray:
        terms = np.log1p(noise / bandwidth, dtype=np.float64) + squares / (bandwidth + noise)
        return np.exp(-terms.sum(axis=1) / 2)

    kernel, mean = np.exp(-squares.sum(axis=1) / (2 * variance)), expected(variance)
    spread = np.sqrt(np.maximum(expected(variance / 2) - mean**2, 0))
    return np.stack([kernel, BALANCE * kernel + (1 - BALANCE) * mean, spread]).round(6)


def weighed(
    asking: tuple[Points, Points], others: tuple[Points, Points], near: Ints, nearest_too: bool
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Which of the `near` ones of the `others` are peers, and their [WEIGHTS + MARKS, peers].

    Both are points with their noise. `near` is [asking, candidates], nearest first, then -1.
    """
    (point, noise), (points, noises) = asking, others
    difference, variance = point[:, None] - points[near], noise[:, None] + noises[near]
    figures = edge_weights(*(each.reshape(near.size, -1) for each in (difference, variance)))
    figures = figures.reshape(len(WEIGHTS), *near.shape)
    weight = np.where(near >= 0, figures[WEIGHTS.index("weight")], -1)
    chosen = (-weight).argsort(axis=1, kind="stable").argsort(axis=1) < PEERS
    nearest = np.broadcast_to(nearest_too & (np.arange(near.shape[1]) < PEERS), near.shape)
    kept = (chosen | nearest) & (near >= 0)
    return kept, np.vstack([figures[:, kept], chosen[kept], nearest[kept]])


class Reports:
    """All reports, by firm and day. Each is current from its `day` until the day before `stop`."""

    def __init__(self, snapshot: Snapshot, table: Compared = "statements") -> None:
        (self._of_statements if table == "statements" else self._of_entities)(snapshot)

    def _of_statements(self, snapshot: Snapshot) -> None:
        filings = Filings(snapshot)
        states = keys.distinct(filings.publications)
        if snapshot.focus is not None:
            states = states[np.isin(keys.owner_of(states), snapshot.positions(snapshot.focus))]
        rows = filings.latest(states)
        changed = keys.run_starts(rows)
        states, rows = states[changed], rows[changed]

        self.entity, self.day = keys.owner_of(states), keys.day_of(states)
        self.date = filings.dates[rows]
        before = filings.previous(states)
        self.previous = np.where(before >= 0, np.searchsorted(states, before), -1)
        stale = snapshot.statements["date"].iloc[rows] + pd.DateOffset(months=STALE_MONTHS)
        self.stop = keys.days(stale, keys.NEVER)
        followed = np.flatnonzero(self.entity[1:] == self.entity[:-1])
        self.stop[followed] = np.minimum(self.stop[followed], self.day[followed + 1])
        self.values = _indicators(snapshot, "statements", rows, filings.to_year[rows])

    def _of_entities(self, snapshot: Snapshot) -> None:
        ids = snapshot.entities["id"] if snapshot.focus is None else snapshot.focus
        self.entity = np.sort(snapshot.positions(ids)).astype(np.int64)
        self.day, self.date, self.previous, self.stop = (
            np.full(len(ids), value) for value in (keys.ALWAYS, keys.UNDATED, -1, keys.NEVER)
        )
        self.values = _indicators(snapshot, "entities", self.entity, np.ones(len(ids)))

    def eras(self) -> Iterator[tuple[int, int]]:
        """Spans of days that share a scale. It is renewed yearly, and while the record is young."""
        days, counts = np.unique(self.day, return_counts=True)
        starts: list[int] = []
        known_then = 0
        for day, known in zip(days.tolist(), counts.cumsum(), strict=True):
            if known >= RESCALE_GROWTH * known_then or day >= starts[-1] + RESCALE_DAYS:
                starts.append(day)
                known_then = known
        return pairwise([*starts, keys.NEVER])

    def during(self, start: int, stop: int) -> Ints:
        """The reports that were published or current on any of these days."""
        return np.flatnonzero((self.day < stop) & ((self.stop > start) | (self.day >= start)))


def _indicators(snapshot: Snapshot, table: Compared, rows: Ints, to_year: np.ndarray) -> Points:
    """[rows, indicators] Size, the standard ratios, then every other number of the table."""
    numbers = {
        name: column.to_numpy()[rows].clip(-LARGEST, LARGEST)
        for name, column in columns_of(snapshot, table, Kind.NUMBER).items()
    }
    numbers = on_yearly_footing(numbers, to_year)
    columns = [column.clip(-LARGEST, LARGEST) for _, column in ratios(numbers)]
    columns = [numbers.pop(SIZE, np.full(len(rows), np.nan)), *columns, *numbers.values()]
    return np.stack(columns, axis=1, dtype=np.float32)


def scale_of_era(reports: Reports, start: int) -> tuple[Ints, Scaler]:
    """The indicators that are compared in the era that began on `start`, and their scale."""
    reference = reports.values[reports.during(start, start + 1)]
    columns = _telling(reference)
    return columns, Scaler.fit(reference[:, columns])


def comparable(reports: Reports, members: Ints, columns: Ints) -> Ints:
    return members[~np.isnan(reports.values[members][:, columns]).all(axis=1)]


def _edges_of_era(
    reports: Reports, start: int, first: int, stop: int, nearest_too: bool
) -> Iterator[tuple[Ints, NDArray[np.float64]]]:
    """Pairs of reports and their weights, from day `first` of the era that began on `start`."""
    columns, scaler = scale_of_era(reports, start)
    members = comparable(reports, reports.during(first, stop), columns)
    if not len(members):
        return
    points, noise = embed(reports, members, columns, scaler)
    day = reports.day[members]
    queries = np.flatnonzero(day >= first)
    candidates = nearest(points, day, reports.stop[members], queries, CANDIDATES)
    for low in range(0, len(queries), QUERIES_AT_ONCE):
        asking, near = (each[low : low + QUERIES_AT_ONCE] for each in (queries, candidates))
        kept, figures = weighed((points[asking], noise[asking]), (points, noise), near, nearest_too)
        yield members[np.stack([asking[kept.nonzero()[0]], near[kept]])], figures


def _telling(reference: NDArray[np.float32]) -> Ints:
    """The indicators that enough firms report, that vary, and that repeat no earlier one."""
    covered = np.flatnonzero((~np.isnan(reference)).mean(axis=0) >= LEAST_COVERAGE)
    varying = covered[np.nanmin(reference[:, covered], 0) < np.nanmax(reference[:, covered], 0)]
    if len(varying) < 2:
        return varying
    values = reference[:, varying]
    scores = np.nan_to_num(Scaler.fit(values).transform(values))
    repeats = np.abs(np.corrcoef(scores, rowvar=False)) >= REDUNDANT
    kept: list[int] = []
    for column in range(len(varying)):
        if not repeats[column, kept].any():
            kept.append(column)
    return varying[kept[:MOST_DIMENSIONS]]


def embed(reports: Reports, members: Ints, columns: Ints, scaler: Scaler) -> tuple[Points, Points]:
    """Each member's multiscale indicators, and the variance of their noise.

    The noise is half the mean squared step between the window's statements (von Neumann's
    estimate), with `PRIOR_NOISE` counted as one more step.
    """
    windows = trailing(reports.previous, members, WINDOW)
    needed = keys.distinct(windows[windows >= 0])
    windows = np.where(windows >= 0, np.searchsorted(needed, windows), -1)
    scaled = scaler.transform(reports.values[needed[:, None], columns])
    points = multiscale(scaled, windows)
    total, count = np.full_like(points, PRIOR_NOISE), np.ones_like(points)
    for earlier, later in pairwise(windows.T):
        steps = scaled[later] - scaled[earlier]
        seen = ~np.isnan(steps) & (earlier >= 0)[:, None]
        total += np.where(seen, steps**2 / 2, 0)
        count += seen
    return on_grid(np.nan_to_num(points)), np.where(np.isnan(points), 1, total / count)
