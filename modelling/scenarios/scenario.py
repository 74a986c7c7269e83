"""What a scenario is: changes to firms' accounts, firms that fail, and a factor for each year."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from knockon.modelling.scenarios.vasicek import CORRELATION, conditional_pd


class Change(BaseModel, frozen=True):
    """For one firm, a region, an industry, both of those, or else for all firms."""

    id: str | None = None
    region: str | None = None
    industry: str | None = None
    item: str
    change: float | None = None
    """A share of the item's size: -0.2 lowers a profit by a fifth, and deepens a loss by one."""
    amount: float | None = None
    """Or this much is added, for a firm that is named."""

    @property
    def narrowness(self) -> tuple[bool, ...]:
        """Of the changes to one item that meet in a firm, the narrowest holds."""
        return self.id is not None, self.industry is not None, self.region is not None


class Scenario(BaseModel, frozen=True):
    """One with `changes` or `failing` firms has no factor for year 1, which those describe."""

    name: str
    changes: tuple[Change, ...] = ()
    failing: tuple[str, ...] = ()
    factors: dict[int, float] = {}
    """By year, from 1. A year without one keeps its PDs, which a factor of 0 would lower."""
    correlation: float = CORRELATION

    @property
    def moves_accounts(self) -> bool:
        return bool(self.changes or self.failing)

    def conditioned(self, hazards: ArrayLike, year: int) -> NDArray[np.float64]:
        """The chances of default in that year, for firms that reach it, under its factor."""
        if year not in self.factors:
            return np.asarray(hazards, float)
        return conditional_pd(hazards, self.factors[year], self.correlation)

    def rows(self) -> list[dict[str, Any]]:
        """A table that reads back as this scenario."""
        changes = [
            each.model_dump(exclude_none=True)
            | ({} if each.change is None else {"change": f"{100 * each.change:+.10g}%"})
            for each in self.changes
        ]
        years = [
            {"year": year, "factor": factor, "correlation": self.correlation}
            for year, factor in sorted(self.factors.items())
        ]
        return [*changes, *({"id": firm, "fails": True} for firm in self.failing), *years]
