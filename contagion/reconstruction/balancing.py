"""Amounts for a drawn set of loans that meet every total, adding loans where too few were drawn."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.sparse.linalg import spsolve

from knockon.contagion.arrays import Numbers, Positions
from knockon.contagion.reconstruction.margins import Links, Margins
from knockon.portfolio.errors import NotConverged

MOST_ATTEMPTS = 300
PATIENCE = 15
"""The attempts after which a linear program helps. Totals that leave little choice need it."""
SWEEPS = 20
"""Of rows and columns at the first attempt. Each of the next has this many more."""
TOLERANCE = 1e-8
"""The share of its total by which a bank's loans may miss it."""


def balanced(
    margins: Margins,
    pairs: Positions,
    weigh: Callable[[Positions], Numbers],
    rng: np.random.Generator,
) -> Links:
    """`weigh` gives the amounts that scaling starts from."""
    wanted = np.concatenate([margins.lent, margins.borrowed])
    pairs = margins.allowed(pairs)
    for attempt in range(1, MOST_ATTEMPTS + 1):
        lender, borrower = np.divmod(pairs, margins.size)
        ends = np.array([lender, margins.size + borrower])
        short = wanted * (np.bincount(ends.ravel(), minlength=len(wanted)) == 0)
        if not short.any():
            sweeps = min(attempt, PATIENCE) * SWEEPS
            amounts, short = _scaled(margins, lender, borrower, weigh(pairs), sweeps)
            if attempt > PATIENCE:
                amounts = _nearest(ends, amounts, wanted)
            if (exact := _made_exact(ends, amounts, wanted)) is not None:
                return Links(pairs[exact > 0], exact[exact > 0])
        pairs = np.union1d(pairs, _further_pairs(margins, short, min(1, PATIENCE / attempt), rng))
    raise NotConverged(
        "No network was found that meets the totals. Check the largest banks' totals against"
        " their known loans, or raise --loans-per-bank."
    )


def _scaled(
    margins: Margins, lender: Positions, borrower: Positions, amounts: Numbers, sweeps: int
) -> tuple[Numbers, Numbers]:
    """Fit rows and columns in turn. Also gives what each lacks when the others fit."""
    sides = [(lender, margins.lent), (borrower, margins.borrowed)]
    short = []
    for sweep in range(sweeps):
        for ends, wanted in sides:
            sums = np.bincount(ends, amounts, margins.size)
            amounts = amounts * (wanted / np.where(sums > 0, sums, 1))[ends]
            if sweep == sweeps - 1:
                short.append(np.maximum(wanted - sums, 0))
    return amounts, np.concatenate(short)


def _made_exact(ends: Positions, amounts: Numbers, wanted: Numbers) -> Numbers | None:
    """Scaling converges slowly, so pass what is still missed along a tree of the largest loans.

    On a tree there is just one way to do so. None if it does not give loans that meet the totals.
    """
    largest_first = np.argsort(-amounts, kind="stable")
    ranks = np.arange(1.0, len(amounts) + 1), tuple(ends[:, largest_first].astype(np.int32))
    forest = minimum_spanning_tree(sparse.csr_array(ranks, (len(wanted),) * 2))
    tree = largest_first[forest.data.astype(np.int64) - 1]
    _, component = connected_components(forest, directed=False)
    by_size = np.argsort(-wanted, kind="stable")
    branches = np.delete(by_size, np.unique(component[by_size], return_index=True)[1])
    incidence = _incidence(ends, len(wanted))
    missed = wanted - incidence @ amounts
    exact = amounts.copy()
    exact[tree] += spsolve(incidence[branches][:, tree].tocsc(), missed[branches])
    exact[exact < 1e-6 * TOLERANCE * wanted[ends].min(axis=0)] = 0
    return exact if (np.abs(wanted - incidence @ exact) <= TOLERANCE * wanted).all() else None


def _nearest(ends: Positions, amounts: Numbers, wanted: Numbers) -> Numbers:
    """The amounts that meet the totals with the least change, or the same if there are none."""
    incidence, most = _incidence(ends, len(wanted)), wanted[ends].min(axis=0)
    per_total = 1 / np.where(wanted > 0, wanted, 1)
    effect = sparse.diags_array(per_total) @ incidence @ sparse.diags_array(most)
    solved = linprog(
        np.ones(2 * len(amounts)),
        A_eq=sparse.hstack([effect, -effect]),
        b_eq=(wanted - incidence @ amounts) * per_total,
        bounds=[(0, None)] * len(amounts) + [(0, limit) for limit in amounts / most],
    )
    return amounts + most * np.subtract(*np.split(solved.x, 2)) if solved.success else amounts


def _incidence(ends: Positions, size: int) -> sparse.csr_array:
    """A row for each total, with a 1 for each loan that counts toward it."""
    cells = np.ones(ends.size), (ends.ravel(), np.tile(np.arange(ends.shape[1]), 2))
    return sparse.csr_array(cells, (size, ends.shape[1]))


def _further_pairs(
    margins: Margins, short: Numbers, focus: float, rng: np.random.Generator
) -> Positions:
    """A bank gets one more partner with a chance that grows with the share of its total it lacks.

    The partner is most often one that lacks much on the other side. That one may be barred, so a
    `focus` below 1 evens the chances out.
    """
    wanted = np.array([margins.lent, margins.borrowed])
    short = short.reshape(wanted.shape)
    appeal = (short + wanted * (0.1 * short.sum() / margins.total or 1)) ** focus
    found = []
    for side in (0, 1):
        own, other = (appeal[each] / appeal[each].sum() for each in (side, 1 - side))
        needy = np.flatnonzero(rng.random(margins.size) * wanted[side] < 2 * short[side])
        needy = np.append(needy, rng.choice(margins.size, p=own))
        partners = rng.choice(margins.size, len(needy), p=other)
        lender, borrower = (partners, needy) if side else (needy, partners)
        found.append(lender * margins.size + borrower)
    return margins.allowed(np.concatenate(found))
