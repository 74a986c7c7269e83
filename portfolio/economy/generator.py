"""Draws an economy and writes it down as tables, with its defaults, exits and lawsuits."""

from itertools import pairwise, product

import numpy as np
import pandas as pd
from scipy.special import expit

from knockon.portfolio.economy.accounts import statements
from knockon.portfolio.economy.calendar import NEVER, Calendar, days_between
from knockon.portfolio.economy.fortunes import Fortunes, Ties
from knockon.portfolio.economy.network import Relations
from knockon.portfolio.economy.population import Population, serial_numbers, words
from knockon.portfolio.errors import InputError
from knockon.portfolio.tables import Tables

FIRMS = range(50, 1_000_001)
YEARS = range(2, 21)
MOST_FIRM_YEARS = 10_000_000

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


def generate(firms: int, *, years: int = 6, seed: int = 0) -> Tables:
    """A synthetic economy of `firms` enterprises and suppliers, with lenders and persons on top.

    It has `years` yearly statements a firm, and no labels: they follow from its default events.
    """
    rng, calendar, people, network, ties = _structure(firms, years, seed)
    fortunes = Fortunes.draw(rng, people, calendar, ties)
    network = network.outliving(fortunes.left, fortunes.defaulted)

    entities = people.identities().join(_profiles(rng, people, calendar, ties))
    ids = entities["id"]
    frames = {
        "entities": entities,
        "statements": _named(statements(rng, people, calendar, network, ties, fortunes), ids, "id"),
        "relations": _named(_relations(network), ids, "source", "target", "beneficiary"),
        "events": _named(events(rng, calendar, fortunes), ids, "id"),
    }
    return Tables.of(frames, synthetic=True)


def true_ties(firms: int, *, years: int = 6, seed: int = 0) -> pd.DataFrame:
    """What the tables of that economy hide: the `strength`, from 0 to 1, with which a `sender`'s
    default strains a `receiver`, if it falls between the tie's `start` and `end`.
    """
    _, _, people, _, ties = _structure(firms, years, seed)
    columns = {name: values for name, values in vars(ties).items() if name != "average"}
    return _named(pd.DataFrame(columns), people.identities()["id"], "sender", "receiver")


def _structure(
    firms: int, years: int, seed: int
) -> tuple[np.random.Generator, Calendar, Population, Relations, Ties]:
    _check(firms, years, seed)
    rng = np.random.default_rng(seed)
    calendar = Calendar.of(years)
    people = Population.draw(rng, firms)
    network = Relations.draw(rng, people, calendar)
    return rng, calendar, people, network, Ties.of(people, network)


def _check(firms: int, years: int, seed: int) -> None:
    for name, value, allowed in (("firms", firms, FIRMS), ("years", years, YEARS)):
        if value not in allowed:
            raise InputError(
                f"An economy has {allowed[0]:,} to {allowed[-1]:,} {name}, not {value:,}."
            )
    if firms * years > MOST_FIRM_YEARS:
        raise InputError(
            f"{firms:,} firms over {years} years pass the limit of {MOST_FIRM_YEARS:,} statements."
            " Ask for fewer firms or years."
        )
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")


def _profiles(
    rng: np.random.Generator, people: Population, calendar: Calendar, ties: Ties
) -> pd.DataFrame:
    """The firms' undated features. They carry nothing of what happens later."""
    firms = people.firms
    opening_year = pd.Timestamp(calendar.opening).year
    profiles = pd.DataFrame(
        {
            "founded": opening_year - 10 - rng.gamma(1.5, 8, firms).round(),
            "employees": np.ceil(people.size**0.85 / 40 * rng.lognormal(0, 0.5, firms)),
            "export_share": (0.25 + 0.18 * ties.shared_trait(rng)).clip(0, 1).round(2),
        }
    )
    return profiles.mask(rng.random(profiles.shape) < 0.1)


def _relations(network: Relations) -> pd.DataFrame:
    frames = [frame.assign(type=name) for name, frame in vars(network).items()]
    relations = pd.concat(frames, ignore_index=True)
    loans = np.flatnonzero(relations["type"] == "lends_to")
    keys = "LOAN" + serial_numbers(np.arange(len(loans)), len(loans))
    return relations.assign(
        key=keys.set_axis(loans), end=relations["end"].where(relations["end"].to_numpy() < NEVER)
    )


def _named(frame: pd.DataFrame, ids: pd.Series, *columns: str) -> pd.DataFrame:
    """The frame with ids in place of the entity numbers in these columns."""
    numbers = {column: frame[column].fillna(-1).to_numpy(np.int64) for column in columns}
    return frame.assign(
        **{column: ids.array.take(rows, allow_fill=True) for column, rows in numbers.items()}
    )


def events(rng: np.random.Generator, calendar: Calendar, fortunes: Fortunes) -> pd.DataFrame:
    """In order of date, by entity number. Weak firms are sued more, and over different things."""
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
