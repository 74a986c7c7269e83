"""One buyer's suppliers at every tier: what each puts at risk, and where they are concentrated."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numba import njit
from scipy import sparse

from knockon.contagion.arrays import Numbers, Positions, Records, totals
from knockon.contagion.gaps import Gap
from knockon.contagion.network import Network
from knockon.contagion.result import LEADERS, Progress, Result, records, unwatched
from knockon.contagion.rules import Supply, settings_of
from knockon.contagion.suppliers.dependence import Dependence
from knockon.contagion.suppliers.links import link_gaps
from knockon.contagion.suppliers.ranking import TOLERANCE, lone_stoppages, ratings
from knockon.contagion.suppliers.stoppage import Chain, Effort, steps_to
from knockon.portfolio.errors import InputError

NEGLIGIBLE = 1e-8
"""A share of the buyer's output that need not be followed through a large network."""
NAMED = 5
"""How many of the direct suppliers that share one are named."""


@dataclass(frozen=True, eq=False)
class SupplyBase:
    """The `suppliers` from which deliveries reach a `buyer`, and the `links` that they take.

    `tier` is each entity's fewest links to the buyer. In `chain`, a loss is a share of the buyer's
    output. `revenue` is that output in money, and missing unless the buyer reported any.
    """

    buyer: int
    suppliers: Positions
    tier: Numbers
    links: pd.DataFrame
    chain: Chain
    revenue: float
    gaps: list[Gap]

    @classmethod
    def of(cls, network: Network, rule: Supply, buyer_id: str) -> Self:
        (buyer,) = network.rows_of([buyer_id], "--for")
        links, output = rule.links(network), rule.exposed(network)
        if not (links["amount"][links["buyer"] == buyer] > 0).any():
            raise InputError(
                f"Nobody supplies {buyer_id!r} with a stated amount on that date. Name a `target`"
                " of `supplies` relations, and give each the yearly spend as its `amount`."
            )
        tier = _tiers(links, buyer, network.size)
        inside = links[np.isfinite(tier[links["buyer"]]) & (links["seller"] != buyer)]
        dependence = Dependence.of(links, network.purchases, output)
        chain = Chain.of(dependence, 1.0 * (np.arange(network.size) == buyer))
        revenue = np.nan if np.isnan(network.column("revenue")[buyer]) else float(output[buyer])
        no_revenue = Gap(
            "no revenue",
            "What is at risk is given as a share of its output. For money, give it a `revenue`.",
            [buyer] if np.isnan(revenue) else [],
        )
        no_costs = Gap(
            "no costs",
            "What it buys within the network is taken as all that it buys, which overstates its"
            " dependence on those suppliers. Give it a `cost_of_goods_sold`.",
            inside["buyer"][np.isnan(network.column("costs"))[inside["buyer"]]],
        )
        suppliers = np.flatnonzero(np.isfinite(tier) & (tier > 0))
        gaps = [no_revenue, no_costs, *link_gaps(network, inside, rule.essential_share)]
        return cls(buyer, suppliers, tier, inside, chain, revenue, gaps)

    def summary(self, network: Network) -> dict[str, Any]:
        (buyer,) = records(network.entities.loc[[self.buyer], ["id", "name"]])
        return {
            "buyer": buyer["id"],
            "buyer_name": buyer["name"],
            "revenue": None if np.isnan(self.revenue) else self.revenue,
            "suppliers": len(self.suppliers),
            "direct_suppliers": int((self.tier == 1).sum()),
            "tiers": int(self.tier[self.suppliers].max()),
        }


def suppliers_of(
    network: Network,
    rule: Supply,
    buyer: str,
    pds: pd.Series | None = None,
    progress: Progress = unwatched,
    tolerance: float = TOLERANCE,
) -> Result:
    """The table `suppliers`, by expected loss and then by what is at risk.

    `share_at_risk` is what the buyer loses in a stress test in which that supplier alone fails.
    It is missing where only relations without an amount lead to the buyer.
    """
    base = SupplyBase.of(network, rule, buyer)
    rows, links, size = base.suppliers, base.links, network.size
    effort = Effort.shared(len(rows), tolerance, NEGLIGIBLE if tolerance else 0)
    tally = lone_stoppages(base.chain, rows, effort, np.full(size, np.inf), progress)
    sized = np.isfinite(_tiers(links[links["amount"].notna()], base.buyer, size))[rows]
    share = np.where(sized, np.minimum(tally["downstream"] + tally["upstream"], 1), np.nan)
    rated = ratings(network, pds)
    unrated = Gap(
        "no PD",
        "It is listed with what it puts at risk, but has no expected loss. Score it, or give --pd.",
        rows[rated["pd"].isna().to_numpy()[rows]],
    )
    gaps, probability = [unrated, *base.gaps], rated["pd"].to_numpy()[rows]
    nearest, (shared_by, through) = _nearest_links(base), _sharing(base, network)
    suppliers = pd.DataFrame(
        {
            "id": network.ids[rows],
            "tier": base.tier[rows].astype(np.int64),
            "pd": probability,
            "revenue_at_risk": share * base.revenue,
            "expected_loss": probability * share * base.revenue,
            "share_at_risk": share,
            "expected_share": probability * share,
            "status": rated["status"].array[rows],
            "sole_source": nearest["sole_source"].array,
            "shared": shared_by > 1,
            "shared_by": shared_by,
            "through": through,
            "customer": network.ids_at(nearest["buyer"]),
            **{
                name: nearest[name].array
                for name in ("spend", "essential", "stock_days", "recovery_days")
            },
            "share_error": np.where(sized, tally["error"], np.nan),
            "buyer": buyer,
            "name": network.entities["name"].array[rows],
            "note": network.notes(gaps).array[rows],
        }
    )
    order = ["expected_share", "share_at_risk"]
    suppliers = suppliers.sort_values(order, ascending=False, kind="stable", ignore_index=True)
    summary = {
        **settings_of(rule),
        **base.summary(network),
        **_findings(suppliers),
        "largest_error": float(tally["error"].max()),
        **network.summary(gaps),
    }
    return Result({"suppliers": suppliers}, summary)


