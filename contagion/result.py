"""What every analysis returns, and how a long one reports on its way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

LEADERS = 10
"""The length of the rankings in a summary."""

Progress = Callable[[int, int], None]
"""Told how much of how much is done."""


def unwatched(done: int, total: int) -> None:
    """The progress that nobody follows."""


@dataclass(frozen=True, eq=False)
class Result:
    """Named tables, the main one first, and a summary that fits JSON."""

    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]

    @property
    def main(self) -> pd.DataFrame:
        return next(iter(self.tables.values()))


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as plain Python values, with None for a missing one."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
