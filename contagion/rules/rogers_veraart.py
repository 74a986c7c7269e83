"""Clearing with costs of failure. Rogers and Veraart (2013)."""

from dataclasses import dataclass

from knockon.contagion.kernel import CLEARING, Valuation
from knockon.contagion.rules.contract import require_fraction
from knockon.contagion.rules.credit import CreditRule
from knockon.portfolio.exposure import DEFAULT_LGD


@dataclass(frozen=True)
class RogersVeraart(CreditRule):
    """A failed firm realises only part of what it has: V = (alpha x + beta received) / T."""

    name = "rogers-veraart"
    alpha: float = 1 - DEFAULT_LGD
    beta: float = 1 - DEFAULT_LGD

    def __post_init__(self) -> None:
        require_fraction("alpha", self.alpha)
        require_fraction("beta", self.beta)

    @property
    def valuation(self) -> Valuation:
        return Valuation(CLEARING, alpha=float(self.alpha), beta=float(self.beta))
