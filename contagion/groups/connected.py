"""Clients that make up a single risk, and each lender's exposure to them against its capital."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from knockon.contagion.groups.circles import circles_of
from knockon.contagion.groups.control import control_links, stakes_of
from knockon.contagion.groups.dependence import dependence_links
from knockon.contagion.groups.limits import exposures_of
from knockon.contagion.groups.membership import memberships
from knockon.contagion.network import Network
from knockon.contagion.result import LEADERS, Result, records
from knockon.portfolio.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The shares of votes and of capital to be passed, and of revenue or costs to be reached."""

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

    A group goes by the id of its head, and a firm has a row in `members` for each that it is in.
    In `exposures`, a client outside any group counts as a group of one.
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
