"""A table that holds more than its own: features, with labels and descriptions of each firm."""

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

import pandas as pd

from knockon.portfolio.files.names import FLAT
from knockon.portfolio.files.problems import counted, listing, quote
from knockon.portfolio.files.sheet import Column
from knockon.portfolio.files.table import Table
from knockon.portfolio.tables import LAYOUTS, TRUSTED, Kind, Kinds, Layout

_FIGURE = re.compile(r"-?\d[\d.,/-]*%?")
_TRUST = {TRUSTED: Kind.NUMBER}
_OUTCOME = {"label": Kind.NUMBER, "split": Kind.CATEGORY, **_TRUST}
_DESCRIPTION = dict(LAYOUTS["entities"].optional)

FLAT_LAYOUT = Layout({}, {**LAYOUTS["statements"].columns, **_DESCRIPTION, **_OUTCOME})


def descriptions(tables: Container[str], features: Container[str]) -> tuple[str, ...]:
    """The columns of the statements that describe the firm, in an input of these `tables`.

    Those that the portfolio has stored as `features` of its statements stay so.
    """
    if "entities" in tables:
        return ("name",)
    kept = {name for name in _DESCRIPTION if name in features} - {"name"}
    # Beside other tables, a statement's type is more likely "audited" than "lender".
    kept |= set() if FLAT in tables else {"type"}
    return tuple(name for name in _DESCRIPTION if name not in kept)


def widened(table: str, describing: Iterable[str]) -> Layout:
    """A table's layout, with the columns that it may carry for another and are never features."""
    layout = LAYOUTS[table]
    described = {name: _DESCRIPTION[name] for name in describing}
    guests = {"entities": _OUTCOME, "statements": {**_OUTCOME, **described}, "labels": _TRUST}
    return Layout(layout.required, {**layout.optional, **guests.get(table, {})})


def flat_layout(names: set[str]) -> tuple[str, Layout]:
    """The table that a flat one with these columns mainly is, and its layout."""
    table = "statements" if "date" in names else "entities"
    required = {name: kind for name, kind in LAYOUTS[table].required.items() if name in names}
    return table, Layout(required, {**LAYOUTS[table].optional, **_DESCRIPTION, **_OUTCOME})


def keeps_trusted(table: str, settled: Kinds) -> bool:
    """Whether a portfolio already has a plain column of that name there, which then stays one."""
    if table == "labels":
        return settled.get(table, {}).get(TRUSTED, Kind.NUMBER) is not Kind.NUMBER
    return table in ("entities", "statements") and TRUSTED in settled.get(table, ())


def without_trusted(layout: Layout) -> Layout:
    return replace(layout, optional={n: k for n, k in layout.optional.items() if n != TRUSTED})


def lacks_header(columns: Mapping[str, Column]) -> bool:
    """Whether the first row is data: it has figures, and none of its words is a column of ours."""
    figures = {name for name, column in columns.items() if _FIGURE.fullmatch(column.header.strip())}
    return bool(figures) and (columns.keys() - figures).isdisjoint(FLAT_LAYOUT.columns)


def numbered(table: Table) -> Table:
    """A table without ids, with each row as a firm of its own."""
    table.notes.append("There is no id column, so the rows are numbered from 1. See --id.")
    ids = pd.Series(range(1, len(table.frame) + 1), table.frame.index).astype("str")
    return replace(table.with_values("id", ids), kinds={"id": Kind.TEXT, **table.kinds})


def take_labels(name: str, tables: dict[str, Table], settled: Kinds) -> None:
    """Move the labels out of the entities or statements, into a table of their own."""
    table = tables[name]
    moved = [column for column in _OUTCOME if column != TRUSTED or not keeps_trusted(name, settled)]
    if "label" in table and "labels" not in tables:
        dates = ["date"] if name == "statements" else []
        labels = table.select(["id", *dates, *moved])
        # A restated row repeats its label, and a repeated row is reported once, for its own table.
        tables["labels"] = replace(
            labels, frame=labels.frame.drop_duplicates(), notes=[], suggestions=[]
        )
    elif TRUSTED in moved and {*table.kinds} - {"id", "date"} == {TRUSTED}:
        message = "marks labels, and there are none beside it. Give each row its `label` too."
        table.problems.add(table.origin, message, table.headers[TRUSTED])
    else:
        for column in moved:
            if column in table:
                why = "labels are given elsewhere" if "labels" in tables else "there are no labels"
                table.notes.append(f"Left out {quote(table.headers[column])}: {why}.")
    tables[name] = table.select(column for column in table.kinds if column not in moved)


def take_descriptions(tables: dict[str, Table], describing: Iterable[str]) -> Table:
    """Move the columns that describe a firm out of the statements.

    A firm keeps its earliest value of each, since a later one was not known all along.
    """
    table = tables["statements"]
    moved = [name for name in describing if name in table]
    tables["statements"] = table.select(name for name in table.kinds if name not in moved)
    described = replace(table.select(["id", *moved]), notes=[], suggestions=[])
    if not moved or "id" not in table:
        return described.select([])
    firms = described.frame.iloc[table["date"].to_numpy().argsort(kind="stable")].groupby("id")
    varies = firms.nunique() > 1
    if changing := [table.headers[name] for name in moved if varies[name].any()]:
        described.notes.append(
            f"Kept the earliest {listing(changing)} of {counted(varies.any(axis=1).sum(), 'firm')}"
            " with several."
        )
    return replace(described, frame=firms.first().reset_index())
