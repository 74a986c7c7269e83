"""Who exists. Entities are numbered with the firms first, then the lenders, then the persons."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.portfolio.tables import TYPE_SEPARATOR

Indices = NDArray[np.int64]
Numbers = NDArray[np.float64]

REGIONS = ("Capital", "Coast", "Delta", "North", "Lakes", "Plains", "Highlands", "Islands")
INDUSTRIES = (
    "Retail",
    "Construction",
    "Machinery",
    "Food",
    "Logistics",
    "Metals",
    "Textiles",
    "Electronics",
    "Chemicals",
    "Software",
    "Energy",
    "Pharma",
)
FIRM_TYPES = ("enterprise", "supplier", f"enterprise{TYPE_SEPARATOR}supplier")
LOCAL_SHARE = 0.7
"""How often a counterparty is drawn from the firm's own region."""


@dataclass(frozen=True, eq=False)
class Population:
    firms: int
    lenders: int
    persons: int
    firm_type: Indices  # [firms] index into FIRM_TYPES
    industry: Indices  # [firms] index into INDUSTRIES
    region: Indices  # [entities] index into REGIONS
    size: Numbers  # [firms] typical total assets, in thousands

    @classmethod
    def draw(cls, rng: np.random.Generator, firms: int) -> "Population":
        lenders, persons = max(3, round(firms**0.5 / 2)), firms // 5
        return cls(
            firms=firms,
            lenders=lenders,
            persons=persons,
            firm_type=rng.choice(len(FIRM_TYPES), firms, p=(0.65, 0.25, 0.1)),
            industry=skewed_choice(rng, len(INDUSTRIES), firms, 0.5),
            region=skewed_choice(rng, len(REGIONS), firms + lenders + persons, 0.5),
            # A log-normal body with a Pareto tail: the largest firms become the hubs.
            size=1500 * rng.lognormal(0, 0.7, firms) * (1 + rng.pareto(1.3, firms)),
        )

    @property
    def entities(self) -> int:
        return self.firms + self.lenders + self.persons

    def partners(self, rng: np.random.Generator, of: Indices, weight: Numbers) -> Indices:
        """A firm for each entity in `of`, drawn in proportion to `weight`, mostly in its region."""
        order = np.argsort(self.region[: self.firms], kind="stable")
        cumulative = np.concatenate([[0], np.cumsum(weight[order])])
        borders = cumulative[np.searchsorted(self.region[order], np.arange(len(REGIONS) + 1))]
        local = rng.random(len(of)) < LOCAL_SHARE
        low = np.where(local, borders[self.region[of]], 0)
        high = np.where(local, borders[self.region[of] + 1], cumulative[-1])
        drawn = np.searchsorted(cumulative, rng.uniform(low, high), side="right") - 1
        return order[np.minimum(drawn, self.firms - 1)]

    def identities(self) -> pd.DataFrame:
        """The named columns of `entities`."""
        counts = (self.firms, self.lenders, self.persons)
        number = serial_numbers(np.concatenate([np.arange(count) for count in counts]), self.firms)
        role = np.repeat(np.arange(3), counts)
        others = role[self.firms :] - 1
        trade = np.concatenate([self.industry, len(INDUSTRIES) + others])
        kind = np.concatenate([self.firm_type, len(FIRM_TYPES) + others])
        return pd.DataFrame(
            {
                "id": words(("F", "L", "P"), role) + number,
                "type": words((*FIRM_TYPES, "lender", "person"), kind),
                "name": "Synthetic " + words((*INDUSTRIES, "Bank", "Person"), trade) + " " + number,
                "region": words(REGIONS, self.region),
                "industry": words((*INDUSTRIES, "Banking", None), trade),
            }
        )


def skewed_choice(rng: np.random.Generator, options: int, count: int, skew: float) -> Indices:
    """Draws from a Zipf law: option k has weight (k + 1) ** -skew."""
    weight = np.arange(1.0, options + 1) ** -skew
    return rng.choice(options, count, p=weight / weight.sum())


def words(vocabulary: tuple[str | None, ...], chosen: Indices) -> pd.Series:
    return pd.Series(pd.array(vocabulary, dtype="str").take(chosen))


def serial_numbers(indices: Indices, largest: int) -> pd.Series:
    """Indices as text that counts from 000001 and sorts in order."""
    width = max(6, len(str(largest)))
    return pd.Series(indices + 1, dtype="int64[pyarrow]").astype("str").str.pad(width, fillchar="0")
