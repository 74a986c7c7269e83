"""Clearing without costs of failure. Eisenberg and Noe (2001)."""

from dataclasses import dataclass

from knockon.contagion.kernel import CLEARING, Valuation
from knockon.contagion.rules.credit import CreditRule


@dataclass(frozen=True)
class EisenbergNoe(CreditRule):
    """A failed firm shares all that it has: V = max((E + T) / T, 0)."""

    name = "eisenberg-noe"

    @property
    def valuation(self) -> Valuation:
        return Valuation(CLEARING)
