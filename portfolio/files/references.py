"""Ids across tables: each must name an entity, and without an entities table each makes one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knockon.portfolio.files.cells import NO_VALUE, among, flags, to_series
from knockon.portfolio.files.naming import Naming
from knockon.portfolio.files.problems import Mask, Problems, counted, quote
from knockon.portfolio.files.sheet import STRING
from knockon.portfolio.files.table import Table
from knockon.portfolio.matching import MATCH
from knockon.portfolio.matching.known import Known, Matches
from knockon.portfolio.matching.merging import ID_COLUMNS
from knockon.portfolio.tables import ENTITY_TYPES, Kind

_REFERENCES = {table: ids for table, ids in ID_COLUMNS.items() if table != "entities"}
_OPTIONAL = {"relations": "beneficiary", "transactions": "entity"}
_MAY_ADD_ENTITIES = ("statements", "labels")

PAIRS_SHOWN = 5
FLOAT = r"^(\d+)[.,]0{1,2}$"

Sources = Sequence[tuple[str, pd.Series]]
"""Where each collection of ids is from, and the ids."""


def link(
    tables: dict[str, Table],
    described: Table | None,
    stored: pd.Index | None,
    known: Known,
    problems: Problems,
    *,
    has_entities: bool,
    exported: bool,
) -> tuple[Matches, list[str]]:
    """Make every id in `tables` name an entity, or report it. Gives what was matched, and notes.

    `stored` has the ids that the input is appended to. Tables that Knockon `exported` load back as
    they are. With `has_entities`, the input has that table, even if it could not be read.
    """
    naming = None
    if not exported:
        clear_placeholders(tables, stored)
    if not exported and (not has_entities or "id" in tables.get("entities", ())):
        if stored is not None and known.entities.empty:
            known = replace(known, entities=stored.to_frame(index=False, name="id"))
        naming = Naming(tables, described, known, appending=stored is not None)
        naming.apply(problems)
        described = naming.described
    given = dict(tables)
    if "entities" not in tables and not has_entities:
        tables["entities"] = derive_entities(tables, described, stored, problems)
    matches, notes = Matches(), []
    if "id" in tables.get("entities", ()):
        if naming:
            added = naming.newcomers(to_series(_arrow([tables["entities"]["id"], stored])))
            tables["entities"] = _with_ids(tables["entities"], added)
            matches, notes = (
                Matches((*naming.aliases.values(),), known.decisions),
                naming.notes(added),
            )
        check_references(tables, stored)
    if "entities" in given and stored is None and not problems:
        return matches, notes
    apart = [alias.name for alias in matches.aliases if alias.decision != MATCH]
    return matches, notes + check_spellings(given, stored, problems, apart)


def _with_ids(entities: Table, ids: list[str]) -> Table:
    if not ids:
        return entities
    first = max(entities.frame.index, default=0) + 1
    rows = pd.DataFrame({"id": ids}, range(first, first + len(ids)), dtype="str")
    return replace(entities, frame=pd.concat([entities.frame, rows]))


def clear_placeholders(tables: dict[str, Table], stored: pd.Index | None) -> None:
    """A beneficiary or a transaction's entity such as "NA" is none, unless one has that id."""
    for name, column in _OPTIONAL.items():
        if name in tables and column in (table := tables[name]):
            empty = among(_arrow([table[column]]).combine_chunks(), NO_VALUE)
            if empty.any():
                named = [t[c] for n, t in tables.items() for c in _required_ids(n) if c in t]
                empty &= ~_is_in(table[column], _arrow([*named, stored]))
                tables[name] = table.with_values(column, table[column].mask(empty))
                table.notes.append(f"Read {counted(empty.sum(), 'cell')} of {column} as missing.")


def derive_entities(
    tables: dict[str, Table], described: Table | None, stored: pd.Index | None, problems: Problems
) -> Table:
    """An entity for each id that is mentioned and not stored, and for each that is described."""
    sources = _REFERENCES if stored is None else _MAY_ADD_ENTITIES
    mentions = [
        tables[name][column]
        for name in sources
        for column in _REFERENCES[name]
        if name in tables and column in tables[name]
    ]
    ids = to_series(pc.unique(_arrow(mentions)).drop_null())
    frame = ids[~_is_in(ids, _arrow([stored]))].to_frame("id")
    origin = "the ids in the other tables"
    if described is None or "id" not in described:
        return Table(origin, frame, {"id": Kind.TEXT}, problems)
    return replace(described, frame=frame.merge(described.frame, how="outer", on="id"))


