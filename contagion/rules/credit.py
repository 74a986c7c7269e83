"""The rules that spread losses to creditors and guarantors, and what each debt cost its holder.

They seek the greatest solution of E[i] = x[i] + sum_j L[j, i] V[j] - T[i]. Here x is external
assets after the shock, L[j, i] what j owes i, T total liabilities, and V the value of a claim
per unit of face value. A firm has failed when E <= 0, or is down to the network's capital ratio.
The rules differ in how V follows from E.
A claim that states an LGD is worth 1 - LGD once its debtor has failed, under every rule.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers
from knockon.contagion.ledger import require_debts, tie
from knockon.contagion.network import Network
from knockon.contagion.rules.contract import NEVER, Outcome, require_fraction
from knockon.contagion.valuation import CLEARING, FIXED_RECOVERY, LINEAR, Valuation
from knockon.portfolio.errors import InputError
from knockon.portfolio.exposure import DEFAULT_LGD

if TYPE_CHECKING:
    from knockon.contagion.cascade import Cascade

MOST_WORK = 200_000_000
"""Cascades times the debts that relay a loss. Each cascade may walk them all, round after round."""


def traced_charges(cascade: "Cascade") -> tuple[pd.DataFrame, Numbers]:
    """Finish a cascade that has just taken a shock. Gives its charges, and their sum by round.

    A charge is the `loss` since the baseline on one debt or guarantee (its `channel`), from the
    debtor (`sender`) to the creditor or guarantor (`receiver`). `round` is when it began, and
    `blame` how large it had grown when the receiver failed. The outside world's are left out.
    """
    debts, guarantees, state = cascade.ledger.debts, cascade.ledger.guarantees, cascade.state
    sender = np.concatenate([debts["debtor"], guarantees["debtor"]], dtype=np.int64)
    receiver = np.concatenate([debts["creditor"], guarantees["guarantor"]], dtype=np.int64)
    inside = receiver < len(state.accounts) - 1
    before = np.concatenate([state.debt_losses, state.calls])
    loss, blame = np.zeros(len(before)), np.zeros(len(before))
    began, waiting = np.zeros(len(before), np.int64), inside.copy()
    failed, running_total = np.zeros(len(state.accounts), bool), {0: 0.0}
    for this_round in cascade.play(stride=1):
        felled = (state.accounts["failed_in"] >= cascade.first_round) & ~failed
        if felled.any():
            np.copyto(blame, loss, where=felled[receiver])
            failed |= felled
        np.concatenate([state.debt_losses, state.calls], out=loss)
        loss -= before
        begun = np.flatnonzero(waiting & (loss > 0))
        began[begun], waiting[begun] = this_round, False
        running_total[this_round] = loss.sum(where=inside)
    is_call = np.arange(len(loss)) >= len(debts)
    charges = pd.DataFrame(
        {
            "sender": sender,
            "receiver": receiver,
            "channel": pd.Categorical.from_codes(is_call.astype(int), ["debt", "guarantee"]),
            "round": began,
            "loss": loss,
            "blame": np.where(failed[receiver], blame, loss),
        }
    )
    return charges[inside & (loss > 0)], np.diff(list(running_total.values()), prepend=0)


class CreditRule(ABC):
    name: ClassVar[str]
    measure: ClassVar[str] = "external assets"
    failure_destroys: ClassVar[bool] = False

    @property
    @abstractmethod
    def valuation(self) -> Valuation: ...

    def require_affordable(self, network: Network, cascades: int, remedy: str) -> None:  # noqa: B027
        """Refuse so many cascades, before any has run, if they would take too long."""

    def cascade(self, network: Network, *, failure_forces: bool = False) -> "Cascade":
        """The network settled without a shock, and ready for one."""
        from knockon.contagion.cascade import Cascade

        return Cascade.settled(network, self.valuation._replace(failure_forces=failure_forces))

    def exposed(self, network: Network) -> Numbers:
        return network.external_assets

    def _short(self, network: Network) -> Mask:
        """Under clearing, a firm pays out of its assets, so one without equity cannot pay in full.

        A claim that states an LGD loses nothing until its debtor defaults.
        """
        debts = network.debts
        has_lgd = np.isin(np.arange(network.size), debts["debtor"][debts["lgd"].notna()])
        no_equity = network.column("equity") <= tie(network)
        return no_equity & ~has_lgd & (self.valuation.kind == CLEARING)

    def awaiting(self, network: Network, direct: Numbers, failing: Mask) -> "Cascade":
        """The network settled as it stood before this shock, which it has yet to take."""
        from knockon.contagion.cascade import Cascade

        require_debts(network)
        unshocked = (direct <= 0) & ~failing
        return Cascade.settled(network, self.valuation, self._short(network) & unshocked)

    def apply(self, network: Network, direct: Numbers, failing: Mask) -> Outcome:
        from knockon.contagion.cascade import losses

        cascade = self.awaiting(network, direct, failing)
        cascade.take(direct)
        cascade.force(failing)
        charges, knock_on_by_round = traced_charges(cascade)
        before, after = cascade.baseline.accounts[:-1], cascade.state.accounts[:-1]
        added = sum(after[loss] - before[loss] for loss in ("credit_loss", "called"))
        knock_on = np.maximum(added, 0)
        first_charged = charges.groupby("receiver")["round"].min()
        hit_round = first_charged.reindex(range(network.size), fill_value=NEVER)
        claim_value = 1 - np.maximum(after["writeoff"], DEFAULT_LGD * after["forced"])
        return Outcome(
            knock_on=knock_on,
            knock_on_by_round=knock_on_by_round,
            baseline=losses(cascade.baseline.accounts),
            equity_loss=direct + knock_on,
            failed_before=cascade.failed_before,
            hit_round=np.where((direct > 0) | failing, 0, hit_round),
            failure_round=np.maximum(after["failed_in"] - np.int64(cascade.first_round), NEVER),
            transfers=charges.drop(columns="blame"),
            blame=charges.assign(loss=charges["blame"]).drop(columns=["blame", "round"]),
            details={
                "guarantees_called": after["called"],
                "claim_value": np.where(network.has_sheet | after["forced"], claim_value, np.nan),
            },
            gaps=cascade.gaps(network),
        )


@dataclass(frozen=True)
class EisenbergNoe(CreditRule):
    """Eisenberg and Noe (2001). A failed firm shares all that it has: V = max((E + T) / T, 0)."""

    name = "eisenberg-noe"

    @property
    def valuation(self) -> Valuation:
        return Valuation(CLEARING)


@dataclass(frozen=True)
class Furfine(CreditRule):
    """Furfine (2003). Claims on a failed firm are worth V = `recovery`, however it failed."""

    name = "furfine"
    recovery: float = 1 - DEFAULT_LGD

    def __post_init__(self) -> None:
        require_fraction("recovery", self.recovery)

    @property
    def valuation(self) -> Valuation:
        return Valuation(FIXED_RECOVERY, recovery=float(self.recovery))


@dataclass(frozen=True)
class RogersVeraart(CreditRule):
    """Rogers and Veraart (2013). Failure has costs: V = (alpha x + beta received) / T."""

    name = "rogers-veraart"
    alpha: float = 1 - DEFAULT_LGD
    beta: float = 1 - DEFAULT_LGD

    def __post_init__(self) -> None:
        require_fraction("alpha", self.alpha)
        require_fraction("beta", self.beta)

    @property
    def valuation(self) -> Valuation:
        return Valuation(CLEARING, alpha=float(self.alpha), beta=float(self.beta))


@dataclass(frozen=True)
class DebtRank(CreditRule):
    """Bardoscia et al. (2015). Claims lose value as equity does: V = clip(E / E0, 0, 1)."""

    name = "debtrank"

    @property
    def valuation(self) -> Valuation:
        return Valuation(LINEAR)

    def require_affordable(self, network: Network, cascades: int, remedy: str) -> None:
        relays = _relaying_debts(network)
        if cascades * relays > MOST_WORK:
            raise InputError(
                f"Under debtrank every loss travels on, here along {relays:,} debts. That allows"
                f" {MOST_WORK // relays:,} cascades, and this needs {cascades:,}. {remedy}"
            )


def _relaying_debts(network: Network) -> int:
    """The debts of firms that have equity to lose, and claims or guarantees to lose it on."""
    can_relay = network.has_sheet & ((network.claims > 0) | network.is_guarantor)
    debts = network.debts
    return int(np.count_nonzero(can_relay[debts["debtor"]] & (debts["amount"] > 0)))
