"""Who controls whom, by voting its own shares and those of the firms that it controls."""

from collections import defaultdict

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from knockon.contagion.arrays import totals
from knockon.contagion.gaps import Gap
from knockon.contagion.network import Network

ROUNDING = 1e-9

Holdings = dict[int, list[tuple[int, float]]]


def stakes_of(network: Network) -> tuple[pd.DataFrame, list[Gap]]:
    """`owner`, `firm` and `share`, worked out where the relation gives none.

    An `amount` counts against the firm's `registered_capital`, or against all amounts in it if
    those are more. Owners with neither divide equally what the others leave.
    """
    own_shares = network.loops[network.loops["type"] == "owns"]
    own_shares = own_shares.dropna(subset=["share", "amount"], how="all")
    owns, size = pd.concat([network.of_type("owns"), own_shares]), network.size
    parents = consolidations(network).assign(share=1.0)
    overruled = owns["consolidates"] | owns["target"].isin(parents["target"])
    owns = pd.concat([owns[~overruled], parents], ignore_index=True)
    firm = owns["target"].to_numpy()
    registered = network.column("share_capital")[firm]
    capital = np.fmax(registered, totals(firm, owns["amount"], size)[firm])
    unshared = np.maximum(1 - totals(firm, owns["share"], size), 0)[firm]
    share = owns["share"].fillna((owns["amount"] / capital).clip(upper=unshared))
    share = share.mask(share.isna() & (owns["amount"] == 0), 0)
    silent = share.isna().to_numpy()
    left = np.maximum(1 - totals(firm, share, size), 0) / np.maximum(totals(firm, silent, size), 1)
    stakes = pd.DataFrame(
        {"owner": owns["source"], "firm": firm, "share": np.where(silent, left[firm], share)}
    )
    return stakes.groupby(["owner", "firm"], as_index=False).sum(), [
        Gap(
            "stake without a share",
            "Its owners with neither a share nor an amount are taken to hold the rest equally.",
            firm[silent],
        ),
        Gap(
            "no registered capital",
            "Its stakes are given as amounts, and the recorded owners are taken to be all of them.",
            firm[owns["share"].isna() & ~silent & np.isnan(registered)],
        ),
        Gap(
            "stakes exceed the whole",
            "Its owners' shares add up to more than 100%. They are used as given.",
            np.flatnonzero(totals(firm, owns["share"], size) > 1.01),
        ),
    ]


def consolidations(network: Network) -> pd.DataFrame:
    """The links by which a register shows control, without a share. A stated majority wins."""
    owns = network.of_type("owns")
    majority_held = owns["target"].isin(owns["target"][owns["share"] > 0.5])
    return owns[owns["consolidates"] & ~majority_held]


def control_links(stakes: pd.DataFrame, size: int, threshold: float) -> pd.DataFrame:
    """Each ultimate `controller`, a `firm` that it controls, and the `share` of votes it has there.

    Control needs more than `threshold` of the votes. A minority stake that a firm holds in itself,
    directly or through its own subsidiaries, does not vote.
    """
    holdings: Holdings = defaultdict(list)
    for owner, firm, share in zip(*(stakes[name].tolist() for name in stakes), strict=True):
        holdings[owner].append((firm, share))
    voting = _voting(stakes, holdings, size, threshold)
    majority = stakes[stakes["share"] / voting[stakes["firm"]] > threshold + ROUNDING]
    owners = majority["owner"].drop_duplicates()
    tops_first = owners.iloc[np.argsort(owners.isin(majority["firm"]).to_numpy(), kind="stable")]
    empires: dict[int, dict[int, float]] = {}
    subjects: set[int] = set()
    for owner in tops_first.tolist():
        if owner not in subjects:
            empires[owner], _ = _controlled(owner, holdings, voting, threshold)
            subjects.update(empires[owner])
    links = [
        (owner, firm, share)
        for owner, empire in empires.items()
        if owner not in subjects
        for firm, share in empire.items()
    ]
    kinds = {"controller": "int64", "firm": "int64", "share": "float64"}
    return pd.DataFrame(links, columns=list(kinds)).astype(kinds)


def _controlled(
    owner: int, holdings: Holdings, voting: np.ndarray, threshold: float
) -> tuple[dict[int, float], float]:
    """The owner's votes in each firm that it controls, and what those firms hold of the owner."""
    held: dict[int, float] = defaultdict(float)
    bloc, waiting = {owner}, [owner]
    while waiting:
        for firm, share in holdings.get(waiting.pop(), ()):
            held[firm] += share
            if firm not in bloc and held[firm] / voting[firm] > threshold + ROUNDING:
                bloc.add(firm)
                waiting.append(firm)
    return {firm: min(held[firm] / voting[firm], 1) for firm in bloc - {owner}}, held[owner]


def _voting(stakes: pd.DataFrame, holdings: Holdings, size: int, threshold: float) -> np.ndarray:
    """The share of each firm that has a vote."""
    graph = sparse.coo_array((stakes["share"], (stakes["owner"], stakes["firm"])), (size, size))
    _, cycle_of = connected_components(graph, connection="strong")
    everything, voting = np.ones(size), np.ones(size)
    in_cycle = (np.bincount(cycle_of)[cycle_of] > 1) | (graph.diagonal() > 0)
    for firm in np.flatnonzero(in_cycle).tolist():
        _, own_stake = _controlled(firm, holdings, everything, threshold)
        if own_stake <= threshold:
            voting[firm] -= own_stake
    return voting
