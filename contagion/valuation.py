"""What a rule tells the compiled cascade. Choosing a rule thus needs no compiler."""

from typing import NamedTuple

TOLERANCE = 1e-14
"""The smallest change in a writeoff that is passed on. It is a share, so it has no currency."""

CLEARING, FIXED_RECOVERY, LINEAR = range(3)


class Valuation(NamedTuple):
    """How claims on a firm are valued. `contagion.rules` gives the equations.

    With `failure_forces`, a firm that the cascade brings down costs its creditors at least
    the default LGD, as a forced default does.
    """

    kind: int
    recovery: float = 0.0
    alpha: float = 1.0
    beta: float = 1.0
    failure_forces: bool = False
