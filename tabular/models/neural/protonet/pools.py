"""The pools that episodes are drawn from. They differ as the books of later tasks will."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Examples
from knockon.tabular.features.signs import standard_name
from knockon.tabular.models.neural.protonet.settings import ProtoNetSettings
from knockon.tabular.models.neural.segments import Flags, bands, categories, segments
from knockon.tabular.panel import Panel

MOST_BANDS = 6
SIZES = ("total_assets", "revenue")
"""The first of these that the book has is a firm's size."""

Pool = list[NDArray[np.int64]]
"""Positions among the training rows: of survivors, and of failures."""


def pools_of(panel: Panel, train: Examples, settings: ProtoNetSettings) -> list[list[Pool]]:
    """The pools of each way to divide the rows. The first way leaves them whole.

    A pool must hold an episode, and a way must give two such pools.
    """
    cases = settings.shots + settings.queries
    ways = [[pool(train.labels)]]
    for way in _ways(panel, train, settings, cases):
        found = [pool(train.labels, rows) for rows in way]
        if len(found := [each for each in found if min(map(len, each)) >= cases]) > 1:
            ways.append(found)
    if settings.segment is not None and len(ways) == 1:
        raise _too_rare(settings.segment, panel, train, cases)
    return ways


def _too_rare(segment: str, panel: Panel, train: Examples, cases: int) -> InputError:
    values = segments(panel, train.states, segment)
    held = sorted([0, 0, *(min(map(len, pool(train.labels, rows))) for rows in values)])[-2]
    # The smallest episode has one support row and one query row of each class.
    lower = f"Lower shots and queries to {held} in all, or leave" if held > 1 else "Leave"
    return InputError(
        f"segment={segment} needs two values with {cases} failures and {cases} survivors each"
        f" among the training rows. {lower} segment out."
    )


def pool(labels: NDArray[np.int8], among: Flags | bool = True) -> Pool:
    return [np.flatnonzero(among & (labels == label)) for label in (0, 1)]


def _ways(
    panel: Panel, train: Examples, settings: ProtoNetSettings, cases: int
) -> Iterator[list[Flags]]:
    if settings.segment is not None:
        yield segments(panel, train.states, settings.segment)
    elif settings.pools:
        moment = panel.moment[train.states]
        time = np.where(np.isnat(moment), np.nan, moment.astype(np.int64))
        for values in (time, _size(panel, train)):
            yield _banded(values, train.labels == 1, cases)
        if "industry" in categories(panel):
            yield segments(panel, train.states, "industry")


def _banded(values: np.ndarray, failed: Flags, cases: int) -> list[Flags]:
    known = ~np.isnan(values)
    count = min(MOST_BANDS, (failed & known).sum() // cases)
    if count < 2:
        return []
    band = bands(values, failed & known, count)
    return [known & (band == number) for number in range(count)]


def _size(panel: Panel, train: Examples) -> np.ndarray:
    columns = {}
    for column, feature in enumerate(panel.features):
        family, _, item = feature.name.partition(".")
        if family in ("entities", "statements"):
            columns[standard_name(item)] = column
    for item in SIZES:
        if item in columns:
            return panel.values[train.states, columns[item]]
    return np.full(len(train.states), np.nan)
