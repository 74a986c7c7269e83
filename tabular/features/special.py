"""Special codes, such as -9999: each is a class of its own, and the amount is then missing."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel

from knockon.portfolio.codes import codes_in, is_plain_code


class SpecialCodes(BaseModel):
    """Those of one table's columns of numbers."""

    codes: dict[str, list[float]] = {}
    unsigned: list[str] = []
    """The columns without a negative amount. In them, even a new code is known for one."""

    @classmethod
    def fit(cls, columns: Mapping[str, np.ndarray]) -> Self:
        codes = {name: found for name, values in columns.items() if (found := codes_in(values))}
        unsigned = [
            name
            for name, values in columns.items()
            if (values >= 0).any() and np.isin(values[values < 0], codes.get(name, [])).all()
        ]
        return cls(codes=codes, unsigned=unsigned)

    def amounts(self, name: str, values: np.ndarray) -> np.ndarray:
        """The column, with NaN in place of its codes."""
        coded = np.isin(values, self.codes.get(name, []))
        if name in self.unsigned:
            coded[values < 0] |= is_plain_code(values[values < 0])
        return np.where(coded, np.nan, values) if coded.any() else values
