"""Each firm's peers on each day that it published, from the statements known by that day.

A *report* is a firm on a day when its newest statement changed: a new period, or a restatement
of the newest. It is linked to the nearest of the other firms' reports that were current then.
The edges of a day are a function of the statements published up to it, and of nothing else.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.gnn.temporal.decomposition import multiscale, trailing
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

METHOD = 1
"""Raise this with any change to the edges, so that stored ones are rebuilt."""
PEERS = 8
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
PAIRS_AT_ONCE = 65_536


def similarity_edges(
    snapshot: Snapshot,
    after: pd.Timestamp | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> pd.DataFrame:
    """The edges of the days later than `after`, sorted by `as_of`, `source` and `target`.

    `target` is a peer of `source`, whose statement of that `date` was published on `as_of`.
    `kernel`, `weight` and `uncertainty` are those of `edge_weights`. In a subgraph, only the
    selected firms are compared: who else is in it depends on later relations.
    """
    reports = Reports(snapshot)
    first = keys.ALWAYS if after is None else keys.days(pd.Series([after]), keys.ALWAYS)[0] + 1
    eras = [(start, stop) for start, stop in reports.eras() if stop > first]
    found = [(np.empty((2, 0), np.int64), np.empty((3, 0)))]
    for done, (start, stop) in enumerate(eras):
        progress(done, len(eras))
        found += _edges_of_era(reports, start, max(start, first), stop)
    (source, target), (kernel, weight, uncertainty) = map(np.hstack, zip(*found, strict=True))
    order = np.lexsort((target, source, reports.day[source]))
    source, ids = source[order], snapshot.entities["id"].array
    return pd.DataFrame(
        {
            "source": ids.take(reports.entity[source]),
            "target": ids.take(reports.entity[target[order]]),
            "date": keys.dates(reports.date[source]),
            "as_of": keys.dates(reports.day[source]),
            "weight": weight[order],
            "kernel": kernel[order],
            "uncertainty": uncertainty[order],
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


class Reports:
    """All reports, by firm and day. Each is current from its `day` until the day before `stop`."""

    def __init__(self, snapshot: Snapshot) -> None:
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
        self.values = _indicators(snapshot, rows, filings.to_year[rows])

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


def _indicators(snapshot: Snapshot, rows: Ints, to_year: np.ndarray) -> NDArray[np.float32]:
    """[rows, indicators] Size, the standard ratios, then every other number of the statements."""
    numbers = {
        name: column.to_numpy()[rows].clip(-LARGEST, LARGEST)
        for name, column in columns_of(snapshot, "statements", Kind.NUMBER).items()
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
    reports: Reports, start: int, first: int, stop: int
) -> Iterator[tuple[Ints, NDArray[np.float64]]]:
    """Pairs of reports and their weights, from day `first` of the era that began on `start`."""
    columns, scaler = scale_of_era(reports, start)
    members = comparable(reports, reports.during(first, stop), columns)
    if not len(members):
        return
    points, noise = embed(reports, members, columns, scaler)
    day = reports.day[members]
    queries = np.flatnonzero(day >= first)
    peers = nearest(points, day, reports.stop[members], queries, PEERS)
    pairs = np.stack([np.repeat(queries, PEERS), peers.ravel()])[:, peers.ravel() >= 0]
    for low in range(0, pairs.shape[1], PAIRS_AT_ONCE):
        one, other = batch = pairs[:, low : low + PAIRS_AT_ONCE]
        yield members[batch], edge_weights(points[one] - points[other], noise[one] + noise[other])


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
