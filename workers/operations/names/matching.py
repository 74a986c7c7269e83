"""Looking for a table's firms in a portfolio, or in another table."""

import re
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
_KEY = re.compile(r"\w+_(id|no|number|key)")
_NO_OPTIONS = ReadOptions()


def read_firms(source: Path | pd.DataFrame, options: ReadOptions = _NO_OPTIONS) -> pd.DataFrame:
    """All of a table's columns, as text. One of them is its `name`, unless it has identifiers."""
    rows = read_side_table(unnumbered(source), {}, {"name": Kind.TEXT}, options, others=True)
    filled = rows.columns[rows.notna().any()].tolist()
    free = [column for column in filled if not detail_named(column)]
    named = (
        [column for column in free if column == "name"]
        or [column for column in free if "name" in column]
        or [column for column in free if len(filled) == 1 or are_names(rows[column].dropna())]
    )
    if len(named) == 1:
        return rows.assign(name=rows[named[0]])
    if not named and any(detail_named(column) in IDENTIFIERS for column in filled):
        return rows
    raise InputError(
        f"The table has no `name`, but {listing(named or filled) or 'no values at all'}. Call the "
        "column of names `name`, or give --map name=HEADER."
    )


def unnumbered(source: Path | pd.DataFrame) -> Path | pd.DataFrame:
    """The row numbers that filtering a DataFrame leaves behind would be read as its ids."""
    if isinstance(source, pd.DataFrame) and source.index.dtype.kind == "i":
        return source.reset_index(drop=source.index.name is None)
    return source


def in_table(names: pd.DataFrame, against: pd.DataFrame) -> pd.DataFrame:
    """Its firms go by their `id`, else by another key or an identifier, else by their names."""
    keys = [column for column in against if _KEY.fullmatch(column) and against[column].is_unique]
    keys += [column for column in against if detail_named(column) in IDENTIFIERS]
    whole = (column for column in keys if against[column].notna().all())
    key = "id" if "id" in against else next(whole, "name")
    if against[key].isna().any():
        raise InputError(f"Some of the firms to look in have no `{key}`. Give each its own.")
    firms = firms_of(against.assign(id=against[key]))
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
