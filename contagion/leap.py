"""A shortcut through cycles that leak so little that iterating them would take for ever.

Losses u obey u = F(u), with F increasing. Where F(u + d) >= F(u) + J d, the step that solves
(I - J) d = F(u) - u cannot pass the smallest fixed point, so it is safe to take at once.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from knockon.contagion.arrays import Numbers
from knockon.portfolio.errors import NotConverged

MOST_LEAPS = 100
LARGEST_CYCLE = 5000
"""The most firms solved for together. Beyond it a factorisation costs more than iterating."""


def leap(passed: sparse.csr_array, capacity: Numbers, residual: Numbers, room: Numbers) -> Numbers:
    """The step d, cycle by cycle, for J = passed / capacity. No d exceeds its `room`.

    `passed[i, j]` is what i loses per unit of u[j], and `capacity[i]` the loss that raises
    u[i] by one. The two are kept apart because their near cancellation decides the answer.
    """
    step = np.zeros(len(residual))
    _, cycle_of = connected_components(passed, connection="strong")
    sizes = np.bincount(cycle_of)
    moving = np.unique(cycle_of[residual > 0])
    for cycle in moving[(sizes[moving] > 1) & (sizes[moving] <= LARGEST_CYCLE)]:
        rows = np.flatnonzero(cycle_of == cycle)
        direction = _solve(passed[rows][:, rows], capacity[rows], residual[rows])
        if (direction >= 0).all():
            step[rows] = direction / max(1, (direction / room[rows]).max())
        elif (direction <= 0).all():
            # The cycle amplifies losses, and does so until one of its firms is worth nothing.
            step[rows] = direction / (direction / room[rows]).min()
    return step


def not_converged(rounds: int) -> NotConverged:
    return NotConverged(
        f"Losses were still moving after {rounds:,} rounds, so there is no result. Look for a"
        " circle of firms that deal almost only with each other, and check its amounts."
    )


def _solve(passed: sparse.csr_array, capacity: Numbers, residual: Numbers) -> Numbers:
    matrix = (sparse.diags_array(capacity) - passed).tocsc()
    target = capacity * residual
    try:
        factors = splu(matrix)
    except RuntimeError:  # Singular: nothing leaks at all. Take it as the limit of amplifying.
        return splu(matrix - sparse.diags_array(1e-12 * capacity).tocsc()).solve(target)
    solution = factors.solve(target)
    error = target - matrix.astype(np.longdouble) @ solution
    return solution + factors.solve(error.astype(np.float64))
