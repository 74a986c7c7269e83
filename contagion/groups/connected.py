"""Clients that make up a single risk, and each lender's exposure to them against its capital.

Who is in which group: a head, and all that its failure would reach along the links.

A link has a direction. A firm that depends on two unrelated clients is in the group of each, and
does not make them one risk.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from knockon.contagion.arrays import Numbers, Positions, spans, totals
from knockon.contagion.gaps import Gap
from knockon.contagion.groups.circles import circles_of
from knockon.contagion.groups.control import ROUNDING, consolidations, control_links, stakes_of
from knockon.contagion.groups.dependence import dependence_links
from knockon.contagion.network import Network
from knockon.contagion.result import LEADERS, Result, records
from knockon.portfolio.errors import InputError
from knockon.portfolio.tables import has_type


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The shares of votes and of capital to be passed, and of revenue or costs to be reached."""

    control: float = 0.5
    dependence: float = 0.5
    limit: float = 0.25

    def __post_init__(self) -> None:
        for option, value in vars(self).items():
            if not 0 <= value <= 1:
                raise InputError(
                    f"--{option} must be between 0 and 1, not {value}. Write 25% as 0.25."
                )
            # The page takes per cent, so these must read rightly in either unit.
            if value == 0:
                raise InputError(f"--{option} must be more than 0.")
            if option == "control" and value == 1:
                raise InputError("--control must be less than all of the votes.")


def groups(network: Network, thresholds: Thresholds) -> Result:
    """Gives the tables `members`, `exposures`, `links` and `circles`.

    A group goes by the id of its head, and a firm has a row in `members` for each that it is in.
    In `exposures`, a client outside any group counts as a group of one.
    """
    stakes, control_gaps = stakes_of(network)
    control = control_links(stakes, network.size, thresholds.control)
    dependence, dependence_gaps = dependence_links(network, thresholds.dependence)
    stated = control["share"].mask(control["firm"].isin(consolidations(network)["target"]))
    links = pd.concat(
        [
            control.rename(columns={"controller": "counterparty"}).assign(
                basis="control", share=stated
            ),
            dependence,
        ],
        ignore_index=True,
    )
    belonging = memberships(links, network.column("assets"))
    exposures, exposure_gaps = exposures_of(network, belonging, thresholds.limit)
    circles, web_of, cut = circles_of(network)
    gaps = [*control_gaps, *dependence_gaps, *exposure_gaps]
    controller = np.full(network.size, -1)
    by_votes = control.sort_values("share", kind="stable")
    controller[by_votes["firm"]] = by_votes["controller"]
    grouped = belonging["size"] > 1
    shown = belonging[grouped | (web_of[belonging["member"]] > 0)]
    rows = shown["member"].to_numpy()
    members = pd.DataFrame(
        {
            "id": network.ids_at(rows),
            "group": network.ids_at(shown["group"].where(shown["size"] > 1, -1)),
            "group_size": shown["size"].to_numpy(),
            "controller": network.ids_at(controller[rows]),
            "guarantee_web": pd.arrays.IntegerArray(web_of[rows], web_of[rows] == 0),
            "name": network.entities["name"].array[rows],
            "note": network.notes(gaps).array[rows],
        }
    ).sort_values(["group_size", "group", "id"], ascending=[False, True, True], ignore_index=True)
    within = links.merge(belonging, left_on="counterparty", right_on="member")
    named_links = pd.DataFrame(
        {
            "group": network.ids_at(within["group"]),
            "id": network.ids_at(within["firm"]),
            "counterparty": network.ids_at(within["counterparty"]),
            **within[["basis", "share"]],
        }
    ).sort_values(["group", "id", "counterparty", "basis"], ignore_index=True)
    largest = members.dropna(subset="group").drop_duplicates("group")[["group", "group_size"]]
    summary = {
        **vars(thresholds),
        "groups": len(largest),
        "grouped_entities": belonging["member"][grouped].nunique(),
        "control_links": len(control),
        "dependence_links": len(dependence),
        "breaches": int(exposures["breach"].sum()),
        "mutual_guarantees": int((circles["length"] == 2).sum()),
        "longer_circles": int((circles["length"] > 2).sum()),
        "circles_cut": cut,
        "largest_groups": records(largest.head(LEADERS)),
        "largest_exposures": records(exposures.head(LEADERS)),
        "largest_circles": records(circles.sort_values("amount", ascending=False).head(LEADERS)),
        **network.summary(gaps),
    }
    tables = {"members": members, "exposures": exposures, "links": named_links, "circles": circles}
    return Result(tables, summary)


