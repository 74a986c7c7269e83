"""Defaults, exits and lawsuits. Weak firms are sued more often, and over different things."""

from itertools import pairwise, product

import numpy as np
import pandas as pd
from scipy.special import expit

from knockon.portfolio.economy.calendar import NEVER, Calendar, days_between
from knockon.portfolio.economy.fortunes import Fortunes
from knockon.portfolio.economy.population import words

SUITS_PER_YEAR = 0.07
ROUTINE_CLAIMS = (
    "A competitor alleges infringement of a trade mark",
    "A former employee contests a dismissal",
    "A customer claims damages for defective goods",
    "A neighbour objects to a planning permit",
    "A carrier disputes the terms of a contract",
)
DISTRESS_CLAIMS = (
    "A supplier sues for unpaid invoices",
    "A bank demands repayment of an overdue loan",
    "Employees claim unpaid wages",
    "A landlord seeks rent arrears",
    "A creditor applies to freeze assets",
)
OUTCOMES = ("the claim was dismissed", "the parties settled", "judgment went against the firm")
LAWSUITS = tuple(
    f"{claim}; {outcome}." for claim, outcome in product(ROUTINE_CLAIMS + DISTRESS_CLAIMS, OUTCOMES)
)


def events(rng: np.random.Generator, calendar: Calendar, fortunes: Fortunes) -> pd.DataFrame:
    """All events in order of date, with entity numbers as ids."""
    gone = np.flatnonzero(fortunes.left != NEVER)
    kind = words(("exit", "default"), fortunes.defaulted[gone].astype(np.int64))
    frames = [pd.DataFrame({"id": gone, "type": kind, "date": fortunes.left[gone]})]
    periods = pairwise([calendar.published[0] - 365, *calendar.published])
    for health, (after, until) in zip(fortunes.health, periods, strict=True):
        sued = np.repeat(
            np.arange(len(health)), rng.poisson(SUITS_PER_YEAR * np.exp(-0.6 * health))
        )
        date = days_between(rng, after, until, len(sued))
        distress = rng.random(len(sued)) < expit(-0.7 - health[sued])
        claim = rng.integers(0, len(ROUTINE_CLAIMS), len(sued)) + len(ROUTINE_CLAIMS) * distress
        outcome = rng.binomial(len(OUTCOMES) - 1, expit(-0.5 * health[sued]))
        text = words(LAWSUITS, claim * len(OUTCOMES) + outcome)
        suits = pd.DataFrame({"id": sued, "type": "lawsuit", "date": date, "text": text})
        frames.append(suits[date < fortunes.left[sued]])
    return pd.concat(frames).sort_values("date", kind="stable", ignore_index=True)
