"""What every stress rule promises. `tests/contagion/test_rules.py` holds each one to it."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from contagion.arrays import Mask, Numbers, Positions
from contagion.gaps import Gap
from contagion.network import Network
from graphstore.errors import InputError


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome:
    """An array over the entities for each of a rule's answers.

    `knock_on` is in the rule's `measure`, while the other two losses are of equity. `baseline`
    is lost without any shock, and `equity_loss` on top of it. `round` is when the shock made
    a firm fail, or -1. `caused_by` is the counterparty that had cost it most by then, or by the
    end if it survives, and `channel` says how.
    """

    knock_on: Numbers
    baseline: Numbers
    equity_loss: Numbers
    failed_before: Mask
    round: Positions
    caused_by: Positions
    channel: np.ndarray
    details: dict[str, Numbers]
    gaps: list[Gap]


class Rule(Protocol):
    """A frozen dataclass of settings. Larger direct losses never give smaller ones in the end."""

    name: ClassVar[str]
    measure: ClassVar[str]
    """What a shock destroys."""

    def exposed(self, network: Network) -> Numbers:
        """How much of the measure each entity has. Missing where that is unknown."""

    def apply(self, network: Network, direct: Numbers) -> Outcome:
        """Spread these direct losses until nothing moves, or raise `NotConverged`."""


def require_fraction(option: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"--{option} must be between 0 and 1, not {value}. Write 40% as 0.4.")
