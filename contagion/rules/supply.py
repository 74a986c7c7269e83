"""Lost output, spreading to customers who lack inputs and to suppliers who lack orders.

After Diem, Borsos, Reisch, Kertesz and Thurner (2022). With s the share of its output that the
shock takes from a firm, and W[j, i] what j sells to i, the shares lost are

    down[i] = max(s[i], max over input groups g of sum_{j in g} W[j, i] / need[i, g] * down[j])
    up[i]   = max(s[i], sum_j W[i, j] / output[i] * up[j])

and the firm loses max(down, up). Each essential input is a group that it needs in full. All
other inputs form one group, whose `need` is the firm's whole cost.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from knockon.contagion.arrays import Mask, Numbers, Positions, spans
from knockon.contagion.flags import flagged
from knockon.contagion.gaps import Gap
from knockon.contagion.kernel import PATIENCE, TOLERANCE
from knockon.contagion.leap import MOST_LEAPS, leap, not_converged
from knockon.contagion.ledger import no_equity_gap, tie
from knockon.contagion.network import Network
from knockon.contagion.rules.contract import NEVER, Outcome, require_fraction
from knockon.portfolio.errors import InputError


@dataclass(frozen=True)
class Supply:
    """An input is all that a firm buys from one industry. It is essential where the relation's
    `essential` column says so, else if it makes up `essential_share` of the firm's costs.
    """

    name: ClassVar[str] = "supply"
    measure: ClassVar[str] = "output"
    failure_destroys: ClassVar[bool] = True
    essential_share: float = 0.25

    def __post_init__(self) -> None:
        require_fraction("essential-share", self.essential_share)

    def exposed(self, network: Network) -> Numbers:
        """Sales. For a buyer whose revenue is unknown, at least what it buys."""
        known = ~np.isnan(network.column("revenue"))
        output = np.where(known, network.sales, np.maximum(network.sales, network.purchases))
        return np.where(known | (output > 0), output, np.nan)

    def apply(self, network: Network, direct: Numbers, failing: Mask) -> Outcome:
        size, output = network.size, self.exposed(network)
        known_output, shock = np.nan_to_num(output), np.minimum(_ratio(direct, output), 1)
        dependence = _Dependence.of(network, output, self.essential_share)
        margin = np.maximum(known_output - network.purchases, 0)
        headroom = network.headroom - tie(network)
        failed_before = network.column("in_default") | ((headroom <= 0) & network.textbook)
        can_fail = network.has_sheet & ~failed_before & (margin > 0)
        fatal_share = np.where(can_fail, _ratio(headroom, margin).clip(min=TOLERANCE), np.inf)
        fatal_share[failing] = 0

        hit_round, failure_round = np.full(size, NEVER), np.full(size, NEVER)
        moved_in, before = np.full(2 * size, NEVER), np.zeros(2 * size)
        running_total, blame = [], []
        for this_round, lost in enumerate(dependence.spread(np.tile(shock, 2))):
            share = np.maximum(lost[:size], lost[size:])
            moved_in[(moved_in == NEVER) & (lost > 0)] = this_round
            hit_round[(hit_round == NEVER) & (share > 0)] = this_round
            felled = (failure_round == NEVER) & (share >= fatal_share)
            if felled.any():
                failure_round[felled] = this_round
                blame.append(dependence.inflows(before, _worse_side(lost)[felled]))
            running_total.append((share - shock) @ known_output)
            before = lost

        knock_on = (share - shock) * known_output
        inflows = dependence.inflows(lost, _worse_side(lost)[knock_on > 0])
        receiver, pressure = inflows["receiver"], inflows["loss"]
        transfers = inflows.assign(
            loss=knock_on[receiver] * pressure / pressure.groupby(receiver).transform("sum"),
            round=moved_in[inflows["position"]] + 1,
        )
        return Outcome(
            knock_on=knock_on,
            knock_on_by_round=np.diff(running_total, prepend=0),
            baseline=np.zeros(size),
            equity_loss=share * margin,
            failed_before=failed_before,
            hit_round=np.where((direct > 0) | failing, 0, hit_round),
            failure_round=failure_round,
            transfers=transfers,
            blame=pd.concat([*blame, inflows[failure_round[receiver] == NEVER]]),
            details={"output": output, "inputs_lost": lost[:size], "orders_lost": lost[size:]},
            gaps=[
                *_gaps(network, output),
                no_equity_gap(network, network.headroom, failed_before),
            ],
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
    def of(cls, network: Network, output: Numbers, essential_share: float) -> Self:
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

    def spread(self, shock: Numbers) -> Iterator[Numbers]:
        """The shares lost by each round, from the shock until nothing moves."""
        starts, _ = spans(self.owner, len(shock))
        lost = shock
        for this_round in range(1, MOST_LEAPS * PATIENCE + 1):
            yield lost
            pressure = np.maximum.reduceat(self.weights @ lost, starts)
            residual = np.clip(pressure, lost, 1) - lost
            if residual.max() <= TOLERANCE:
                return
            if this_round % PATIENCE == 0:
                residual = np.maximum(residual, self._leap(lost, pressure, residual))
            lost = lost + residual
        raise not_converged(MOST_LEAPS * PATIENCE)

    def inflows(self, lost: Numbers, positions: Positions) -> pd.DataFrame:
        """The share of output (`loss`) that each partner in their tightest groups costs them."""
        size, groups = len(lost) // 2, self._tightest(lost, positions)
        links = self.weights[groups].tocoo()
        partner = links.col.astype(np.int64)
        inflows = pd.DataFrame(
            {
                "position": partner,
                "sender": partner % size,
                "receiver": self.owner[groups][links.row] % size,
                "channel": pd.Categorical.from_codes(partner // size, ["supplier", "customer"]),
                "loss": links.data * lost[partner],
            }
        )
        return inflows[inflows["loss"] > 0]

    def _tightest(self, lost: Numbers, positions: Positions) -> Positions:
        """For each of the positions, in ascending order, the group that limits it most."""
        groups = np.flatnonzero(np.isin(self.owner, positions))
        ranked = groups[np.lexsort((self.weights[groups] @ lost, self.owner[groups]))]
        return ranked[np.diff(self.owner[ranked], append=-1) != 0]

    def _leap(self, lost: Numbers, pressure: Numbers, residual: Numbers) -> Numbers:
        follows = (pressure >= lost - TOLERANCE) & (lost < 1)
        binding = self.weights[self._tightest(lost, np.arange(len(lost)))]
        passed = sparse.csr_array(binding.multiply(follows[:, None]))
        passed.eliminate_zeros()
        return leap(passed, np.ones(len(lost)), residual, 1 - lost)


def _worse_side(lost: Numbers) -> Positions:
    """Each firm's position in (down, up) on the side where it has lost more."""
    size = len(lost) // 2
    return np.arange(size) + size * (lost[size:] > lost[:size])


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
    essential = flagged(links["essential"], large, "relations")
    group = np.where(essential, product + 1, 0)
    needed = links["amount"].groupby([buyer, group]).transform("sum").to_numpy()
    return group, np.where(essential, needed, costs)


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
            "no costs",
            "What it buys within the network is taken as all its costs, which overstates its"
            " dependence on those suppliers and the margin that it loses.",
            np.flatnonzero(trades & np.isnan(network.column("costs"))),
        ),
        Gap(
            "supply without an amount",
            "The relation is left out, so the loss of both parties may be understated.",
            np.concatenate([unsized["source"], unsized["target"]]),
        ),
    ]
