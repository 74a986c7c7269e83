"""The peers of a firm that is not in the book, found on the scale of the firms that are.

Loading it would also move that scale, by as little as one more firm moves any quantile.
"""

from collections.abc import Mapping

import numpy as np

from knockon.gnn.temporal.edges import MARKS, WEIGHTS
from knockon.gnn.temporal.similarity import (
    CANDIDATES,
    Compared,
    Reports,
    comparable,
    embed,
    scale_of_era,
    weighed,
)
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.features import keys
from knockon.tabular.features.keys import Ints
from knockon.tabular.scaling import Scaler

Yardstick = Mapping[str, np.ndarray]
"""The `eras`, and for each of them the book's reports as points."""


def yardstick_of(snapshot: Snapshot, table: Compared) -> Yardstick:
    reports, eras = Reports(snapshot, table), []
    arrays: dict[str, np.ndarray] = {}
    for start, stop in reports.eras():
        columns, scaler = scale_of_era(reports, start)
        members = comparable(reports, reports.during(start, stop), columns)
        if len(members):
            points, noise = embed(reports, members, columns, scaler)
            era = {"columns": columns, **vars(scaler), "points": points, "noise": noise}
            era |= {name: getattr(reports, name)[members] for name in ("entity", "day", "stop")}
            era["norms"] = np.square(points).sum(axis=1)
            arrays |= {f"{start}.{name}": array for name, array in era.items()}
            eras.append((start, stop))
    return arrays | {"eras": np.array(eras, np.int64).reshape(-1, 2)}


def peers_of(
    firm: Snapshot, yardstick: Yardstick, table: Compared, nearest_too: bool
) -> tuple[Ints, np.ndarray]:
    """Each peer, with the day of the firm's report as its key, and [peers, WEIGHTS + MARKS]."""
    peers, weights = [np.empty(0, np.int64)], [np.empty((0, len(WEIGHTS + MARKS)))]
    own = Reports(firm, table)
    for start, stop in yardstick["eras"]:
        era = {
            name.removeprefix(f"{start}."): array
            for name, array in yardstick.items()
            if name.startswith(f"{start}.")
        }
        asking = comparable(
            own, np.flatnonzero((start <= own.day) & (own.day < stop)), era["columns"]
        )
        if not len(asking):
            continue
        embedded = embed(own, asking, era["columns"], Scaler(era["knots"], era["scores"]))
        for day, point, noise in zip(own.day[asking], *embedded, strict=True):
            if (near := _nearest(era, point, day)[None]).size:
                others = era["points"], era["noise"]
                kept, figures = weighed((point[None], noise[None]), others, near, nearest_too)
                peers.append(keys.pack(era["entity"][near[kept]], day))
                weights.append(figures.T)
    return np.concatenate(peers), np.concatenate(weights)


def _nearest(era: Yardstick, point: np.ndarray, day: int) -> Ints:
    """As in `search.nearest`, distances are exact, and of equally near points the first wins."""
    current = np.flatnonzero((era["day"] <= day) & (day < era["stop"]))
    distance = (era["norms"] - 2 * (era["points"] @ point))[current]
    if len(current) > CANDIDATES:
        close = distance <= np.partition(distance, CANDIDATES - 1)[CANDIDATES - 1]
        current, distance = current[close], distance[close]
    return current[np.argsort(distance, kind="stable")[:CANDIDATES]]
