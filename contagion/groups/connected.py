"""Clients that make up a single risk, and each lender's exposure to them against its capital."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from contagion.arrays import Positions, totals
from contagion.gaps import Gap
from contagion.groups.circles import circles_of
from contagion.groups.control import ROUNDING, control_links, stakes_of
from contagion.groups.dependence import dependence_links
from contagion.network import Network
from contagion.result import LEADERS, Result, records
from portfolio.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The shares to be passed: of votes, of revenue or costs, and of a lender's capital."""

    control: float = 0.5
    dependence: float = 0.5
    limit: float = 0.25

    def __post_init__(self) -> None:
        for option, value in vars(self).items():
            if not 0 < value <= 1 or (option == "control" and value == 1):
                raise InputError(
                    f"--{option} must be between 0 and 1, not {value}. Write 25% as 0.25."
                )


def groups(network: Network, thresholds: Thresholds) -> Result:
    """Gives the tables `members`, `exposures`, `links` and `circles`.

    A group is all that control and dependence join together, and goes by the id of its head. In
    `exposures`, a client outside any group counts as a group of one.
    """
    stakes, control_gaps = stakes_of(network)
    control = control_links(stakes, network.size, thresholds.control)
    dependence, dependence_gaps = dependence_links(network, thresholds.dependence)
    links = pd.concat(
        [
            control.rename(columns={"controller": "counterparty"}).assign(basis="control"),
            dependence,
        ],
        ignore_index=True,
    )
    head_of = _heads(network, links)
    sizes = np.bincount(head_of, minlength=network.size)
    exposures, exposure_gaps = _exposures(network, head_of, sizes, thresholds.limit)
    circles, web_of, cut = circles_of(network)
    gaps = [*control_gaps, *dependence_gaps, *exposure_gaps]
    controller = np.full(network.size, -1)
    by_votes = control.sort_values("share", kind="stable")
    controller[by_votes["firm"]] = by_votes["controller"]
    grouped = sizes[head_of] > 1
    members = pd.DataFrame(
        {
            "id": network.ids,
            "group": network.ids_at(np.where(grouped, head_of, -1)),
            "group_size": sizes[head_of],
            "controller": network.ids_at(controller),
            "guarantee_web": pd.arrays.IntegerArray(web_of, web_of == 0),
            "name": network.entities["name"],
            "note": network.notes(gaps),
        }
    )[grouped | (web_of > 0)].sort_values(
        ["group_size", "group", "id"], ascending=[False, True, True], ignore_index=True
    )
    named_links = pd.DataFrame(
        {
            "group": network.ids_at(head_of[links["firm"]]),
            "id": network.ids_at(links["firm"]),
            "counterparty": network.ids_at(links["counterparty"]),
            **links[["basis", "share"]],
        }
    ).sort_values(["group", "id", "counterparty", "basis"], ignore_index=True)
    largest = members.dropna(subset="group").drop_duplicates("group")[["group", "group_size"]]
    summary = {
        **vars(thresholds),
        "groups": len(largest),
        "grouped_entities": int(grouped.sum()),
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


def _heads(network: Network, links: pd.DataFrame) -> Positions:
    """Each entity's head: the member of its group with most others tied to it, then the largest."""
    size, ones = network.size, np.ones(len(links))
    graph = sparse.coo_array((ones, (links["firm"], links["counterparty"])), (size, size))
    _, group_of = connected_components(graph, directed=False)
    assets = np.nan_to_num(network.column("assets"))
    order = np.lexsort((-assets, -totals(links["counterparty"], ones, size), group_of))
    return order[np.diff(group_of[order], prepend=-1) != 0][group_of]


def _exposures(
    network: Network, head_of: Positions, sizes: Positions, limit: float
) -> tuple[pd.DataFrame, list[Gap]]:
    """A lender's claims on a group's members and its guarantees for them, gross of any cover."""
    guarantees = network.guarantees
    given = guarantees.assign(creditor=guarantees["guarantor"], amount=guarantees["promised"])
    columns = ["creditor", "debtor", "amount"]
    claims = pd.concat([network.debts[columns], given[columns]])
    claims = claims[network.column("lender")[claims["creditor"]]]
    sums = (
        claims.assign(group=head_of[claims["debtor"]], unsized=claims["amount"].isna())
        .groupby(["creditor", "group"], as_index=False)
        .agg(
            clients=("debtor", "nunique"),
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
            "group_size": sizes[sums["group"]],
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
    ]
