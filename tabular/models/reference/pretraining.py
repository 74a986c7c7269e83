"""Fitting the prior to several portfolios, with items hidden at random."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize
from scipy.special import expit

from knockon.portfolio.errors import NotConverged
from knockon.tabular.features.signs import sign_of
from knockon.tabular.models.reference.prior import Curve, Prior, Source

Array = NDArray[np.float64]

DEFAULT_RATE = 0.02
"""An assumption. One source oversamples failures, and the other counts bankruptcies alone."""
KNOT_LEVELS = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)
ROWS_PER_CLASS = 8_000
FAILURES_SHARE = 0.2
"""Of the loss."""
RIDGE = 0.003
STAND_IN_RIDGE = 0.003
DIGITS = 5

_MADE_FROM = {
    "working_capital": ("current_assets", "current_liabilities"),
    "quick_assets": ("current_assets", "inventory"),
}


@dataclass(frozen=True, eq=False)
class Book:
    """A labelled portfolio."""

    source: Source
    ratios: Array  # [rows, terms]
    labels: NDArray[np.int8]
    groups: tuple[NDArray[np.int64], ...] = ()
    """Ways to divide its rows into tasks for meta-learning, such as by period."""


def fit_prior(books: Sequence[Book], terms: Sequence[str], seed: int = 0) -> Prior:
    """Each book counts alike, and has a level of its own that is not kept."""
    random = np.random.default_rng(seed)
    known = [index for index in range(len(terms)) if any(_has(book, index) for book in books)]
    terms = [terms[index] for index in known]
    knots = [_quantiles(books, index, KNOT_LEVELS) for index in known]
    drawn = [_drawn(book, random) for book in books]
    ratios = masked(np.vstack([rows for rows, _ in drawn])[:, known], terms, random)
    labels = np.concatenate([labels for _, labels in drawn])
    book_of = np.repeat(np.arange(len(books)), 2 * ROWS_PER_CLASS)
    heights, stand_ins = _fitted(ratios, labels, book_of, knots, [sign_of(t) for t in terms])

    curves = {
        term: Curve(
            knots=at.tolist(),
            median=_quantiles(books, index, [0.5])[0],
            log_odds=height.round(DIGITS).tolist(),
            stands_in_for={t: rise for t, rise in zip(terms, rises, strict=True) if rise},
        )
        for index, term, at, height, rises in zip(
            known, terms, knots, heights, stand_ins.round(DIGITS).tolist(), strict=True
        )
    }
    sources = [book.source for book in books]
    prior = Prior(intercept=0, curves=curves, default_rate=DEFAULT_RATE, sources=sources)
    scores = np.concatenate([prior.log_odds(rows[:, known]) for rows, _ in drawn])
    shares = np.where(labels == 1, DEFAULT_RATE, 1 - DEFAULT_RATE)
    level = brentq(lambda b: np.average(expit(b + scores), weights=shares) - DEFAULT_RATE, -30, 30)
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


def _quantiles(books: Sequence[Book], index: int, levels: Sequence[float]) -> Array:
    each = [np.nanquantile(b.ratios[:, index], levels) for b in books if _has(b, index)]
    return np.unique(np.mean(each, axis=0).round(3))


def _drawn(book: Book, random: np.random.Generator) -> tuple[Array, NDArray[np.int8]]:
    """As many survivors as failures, of which each is repeated to meet many patterns of gaps."""
    classes = (random.permutation(np.flatnonzero(book.labels == label)) for label in (0, 1))
    rows = np.concatenate([np.resize(each, ROWS_PER_CLASS) for each in classes])
    return with_even_gaps(book.ratios[rows], book.labels[rows], random), book.labels[rows]


def _fitted(
    ratios: Array, labels: np.ndarray, book_of: np.ndarray, knots: list[Array], signs: list[int]
) -> tuple[list[Array], Array]:
    """Each curve's height at its knots, and the [terms, terms] rises of the weights.

    A curve is an offset plus a ramp between each pair of knots. No ramp goes against the ratio's
    sign and no rise is negative, so the model is monotone under every pattern of gaps.
    """
    gaps = np.isnan(ratios).astype(float)
    shares = np.where(labels == 1, FAILURES_SHARE, 1 - FAILURES_SHARE)
    shares /= shares.sum()
    ramps, at_knots = zip(
        *(_ramps(*each, shares) for each in zip(ratios.T, knots, signs, strict=True)), strict=True
    )
    count, sizes = len(knots), [len(at) for at in knots]
    ends = np.cumsum([*sizes, count**2])
    bounded = np.concatenate(
        [*(np.arange(size) > 0 for size in sizes), np.ones(count**2), np.zeros(book_of.max() + 1)]
    ).astype(bool)
    penalty = np.repeat([RIDGE, STAND_IN_RIDGE, 0], np.diff([0, *ends[-2:], len(bounded)]))

    def loss(flat: Array) -> tuple[float, Array]:
        *steps, rises, levels = np.split(flat, ends)
        heights = np.column_stack([each @ step for each, step in zip(ramps, steps, strict=True)])
        weights = 1 + gaps @ rises.reshape(count, count).T
        scores = (heights * weights).sum(axis=1) + levels[book_of]
        errors = shares * (expit(scores) - labels)
        gradient = [
            *((errors * weight) @ each for each, weight in zip(ramps, weights.T, strict=True)),
            ((errors[:, None] * heights).T @ gaps).ravel(),
            np.bincount(book_of, errors),
        ]
        value = shares @ (np.logaddexp(0, scores) - labels * scores) + penalty @ flat**2 / 2
        return value, np.concatenate(gradient) + penalty * flat

    bounds = [(0 if each else None, None) for each in bounded]
    found = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds)
    if not found.success:
        raise NotConverged(f"The prior did not converge: {found.message}")
    *steps, rises, _ = np.split(found.x, ends)
    heights = [each @ step for each, step in zip(at_knots, steps, strict=True)]
    return heights, rises.reshape(count, count)


def _ramps(values: Array, knots: Array, sign: int, shares: Array) -> tuple[Array, Array]:
    """[values, knots] and [knots, knots] A one, and then centred ramps. A gap has only zeros."""
    points = np.concatenate([values, knots])
    ramps = sign * ((points[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    known = np.flatnonzero(~np.isnan(values))
    ramps -= np.average(ramps[known], axis=0, weights=shares[known])
    rows = np.nan_to_num(np.column_stack([~np.isnan(points), ramps]))
    return rows[: len(values)], rows[len(values) :]
