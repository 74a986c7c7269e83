"""Leaving out the rows and columns that the user does not want, and saying which those may be."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from knockon.portfolio.files.cells import Distinct, to_series
from knockon.portfolio.files.dates import read_dates
from knockon.portfolio.files.problems import counted, listing, pair, quote, refusal
from knockon.portfolio.files.sheet import STRING, Column, Sheet, spell
from knockon.portfolio.files.synonyms import DATES
from knockon.portfolio.tables import Kind

MOST_VERSIONS = 8
"""A column with more values than this does not mark formats or versions of a row."""
_PERIODS = frozenset({"date"}).union(*DATES)


def only_where(sheet: Sheet, column: Column, wanted: str) -> Sheet:
    """The rows that have the wanted value, or one of several with commas between."""
    cells = to_series(column.text()).fillna("")
    folded = cells.str.casefold()
    keep = folded == wanted.strip().casefold()
    if not keep.any():
        keep = folded.isin([part.strip() for part in wanted.casefold().split(",")])
    if len(cells) and not keep.any():
        values = cells.value_counts().index.tolist()
        raise refusal(
            sheet.origin,
            f"has no row with {quote(wanted)} in {quote(column.header)}, only {listing(values)}. "
            f"Choose among those, as with {pair('--where', column.header, values[0])}.",
        )
    return sheet.without(
        ~keep.to_numpy(),
        f"Left out {counted((~keep).sum(), 'row')} whose {quote(column.header)} is not "
        f"{quote(wanted)}.",
    )


def check_no_later_period(sheet: Sheet, column: Column, wanted: str) -> None:
    """Last year's `--where Year=2023` would leave this year's rows out."""
    if not column.is_called(_PERIODS):
        return
    values = pd.Index([*wanted.split(","), *Distinct.of(column.text()).values]).str.strip()
    days = read_dates(pa.array(values, STRING), Kind.DATE).by_convention["dmy"]
    days = pd.Series(days, values).dropna()
    if days[days.index.isin(values[: wanted.count(",") + 1])].max() < days.max():
        old, new = (pair("--where", column.header, v) for v in (wanted, str(days.idxmax())))
        raise refusal(
            sheet.origin,
            f"has a later {quote(column.header)} than the {quote(wanted)} that was read last time. "
            f"Give {new}, or {old}, or for all rows --forget.",
        )


def without_column(sheet: Sheet, column: Column) -> Sheet:
    columns = [other for other in sheet.columns if other is not column]
    return replace(
        sheet, columns=columns, notes=[*sheet.notes, f"Left out {quote(column.header)}."]
    )


def telling_apart(groups: pd.Series, columns: Mapping[str, pd.Series]) -> str | None:
    """Advice that names the column, by header, in which the rows of a repeated group differ."""
    repeated = groups.duplicated(keep=False).to_numpy()
    count, best = groups[repeated].nunique(), None
    for header, values in columns.items():
        among_repeats = values[repeated]
        versions = among_repeats.dropna().unique()
        if not 1 < len(versions) <= MOST_VERSIONS or values.nunique() > MOST_VERSIONS:
            continue
        if pd.api.types.is_numeric_dtype(values) and count < len(versions):
            continue
        commonest = values[values.isin(versions)].value_counts().index[0]
        kept = (
            (among_repeats == commonest).groupby(groups[repeated].to_numpy()).agg(["sum", "size"])
        )
        parted = kept["sum"].between(1, kept["size"] - 1).sum()
        score = (parted, (kept["sum"] == 1).sum(), -len(versions))
        if 2 * parted > count and (best is None or score > best[0]):
            best = (score, header, list(versions), commonest)
    if best is None:
        return None
    _, header, differing, value = best
    return (
        f"Such rows differ in {quote(header)}: {listing(differing)}. Keep one kind, as with "
        f"{pair('--where', header, str(spell(value)))}."
    )
