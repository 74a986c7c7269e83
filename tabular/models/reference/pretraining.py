"""Fitting the prior to several portfolios, with items hidden at random."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize
from scipy.special import expit

from knockon.portfolio.errors import NotConverged
from knockon.tabular.features.signs import sign_of
from knockon.tabular.models.reference.prior import Curve, Prior, Source
from knockon.tabular.models.reference.terms import TERMS, Term

Array = NDArray[np.float64]

DEFAULT_RATE = 0.02
"""An assumption. One source oversamples failures, and the other counts bankruptcies alone."""
KNOT_LEVELS = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
ROWS_PER_CLASS = 8_000
RAMP_RIDGE, OFFSET_RIDGE, STAND_IN_RIDGE = 0.05, 0.0001, 0.001
DIGITS = 5

_MADE_FROM = {
    "working_capital": ("current_assets", "current_liabilities"),
    "quick_assets": ("current_assets", "inventory"),
}


@dataclass(frozen=True, eq=False)
class Book:
    """A labelled portfolio."""

    source: Source
    ratios: Array  # [rows, TERMS]
    labels: NDArray[np.int8]
    groups: tuple[NDArray[np.int64], ...] = ()
    """Ways to divide its rows into tasks for meta-learning, such as by period."""


def fit_prior(books: Sequence[Book], seed: int = 0) -> Prior:
    """Each book counts alike, and has a level of its own that is not kept."""
    random = np.random.default_rng(seed)
    known = [index for index in range(len(TERMS)) if any(_has(book, index) for book in books)]
    terms = [TERMS[index] for index in known]
    names = [term.feature for term in terms]
    quantiles = [_quantiles(books, index) for index in known]
    drawn = [_drawn(book, random) for book in books]
    whole = np.vstack([rows for rows, _ in drawn])[:, known]
    labels = np.concatenate([labels for _, labels in drawn])
    book_of = np.repeat(np.arange(len(books)), 2 * ROWS_PER_CLASS)
    heights, rises = _fitted(masked(whole, names, random), labels, book_of, quantiles, terms)

    curves = {
        name: Curve(
            knots=np.unique(quantiles[index]).tolist(),
            log_odds=heights[index].round(DIGITS).tolist(),
            median=quantiles[index][KNOT_LEVELS.index(0.5)],
            stands_in_for={
                other: rise
                for other, rise in zip(names, rises[index].round(DIGITS), strict=True)
                if rise and other != name
            },
        )
        for index, name in enumerate(names)
    }
    sources = [book.source for book in books]
    prior = Prior(intercept=0, curves=curves, default_rate=DEFAULT_RATE, sources=sources)
    scores, shares = prior.log_odds(whole), _shares(labels)
    level = brentq(lambda b: shares @ expit(b + scores) - DEFAULT_RATE, -30, 30)
    return prior.model_copy(update={"intercept": round(level, DIGITS)})


def masked(ratios: Array, terms: Sequence[str], random: np.random.Generator) -> Array:
    """As if each row came from a file with only some items, and perhaps only one year."""
    needs = [_items_of(term) for term in terms]
    hidden_share = random.uniform(0, 0.6, len(ratios))
    lacks = {
        item: random.random(len(ratios)) < hidden_share for item in sorted(set().union(*needs))
    }
    one_year = random.random(len(ratios)) < 0.5
    hidden = [
        np.any([lacks[item] for item in items], axis=0) | (one_year & (term[:6] != "ratio."))
        for term, items in zip(terms, needs, strict=True)
    ]
    return np.where(np.column_stack(hidden), np.nan, ratios)


def with_even_gaps(ratios: Array, labels: np.ndarray, random: np.random.Generator) -> Array:
    """Hide more values, until failures and survivors lack each ratio equally often."""
    ratios = ratios.copy()
    for column in ratios.T:
        shown = [np.mean(~np.isnan(column[labels == label])) for label in (0, 1)]
        kept = min(shown) / np.maximum(shown, 1e-12)
        column[random.random(len(column)) >= kept[labels]] = np.nan
    return ratios


def _items_of(term: str) -> set[str]:
    named = set(re.split("[./]", term)[1:]) - {"total_assets"}
    return {item for name in named for item in _MADE_FROM.get(name, (name,))}


def _has(book: Book, index: int) -> bool:
    return not np.isnan(book.ratios[:, index]).all()


def _quantiles(books: Sequence[Book], index: int) -> Array:
    each = [np.nanquantile(b.ratios[:, index], KNOT_LEVELS) for b in books if _has(b, index)]
    return np.mean(each, axis=0).round(3)


def _drawn(book: Book, random: np.random.Generator) -> tuple[Array, NDArray[np.int8]]:
    """As many survivors as failures, of which each is repeated to meet many patterns of gaps."""
    classes = (random.permutation(np.flatnonzero(book.labels == label)) for label in (0, 1))
    rows = np.concatenate([np.resize(each, ROWS_PER_CLASS) for each in classes])
    return with_even_gaps(book.ratios[rows], book.labels[rows], random), book.labels[rows]


def _shares(labels: np.ndarray) -> Array:
    """Each drawn row's part of a book that defaults at `DEFAULT_RATE`."""
    return np.where(labels == 1, DEFAULT_RATE, 1 - DEFAULT_RATE) / np.bincount(labels)[labels]