def memberships(links: pd.DataFrame, assets: Numbers) -> pd.DataFrame:
    """Each `member` with each `group` that it is in, by its head, and that group's `size`.

    A head is tied to nobody, so a firm without links heads a group of one. Of firms that are tied
    only to each other, it is the one with most others tied to it, then the largest.
    """
    size = len(assets)
    firm, counterparty = (links[end].to_numpy(np.int64) for end in ("firm", "counterparty"))
    ones = np.ones(len(firm))
    graph = sparse.coo_array((ones, (firm, counterparty)), (size, size))
    _, circle_of = connected_components(graph, connection="strong")
    order = np.lexsort((-np.nan_to_num(assets), -totals(counterparty, ones, size), circle_of))
    leader = order[np.diff(circle_of[order], prepend=-1) != 0][circle_of]
    across = leader[firm] != leader[counterparty]
    above, below = leader[counterparty][across], leader[firm][across]
    head, reached = _reach(np.setdiff1d(leader, below), above, below, size)
    circles = pd.DataFrame({"member": np.arange(size), "leader": leader})
    pairs = circles.merge(pd.DataFrame({"group": head, "leader": reached})).drop(columns="leader")
    return pairs.assign(size=np.bincount(pairs["group"])[pairs["group"]])


def _reach(
    heads: Positions, above: Positions, below: Positions, size: int
) -> tuple[Positions, Positions]:
    """Each head with itself and with all below it, along edges that form no cycle."""
    below = below[np.argsort(above)]
    first, last = spans(above, size)
    found = [heads * size + heads]
    while len(found[-1]):
        head, node = np.divmod(found[-1], size)
        counts = last[node] - first[node]
        edges = np.repeat(last[node] - counts.cumsum(), counts) + np.arange(counts.sum())
        found.append(np.unique(np.repeat(head, counts) * size + below[edges]))
    return np.divmod(np.unique(np.concatenate(found)), size)


def exposures_of(
    network: Network, memberships: pd.DataFrame, limit: float
) -> tuple[pd.DataFrame, list[Gap]]:
    """A client in several groups counts in full towards each."""
    claims = _claims(network, memberships)
    sums = (
        claims.assign(unsized=claims["amount"].isna())
        .groupby(["creditor", "group"], as_index=False)
        .agg(
            size=("size", "first"),
            clients=("member", "nunique"),
            exposure=("amount", "sum"),
            unsized=("unsized", "sum"),
            claims=("unsized", "size"),
        )
    )
    exposure = sums["exposure"].where(sums["unsized"] < sums["claims"])
    capital = network.column("equity")[sums["creditor"]]
    over = (exposure > (limit + ROUNDING) * np.maximum(capital, 0)).to_numpy()
    undecided = ~over & (np.isnan(capital) | (sums["unsized"] > 0).to_numpy())
    table = pd.DataFrame(
        {
            "lender": network.ids_at(sums["creditor"]),
            "group": network.ids_at(sums["group"]),
            "group_size": sums["size"],
            "clients": sums["clients"],
            "exposure": exposure,
            "capital": capital,
            "share_of_capital": exposure / np.where(capital > 0, capital, np.nan),
            "breach": pd.arrays.BooleanArray(over.copy(), undecided),
            "without_amount": sums["unsized"],
        }
    )
    order = ["breach", "share_of_capital", "exposure"]
    return table.sort_values(order, ascending=False, kind="stable", ignore_index=True), [
        Gap(
            "no balance sheet",
            "This lender's capital is unknown, so whether it keeps the limit is left open.",
            sums["creditor"][np.isnan(capital)],
        ),
        Gap(
            "loan without an amount",
            "This lender's exposure is at least what is shown, and a breach is not ruled out.",
            sums["creditor"][sums["unsized"] > 0],
        ),
        network.lender_gap,
    ]


def _claims(network: Network, memberships: pd.DataFrame) -> pd.DataFrame:
    """Lenders' debts, guarantees and stakes, gross of any cover, once for each group.

    A firm that is only taken for a lender has no limit within its own group, and none at all if
    it lends nowhere else.
    """
    held = [
        network.debts[["creditor", "debtor", "amount"]],
        network.guarantees[["guarantor", "debtor", "promised"]],
        network.stakes[["owner", "firm", "value"]],
    ]
    claims = pd.concat(
        frame.set_axis(["creditor", "member", "amount"], axis=1).assign(is_debt=frame is held[0])
        for frame in held
    )
    claims = claims[network.column("lender")[claims["creditor"]]].merge(memberships)
    if has_type(network.snapshot.entities, "lender").any():
        return claims
    own = memberships["member"] * network.size + memberships["group"]
    claims = claims[~(claims["creditor"] * network.size + claims["group"]).isin(own)]
    return claims[claims["creditor"].isin(claims["creditor"][claims["is_debt"]])]
