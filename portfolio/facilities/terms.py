"""A facility's terms, from a tape's columns. A value with two readings is refused."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.facilities import words
from knockon.portfolio.files.names import squash
from knockon.portfolio.files.problems import listing, quote
from knockon.portfolio.tables import Kind, conform

KINDS = dict.fromkeys(words.COLUMNS, Kind.NUMBER) | {
    "maturity": Kind.DATE,
    "repayment": Kind.CATEGORY,
}
TYPICAL_AT_MOST = 0.25
"""No book's typical rate or PD is higher, and hardly any rate is as low as 0.25%."""
LOWEST_RATE = -0.1
FEWEST_FLAGS = 3

_COMPARED = ("maturity", "days_past_due", "undrawn", "collateral", *words.FLAGS)
"""The columns of other terms may rightly differ, as an effective rate does from a coupon."""
_SUFFIX = re.compile(r"(_(?:pct|percent|pa|p_a|per_annum))*$")
_UNIT_OPTIONS = {"rate": "--rates-in", "origination_pd": "--origination-pds-in"}


@dataclass(frozen=True)
class Answers:
    """What a user says of a tape. `units` are `percent` or `fractions`, by term."""

    units: Mapping[str, str | None] = field(default_factory=dict)
    repaid_as: Mapping[str, str] = field(default_factory=dict)
    ignore: Collection[str] = ()


@dataclass(frozen=True, eq=False)
class Terms:
    """`values` has all the `KINDS`. `columns` names those of the tape that each was read from."""

    values: pd.DataFrame
    columns: dict[str, list[str]]
    notes: list[str]


def columns_for(term: str, names: Iterable[str]) -> list[str]:
    """Those of the names that stand for a term, with the surest first."""
    ranks = {squash(word): rank for rank, word in enumerate(words.COLUMNS[term])}
    bare = {name: squash(_SUFFIX.sub("", name) if term in words.SHARES else name) for name in names}
    return sorted((name for name in bare if bare[name] in ranks), key=lambda n: ranks[bare[n]])


def terms_of(rows: pd.DataFrame, answers: Answers) -> Terms:
    """Where a term has several columns, a later one fills the blanks of an earlier one.

    A flag holds if any of its columns says so.
    """
    ignored = set(map(squash, answers.ignore))
    names = [name for name in rows if squash(name) not in ignored and rows[name].notna().any()]
    values: dict[str, pd.Series] = {}
    columns: dict[str, list[str]] = {}
    notes = []
    for term in words.COLUMNS:
        for name in columns_for(term, names):
            if term in values and term not in _COMPARED and values[term].notna().all():
                break
            read = _read(term, rows[name], answers)
            if read is None:
                notes.append(f"The column {quote(name)} is not read: it holds no {term} of a loan.")
                continue
            if term in values:
                read = _joined(term, values[term], read, [*columns[term], name])
            values[term] = read
            columns.setdefault(term, []).append(name)
    frame = conform(pd.DataFrame(values, index=rows.index), KINDS)
    return Terms(frame.set_axis(rows.index), columns, notes)


def _joined(term: str, surer: pd.Series, other: pd.Series, names: list[str]) -> pd.Series:
    """A tape that is appended under another header leaves its old values beside the new ones."""
    if term in words.FLAGS:
        return pd.concat([surer, other], axis="columns").max(axis="columns")
    if term in _COMPARED and ((surer != other) & surer.notna() & other.notna()).any():
        raise InputError(
            f"The columns {listing(names)} each give a facility's {term}, and disagree. If a later "
            "tape has another header, append it again with --map OLD=HEADER. Otherwise leave one "
            "out with --ignore COLUMN."
        )
    return surer.fillna(other)


