"""A shock and a table of PDs, from a file as people save it or from a DataFrame."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from knockon.contagion import shocks
from knockon.modelling.origin import CAUTION
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import ReadOptions, read_side_table
from knockon.portfolio.money import Unit
from knockon.portfolio.tables import Kind

PD_COLUMNS = {"pd": Kind.NUMBER, "date": Kind.DATE, "as_of": Kind.DATE}
SCORE_MARKS = ["final_grade", "trained_on", "reason_1"]
"""Columns of `scores.csv` that another system's table of PDs is unlikely to have."""
MOSTLY = 0.9
REMARKS = ("name", "note", "notes", "comment", "comments", "description", "scenario")
_NO_OPTIONS = ReadOptions()
_NO_UNIT = Unit()


def read_shock(
    source: Path | pd.DataFrame, options: ReadOptions = _NO_OPTIONS, unit: Unit = _NO_UNIT
) -> pd.DataFrame:
    """`id`, or `region` and `industry`, with `loss` or `share`; or `id` with `fails`.

    Losses come back in `unit`, the portfolio's.
    """
    shock = shocks.checked(read_side_table(source, {}, shocks.COLUMNS, options, unit=unit))
    as_text = shocks.COLUMNS | {"loss": Kind.TEXT}
    written = read_side_table(source, {}, as_text, options, others=True)
    by_sector = written[written["id"].isna()].dropna(axis="columns", how="all")
    if unknown := sorted(set(by_sector) - {*shocks.COLUMNS, *REMARKS}):
        raise InputError(
            f"The shock has a column {unknown[0]!r}, which might narrow its regions or industries."
            f" If it does, say so, as with --map industry={unknown[0]}. If not, call it `note`."
        )
    if len(percentages := written["loss"][written["loss"].str.contains("%")]):
        raise InputError(
            f"The shock has a `loss` of {percentages.iloc[0]}, but a loss is an amount of money."
            " Put percentages in a column named `share`."
        )
    return shock


def read_pds(source: Path | pd.DataFrame, options: ReadOptions = _NO_OPTIONS) -> pd.DataFrame:
    """`id` and `pd`, and for a history such as `scores.csv` also `date` or `as_of`.

    A blank `pd` is no PD. Any `SCORE_MARKS` are kept for `are_knockons`.
    """
    optional = PD_COLUMNS | dict.fromkeys([*SCORE_MARKS, CAUTION], Kind.TEXT)
    table = read_side_table(source, {"id": Kind.TEXT}, optional, options)
    if table["pd"].isna().all():
        raise InputError(
            "The table of PDs has no rows with a `pd`. Give it an `id` and a `pd` for each firm,"
            " or name the column with --map pd=COLUMN."
        )
    return table


def are_knockons(table: pd.DataFrame, given: pd.Series, stored: pd.Series | None) -> bool:
    """Whether the table has the columns of `scores.csv`, or its PDs are the stored ones."""
    return bool(table[SCORE_MARKS].notna().any().sum() > 1) or are_stored(given, stored)


def are_stored(given: pd.Series, stored: pd.Series | None) -> bool:
    """Whether most of them are, perhaps rounded to hundredths of a per cent."""
    if stored is None:
        return False
    given = given.dropna()
    same = np.isclose(given, stored.reindex(given.index), rtol=1e-3, atol=5e-5)
    return bool(same.sum() >= max(1, MOSTLY * len(given)))


def newest_pds(table: pd.DataFrame, day: date | None) -> pd.Series:
    """Each firm's newest PD by id. A row is known from its `as_of`, else from its `date`."""
    rows = table.assign(as_of=table["as_of"].fillna(table["date"]))
    if day is not None:
        rows = rows[~(rows["as_of"] > pd.Timestamp(day))]
        if rows.empty:
            raise InputError(f"Every PD in the table is dated after {day}. Choose a later --as-of.")
    for column in ("as_of", "date"):
        rows = rows[~(rows[column] < rows.groupby("id")[column].transform("max"))]
    return rows.drop_duplicates(["id", "pd"]).set_index("id")["pd"]
