"""What is wrong with the input: gathered across all tables, and told in one go."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.portfolio.errors import InputError

Mask = NDArray[np.bool_]
Rows = NDArray[np.int64]

FAULTS_SHOWN = 25
REPEATS_SHOWN = 4
CHARACTERS_SHOWN = 60


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing to fix.

    `row` is the line of a text file, the row of a worksheet, or the position from 1 in a
    Parquet file or DataFrame. `column` is the user's own header.
    """

    file: str
    row: int | None
    column: str | None
    message: str

    def __str__(self) -> str:
        place = [self.file] if self.file else []
        if self.row is not None:
            place.append(f"row {self.row}")
        if self.column is not None:
            place.append(f"column {quote(self.column)}")
        return f"{', '.join(place)}: {self.message}" if place else self.message


@dataclass(frozen=True, eq=False)
class Fault:
    """The same problem in any number of rows. With `values`, each goes before the message."""

    file: str
    message: str
    column: str | None = None
    rows: Rows | None = None
    values: pd.Series | None = None

    def __len__(self) -> int:
        return 1 if self.rows is None else len(self.rows)

    def __iter__(self) -> Iterator[Problem]:
        if self.rows is None:
            yield Problem(self.file, None, self.column, self.message)
        elif self.values is None:
            yield from (Problem(self.file, int(r), self.column, self.message) for r in self.rows)
        else:
            for row, value in zip(self.rows, self.values, strict=True):
                yield Problem(self.file, int(row), self.column, f"{quote(value)} {self.message}")

    def __str__(self) -> str:
        first = str(next(iter(self)))
        if self.rows is None or len(self) == 1:
            return first
        repeats = [
            f"{self.rows[i]}" + ("" if self.values is None else f" ({quote(self.values.iloc[i])})")
            for i in range(1, min(len(self), REPEATS_SHOWN + 1))
        ]
        rest = len(self) - 1 - len(repeats)
        more = f" and {rest:,} more" if rest else ""
        return f"{first} Likewise row{'s' * (len(self) > 2)} {', '.join(repeats)}{more}."


class InvalidInput(InputError):
    """The input has problems. `problems` lists each one; the message groups repeats."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__(faults)
        self.faults = faults

    @cached_property
    def problems(self) -> list[Problem]:
        return [problem for fault in self.faults for problem in fault]

    def __str__(self) -> str:
        count = sum(map(len, self.faults))
        if count == 1:
            return str(self.faults[0])
        lines = [f"The input has {count:,} problems:"]
        lines += [f"- {fault}" for fault in self.faults[:FAULTS_SHOWN]]
        if hidden := sum(map(len, self.faults[FAULTS_SHOWN:])):
            lines.append(f"- and {hidden:,} more.")
        return "\n".join(lines)


def refusal(file: str, message: str, row: int | None = None) -> InvalidInput:
    """The error for a problem after which a file cannot be read any further."""
    return InvalidInput([Fault(file, message, rows=None if row is None else np.array([row]))])


class Problems:
    """The problems found so far."""

    def __init__(self) -> None:
        self._faults: list[Fault] = []
        self._garbled: dict[str, Rows] = {}
        self._places: dict[str, Mapping[str | None, Rows]] = {}

    def __len__(self) -> int:
        return len(self._faults)

    def add(self, file: str, message: str, column: str | None = None) -> None:
        self._faults.append(Fault(file, message, column))

    def add_rows(
        self,
        file: str,
        rows: Rows,
        message: str,
        column: str | None = None,
        values: pd.Series | None = None,
    ) -> None:
        if places := self._places.get(file):
            rows = places.get(column, places[None])[rows]
        keep = ~np.isin(rows, self._garbled.get(file, []))
        if keep.any():
            shown = None if values is None else values[keep]
            self._faults.append(Fault(file, message, column, rows[keep], shown))

    def add_garbled(self, file: str, rows: Rows, message: str) -> None:
        """Report rows whose cells are out of place. Nothing more is said about those cells."""
        self.add_rows(file, rows, message)
        self._garbled[file] = rows

    def relocate(self, file: str, places: Mapping[str | None, Rows]) -> None:
        """From now on, report a reshaped sheet's rows by their `Sheet.places`."""
        self._places[file] = places

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Record a refusal raised inside the block, and go on after it."""
        try:
            yield
        except InvalidInput as error:
            self._faults.extend(error.faults)

    def raise_any(self) -> None:
        if self._faults:
            raise InvalidInput(self._faults)


def quote(value: object) -> str:
    """A user's value, made short and free of control characters."""
    if isinstance(value, pd.Timestamp):
        return value.isoformat().partition("T")[0]
    if isinstance(value, float):
        return f"{value:.15g}"
    text = str(value)
    return repr(text if len(text) <= CHARACTERS_SHOWN else text[:CHARACTERS_SHOWN] + "…")


def flag(option: str, value: str) -> str:
    """An option as it can be typed into a shell."""
    return f"{option} {shlex.quote(value)}"


def pair(option: str, key: str, value: str) -> str:
    """An option such as `--where HEADER=VALUE`. Punctuation does not count in its key."""
    return flag(option, f"{key.replace('=', ' ')}={value}")


def listing(values: Sequence[object], most: int = 12) -> str:
    rest = len(values) - most
    return ", ".join(map(quote, values[:most])) + (f" and {rest:,} more" if rest > 0 else "")


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
