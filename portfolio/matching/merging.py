"""Giving a table's rows their firms' ids, and joining the rows that then meet."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from knockon.portfolio.tables import among

ID_COLUMNS = {
    "entities": ("id",),
    "statements": ("id",),
    "labels": ("id",),
    "relations": ("source", "target", "beneficiary"),
    "events": ("id",),
    "transactions": ("entity",),
}
_ONE_ROW_FOR = {
    "entities": ["id"],
    "statements": ["id", "date", "available"],
    "labels": ["id", "date"],
}


class Clash(NamedTuple):
    """What speaks against one firm's having all these `names`. No firm can have what is `fatal`."""

    names: tuple[str, ...]
    why: str
    fatal: bool


def clashes(table: str, rows: pd.DataFrame, renames: Mapping[str, str]) -> list[Clash]:
    if table == "relations":
        pairs = rows[_become_loops(rows, renames)].reindex(columns=["source", "target"])
        why = "a relation runs between them"
        return [Clash(tuple(pair), why, False) for pair in pairs.drop_duplicates().to_numpy()]
    met, firm = _meeting(table, rows, renames)
    if met.empty:
        return []
    values = met.drop(columns="id")
    if table == "entities":
        values = values.select_dtypes("number")
    differs = values.groupby(firm).nunique() > 1
    found = []
    for at, names in met["id"].groupby(firm).unique().items():
        if len(columns := differs.columns[differs.loc[at]] if differs.size else []):
            found.append(Clash(tuple(names), f"their {table} differ in `{columns[0]}`", True))
        elif table == "entities":
            found.append(Clash(tuple(names), "the entities table lists both", False))
    return found


def merged(table: str, rows: pd.DataFrame, renames: Mapping[str, str]) -> pd.DataFrame:
    """Rows that meet become one, where the firm's own values go first. Loops are dropped."""
    if not renames:
        return rows
    if table == "relations":
        rows = rows[~_become_loops(rows, renames)]
    met, firm = _meeting(table, rows, renames)
    if len(met):
        own_first = met.iloc[among(met["id"], pd.Index(list(renames))).argsort(kind="stable")]
        groups = own_first.groupby(firm)
        joined = groups.transform("first")[groups.cumcount() == 0]
        rows = pd.concat([rows.drop(index=met.index), joined.astype(rows.dtypes)]).sort_index()
    ids = {name: _renamed(rows[name], renames) for name in ID_COLUMNS[table] if name in rows}
    return pd.DataFrame({**rows, **ids}, copy=False)


def _renamed(ids: pd.Series, renames: Mapping[str, str]) -> pd.Series:
    new = pd.Series(renames, dtype="str").reindex(ids.astype("str")).set_axis(ids.index)
    return new.fillna(ids.astype("str"))


def _become_loops(rows: pd.DataFrame, renames: Mapping[str, str]) -> pd.Series:
    source, target = (rows.reindex(columns=[end])[end] for end in ("source", "target"))
    return (_renamed(source, renames) == _renamed(target, renames)) & (source != target)


def _meeting(
    table: str, rows: pd.DataFrame, renames: Mapping[str, str]
) -> tuple[pd.DataFrame, pd.Series]:
    """The rows of several names that come to state one fact, and that fact's number.

    A fact that one name states twice is the file's own fault, and stays for the checks to find.
    """
    if table not in _ONE_ROW_FOR or "id" not in rows:
        return rows.iloc[:0], pd.Series()
    key = [name for name in _ONE_ROW_FOR[table] if name in rows]
    new = rows[key].assign(id=_renamed(rows["id"], renames))
    new = new[among(new["id"], pd.Index(list(renames.values()))) & ~rows.duplicated(key)]
    new = new[new.duplicated(keep=False)]
    return rows.loc[new.index], new.groupby(key, dropna=False).ngroup()