def _fitted(
    ratios: Array,
    labels: np.ndarray,
    book_of: np.ndarray,
    quantiles: list[Array],
    terms: list[Term],
) -> tuple[list[Array], Array]:
    """Each curve's height at its knots, and the [terms, terms] rises of the weights.

    A curve is an offset plus a ramp between each pair of knots. No ramp goes against the ratio's
    sign and no rise is negative, so the model is monotone under every pattern of gaps. The ramps
    are drawn toward any multiple of the expected ones: what fits one country best travels badly.
    """
    gaps = np.isnan(ratios).astype(float)
    shares = _shares(labels)
    bases = [_Basis.of(*each, shares) for each in zip(terms, quantiles, ratios.T, strict=True)]
    expected = np.concatenate([basis.expected for basis in bases])
    expected /= np.linalg.norm(expected)
    ridge = np.where(expected > 0, RAMP_RIDGE, OFFSET_RIDGE)
    count, sizes = len(terms), [len(basis.expected) for basis in bases]
    ends = np.cumsum([*sizes, count**2])

    def loss(flat: Array) -> tuple[float, Array]:
        *steps, rises, levels = np.split(flat, ends)
        heights = np.column_stack([b.rows @ step for b, step in zip(bases, steps, strict=True)])
        weights = 1 + gaps @ rises.reshape(count, count).T
        scores = (heights * weights).sum(axis=1) + levels[book_of]
        errors = shares * (expit(scores) - labels)
        apart = flat[: len(expected)] - expected * (expected @ flat[: len(expected)])
        by_step = [(errors * w) @ basis.rows for basis, w in zip(bases, weights.T, strict=True)]
        gradient = [
            np.concatenate(by_step) + ridge * apart,
            ((errors[:, None] * heights).T @ gaps).ravel() + STAND_IN_RIDGE * rises,
            np.bincount(book_of, errors),
        ]
        penalty = (ridge * apart @ apart + STAND_IN_RIDGE * rises @ rises) / 2
        value = shares @ (np.logaddexp(0, scores) - labels * scores) + penalty
        return value, np.concatenate(gradient)

    free, positive = (None, None), (0, None)
    bounds = [bound for size in sizes for bound in (free, *[positive] * (size - 1))]
    bounds += [positive] * count**2 + [free] * (book_of.max() + 1)
    found = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds)
    if not found.success:
        raise NotConverged(f"The prior did not converge: {found.message}")
    *steps, rises, _ = np.split(found.x, ends)
    heights = [basis.at_knots @ step for basis, step in zip(bases, steps, strict=True)]
    return heights, rises.reshape(count, count)


class _Basis(NamedTuple):
    """The parts of one curve: a constant, and then centred ramps that rise with risk."""

    rows: Array  # [rows, parts], zero for a gap
    at_knots: Array  # [knots, parts]
    expected: Array  # [parts] for a curve of the term's weight times its squared rank in risk

    @classmethod
    def of(cls, term: Term, quantiles: Array, values: Array, shares: Array) -> Self:
        sign, (knots, first) = sign_of(term.feature), np.unique(quantiles, return_index=True)
        points = np.concatenate([values, knots])
        ramps = sign * ((points[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
        known = np.flatnonzero(~np.isnan(values))
        ramps -= np.average(ramps[known], axis=0, weights=shares[known])
        parts = np.nan_to_num(np.column_stack([~np.isnan(points), ramps]))
        ranks = 0.5 + sign * (np.take(KNOT_LEVELS, first) - 0.5)
        expected = np.append(0, term.weight * np.abs(np.diff(ranks**2)))
        return cls(parts[: len(values)], parts[len(values) :], expected)
