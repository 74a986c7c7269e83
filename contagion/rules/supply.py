"""Lost output, spreading to customers who lack inputs and to suppliers who lack orders.

`contagion.suppliers.dependence` has the equations. A firm loses the larger of its two shares.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers, Positions
from knockon.contagion.gaps import Gap
from knockon.contagion.ledger import no_equity_gap, tie
from knockon.contagion.network import Network
from knockon.contagion.rules.contract import NEVER, Outcome, require_fraction
from knockon.contagion.suppliers.links import link_gaps, supply_links
from knockon.contagion.valuation import TOLERANCE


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

    def links(self, network: Network) -> pd.DataFrame:
        return supply_links(network, self.essential_share)

    def margin(self, network: Network) -> Numbers:
        """The equity that each firm would lose with all its output."""
        return np.maximum(np.nan_to_num(self.exposed(network)) - network.purchases, 0)

    def failed_before(self, network: Network) -> Mask:
        spent = network.headroom <= tie(network)
        return network.column("in_default") | (spent & network.textbook)

    def fatal_shares(self, network: Network) -> Numbers:
        """The share of its output whose loss makes each firm fail. Infinite where none does."""
        margin, headroom = self.margin(network), network.headroom - tie(network)
        can_fail = network.has_sheet & ~self.failed_before(network) & (margin > 0)
        return np.where(can_fail, _ratio(headroom, margin).clip(min=TOLERANCE), np.inf)

    def gaps(self, network: Network, links: pd.DataFrame) -> list[Gap]:
        """What all the losses and failures rest on."""
        trades = self.exposed(network) > 0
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
            *link_gaps(network, links, self.essential_share),
            no_equity_gap(network, network.headroom, self.failed_before(network)),
        ]

    def apply(self, network: Network, direct: Numbers, failing: Mask) -> Outcome:
        from knockon.contagion.suppliers.dependence import Dependence

        size, output, links = network.size, self.exposed(network), self.links(network)
        known_output, shock = np.nan_to_num(output), np.minimum(_ratio(direct, output), 1)
        dependence = Dependence.of(links, network.purchases, output)
        fatal_share = np.where(failing, 0, self.fatal_shares(network))

        hit_round, failure_round = np.full(size, NEVER), np.full(size, NEVER)
        moved_in, before = np.full(2 * size, NEVER), np.zeros(len(dependence.outlets))
        running_total, blame = [], []
        for this_round, (lost, passed) in enumerate(dependence.spread(np.tile(shock, 2))):
            share = np.maximum(lost[:size], lost[size:])
            moved_in[(moved_in == NEVER) & (lost > 0)] = this_round
            hit_round[(hit_round == NEVER) & (share > 0)] = this_round
            felled = (failure_round == NEVER) & (share >= fatal_share)
            if felled.any():
                failure_round[felled] = this_round
                blame.append(dependence.inflows(before, _worse_side(lost)[felled]))
            running_total.append((share - shock) @ known_output)
            before = passed

        knock_on = (share - shock) * known_output
        inflows = dependence.inflows(passed, _worse_side(lost)[knock_on > 0])
        receiver, pressure = inflows["receiver"], inflows["loss"]
        transfers = inflows.assign(
            loss=knock_on[receiver] * pressure / pressure.groupby(receiver).transform("sum"),
            round=moved_in[inflows["position"]] + 1,
        )
        return Outcome(
            knock_on=knock_on,
            knock_on_by_round=np.diff(running_total, prepend=0),
            baseline=np.zeros(size),
            equity_loss=share * self.margin(network),
            failed_before=self.failed_before(network),
            hit_round=np.where((direct > 0) | failing, 0, hit_round),
            failure_round=failure_round,
            transfers=transfers,
            blame=pd.concat([*blame, inflows[failure_round[receiver] == NEVER]]),
            details={
                "output": output,
                "output_lost": np.where(np.isnan(output), np.nan, share),
                "inputs_lost": lost[:size],
                "orders_lost": lost[size:],
            },
            gaps=self.gaps(network, links),
        )


def _worse_side(lost: Numbers) -> Positions:
    """Each firm's position in (down, up) on the side where it has lost more."""
    size = len(lost) // 2
    return np.arange(size) + size * (lost[size:] > lost[:size])


def _ratio(part: Numbers, whole: Numbers) -> Numbers:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