def _findings(suppliers: pd.DataFrame) -> dict[str, Any]:
    """The size of each list that a buyer would look at, and its leaders."""
    shown = ["id", "name", "tier", "pd", "share_at_risk", "revenue_at_risk"]
    expected = ["expected_share", "expected_loss", "status"]
    by_risk = suppliers.sort_values("share_at_risk", ascending=False, kind="stable")
    lists = {
        "sole_sources": (by_risk["sole_source"].fillna(False), ["customer"]),
        "shared": (by_risk["shared"], ["shared_by", "through"]),
        "unrated": (by_risk["pd"].isna(), ["status"]),
        "in_default": (by_risk["status"] == "already in default", []),
    }
    found: dict[str, Any] = {
        "costliest": records(suppliers.dropna(subset="pd")[shown + expected].head(LEADERS))
    }
    for name, (members, more) in lists.items():
        found[name] = int(members.sum())
        found[f"largest_{name}"] = records(by_risk[members][shown + more].head(LEADERS))
    return found


def _deliveries(links: pd.DataFrame, size: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(links)), (links["seller"], links["buyer"])), (size, size))


def _tiers(links: pd.DataFrame, buyer: int, size: int) -> Numbers:
    return steps_to(_deliveries(links, size), np.array([buyer]))


def _nearest_links(base: SupplyBase) -> pd.DataFrame:
    """By supplier, its dealings with one customer a tier nearer the buyer.

    That is one whose sole source it is, if there is any, and else the one that buys most.
    """
    links = base.links[base.tier[base.links["buyer"]] < base.tier[base.links["seller"]]]
    of_pairs = links.groupby(["seller", "buyer"])
    pairs = of_pairs.agg(
        sole_source=("sole_source", "max"),
        essential=("essential", "max"),
        stock_days=("stock_days", "min"),
        recovery_days=("recovery_days", "max"),
    ).assign(spend=of_pairs["amount"].sum(min_count=1))
    ranked = pairs.reset_index().sort_values(["sole_source", "spend"], ascending=False)
    return ranked.drop_duplicates("seller").sort_values("seller")


def _sharing(base: SupplyBase, network: Network) -> tuple[Positions, pd.Series]:
    """For each supplier, how many other direct ones it delivers to, and the largest of those."""
    is_direct = base.links["buyer"] == base.buyer
    bought = base.links[is_direct]
    direct = np.flatnonzero(base.tier == 1)
    spend = totals(bought["seller"], bought["amount"], network.size)
    direct = direct[np.argsort(-spend[direct], kind="stable")]
    sources = _deliveries(base.links[~is_direct], network.size).tocsc()
    counts, first = _trace_back(sources.indptr, sources.indices, direct)
    through, *others = (pd.Series(network.ids_at(rows)) for rows in first[base.suppliers].T)
    for other in others:
        through += ("; " + other).fillna("")
    return counts[base.suppliers], through


@njit(cache=True)
def _trace_back(
    starts: Records, sellers: Records, direct: Positions
) -> tuple[Positions, Positions]:
    """Walk up the chain from 64 direct suppliers at a time, with one bit for each."""
    size, one = len(starts) - 1, np.uint64(1)
    counts, first = np.zeros(size, np.int64), np.full((size, NAMED), -1)
    for block in range(0, len(direct), 64):
        members = direct[block : block + 64]
        bits, is_due = np.zeros(size, np.uint64), np.zeros(size, np.bool_)
        bits[members] = one << np.arange(len(members)).astype(np.uint64)
        due = list(members)
        for firm in due:
            is_due[firm] = False
            for seller in sellers[starts[firm] : starts[firm + 1]]:
                if bits[firm] & ~bits[seller]:
                    bits[seller] |= bits[firm]
                    if not is_due[seller]:
                        is_due[seller] = True
                        due.append(seller)
        for firm in np.flatnonzero(bits):
            for bit, member in enumerate(members):
                if member != firm and bits[firm] >> np.uint64(bit) & one:
                    if counts[firm] < NAMED:
                        first[firm, counts[firm]] = member
                    counts[firm] += 1
    return counts, first
