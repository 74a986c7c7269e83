"""Ids that are spelled in two ways, as when a spreadsheet drops leading zeros."""

from collections.abc import Sequence

import pandas as pd

from knockon.portfolio.files.problems import quote

PAIRS_SHOWN = 5
FLOAT = r"^(\d+)[.,]0{1,2}$"

Sources = Sequence[tuple[str, pd.Series]]
"""Where each collection of ids is from, and the ids."""


def lookalikes(sources: Sources) -> tuple[list[str], list[str]]:
    """Each set of ids that are alike, in words: those that no source holds all of, and the rest."""
    held = pd.concat(
        pd.DataFrame({"id": pd.Series(ids.dropna().unique(), dtype="str"), "source": number})
        for number, (_, ids) in enumerate(sources)
    )
    ids = held.drop_duplicates("id", ignore_index=True)
    ids = ids.assign(alike=_likeness(ids["id"]))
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


def shown(pairs: list[str]) -> str:
    rest = len(pairs) - PAIRS_SHOWN
    return "; ".join(pairs[:PAIRS_SHOWN]) + (f"; and {rest:,} more" if rest > 0 else "")


def _likeness(ids: pd.Series) -> pd.Series:
    """What is left of ids without case, spaces, leading zeros and the look of a number."""
    plain = ids.str.lower().str.replace(" ", "")
    grouped = plain.str.fullmatch(r"\d{1,3}(,\d{3})+")
    if grouped.any():
        plain = plain.mask(grouped, plain[grouped].str.replace(",", ""))
    return plain.str.replace(FLOAT, r"\1", regex=True).str.replace(r"^0+(\d+)$", r"\1", regex=True)
