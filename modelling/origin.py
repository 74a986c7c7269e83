"""What users must be told of a model that learned outside the book, or from few of its defaults."""

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.portfolio.errors import InputError
from knockon.portfolio.money import Unit

NOT_VALIDATED = "The level of these PDs is not validated on this book"
CAUTION = "caution"
"""The column of `scores.csv` that says so."""
FEWEST_DEFAULTS = 10
"""With fewer, chance alone can halve or double a default rate."""


class Origin(BaseModel, frozen=True):
    """Without a `portfolio`, it is the reference model."""

    default_rate: float
    """That of the firms on which it was calibrated."""
    portfolio: str | None = None
    model_id: str | None = None
    unit: Unit = Unit()
    """What it takes amounts to be in. Nothing, for a model that reads none."""
    synthetic: bool = False

    def __str__(self) -> str:
        return f"{self.model_id} of {self.portfolio}" if self.portfolio else "the reference model"

    def anchor(self, base_rate: float | None) -> float:
        """A shift from the model's own rate, so that no firm of the book moves another's PD."""
        return (
            0.0
            if base_rate is None
            else float(scipy.special.logit(base_rate) - scipy.special.logit(self.default_rate))
        )

    def notice(self, base_rate: float | None) -> str:
        """What every output that holds its PDs says."""
        level = f"a default rate of {_per_cent(self.default_rate)}"
        if base_rate is not None:
            level += f" and moved to a base rate of {_per_cent(base_rate)}"
        firms = "synthetic firms" if self.synthetic else "other firms"
        return f"{NOT_VALIDATED}. They come from {self}, calibrated on {firms} to {level}."

    def check_unit(self, unit: Unit) -> None:
        if not self.unit.agrees_with(unit):
            raise InputError(
                f"{self} reads amounts in {self.unit}, and this book's are in {unit}, so its PDs "
                f"would be wrong. Load the book's amounts in {self.unit}, or use the reference "
                "model, which reads only ratios."
            )


def few_defaults_notice(labels: NDArray[np.int8], base_rate: float | None) -> str | None:
    """What every output says of a model that was fitted and calibrated to too few defaults."""
    rows, defaults = len(labels), int(labels.sum())
    if defaults >= FEWEST_DEFAULTS:
        return None
    if base_rate is not None:
        return (
            f"{NOT_VALIDATED}. It follows the base rate of {_per_cent(base_rate)}, and how far "
            f"the PDs spread rests on only {defaults} defaults."
        )
    low, high = scipy.stats.beta.ppf([0.025, 0.975], defaults + 0.5, rows - defaults + 0.5)
    return (
        f"{NOT_VALIDATED}. It rests on only {defaults} defaults in {rows:,} rows, which fit any "
        f"default rate from {_per_cent(low, 2)} to {_per_cent(high, 2)}."
    )


def marked(table: pd.DataFrame) -> pd.DataFrame:
    """A table of scores that carries the caution wherever it is copied to."""
    caution = pd.Series(NOT_VALIDATED, table.index, dtype="str")
    return table.assign(**{CAUTION: caution.where(table["pd"].notna())})


def _per_cent(share: float, digits: int = 3) -> str:
    return f"{100 * share:.{digits}g}%"