def _read(term: str, column: pd.Series, answers: Answers) -> pd.Series | None:
    """None for a column that plainly means something else, as "Collateral: property" does."""
    is_number, is_date = column.dtype.kind == "f", column.dtype.kind == "M"
    if term == "maturity":
        if not is_date:
            raise _refusal(column, column, "is no date", f"Load it with --kind {column.name}=date")
        return column.dt.floor("D")
    if is_date or (term == "repayment" and is_number):
        return None
    if term == "repayment":
        given = {
            word: [k for k, v in answers.repaid_as.items() if v == word] for word in words.WAYS
        }
        remedy = f"Say which it is, as with --repaid-as WORD=annuity, of {', '.join(words.WAYS)}"
        return _meanings(column, "is no known way of repayment", remedy, words.REPAYMENT, given)
    if term == "payments_a_year":
        return _frequencies(column, is_number)
    if term in words.FLAGS:
        flags = (
            column if is_number else _meanings(column, "is no flag", "Write 1 or 0", words.ANSWERS)
        )
        return (flags > 0).astype(float).where(column.notna())
    if not is_number:
        if term in ("rate", "collateral"):
            return None
        raise _refusal(column, column, "is no number", "Load the column as numbers")
    if term in words.SHARES:
        return _shares(term, column, answers.units.get(term))
    return _counts(term, column)


def _counts(term: str, column: pd.Series) -> pd.Series:
    """Tapes give the days until the next payment, and an overdrawn line's room, as negative."""
    if term in ("days_past_due", "undrawn"):
        return column.clip(lower=0)
    if (column < 0).any():
        raise _refusal(column, column[column < 0], "is negative", "Correct it")
    given = column[column > 0]
    if term == "collateral" and len(given) >= FEWEST_FLAGS and (given == 1).all():
        raise _refusal(column, given, "may be a flag or an amount", "Give the collateral's value")
    return column


def _frequencies(column: pd.Series, is_number: bool) -> pd.Series:
    remedy = "Write monthly, quarterly, half-yearly or yearly"
    if not is_number:
        at_the_end = {1: words.REPAYMENT[words.BULLET]}
        return _meanings(column, "is no frequency", remedy, words.FREQUENCIES, at_the_end)
    if "year" not in str(column.name):
        raise _refusal(column, column, "may count payments or months", remedy)
    if not (known := column.isin(words.FREQUENCIES) | column.isna()).all():
        raise _refusal(column, column[~known], "is not 1, 2, 4 or 12", "Correct it")
    return column


def _shares(term: str, column: pd.Series, unit: str | None) -> pd.Series:
    unit = unit or _unit_of(term, column)
    shares = column / 100 if unit == "percent" else column
    lowest = LOWEST_RATE if term == "rate" else 0
    if (outside := (shares < lowest) | (shares > 1)).any():
        why = f"is not from {lowest:.0%} to 100% in {unit}"
        raise _refusal(column, column[outside], why, "Correct it")
    return shares


def _unit_of(term: str, column: pd.Series) -> str:
    """By the values, and by a name that ends in `_pct`, as that of a header with a % does."""
    given = column[column > 0]
    says_percent = bool(re.search("_(pct|percent)", str(column.name)))
    if given.empty or (says_percent and given.max() > 1):
        return "percent"
    if not says_percent and given.max() <= 1 and given.median() <= TYPICAL_AT_MOST:
        return "fractions"
    if given.median() > 1 and (term != "rate" or given.min() > TYPICAL_AT_MOST):
        return "percent"
    option = _UNIT_OPTIONS[term]
    raise InputError(
        f"The column {quote(column.name)} runs from {given.min():g} to {given.max():g}, so it may "
        f"hold percentages, fractions of one, or both. Give {option} percent or {option} "
        "fractions. If it mixes them, load it again written one way."
    )


def _meanings(
    column: pd.Series, why: str, remedy: str, *vocabularies: Mapping[Any, Iterable[str]]
) -> pd.Series:
    known = {
        squash(word): meaning
        for vocabulary in vocabularies
        for meaning, listed in vocabulary.items()
        for word in listed
    }
    meanings = {value: known.get(squash(value)) for value in column.dropna().unique()}
    if unknown := [value for value, meaning in meanings.items() if meaning is None]:
        raise _refusal(column, pd.Series(unknown), why, remedy)
    return column.map(meanings)


def _refusal(column: pd.Series, values: pd.Series, why: str, remedy: str) -> InputError:
    shown = [f"{v:.15g}" if isinstance(v, float) else v for v in values.dropna().unique()[:3]]
    return InputError(
        f"The column {quote(column.name)} has {listing(shown)}, which {why}. {remedy}, or do "
        f"without the column with --ignore {column.name}."
    )
