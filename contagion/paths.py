"""The strongest routes by which distress reaches a firm, leaves it, or runs to another."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers
from knockon.contagion.gaps import Gap
from knockon.contagion.hops import ASSUMED_STRENGTH, hops_of
from knockon.contagion.network import Network
from knockon.contagion.result import Result, records
from knockon.contagion.search import best_paths
from knockon.portfolio.errors import InputError

MOST_PATHS = 1000
MOST_HOPS = 10
TIE_BREAK = 1e-9
"""The most that a hop's weight is moved to settle ties, as a share of its strength."""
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
    """The table `hops` has a row for each hop of each path, in the direction that distress takes.

    A path's `score` is its source's PD times its hops' strengths, or the strengths alone without
    PDs. It ranks routes, and is no probability. Where two firms are joined in several ways, a path
    takes the strongest. Among equal scores the shorter path comes first, and then the one whose
    hops pass their bases by most.
    """
    ends = [end for end in (query.source, query.target) if end is not None]
    rows = network.rows_of(ends, "The query")
    source_pds, unrated = _source_pds(network, pds)
    inward = query.source is None
    tail, head = ("receiver", "sender") if inward else ("sender", "receiver")
    hops = _strongest(hops_of(network, query.assumed_strength), tail, head)
    prizes = source_pds if inward else np.ones(network.size)
    if len(rows) == 2:
        prizes = (np.arange(network.size) == rows[1]).astype(np.float64)
    found = best_paths(
        *(hops[column].to_numpy() for column in (tail, head, "weight")),
        start=rows[0],
        prizes=prizes,
        k=query.k,
        max_hops=query.max_hops,
    )
    routes = [edges[::-1] if inward else edges for edges in found.paths]
    taken = hops.iloc[[edge for edges in routes for edge in edges]].reset_index(drop=True)
    rank = np.repeat(np.arange(len(routes)) + 1, [len(edges) for edges in routes])
    origin = taken["sender"].groupby(rank).transform("first").to_numpy()
    names = network.entities["name"].array
    table = pd.DataFrame(
        {
            "rank": rank,
            "score": source_pds[origin] * taken["strength"].groupby(rank).transform("prod"),
            "source_pd": np.nan if pds is None else source_pds[origin],
            "hop": taken.groupby(rank).cumcount() + 1,
            "sender": network.ids_at(taken["sender"]),
            "receiver": network.ids_at(taken["receiver"]),
            **taken[HOP_COLUMNS],
            "sender_name": names[taken["sender"].to_numpy()],
            "receiver_name": names[taken["receiver"].to_numpy()],
        }
    )
    in_default = Gap(
        "already in default",
        "As the source of a path it is given a PD of 1.",
        [] if pds is None else origin[network.column("in_default")[origin]],
    )
    summary = {
        **vars(query),
        "ranked_by": "strength" if pds is None else "source PD × strength",
        "cut": found.cut,
        "paths": _described(table),
        **network.summary([*_gaps(taken, origin[unrated[origin]], query), in_default]),
    }
    return Result({"hops": table}, summary)


def _source_pds(network: Network, pds: pd.Series | None) -> tuple[Numbers, Mask]:
    """The weight of each firm as a source, and where that is the median for want of a PD."""
    if pds is None:
        return np.ones(network.size), np.zeros(network.size, bool)
    given = np.where(network.column("in_default"), 1, network.aligned(pds))
    performing = given[~network.column("in_default") & ~np.isnan(given)]
    typical = np.median(performing) if len(performing) else 1.0
    return np.where(np.isnan(given), typical, given), np.isnan(given)


def _strongest(hops: pd.DataFrame, tail: str, head: str) -> pd.DataFrame:
    """The strongest hop of each pair, sorted by `tail`, with the `weight` that ranks it."""
    least_base = TIE_BREAK * hops["at_risk"].max()
    times_base = (hops["at_risk"] / hops["base"].clip(lower=least_base)).fillna(1).clip(lower=1)
    handicap = TIE_BREAK * (1 + 1 / (1 + np.log(times_base))) / 2
    hops = hops.assign(weight=hops["strength"] * (1 - handicap))
    pair = hops[tail].to_numpy() << 32 | hops[head].to_numpy()
    order = np.lexsort((-hops["weight"].to_numpy(), pair))
    return hops.iloc[order[np.diff(pair[order], prepend=-1) != 0]]


def _described(table: pd.DataFrame) -> list[dict[str, Any]]:
    described: dict[int, dict[str, Any]] = {}
    for hop in records(table[["rank", "score", "source_pd", "sender", "receiver", *HOP_COLUMNS]]):
        head = {key: hop.pop(key) for key in ("rank", "score", "source_pd")}
        path = described.setdefault(head["rank"], {**head, "firms": [hop["sender"]], "hops": []})
        path["firms"].append(hop["receiver"])
        path["hops"].append(hop)
    return list(described.values())


def _gaps(taken: pd.DataFrame, unrated: np.ndarray, query: Query) -> list[Gap]:
    return [
        Gap(
            "relation without an amount",
            f"Each one that leads to this firm is given the strength {query.assumed_strength}.",
            taken["receiver"][taken["assumed"]],
        ),
        Gap(
            "no reported totals",
            "With no equity, revenue or costs to measure against, a hop's strength is its share of"
            " what the network records for this firm, which overstates it.",
            taken["receiver"][taken["basis"].str.startswith("known")],
        ),
        Gap("no PD", "As the source of a path it is given the median PD.", unrated),
    ]
