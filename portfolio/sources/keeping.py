"""What a full load keeps of the facts that registers added, which the user's files never hold."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from knockon.portfolio.matching.spelling import parse
from knockon.portfolio.sources import accounts, ownership
from knockon.portfolio.sources.linking import GLEIF, SEC, Register
from knockon.portfolio.sources.marks import added_parents, own_rows
from knockon.portfolio.tables import (
    FROM_REGISTER,
    REGISTER_COLUMNS,
    Kinds,
    Tables,
    among,
    conform,
    for_each,
)


def with_register_facts(given: Tables, stored: Mapping[str, pd.DataFrame], kinds: Kinds) -> Tables:
    """`given`, with what registers said of those of its firms that are still the same firms.

    The user's own rows come first, as they do in `enrich`. Input that has the registers' columns,
    as an export does, speaks for itself.
    """
    marks = {*REGISTER_COLUMNS}
    if marks.isdisjoint(kinds["entities"]) or not marks.isdisjoint(given.entities.columns):
        return given
    before = stored["entities"].reindex(columns=["id", "type", "name", *marks]).astype("str")
    entities, old = given.entities.copy(), for_each(given.entities, before.set_index("id"))
    for register in (SEC, GLEIF):
        entities[register.column] = old[register.column].where(_is_same(entities, old, register))
    is_linked = SEC.linked(entities).notna() | GLEIF.linked(entities).notna()
    entities["name"] = entities["name"].fillna(old["name"].where(is_linked))
    added = before[before[FROM_REGISTER].notna() & ~among(before["id"], entities["id"])]
    candidates = pd.concat([entities, added], ignore_index=True)

    is_wanted = ~among(candidates["id"], added_parents(candidates))
    links = _added(stored["relations"])
    with_lei = candidates["id"][GLEIF.linked(candidates).notna()]
    links = links[among(links["source"], with_lei) & among(links["target"], with_lei)]
    links = _above(ownership.beside_own(links, given.relations)[0], candidates["id"][is_wanted])
    entities = candidates[is_wanted | among(candidates["id"], links["source"])]

    filed = _added(stored["statements"])
    filed = filed[among(filed["id"], entities["id"][SEC.linked(entities).notna()])]
    filed, _ = accounts.beside_own(filed, entities, given.statements)

    tables = _extended(given, "entities", entities, kinds)
    tables = _extended(tables, "statements", _joined(given, "statements", filed, kinds), kinds)
    return _extended(tables, "relations", _joined(given, "relations", links, kinds), kinds)


def _is_same(entities: pd.DataFrame, old: pd.DataFrame, register: Register) -> pd.Series:
    """An id may have passed to another firm, as a row number does. Its identifier tells, if the
    user gives one, or else its name.
    """
    marked = old[register.column].notna()
    entities, old = entities[marked], old[marked]
    given, linked = register.given(entities), register.linked(old)
    pairs = zip(entities["name"].tolist(), old["name"].tolist(), strict=True)
    alike = [now != now or now == then or _spelled(now) == _spelled(then) for now, then in pairs]
    same = pd.Series(alike, entities.index, dtype=bool)
    same = same.mask(given.notna() & linked.notna(), given == linked)
    return same.reindex(marked.index, fill_value=False)


def _spelled(name: str) -> tuple[object, object]:
    parsed = parse(name)
    return parsed.key, parsed.form


def _added(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(index=own_rows(rows).index)


def _above(links: pd.DataFrame, firms: pd.Series) -> pd.DataFrame:
    """The links that lead up from these firms, to any height."""
    reached = among(links["target"], firms)
    while (further := ~reached & among(links["target"], links["source"][reached])).any():
        reached = reached | further
    return links[reached]


def _joined(given: Tables, table: str, kept: pd.DataFrame, kinds: Kinds) -> pd.DataFrame:
    """A column that the input now uses for something else is the input's."""
    own = given.kinds[table]
    fitting = [name for name, kind in kinds[table].items() if own.get(name, kind) is kind]
    return pd.concat([getattr(given, table), kept.filter(fitting)], ignore_index=True)


def _extended(tables: Tables, table: str, rows: pd.DataFrame, kinds: Kinds) -> Tables:
    """With these rows for the table, and those of their stored columns that hold anything."""
    filled = {
        name: kinds[table][name]
        for name in rows.columns[rows.notna().any()]
        if name in kinds[table]
    }
    columns = {**tables.kinds[table]}
    columns |= {name: kind for name, kind in filled.items() if name not in columns}
    return replace(
        tables, kinds={**tables.kinds, table: columns}, **{table: conform(rows, columns)}
    )
