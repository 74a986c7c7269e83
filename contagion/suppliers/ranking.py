"""What each firm's lone stoppage would cost the others in output."""

from typing import Any

import numpy as np
import pandas as pd

from knockon.contagion import kernel
from knockon.contagion.arrays import Numbers, Positions, Records, totals
from knockon.contagion.network import Network
from knockon.contagion.result import LEADERS, Progress, Result, records, unwatched
from knockon.contagion.rules import Supply, settings_of
from knockon.contagion.suppliers import stoppage
from knockon.contagion.suppliers.dependence import Dependence
from knockon.contagion.suppliers.stoppage import Chain, Effort
from knockon.portfolio.standing import EXITED, STALE

TOLERANCE = 0.01
"""By how much a loss may be too high, in a network that is too large to solve to the end."""
FIRMS_PER_STEP = 1000
TALLY = np.dtype(
    [(name, "f8") for name in ("downstream", "upstream", "error")] + [("failures", "i8")]
)


def rank_suppliers(
    network: Network,
    rule: Supply,
    pds: pd.Series | None = None,
    progress: Progress = unwatched,
    tolerance: float = TOLERANCE,
) -> Result:
    """Stop each firm in turn. The table `entities` is sorted by `loss`, largest first.

    `loss` is the knock-on loss of a stress test in which it alone fails, plus at most
    `loss_error`. The leading suppliers are always solved to the end.
    """
    links, output = rule.links(network), rule.exposed(network)
    dependence = Dependence.of(links, network.purchases, output)
    chain, fatal = Chain.of(dependence, np.nan_to_num(output)), rule.fatal_shares(network)
    sized = links[links["amount"] > 0]
    sold, bought = (
        totals(sized[end], sized["amount"], network.size) for end in ("seller", "buyer")
    )
    firms, tally = np.flatnonzero((sold + bought > 0) & (output > 0)), np.zeros(network.size, TALLY)
    effort = Effort.shared(len(firms), tolerance)
    tally[firms] = lone_stoppages(chain, firms, effort, fatal, progress)
    leaders = np.argsort(-(tally["downstream"] + tally["upstream"]) * (sold > 0))[:LEADERS]
    leaders = leaders[tally["error"][leaders] > 0]
    tally[leaders] = lone_stoppages(chain, leaders, Effort(), fatal)

    is_supplier = np.bincount(links["seller"], minlength=network.size) > 0
    sells_unknown = totals(links["seller"], links["amount"].isna(), network.size) > 0
    known = ~np.isnan(output) & ~network.column("exited") & ~(sells_unknown & (sold + bought == 0))
    downstream, upstream, error = (
        np.where(known, tally[name], np.nan) for name in ("downstream", "upstream", "error")
    )
    sole = links[links["sole_source"].fillna(False)].drop_duplicates(["seller", "buyer"])
    rated, gaps = ratings(network, pds), rule.gaps(network, links)
    entities = pd.DataFrame(
        {
            "id": network.ids,
            "loss": downstream + upstream,
            "downstream_loss": downstream,
            "upstream_loss": upstream,
            "loss_error": error,
            "failures": pd.arrays.IntegerArray(tally["failures"].copy(), ~known),
            "pd": rated["pd"],
            "expected_loss": rated["pd"] * (downstream + upstream),
            "supplier": is_supplier,
            "sole_source_to": np.bincount(sole["seller"], minlength=network.size),
            "output": output,
            "status": rated["status"],
            "name": network.entities["name"],
            "note": network.notes(gaps),
        }
    ).sort_values("loss", ascending=False, kind="stable", ignore_index=True)
    suppliers = entities[entities["supplier"]]
    leading = suppliers[["id", "name", "loss", "downstream_loss", "pd", "expected_loss", "status"]]
    inexact = error > 0
    summary = {
        **settings_of(rule),
        "buyer": None,
        "suppliers": len(suppliers),
        "lone_failures": int(known.sum()),
        "bring_down_others": int((tally["failures"] > 0).sum()),
        "largest_error": float((error[inexact] / (downstream + upstream)[inexact]).max(initial=0)),
        "most_systemic": records(leading.head(LEADERS)),
        "costliest": records(
            leading.dropna(subset="expected_loss").nlargest(LEADERS, "expected_loss")
        ),
        **network.summary(gaps),
    }
    return Result({"entities": entities}, summary)


def ratings(network: Network, pds: pd.Series | None) -> pd.DataFrame:
    """Each entity's `pd`, which is 1 in default, and a `status` if it is in default or has none."""
    given = np.full(network.size, np.nan) if pds is None else network.aligned(pds)
    in_default, standing = network.column("in_default"), network.entities["standing"]
    unrated = np.isnan(given)
    reasons = [
        (in_default, "already in default"),
        (unrated & standing.isin([STALE, EXITED]), standing),
        (unrated, "unrated"),
    ]
    status = pd.Series(index=standing.index, dtype="str").case_when(reasons)
    return pd.DataFrame({"pd": np.where(in_default, 1, given), "status": status})


def lone_stoppages(
    chain: Chain, firms: Positions, effort: Effort, fatal: Numbers, progress: Progress = unwatched
) -> Records:
    """A `TALLY` for each of the firms. Another fails if it loses its `fatal` share."""
    tally, done = np.zeros(len(firms), TALLY), 0
    while done < len(firms):
        step = slice(done, done + FIRMS_PER_STEP)
        done += _sweep(chain, firms[step], effort, fatal, tally[step])
        if chain.length[0]:
            chain.finish_slowly()
        progress(done, len(firms))
    return tally


@kernel.compiled
def _sweep(chain: Chain, firms: Positions, effort: Effort, fatal: Numbers, tally: Records) -> int:
    """Tally stoppages until one is slow to settle, and say how many that were.

    The slow one is left in the chain, for the caller to finish and to hand back as the first.
    """
    for index in range(len(firms)):
        if chain.length[0] == 0:
            stoppage.stop(chain, firms[index : index + 1])
            if not stoppage.settle(chain, effort):
                return index
        _record(chain, fatal, tally[index])
        stoppage.undo(chain)
    return len(firms)


@kernel.compiled
def _record(chain: Chain, fatal: Numbers, tally: Any) -> None:
    """What is still to come is counted in full."""
    size = len(fatal)
    for position in chain.reached[: chain.length[0]]:
        node, share = chain.nodes[position], stoppage.share_at(chain, position)
        to_come = stoppage.to_come(node)
        if position < size:
            tally.downstream += share * node.worth + to_come
        else:
            tally.upstream += share * node.worth + to_come
        tally.error += to_come
        tally.failures += share >= fatal[position % size]
    if tally.error <= stoppage.EXACT * (tally.downstream + tally.upstream):
        tally.error = 0.0
