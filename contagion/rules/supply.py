"""Lost output, spreading to customers who lack inputs and to suppliers who lack orders.

After Diem, Borsos, Reisch, Kertesz and Thurner (2022). With s the share of its output that the
shock takes from a firm, and W[j, i] what j sells to i, the shares lost are

    down[i] = max(s[i], max over input groups g of sum_{j in g} W[j, i] / need[i, g] * down[j])
    up[i]   = max(s[i], sum_j W[i, j] / output[i] * up[j])

and the firm loses max(down, up). Each essential input is a group that it needs in full. All
other inputs form one group, whose `need` is the firm's whole cost.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from contagion.arrays import Mask, Numbers, Positions, spans, strongest
from contagion.gaps import Gap, listed
from contagion.kernel import PATIENCE, TOLERANCE
from contagion.leap import MOST_LEAPS, leap, not_converged
from contagion.ledger import tie
from contagion.network import Network
from contagion.rules.contract import Outcome, require_fraction
from graphstore.errors import InputError

FLAGS = {"1": 1, "1.0": 1, "true": 1, "yes": 1, "0": 0, "0.0": 0, "false": 0, "no": 0}


@dataclass(frozen=True)
class Supply:
    """An input is all that a firm buys from one industry. It is essential where the relation's
    `essential` column says so, else if it makes up `essential_share` of the firm's costs.
    """

    name: ClassVar[str] = "supply"
    measure: ClassVar[str] = "output"
    essential_share: float = 0.25

    def __post_init__(self) -> None:
        require_fraction("essential-share", self.essential_share)

    def exposed(self, network: Network) -> Numbers:
        """Sales. For a buyer whose revenue is unknown, at least what it buys."""
        known = ~np.isnan(network.column("revenue"))
        output = np.where(known, network.sales, np.maximum(network.sales, network.purchases))
        return np.where(known | (output > 0), output, np.nan)

    def apply(self, network: Network, direct: Numbers) -> Outcome:
        size, output = network.size, self.exposed(network)
        shock = np.minimum(_ratio(direct, output), 1)
        dependence = _Dependence.of(network, output, self.essential_share)
        margin = np.maximum(np.nan_to_num(output) - network.purchases, 0)
        headroom = network.column("equity") - tie(network)
        failed_before = network.column("in_default") | (headroom <= 0)
        fatal_share = np.where(failed_before | (margin == 0), np.inf, _ratio(headroom, margin))
        fatal_share[~network.has_sheet] = np.inf
        lost, rounds = dependence.spread(np.tile(shock, 2), fatal_share)
        down, up = lost[:size], lost[size:]
        share = np.maximum(down, up)
        binding = np.arange(size) + np.where(up > down, size, 0)
        source = dependence.main_sources(lost)[binding]
        return Outcome(
            knock_on=(share - shock) * np.nan_to_num(output),
            baseline=np.zeros(size),
            equity_loss=share * margin,
            failed_before=failed_before,
            round=rounds,
            caused_by=np.where((share > shock) & (source >= 0), source % size, -1),
            channel=np.where(up > down, "customer", "supplier"),
            details={"output": output, "inputs_lost": down, "orders_lost": up},
            gaps=_gaps(network, output),
        )


@dataclass(frozen=True, eq=False)
class _Dependence:
    """Both directions as one system over the vector (down, up), with a row for each group.

    `owner` is the position in that vector which each row of `weights` limits. It is sorted, and
    every position owns at least one row.
    """

    weights: sparse.csr_array
    owner: Positions

    @classmethod
    def of(cls, network: Network, output: Numbers, essential_share: float) -> "_Dependence":
        links = network.of_type("supplies")
        links = links[links["amount"] > 0]
        if links.empty:
            raise InputError(
                "No `supplies` relation with an amount is in force on that date, so lost output"
                " cannot spread. Add them, or choose another --rule."
            )
        size, amount = network.size, links["amount"].to_numpy()
        seller, buyer = links["source"].to_numpy(), links["target"].to_numpy()
        group, need = _input_groups(network, links, essential_share)
        stride = group.max() + 1
        every_position = np.arange(2 * size) * stride
        keys = np.concatenate([buyer * stride + group, (size + seller) * stride, every_position])
        distinct, row = np.unique(keys, return_inverse=True)
        weights = sparse.csr_array(
            (
                np.concatenate([amount / need, amount / output[seller]]),
                (row[: 2 * len(links)], np.concatenate([seller, size + buyer])),
            ),
            (len(distinct), 2 * size),
        )
        return cls(weights, distinct // stride)

    def spread(self, shock: Numbers, fatal_share: Numbers) -> tuple[Numbers, Positions]:
        """The shares lost in the end, and the round in which each firm reached its fatal one."""
        size = len(fatal_share)
        starts, _ = spans(self.owner, 2 * size)
        lost, rounds = shock, np.full(size, -1)
        for this_round in range(MOST_LEAPS * PATIENCE):
            share = np.maximum(lost[:size], lost[size:])
            rounds[(rounds < 0) & (share >= fatal_share)] = this_round
            pressure = np.maximum.reduceat(self.weights @ lost, starts)
            residual = np.clip(pressure, lost, 1) - lost
            if residual.max() <= TOLERANCE:
                return lost, rounds
            if (this_round + 1) % PATIENCE == 0:
                residual = np.maximum(residual, self._leap(lost, pressure, residual))
            lost = lost + residual
        raise not_converged(MOST_LEAPS * PATIENCE)

    def main_sources(self, lost: Numbers) -> Positions:
        """The position that contributes most to each position's tightest group."""
        binding = self._binding(lost).tocoo()
        rows, columns = binding.row.astype(np.int64), binding.col.astype(np.int64)
        return strongest(rows, binding.data * lost[columns], columns, len(lost))

    def _binding(self, lost: Numbers) -> sparse.csr_array:
        _, stops = spans(self.owner, len(lost))
        return self.weights[np.lexsort((self.weights @ lost, self.owner))[stops - 1]]

    def _leap(self, lost: Numbers, pressure: Numbers, residual: Numbers) -> Numbers:
        follows = (pressure >= lost - TOLERANCE) & (lost < 1)
        passed = sparse.csr_array(self._binding(lost).multiply(follows[:, None]))
        passed.eliminate_zeros()
        return leap(passed, np.ones(len(lost)), residual, 1 - lost)


