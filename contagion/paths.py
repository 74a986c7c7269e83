"""The strongest routes by which distress reaches a firm, leaves it, or runs to another."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers, Positions
from knockon.contagion.gaps import Gap
from knockon.contagion.hops import ASSUMED_STRENGTH
from knockon.contagion.network import Network
from knockon.contagion.result import Result
from knockon.contagion.roster import Roster
from knockon.contagion.routes import Routes
from knockon.contagion.search import Found, Search, best_paths_between
from knockon.portfolio.errors import InputError

MOST_PATHS = 1000
MOST_HOPS = 10
HOP_COLUMNS = ["relation", "role", "amount", "at_risk", "base", "basis", "strength", "assumed"]


@dataclass(frozen=True, kw_only=True)
class Query:
    """Routes from `source`, routes to `target`, or with both the routes between them."""

    source: str | None = None
    target: str | None = None
    k: int = 10
    max_hops: int = 4
    assumed_strength: float = ASSUMED_STRENGTH

    def __post_init__(self) -> None:
        if self.source == self.target:
            raise InputError(
                "A path runs between two different firms. Name one, or two that differ."
            )
        if not 1 <= self.k <= MOST_PATHS:
            raise InputError(f"--top must be between 1 and {MOST_PATHS:,}, not {self.k}.")
        if not 1 <= self.max_hops <= MOST_HOPS:
            raise InputError(f"--max-hops must be between 1 and {MOST_HOPS}, not {self.max_hops}.")
        if not 0 <= self.assumed_strength <= 1:
            raise InputError(
                f"--assumed-strength must be between 0 and 1, not {self.assumed_strength}."
            )


def paths(network: Network, query: Query, pds: pd.Series | None = None) -> Result:
    """One query. See `Finder.paths`."""
    return Finder(Routes.of(network, query.assumed_strength), pds).paths(query)


class Finder:
    """Answers many queries on the same routes and PDs, each at the cost of its own paths."""

    def __init__(self, routes: Routes, pds: pd.Series | None = None) -> None:
        self.routes, self.has_pds = routes, pds is not None
        self._source_pds, self._unrated = _source_pds(routes, pds)
        self._inward = Search(routes.inward, self._source_pds)
        self._outward = Search(routes.outward, np.ones(routes.size))

    def paths(self, query: Query) -> Result:
        """The table `hops` has a row for each hop of each path, in the direction of distress.

        A path's `score` is its source's PD times its hops' strengths, or the strengths alone
        without PDs. It ranks routes, and is no probability. Where two firms are joined in several
        ways, a path takes the strongest. Among equal scores the shorter path comes first, and then
        the one whose hops pass their bases by most.
        """
        routes, found = self.routes, self._search(query)
        lengths = np.array([len(path) for path in found.paths], np.int64)
        rows = np.concatenate([lengths[:0], *found.paths])
        taken = {name: routes.hops[name].values.take(rows) for name in HOP_COLUMNS}
        senders, receivers = (routes.hops[end].to_numpy()[rows] for end in ("sender", "receiver"))
        path_of, firsts = np.repeat(np.arange(len(lengths)), lengths), lengths.cumsum() - lengths
        origin = senders[firsts][path_of]
        strengths = np.multiply.reduceat(taken["strength"], firsts)
        names = routes.entities["name"].array
        columns = {
            "rank": path_of + 1,
            "score": self._source_pds[origin] * strengths[path_of],
            "source_pd": np.where(self.has_pds, self._source_pds[origin], np.nan),
            "hop": np.arange(len(rows)) - firsts[path_of] + 1,
            "sender": routes.ids_at(senders),
            "receiver": routes.ids_at(receivers),
            **taken,
            "sender_name": names.take(senders),
            "receiver_name": names.take(receivers),
        }
        gaps = _gaps(taken, receivers, origin[self._unrated[origin]], query)
        in_default = Gap(
            "already in default",
            "As the source of a path it is given a PD of 1.",
            origin[routes.column("in_default")[origin] & self.has_pds],
        )
        summary = {
            **vars(query),
            "ranked_by": "source PD × strength" if self.has_pds else "strength",
            "cut": found.cut,
            "paths": _described(columns),
            **routes.summary([*gaps, in_default]),
        }
        return Result({"hops": pd.DataFrame(columns)}, summary)

    def _search(self, query: Query) -> Found:
        """Paths as rows of the routes' `hops`, from sender to receiver."""
        routes, limits = self.routes, (query.k, query.max_hops)
        named = [end for end in (query.source, query.target) if end is not None]
        start, *other = routes.rows_of(named, "The query")
        if other:
            edges = routes.outward, routes.inward, routes.turned
            return best_paths_between(*edges, (start, other[0]), routes.size, *limits)
        if query.source is not None:
            return self._outward.best_paths(start, *limits)
        found = self._inward.best_paths(start, *limits)
        return Found([routes.turned[path[::-1]] for path in found.paths], found.cut)


def _source_pds(network: Roster, pds: pd.Series | None) -> tuple[Numbers, Mask]:
    """The weight of each firm as a source, and where that is the median for want of a PD."""
    if pds is None:
        return np.ones(network.size), np.zeros(network.size, bool)
    given = np.where(network.column("in_default"), 1, network.aligned(pds))
    performing = given[~network.column("in_default") & ~np.isnan(given)]
    typical = np.median(performing) if len(performing) else 1.0
    return np.where(np.isnan(given), typical, given), np.isnan(given)


def _described(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    names = ["rank", "score", "source_pd", "sender", "receiver", *HOP_COLUMNS]
    described: dict[int, dict[str, Any]] = {}
    for row in zip(*(columns[name].tolist() for name in names), strict=True):
        hop: dict[str, Any] = {
            name: None if pd.isna(cell) else cell for name, cell in zip(names, row, strict=True)
        }
        head = {key: hop.pop(key) for key in ("rank", "score", "source_pd")}
        path = described.setdefault(head["rank"], {**head, "firms": [hop["sender"]], "hops": []})
        path["firms"].append(hop["receiver"])
        path["hops"].append(hop)
    return list(described.values())


def _gaps(
    taken: Mapping[str, Any], receivers: Positions, unrated: Positions, query: Query
) -> list[Gap]:
    return [
        Gap(
            "relation without an amount",
            f"Each one that leads to this firm is given the strength {query.assumed_strength}.",
            receivers[taken["assumed"]],
        ),
        Gap(
            "no reported totals",
            "With no equity, revenue or costs to measure against, a hop's strength is its share of"
            " what the network records for this firm, which overstates it.",
            receivers[[basis.startswith("known") for basis in taken["basis"].tolist()]],
        ),
        Gap("no PD", "As the source of a path it is given the median PD.", unrated),
    ]
