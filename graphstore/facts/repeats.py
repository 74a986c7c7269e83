"""Input that repeats what is stored under other ids or in other roles, and would double a book.

One firm can be another's namesake, and one loan another's equal. It is a repeat only where that
holds for most of what is new.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from knockon.graphstore.facts.changes import same_fact
from knockon.graphstore.facts.doubts import FEWEST
from knockon.graphstore.facts.reader import Frames
from knockon.portfolio.files.problems import quote
from knockon.portfolio.matching import MATCH, merging
from knockon.portfolio.matching.known import Alias
from knockon.portfolio.tables import Tables, among

_OF_FIRMS = ("entities", "statements")
_NO_FIGURES = {"id", "type", "available", "key", "source", "target", "beneficiary", "_ref"}
_NEARLY_ALL = 0.9


def found(stored: Frames, given: Tables) -> str | None:
    """What `given` repeats, as a sentence without its full stop."""
    for what, count, twins in _suspects(stored, given):
        twins = twins.drop_duplicates("new").drop_duplicates("old")
        if len(twins) >= FEWEST and len(twins) > count / 2:
            new, old = twins.iloc[0]
            return (
                f"{len(twins):,} of the {count:,} new {what} look like stored ones under other "
                f"ids or in other roles ({quote(new)} like {quote(old)})"
            )
    return None


def under_another_name(
    stored: Frames, given: Tables, aliases: Iterable[Alias]
) -> tuple[str, str] | None:
    """A name whose match was taken back, and the firm with which its relations are still stored."""
    parted = {each.name: each.id for each in aliases if each.by and each.decision != MATCH}
    ids = {name: id for name, id in parted.items() if id}
    old, new = stored["relations"], given.relations
    names = pd.Index(list(ids), dtype="str")
    new = new[among(new["source"], names) | among(new["target"], names)]
    new = new[new["key"].isna() & new[["amount", "receivable", "share"]].notna().any(axis=1)]
    if new.empty:
        return None
    renamed = merging.merged("relations", new[same_fact("relations", new, old) < 0], ids)
    twice = new.loc[renamed.index[same_fact("relations", renamed, old) >= 0]]
    parties = twice[["source", "target"]].to_numpy().ravel()
    return next(((name, ids[name]) for name in parties if name in ids), None)


def _suspects(stored: Frames, given: Tables) -> Iterator[tuple[str, int, pd.DataFrame]]:
    """What is new, how many of it, and pairs of a `new` and an `old` one that seem the same."""
    ids = given.entities["id"]
    firms = ids[~_is_stored(ids, stored["entities"]["id"])]
    if len(firms) >= FEWEST:
        yield from (("firms", len(firms), twins) for twins in _twins_of_firms(stored, given, firms))
    old, new = stored["relations"], given.relations
    new = new[new["amount"].notna() & ~_is_stored(new["key"], old["key"])]
    new = new[same_fact("relations", new, old[old["amount"].isin(new["amount"])]) < 0]
    if len(new) >= FEWEST:
        yield from (
            ("relations", len(new), twins) for twins in _twins_of_relations(new, old, firms)
        )
    old, new = stored["transactions"], given.transactions
    new = new[~_is_stored(new["id"], old["id"])]
    if len(new) >= FEWEST:
        yield "transactions", len(new), _twins_by_figures(new, old)


def _is_stored(given: pd.Series, stored: pd.Series) -> np.ndarray:
    """It is quicker to look for a few among many than to index the many."""
    return among(given, stored[among(stored, given.dropna())])


def _twins_of_firms(stored: Frames, given: Tables, new: pd.Series) -> Iterator[pd.DataFrame]:
    """The new firms that are stored ones, by each kind of evidence in turn."""
    frames = {table: getattr(given, table) for table in _OF_FIRMS}
    frames = {table: rows[among(rows["id"], new)] for table, rows in frames.items()}
    words = [frames["entities"].set_index("id", drop=False)[column] for column in ("id", "name")]
    for old in (stored[table] for table in _OF_FIRMS):
        for naming in _naming_columns(old):
            for word in words:
                yield _pairs(_plain(word), _plain(naming))
        for rows in frames.values():
            yield _twins_by_figures(rows, old)


def _naming_columns(rows: pd.DataFrame) -> Iterator[pd.Series]:
    """By id, each column that has a word of its own for nearly every firm, as a name has."""
    firms = rows.drop_duplicates("id").set_index("id", drop=False).select_dtypes("str")
    for column, words in firms.items():
        if column == "name" or words.nunique() >= _NEARLY_ALL * len(firms) > 0:
            yield words


def _plain(words: pd.Series) -> pd.Series:
    return words.dropna().str.lower().str.strip()


def _twins_by_figures(new: pd.DataFrame, old: pd.DataFrame) -> pd.DataFrame:
    """Rows that agree in all the columns that both fill, and with no other row."""
    shared = [
        column
        for column in new.columns.intersection(old.columns).difference(list(_NO_FIGURES))
        if new[column].dtype == old[column].dtype and new[column].count() and old[column].count()
    ]
    numbers = [column for column in shared if new[column].dtype.kind == "f"]
    if not numbers:
        return pd.DataFrame(columns=["new", "old"])
    new, old = (rows.dropna(subset=numbers, how="all") for rows in (new, old))
    return _pairs(_prints(new, shared), _prints(old, shared))


def _twins_of_relations(
    new: pd.DataFrame, old: pd.DataFrame, new_firms: pd.Series
) -> Iterator[pd.DataFrame]:
    """Equal amounts with an equal start: between the same two firms, or with a firm that is new.

    Loans to other firms often have equal amounts, so those must repeat most of the book.
    """
    alike = old[old["amount"].isin(new["amount"])]
    by_pair = ["amount", "start", "pair"]
    yield _pairs(_prints(_in_words(new), by_pair), _prints(_in_words(alike), by_pair))
    strangers = new[among(new["source"], new_firms) | among(new["target"], new_firms)]
    by_type = ["amount", "start", "type"]
    twins = _pairs(_prints(_in_words(strangers), by_type), _prints(_in_words(alike), by_type))
    if len(twins) > old["amount"].count() / 2:
        yield twins


def _in_words(relations: pd.DataFrame) -> pd.DataFrame:
    """With words for an `id`, and the `pair` of firms whichever way round."""
    source, target = relations["source"], relations["target"]
    pair = (source + "\n" + target).where(source < target, target + "\n" + source)
    return relations.assign(id=source + " " + relations["type"] + " " + target, pair=pair)


def _prints(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    """By id, a hash of these columns for each row that no other equals in them."""
    hashes = pd.util.hash_pandas_object(rows[columns], index=False).set_axis(rows["id"])
    return hashes[~hashes.duplicated(keep=False)]


def _pairs(new: pd.Series, old: pd.Series) -> pd.DataFrame:
    """For each value of `new` that `old` has too, the id at which each has it."""
    old = old.drop_duplicates()
    at = pd.Index(old).get_indexer(new)
    return pd.DataFrame({"new": new.index[at >= 0], "old": old.index[at[at >= 0]]})
