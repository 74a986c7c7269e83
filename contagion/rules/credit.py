"""Rules that spread losses from debtors to their creditors and guarantors.

All four seek the greatest solution of E[i] = x[i] + sum_j L[j, i] V[j] - T[i]. Here x is external
assets after the shock, L[j, i] what j owes i, T total liabilities, and V the value of a claim
per unit of face value. A firm has failed when E <= 0. They differ in how V follows from E.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from contagion import kernel
from contagion.arrays import Numbers, Positions, strongest, totals
from contagion.cascade import Cascade, losses
from contagion.kernel import Valuation
from contagion.ledger import ledger_gaps, ledger_of, require_debts
from contagion.network import DEFAULT_LGD, Network
from contagion.rules.contract import Outcome, require_fraction


class CreditRule(ABC):
    name: ClassVar[str]
    measure: ClassVar[str] = "external assets"

    @property
    @abstractmethod
    def valuation(self) -> Valuation: ...

    def cascade(self, network: Network, *, failure_forces: bool = False) -> Cascade:
        valuation = self.valuation._replace(failure_forces=failure_forces)
        return Cascade.settled(ledger_of(network), valuation, network.column("in_default"))

    def exposed(self, network: Network) -> Numbers:
        return network.external_assets

    def apply(self, network: Network, direct: Numbers) -> Outcome:
        require_debts(network)
        cascade = self.cascade(network)
        cascade.strike(direct)
        cascade.finish()
        before, after = cascade.baseline.accounts, cascade.state.accounts.copy()
        spread = (after["credit_loss"] - before["credit_loss"]) + (
            after["called"] - before["called"]
        )
        knock_on = np.maximum(spread[:-1], 0)
        rounds = np.maximum(after["failed_in"][:-1].astype(np.int64) - cascade.first_round, -1)
        capped = np.where(after["forced"], DEFAULT_LGD, 0)
        claim_value = 1 - np.maximum(after["writeoff"], capped)[:-1]
        details = {
            "guarantees_called": after["called"][:-1],
            "claim_value": np.where(network.has_sheet | after["forced"][:-1], claim_value, np.nan),
        }
        caused_by, channel = _causes(cascade, direct, rounds)
        return Outcome(
            knock_on=knock_on,
            baseline=losses(before),
            equity_loss=direct + knock_on,
            failed_before=before["failed_in"][:-1] != kernel.STANDING,
            round=rounds,
            caused_by=caused_by,
            channel=channel,
            details=details,
            gaps=ledger_gaps(network),
        )


@dataclass(frozen=True)
class EisenbergNoe(CreditRule):
    """A failed firm shares all that it has: V = max((E + T) / T, 0). Eisenberg and Noe (2001)."""

    name = "eisenberg-noe"

    @property
    def valuation(self) -> Valuation:
        return Valuation(kernel.CLEARING)


@dataclass(frozen=True)
class Furfine(CreditRule):
    """Claims on a failed firm are worth V = `recovery`, however it failed. Furfine (2003)."""

    name = "furfine"
    recovery: float = 1 - DEFAULT_LGD

    def __post_init__(self) -> None:
        require_fraction("recovery", self.recovery)

    @property
    def valuation(self) -> Valuation:
        return Valuation(kernel.FIXED_RECOVERY, recovery=float(self.recovery))


@dataclass(frozen=True)
class RogersVeraart(CreditRule):
    """Failure has costs: V = (alpha x + beta received) / T. Rogers and Veraart (2013)."""

    name = "rogers-veraart"
    alpha: float = 1 - DEFAULT_LGD
    beta: float = 1 - DEFAULT_LGD

    def __post_init__(self) -> None:
        require_fraction("alpha", self.alpha)
        require_fraction("beta", self.beta)

    @property
    def valuation(self) -> Valuation:
        return Valuation(kernel.CLEARING, alpha=float(self.alpha), beta=float(self.beta))


@dataclass(frozen=True)
class DebtRank(CreditRule):
    """Claims lose value as equity does: V = clip(E / E0, 0, 1). Bardoscia et al. (2015)."""

    name = "debtrank"

    @property
    def valuation(self) -> Valuation:
        return Valuation(kernel.LINEAR)


def _causes(cascade: Cascade, direct: Numbers, rounds: Positions) -> tuple[Positions, np.ndarray]:
    """Who had cost each firm most when it failed, found by playing the finished cascade again.

    Final losses would not do: in a circle they can blame a failure on its own consequence.
    """
    ledger, size = cascade.ledger, len(rounds) + 1
    victim = np.concatenate([ledger.debts["creditor"], ledger.guarantees["guarantor"]]).astype(int)
    debtor = np.concatenate([ledger.debts["debtor"], ledger.guarantees["debtor"]]).astype(int)
    before = np.concatenate([cascade.baseline.debt_losses, cascade.baseline.calls])

    def charged() -> Numbers:
        return np.concatenate([cascade.state.debt_losses, cascade.state.calls]) - before

    blame, victim_round, played = charged(), np.append(rounds, -1)[victim], 0
    cascade.strike(direct)
    for failure_round in np.unique(rounds[(rounds >= 0) & (rounds <= kernel.PATIENCE)]):
        cascade.advance(failure_round - played)
        blame, played = np.where(victim_round == failure_round, charged(), blame), failure_round
    caused_by = strongest(victim, blame, debtor, size)
    signs = np.repeat([1, -1], [len(ledger.debts), len(ledger.guarantees)])
    debt_over_guarantee = totals(victim, signs * blame * (debtor == caused_by[victim]), size)
    return caused_by[:-1], np.where(debt_over_guarantee[:-1] >= 0, "debt", "guarantee")
