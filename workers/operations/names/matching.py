"""Looking for a table's firms in a portfolio, or in another table."""

from pathlib import Path
from typing import Any

import pandas as pd

from knockon.graphstore import aliases
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import find
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import ReadOptions, read_side_table
from knockon.portfolio.files.problems import listing
from knockon.portfolio.matching import MATCH, NEW, REVIEW, firms_of, match
from knockon.portfolio.matching.identifiers import IDENTIFIERS, detail_named
from knockon.portfolio.matching.linking import are_names, match_known
from knockon.portfolio.tables import INPUT_PREFIX, Kind
from knockon.workers.runtime.running import RunningJob

NAMES, AGAINST = "names", "against"
_NO_OPTIONS = ReadOptions()


def read_firms(source: Path | pd.DataFrame, options: ReadOptions = _NO_OPTIONS) -> pd.DataFrame:
    """All of a table's columns, as text. One of them is its `name`, unless it has identifiers."""
    optional = dict.fromkeys(("name", "id"), Kind.TEXT)
    rows = read_side_table(unnumbered(source), {}, optional, options, others=True)
    # The reader takes a column of names for the ids too, where there are no others.
    if rows["name"].isna().all() and are_names(rows["id"].dropna()):
        rows["name"] = rows["id"]
    if rows["id"].equals(rows["name"]):
        rows["id"] = rows["id"].iloc[:0]
    filled = rows.columns[rows.notna().any()].tolist()
    named = [column for column in filled if "name" in column or len(filled) == 1]
    identified = any(detail_named(column) in IDENTIFIERS for column in filled)
    if "name" in filled or (identified and (len(named) != 1 or len(filled) == 1)):
        return rows
    if len(named) != 1:
        raise InputError(
            f"The table has no `name`, but {listing(filled) or 'no values at all'}. Call the "
            "column of names `name`, or give --map name=HEADER."
        )
    return rows.assign(name=rows[named[0]])


def unnumbered(source: Path | pd.DataFrame) -> Path | pd.DataFrame:
    """The row numbers that filtering a DataFrame leaves behind would be read as its ids."""
    if isinstance(source, pd.DataFrame) and source.index.dtype.kind == "i":
        return source.reset_index(drop=source.index.name is None)
    return source


def in_table(names: pd.DataFrame, against: pd.DataFrame) -> pd.DataFrame:
    """Without an `id`, its firms go by an identifier that all of them have, or by their names."""
    firms = firms_of(against)
    if firms["id"].isna().all():
        whole = (key for key in IDENTIFIERS if key in firms and firms[key].notna().all())
        firms["id"] = firms[next(whole, "name")]
    elif firms["id"].isna().any():
        raise InputError("Some of the firms to look in have no `id`. Give each its own.")
    return _beside(names, match(firms_of(names), firms))


def in_portfolio(store: Store, name: str | None, names: pd.DataFrame) -> pd.DataFrame:
    name = find(store, name).name
    known = aliases.known(store, name, pull(store, name, tables=["entities"]).entities)
    return _beside(names, match_known(firms_of(names), known))


def _beside(names: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """The table's own columns follow the results."""
    own = names.drop(columns="name").dropna(axis="columns", how="all")
    return found.join(own.rename(columns={column: INPUT_PREFIX + column for column in found}))


def counts(found: pd.DataFrame) -> dict[str, int]:
    return {each: int((found["decision"] == each).sum()) for each in (MATCH, REVIEW, NEW)}


def match_names(job: RunningJob) -> dict[str, Any]:
    job.progress("Matching the names")
    names = job.inputs.read_frame(NAMES)
    if AGAINST in job.inputs.frame_names():
        found = in_table(names, job.inputs.read_frame(AGAINST))
    else:
        found = in_portfolio(job.store, job.portfolio, names)
    job.files.write_frame("matches", found)
    return counts(found)
