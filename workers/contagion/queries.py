"""The analyses that are quick enough to need no worker."""

from datetime import date

from contagion.groups.connected import Thresholds, groups
from contagion.paths import Query, paths
from contagion.result import Result
from graphstore.connection import Store
from workers.contagion.stored import StoredNetwork

LARGE_EXPOSURE = 0.1
"""The share of capital from which an exposure to a lone client is stored too."""


def find_paths(store: Store, name: str | None, as_of: date | None, query: Query) -> Result:
    stored = StoredNetwork.pull(store, name, as_of)
    pds = stored.pds()
    result = paths(stored.network, query, pds)
    hops = result.main.drop(columns=["sender_name", "receiver_name"])
    model = None if pds is None else stored.portfolio.active_model
    return stored.save("paths", result, {"Hop": hops.assign(id=hops["receiver"])}, pds=model)


def find_groups(
    store: Store, name: str | None, as_of: date | None, thresholds: Thresholds
) -> Result:
    stored = StoredNetwork.pull(store, name, as_of)
    result = groups(stored.network, thresholds)
    members, exposures, links, circles = result.tables.values()
    notable = (
        (exposures["group_size"] > 1)
        | (exposures["share_of_capital"] >= LARGE_EXPOSURE)
        | exposures["breach"].fillna(False)
    )
    findings = {
        "GroupMember": members,
        "GroupExposure": exposures[notable].rename(columns={"lender": "id"}),
        "GroupLink": links,
        "GuaranteeCircle": circles,
    }
    return stored.save("groups", result, findings)