def _input_groups(
    network: Network, links: pd.DataFrame, essential_share: float
) -> tuple[Positions, Numbers]:
    """Each link's group within its buyer, 0 for inessential inputs, and what the group needs."""
    seller, buyer = links["source"].to_numpy(), links["target"].to_numpy()
    industry, industries = pd.factorize(network.entities["industry"])
    classified = industry[seller] >= 0
    product = np.where(classified, industry[seller], len(industries) + seller)
    costs = network.purchases[buyer]
    bought = links["amount"].groupby([buyer, product]).transform("sum").to_numpy()
    large = classified & (bought >= essential_share * costs * (1 - 1e-12))
    essential = _flagged(links["essential"], large)
    group = np.where(essential, product + 1, 0)
    needed = links["amount"].groupby([buyer, group]).transform("sum").to_numpy()
    return group, np.where(essential, needed, costs)


def _flagged(column: pd.Series, otherwise: Mask) -> Mask:
    flags = column.astype("str").str.strip().str.lower().map(FLAGS)
    unreadable = column[flags.isna() & column.notna()]
    if len(unreadable):
        raise InputError(
            f"The column `essential` of relations holds {listed(unreadable)}. Write yes or no."
        )
    return np.where(flags.isna(), otherwise, flags == 1)


def _ratio(part: Numbers, whole: Numbers) -> Numbers:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)


def _gaps(network: Network, output: Numbers) -> list[Gap]:
    links = network.of_type("supplies")
    unsized = links[links["amount"].isna()]
    trades = output > 0
    return [
        Gap(
            "no balance sheet",
            "Its lost output is counted, but nobody can say whether it fails.",
            np.flatnonzero(trades & ~network.has_sheet),
        ),
        Gap(
            "no revenue",
            "Its trade within the network is taken as all its trade, which overstates its"
            " dependence and understates its output.",
            np.flatnonzero(trades & np.isnan(network.column("revenue"))),
        ),
        Gap(
            "supply without an amount",
            "The relation is left out, so the loss of both parties may be understated.",
            np.concatenate([unsized["source"], unsized["target"]]),
        ),
    ]
