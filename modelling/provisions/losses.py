"""Expected loss from cash flows:

    the sum over periods of  survival × chance of default × loss in a default × discount

Periods run from the reporting date, and the last may be short. A default finds its period's
opening balance, and is discounted from the period's end. Memory does not grow with the periods:
a block of facilities is taken through its life one period at a time.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knockon.modelling.provisions.curves import Curves, Floats, Rows, intensity

BLOCK = 16_384
"""So many facilities' figures stay in the processor's cache."""
_ROUNDING = 1e-9


class Schedules(NamedTuple):
    """An array for each term, with no gaps. Money is in the portfolio's unit."""

    firm: Rows
    years: Floats
    payments_a_year: NDArray[np.int64]
    rate: Floats
    """The effective yearly one."""
    amortises: NDArray[np.bool_]
    is_annuity: NDArray[np.bool_]
    drawn: Floats
    to_be_drawn: Floats
    """What is expected to be drawn on top of the balance before a default."""
    lgd: Floats
    cover: Floats
    """The collateral after its haircut. So much of the exposure loses only `secured_lgd`."""
    secured_lgd: Floats

    def take(self, rows: Rows | slice) -> "Schedules":
        return Schedules._make(column[rows] for column in self)

    def loss_on(self, exposure: Floats) -> Floats:
        return self.lgd * exposure - (self.lgd - self.secured_lgd) * np.minimum(
            exposure, self.cover
        )


class Losses(NamedTuple):
    """Arrays of outlooks by facilities. A firm without a PD has NaN."""

    within_a_year: Floats
    lifetime: Floats
    lifetime_pd: Floats


def expected_losses(schedules: Schedules, curves: Sequence[Curves]) -> Losses:
    periods = np.ceil(schedules.years * schedules.payments_a_year - _ROUNDING).astype(np.int64)
    whole = Losses(*np.empty((3, len(curves), len(periods))))
    for rows in _blocks(schedules.payments_a_year, periods):
        for kept, part in zip(
            whole, _run(schedules.take(rows), periods[rows], curves), strict=True
        ):
            kept[:, rows] = part
    return whole


def _blocks(payments_a_year: NDArray[np.int64], periods: NDArray[np.int64]) -> Iterator[Rows]:
    """Facilities that pay equally often, with the longest first."""
    for payments in np.flatnonzero(np.bincount(payments_a_year)):
        rows = np.flatnonzero(payments_a_year == payments)
        rows = rows[np.argsort(-periods[rows].astype(np.int16), kind="stable")]
        yield from (rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK))


def _run(block: Schedules, periods: NDArray[np.int64], curves: Sequence[Curves]) -> Losses:
    """An annuity's balance is in proportion to 1 - exp(-growth × the years left).

    That is a straight line as the growth nears 0, and level if it is infinite.
    """
    payments, growth = block.payments_a_year[0], np.log1p(block.rate)
    bend = np.where(block.is_annuity & (np.abs(growth) > _ROUNDING), growth, _ROUNDING**2)
    bend = np.where(block.amortises, bend, np.inf)
    scale = block.drawn / np.expm1(-bend * block.years)
    surviving, rates = np.ones((2, len(curves), len(periods)))
    within_a_year, lifetime = np.zeros((2, len(curves), len(periods)))
    for period, count in enumerate(np.searchsorted(-periods, -np.arange(periods[0]))):
        live, opens = block.take(slice(count)), period / payments
        year, within = divmod(period, payments)
        for index, each in enumerate(curves):
            if not within and year < each.years:
                rates[index, :count] = intensity(each.hazards(live.firm, year))
        closes = np.minimum(live.years, (period + 1) / payments)
        balance = scale[:count] * np.expm1(bend[:count] * (opens - live.years))
        loss = live.loss_on(balance + live.to_be_drawn) * np.exp(-growth[:count] * closes)
        defaulting = -surviving[:, :count] * np.expm1(rates[:, :count] * (opens - closes))
        surviving[:, :count] -= defaulting
        lifetime[:, :count] += defaulting * loss
        if not year:
            within_a_year[:] = lifetime
    return Losses(within_a_year, lifetime, 1 - surviving)
