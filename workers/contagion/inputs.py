"""A shock and a table of PDs, from a file as people save it or from a DataFrame."""

from datetime import date
from pathlib import Path

import pandas as pd

from contagion import shocks
from portfolio.errors import InputError
from portfolio.files import ReadOptions, read_side_table
from portfolio.tables import Kind

PD_COLUMNS = {"id": Kind.TEXT, "pd": Kind.NUMBER}
PD_DATES = {"date": Kind.DATE, "as_of": Kind.DATE}
REMARKS = ("name", "note", "notes", "comment", "comments", "description", "scenario")
_NO_OPTIONS = ReadOptions()


def read_shock(source: Path | pd.DataFrame, options: ReadOptions = _NO_OPTIONS) -> pd.DataFrame:
    """`id`, or `region` and `industry`, with `loss` or `share`."""
    shock = shocks.checked(read_side_table(source, {}, shocks.COLUMNS, options))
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
    """`id` and `pd`, and for a history such as `scores.csv` also `date` or `as_of`."""
    table = read_side_table(source, PD_COLUMNS, PD_DATES, options)
    if table.empty:
        raise InputError("The table of PDs has no rows. Give it an `id` and a `pd` for each firm.")
    return table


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