def check_spellings(
    tables: dict[str, Table], stored: pd.Index | None, problems: Problems, held: Sequence[str] = ()
) -> list[str]:
    """Refuse ids that split a firm in two. Returns notes on those that one table tells apart.

    The names that are `held` apart on purpose are not looked at.
    """
    sources = []
    for name, table in tables.items():
        columns = [table[column] for column in _REFERENCES.get(name, ("id",)) if column in table]
        ids = to_series(pc.unique(_arrow(columns)))
        ids = ids[~_is_in(ids, _arrow([pd.Index(held)]))]
        # Only an entities table can mean two firms by 7 and 7.0.
        as_floats = ids.str.fullmatch(FLOAT) & (name != "entities")
        sources += [(table.origin, ids[~as_floats]), (table.origin, ids[as_floats])]
    if stored is not None and sources:
        known = stored.to_series()
        given = pd.concat(ids for _, ids in sources).dropna()
        given_too = _is_in(known, _arrow([given]))
        unseen = given[~_is_in(given, _arrow([known[given_too]]))]
        sources.insert(0, ("the portfolio", known[given_too | looking_like(known, unseen)]))
    split, apart = lookalikes(sources) if sources else ([], [])
    if split:
        problems.add(
            "",
            f"Ids that look like one firm's are spelled in two ways: {shown(split)}. Spell each "
            "id alike everywhere, and store ids as text. If they are different firms, list both "
            "in an entities table.",
        )
    if not apart or stored is not None or "entities" in tables:
        return []
    return [f"These ids look alike, and are read as different firms: {shown(apart)}."]


def check_references(tables: dict[str, Table], stored: pd.Index | None) -> None:
    known = _arrow([tables["entities"]["id"], stored])
    message = (
        "is not in the entities table. Correct the id, or add the entity."
        if stored is None
        else "is not an entity of the portfolio. Correct the id, or add it in an entities table."
    )
    for name, table in tables.items():
        for column in _REFERENCES.get(name, ()):
            if column in table:
                table.reject(table[column].notna() & ~_is_in(table[column], known), column, message)


def with_default_type(entities: Table, stored: pd.Index | None) -> Table:
    """New entities without a type are enterprises. Stored ones keep the type that they have."""
    types = entities["type"].astype("str")
    untyped = types.isna() & ~_is_in(entities["id"], _arrow([stored]))
    if "type" in entities and untyped.any():
        entities.notes.append(f"{counted(untyped.sum(), 'row')} without a type: {ENTITY_TYPES[0]}.")
    return entities.with_values("type", types.mask(untyped, ENTITY_TYPES[0]))


def _required_ids(table: str) -> list[str]:
    columns = ("id",) if table == "entities" else _REFERENCES[table]
    return [column for column in columns if column != _OPTIONAL.get(table)]


def _arrow(columns: Iterable[pd.Series | pd.Index | None]) -> pa.ChunkedArray:
    arrays = [pa.array(ids.astype("str"), STRING) for ids in columns if ids is not None]
    return pa.chunked_array([chunk for a in arrays for chunk in getattr(a, "chunks", [a])], STRING)


def _is_in(ids: pd.Series, known: pa.ChunkedArray) -> Mask:
    return flags(pc.is_in(_arrow([ids]), value_set=known))


def lookalikes(sources: Sources) -> tuple[list[str], list[str]]:
    """Each set of ids that are spelled in two ways, as when a spreadsheet drops leading zeros.

    In words: those that no source holds all of, and the rest.
    """
    held = pd.concat(
        pd.DataFrame({"id": pd.Series(ids.dropna().unique(), dtype="str"), "source": number})
        for number, (_, ids) in enumerate(sources)
    )
    ids = held.drop_duplicates("id", ignore_index=True)
    ids = ids.assign(alike=likeness(ids["id"]))
    ids = ids[ids["alike"].duplicated(keep=False)]
    if ids.empty:
        return [], []
    held = held.merge(ids[["id", "alike"]], on="id")
    most_in_one = held.groupby(["alike", "source"]).size().groupby("alike").max()
    words: dict[str, list[str]] = {}
    for id, source, alike in ids.itertuples(index=False):
        words.setdefault(alike, []).append(f"{quote(id)} in {sources[source][0]}")
    told_apart = most_in_one.to_dict()
    sets = [(" and ".join(each), len(each) > told_apart[alike]) for alike, each in words.items()]
    return [text for text, split in sets if split], [text for text, split in sets if not split]


def looking_like(ids: pd.Series, others: pd.Series) -> Mask:
    """Which of `ids` are one of `others`, or another spelling of one."""
    if others.empty:
        return np.zeros(len(ids), dtype=bool)
    return _is_in(likeness(ids), _arrow([likeness(others)]))


def shown(pairs: list[str]) -> str:
    rest = len(pairs) - PAIRS_SHOWN
    return "; ".join(pairs[:PAIRS_SHOWN]) + (f"; and {rest:,} more" if rest > 0 else "")


def likeness(ids: pd.Series) -> pd.Series:
    """What is left of ids without case, spaces, leading zeros and the look of a number."""
    plain = ids.str.lower().str.replace(" ", "")
    if not (plain < ":").any():  # Only what sorts before a colon can start with a digit.
        return plain
    grouped = plain.str.fullmatch(r"\d{1,3}(,\d{3})+")
    if grouped.any():
        plain = plain.mask(grouped, plain[grouped].str.replace(",", ""))
    return plain.str.replace(FLOAT, r"\1", regex=True).str.replace(r"^0+(\d+)$", r"\1", regex=True)
