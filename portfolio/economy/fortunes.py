"""How firms fare: a hidden health that neighbours share, and defaults that spread with a delay.

A firm's hazard of default in a quarter is

    BASE_HAZARD * exp(-health - counterparties' health + 3.2 sqrt(stress) - 0.25 log size)

where stress, at most 1, is the summed strength of its ties to firms that defaulted three to six
quarters ago.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from knockon.portfolio.economy.calendar import NEVER, Calendar, Days, days_between
from knockon.portfolio.economy.network import Relations
from knockon.portfolio.economy.population import INDUSTRIES, REGIONS, Indices, Numbers, Population

BASE_HAZARD = 0.0021
EXIT_HAZARD = 0.003
PERSISTENCE = 0.8
"""The correlation of a firm's health from one year to the next."""
FELT_AFTER = slice(3, 7)
"""The quarters after a default in which its counterparties are under stress."""


@dataclass(frozen=True, eq=False)
class Ties:
    """The channels along which one firm's trouble reaches another, each of strength 0 to 1."""

    sender: Indices
    receiver: Indices
    strength: Numbers
    start: Days
    end: Days
    average: sparse.csr_array  # [firms, firms] weighs each receiver's senders; rows sum to <= 1

    @classmethod
    def of(cls, people: Population, network: Relations) -> "Ties":
        supplies, guarantees = network.supplies, network.guarantees
        owns = network.owns[network.owns["source"] < people.firms]
        size, turnover, pledged = people.size, supplies["amount"], guarantees["amount"]
        stake = owns["share"] * size[owns["target"]]
        channels = (  # relations, the sender's column, the receiver's column, strength
            (supplies, "target", "source", 3 * turnover / size[supplies["source"]]),
            (supplies, "source", "target", 2 * turnover / size[supplies["target"]]),
            (owns, "source", "target", owns["share"]),
            (owns, "target", "source", stake / size[owns["source"]]),
            (guarantees, "target", "source", 8 * pledged / size[guarantees["source"]]),
        )
        sender = np.concatenate([frame[end] for frame, end, _, _ in channels])
        receiver = np.concatenate([frame[end] for frame, _, end, _ in channels])
        strength = np.minimum(1, np.concatenate([strength for *_, strength in channels]))
        total = np.maximum(0.5, np.bincount(receiver, strength, people.firms))
        return cls(
            sender,
            receiver,
            strength,
            np.concatenate([frame["start"] for frame, *_ in channels]),
            np.concatenate([frame["end"] for frame, *_ in channels]),
            sparse.csr_array(
                (strength / total[receiver], (receiver, sender)), (people.firms, people.firms)
            ),
        )

    def shared_trait(self, rng: np.random.Generator) -> Numbers:
        """A standard score for each firm that is correlated with its counterparties' scores."""
        own = rng.standard_normal(self.average.shape[0])
        near = self.average @ own
        return _standard(0.7 * own + near + self.average @ near)

    def blow(self, defaulted: NDArray[np.bool_], day: np.datetime64) -> Numbers:
        """The summed strength of each firm's ties, in force on `day`, to these firms."""
        hit = np.flatnonzero(defaulted[self.sender])
        hit = hit[(self.start[hit] <= day) & (day < self.end[hit])]
        return np.bincount(self.receiver[hit], self.strength[hit], len(defaulted)).astype(float)


@dataclass(frozen=True, eq=False)
class Fortunes:
    health: Numbers  # [years, firms] standard scores; low is weak
    left: Days  # [entities] the day of the default or exit, or NEVER
    defaulted: NDArray[np.bool_]  # [entities]

    @classmethod
    def draw(
        cls, rng: np.random.Generator, people: Population, calendar: Calendar, ties: Ties
    ) -> "Fortunes":
        health = _health(rng, people, calendar, ties)
        left = np.full(people.entities, NEVER)
        defaulted = np.zeros(people.entities, bool)
        quarters = len(calendar.quarters) - 1
        stress = np.zeros((quarters, people.firms), np.float32)
        shelter = 0.25 * _standard(np.log(people.size))
        for quarter in range(quarters):
            year, part = divmod(quarter, 4)
            now = health[year] + (part + 1) / 5 * (health[year + 1] - health[year])
            risk = -now - ties.average @ now + 3.2 * np.sqrt(np.minimum(stress[quarter], 1))
            hazard = BASE_HAZARD * np.exp(risk - shelter)
            trading = left[: people.firms] == NEVER
            fails = trading & (rng.exponential(size=people.firms) < hazard)
            leaves = np.flatnonzero(fails | (trading & (rng.random(people.firms) < EXIT_HAZARD)))
            after, until = calendar.quarters[quarter : quarter + 2]
            left[leaves] = days_between(rng, after, until, len(leaves))
            defaulted[: people.firms] |= fails
            stress[quarter:][FELT_AFTER] += ties.blow(fails, after)
        return cls(health, left, defaulted)


def _health(
    rng: np.random.Generator, people: Population, calendar: Calendar, ties: Ties
) -> Numbers:
    def shock() -> Numbers:
        industry = rng.standard_normal(len(INDUSTRIES))[people.industry]
        region = rng.standard_normal(len(REGIONS))[people.region[: people.firms]]
        return _standard(ties.shared_trait(rng) + 0.3 * industry + 0.2 * region)

    health = [shock()]
    for _ in range(calendar.years - 1):
        health.append(PERSISTENCE * health[-1] + (1 - PERSISTENCE**2) ** 0.5 * shock())
    return np.stack(health)


def _standard(values: Numbers) -> Numbers:
    return (values - values.mean()) / values.std()
