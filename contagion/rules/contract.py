"""What every stress rule promises. `tests/contagion/test_rules.py` holds each one to it."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import pandas as pd

from knockon.contagion.arrays import Mask, Numbers, Positions
from knockon.contagion.gaps import Gap
from knockon.contagion.network import Network
from knockon.portfolio.errors import InputError

NEVER = -1
"""The round of what did not happen. Round 0 is the shock itself."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome:
    """A rule's answers. Arrays run over the entities, and tables name entities by their rows.

    knock_on           what other firms passed on, in the rule's `measure`
    knock_on_by_round  the same, summed over entities, for each round from 0
    baseline           the equity lost without any shock
    equity_loss        the equity lost on top of that
    failed_before      in default without any shock, or insolvent under the textbook rules
    hit_round          when the shock first cost it anything, or `NEVER`
    failure_round      when the shock made it fail, or `NEVER`
    transfers          `sender`, `receiver`, `channel`, `loss` and the `round` it began in; each
                       receiver's losses add up to its `knock_on`
    blame              the same without `round`, as it stood when each receiver failed: in a
                       circle, final losses would blame a failure on its own consequence
    details            further columns for the table of entities
    """

    knock_on: Numbers
    knock_on_by_round: Numbers
    baseline: Numbers
    equity_loss: Numbers
    failed_before: Mask
    hit_round: Positions
    failure_round: Positions
    transfers: pd.DataFrame
    blame: pd.DataFrame
    details: dict[str, Numbers]
    gaps: list[Gap]


class Rule(Protocol):
    """A frozen dataclass of settings. Larger direct losses never give smaller ones in the end."""

    name: ClassVar[str]
    measure: ClassVar[str]
    """What a shock destroys."""
    failure_destroys: ClassVar[bool]
    """Whether a firm that the shock makes fail outright loses all of that."""

    def exposed(self, network: Network) -> Numbers:
        """How much of the measure each entity has. Missing where that is unknown."""

    def apply(self, network: Network, direct: Numbers, failing: Mask) -> Outcome:
        """Spread these losses and failures until nothing moves, or raise `NotConverged`."""


def require_fraction(option: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"--{option} must be between 0 and 1, not {value}. Write 40% as 0.4.")
