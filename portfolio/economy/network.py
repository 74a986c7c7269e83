"""Who deals with whom: supply, credit, ownership and guarantees. Amounts are in thousands."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from knockon.portfolio.economy.calendar import NEVER, Calendar, Days, days_between
from knockon.portfolio.economy.population import Indices, Numbers, Population, skewed_choice

SUPPLIES_PER_FIRM = 2.7
TERM_LOANS_PER_FIRM = 0.7
SHARE_WITH_CREDIT_LINE = 0.6
SHARE_IN_CIRCLES = 0.2  # of the firms with a credit line
SHARE_GUARANTEED = 0.25  # of the term loans
WORKOUT_DAYS = 540
"""A defaulted firm's relations stay on its counterparties' books for this long."""


@dataclass(frozen=True, eq=False)
class Relations:
    """A frame for each relation type, with entity numbers as parties and NEVER as an open end."""

    supplies: pd.DataFrame
    lends_to: pd.DataFrame
    owns: pd.DataFrame
    guarantees: pd.DataFrame

    @classmethod
    def draw(cls, rng: np.random.Generator, people: Population, calendar: Calendar) -> "Relations":
        lines, term_loans = _credit_lines(rng, people, calendar), _term_loans(rng, people, calendar)
        loans = pd.concat([lines, term_loans], ignore_index=True)
        return cls(
            supplies=_supplies(rng, people, calendar),
            lends_to=pd.concat(
                [loans, _interbank(rng, people, calendar, loans)], ignore_index=True
            ),
            owns=_stakes(rng, people, calendar),
            guarantees=pd.concat(
                [_circles(rng, people, lines), _sureties(rng, people, term_loans)],
                ignore_index=True,
            ),
        )

    def outliving(self, left: Days, defaulted: np.ndarray) -> "Relations":
        """Without what would start after a party left, and with the rest wound up in time."""
        wound_up = np.where(defaulted, left + WORKOUT_DAYS, left)

        def cut(frame: pd.DataFrame) -> pd.DataFrame:
            source, target = frame["source"].to_numpy(), frame["target"].to_numpy()
            last = np.minimum(wound_up[source], wound_up[target])
            frame = frame.assign(end=np.minimum(frame["end"].to_numpy(), last))
            return frame[frame["start"].to_numpy() < np.minimum(left[source], left[target])]

        return replace(self, **{name: cut(frame) for name, frame in vars(self).items()})


def _supplies(rng: np.random.Generator, people: Population, calendar: Calendar) -> pd.DataFrame:
    """Half of the links join any firm to a large seller, half join any seller to a large buyer."""
    half = round(people.firms * SUPPLIES_PER_FIRM / 2)
    selling = np.where(people.firm_type == 0, 1.0, 4.0)
    buyers = rng.integers(0, people.firms, half)
    sellers = rng.choice(people.firms, half, p=selling / selling.sum())
    source, target = _distinct(
        np.concatenate([people.partners(rng, buyers, selling * people.size), sellers]),
        np.concatenate([buyers, people.partners(rng, sellers, people.size)]),
    )
    turnover = np.minimum(people.size[source], people.size[target])
    turnover *= rng.lognormal(-1.9, 0.8, len(source))
    turnover = _capped(turnover, source, 0.6 * people.size)
    turnover = _capped(turnover, target, 0.4 * people.size)
    days_to_pay = rng.choice((30, 45, 60, 90, 120), len(source))
    start = _starts(rng, calendar, len(source), new=0.2)
    ended = np.maximum(start, calendar.opening) + rng.integers(365, 30 * 365, len(source))
    return _frame(
        source,
        target,
        start,
        np.where(ended <= calendar.closing, ended, NEVER),
        amount=_money(turnover),
        receivable=_money(turnover * days_to_pay / 365),
    )


def _credit_lines(rng: np.random.Generator, people: Population, calendar: Calendar) -> pd.DataFrame:
    """Open-ended facilities from each borrower's house bank."""
    target = np.flatnonzero(rng.random(people.firms) < SHARE_WITH_CREDIT_LINE)
    count = len(target)
    return _frame(
        _house_bank(people, target),
        target,
        _starts(rng, calendar, count, new=0),
        np.full(count, NEVER),
        amount=_money(people.size[target] * rng.uniform(0.04, 0.16, count)),
        lgd=rng.beta(9, 9, count).round(2),
    )


def _term_loans(rng: np.random.Generator, people: Population, calendar: Calendar) -> pd.DataFrame:
    """Loans of three to ten years. Half come from the house bank, on top of its credit line."""
    count = round(people.firms * TERM_LOANS_PER_FIRM)
    appetite = people.size**0.5
    target = rng.choice(people.firms, count, p=appetite / appetite.sum())
    elsewhere = people.firms + skewed_choice(rng, people.lenders, count, 0.9)
    start = days_between(rng, calendar.opening - 2 * 365, calendar.closing, count)
    amount = people.size[target] * rng.uniform(0.04, 0.16, count)
    return _frame(
        np.where(rng.random(count) < 0.5, _house_bank(people, target), elsewhere),
        target,
        start,
        start + 365 * rng.integers(3, 11, count),
        amount=_money(_capped(amount, target, 0.2 * people.size)),
        lgd=rng.beta(7, 11, count).round(2),
    )


