"""A cascade of defaults with a fixed recovery. Furfine (2003)."""

from dataclasses import dataclass

from knockon.contagion.kernel import FIXED_RECOVERY, Valuation
from knockon.contagion.rules.contract import require_fraction
from knockon.contagion.rules.credit import CreditRule
from knockon.portfolio.exposure import DEFAULT_LGD


@dataclass(frozen=True)
class Furfine(CreditRule):
    """Claims on a failed firm are worth V = `recovery`, however it failed."""

    name = "furfine"
    recovery: float = 1 - DEFAULT_LGD

    def __post_init__(self) -> None:
        require_fraction("recovery", self.recovery)

    @property
    def valuation(self) -> Valuation:
        return Valuation(FIXED_RECOVERY, recovery=float(self.recovery))