def _house_bank(people: Population, firms: Indices) -> Indices:
    """A firm's bank follows from its region and industry, so loan books are concentrated."""
    niche = people.region[firms] * 31 + people.industry[firms] * 7 + firms % 16 * 257
    position = (niche * (5**0.5 - 1) / 2) % 1
    return people.firms + (people.lenders * position**2).astype(np.int64)


def _interbank(
    rng: np.random.Generator, people: Population, calendar: Calendar, loans: pd.DataFrame
) -> pd.DataFrame:
    book = np.bincount(loans["source"], loans["amount"], people.entities) + people.size.mean()
    count = 4 * people.lenders
    source, target = _distinct(
        people.firms + rng.integers(0, people.lenders, count),
        people.firms + skewed_choice(rng, people.lenders, count, 0.9),
    )
    count = len(source)
    return _frame(
        source,
        target,
        _starts(rng, calendar, count, new=0.2),
        np.full(count, NEVER),
        amount=_money(np.minimum(book[source], book[target]) * rng.uniform(0.02, 0.1, count)),
        lgd=np.full(count, 0.45),
    )


def _stakes(rng: np.random.Generator, people: Population, calendar: Calendar) -> pd.DataFrame:
    """Larger firms hold smaller ones, in chains. Some are held in return. Persons hold the rest."""
    held = rng.integers(0, people.firms, round(0.3 * people.firms))
    holder = people.partners(rng, held, people.size**0.8)
    swap = people.size[holder] < people.size[held]
    parent, child = np.where(swap, held, holder), np.where(swap, holder, held)
    mutual = rng.random(len(parent)) < 0.05
    persons = people.firms + people.lenders + np.arange(people.persons)
    founders = np.concatenate([persons, rng.choice(persons, people.persons // 2)])
    source, target = _distinct(
        np.concatenate([parent, child[mutual], founders]),
        np.concatenate(
            [child, parent[mutual], people.partners(rng, founders, np.ones(people.firms))]
        ),
    )
    count = len(source)
    upward = (source < people.firms) & (people.size[source % people.firms] < people.size[target])
    share = np.where(upward, rng.uniform(0.02, 0.15, count), rng.uniform(0.15, 1, count))
    share = np.floor(1e4 * _capped(share, target, np.full(people.firms, 0.9999))) / 1e4
    start = _starts(rng, calendar, count, new=0.1)
    return _frame(source, target, start, np.full(count, NEVER), share=np.maximum(share, 1e-4))


def _circles(rng: np.random.Generator, people: Population, lines: pd.DataFrame) -> pd.DataFrame:
    """Rings of two to six firms, alike in region and size, each backing the next one's line."""
    lines = lines.sample(frac=SHARE_IN_CIRCLES, random_state=rng)
    debtor = lines["target"].to_numpy()
    order = np.lexsort((people.size[debtor], people.region[debtor]))
    lengths = rng.choice((2, 3, 4, 5, 6), len(order), p=(0.5, 0.25, 0.12, 0.08, 0.05))
    lengths = lengths[np.cumsum(lengths) <= len(order)]
    members = order[: lengths.sum()]
    before = np.arange(len(members)) - 1
    before[np.cumsum(lengths) - lengths] += lengths
    return _guarantees(rng, people, debtor[members][before], lines.iloc[members])


def _sureties(rng: np.random.Generator, people: Population, loans: pd.DataFrame) -> pd.DataFrame:
    loans = loans.sample(frac=SHARE_GUARANTEED, random_state=rng)
    guarantor = people.partners(rng, loans["target"].to_numpy(), people.size**0.7)
    other = guarantor != loans["target"].to_numpy()
    return _guarantees(rng, people, guarantor[other], loans[other])


def _guarantees(
    rng: np.random.Generator, people: Population, guarantor: Indices, loans: pd.DataFrame
) -> pd.DataFrame:
    covered = loans["amount"].to_numpy() * rng.choice((0.5, 0.8, 1), len(loans))
    return loans[["target", "start", "end"]].assign(
        source=guarantor,
        amount=_money(np.minimum(covered, 0.5 * people.size[guarantor])),
        beneficiary=loans["source"].to_numpy(),
    )


def _frame(
    source: Indices, target: Indices, start: Days, end: Days, **numbers: Numbers
) -> pd.DataFrame:
    return pd.DataFrame({"source": source, "target": target, "start": start, "end": end, **numbers})


def _starts(rng: np.random.Generator, calendar: Calendar, count: int, *, new: float) -> Days:
    """Start dates, of which the share `new` falls within the record and the rest before it."""
    return np.where(
        rng.random(count) < new,
        days_between(rng, calendar.opening, calendar.closing, count),
        days_between(rng, calendar.opening - 3650, calendar.opening, count),
    )


def _distinct(source: Indices, target: Indices) -> tuple[Indices, Indices]:
    """Each pair once, and nobody paired with itself."""
    pairs = pd.unique((source << 32 | target)[source != target])
    return pairs >> 32, pairs & 0xFFFFFFFF


def _capped(amount: Numbers, party: Indices, limit: Numbers) -> Numbers:
    """The amounts, scaled down where a party's total would pass its limit."""
    return amount * np.minimum(1, limit[party] / np.bincount(party, amount)[party])


def _money(amount: Numbers) -> Numbers:
    return np.maximum(amount.round(1), 0.1)
