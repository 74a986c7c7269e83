"""What GLEIF's links add to a portfolio: `owns` relations, and the parents that it lacks."""

import pandas as pd

from knockon.portfolio.files.problems import counted, listing
from knockon.portfolio.sources.linking import GLEIF
from knockon.portfolio.sources.marks import own_rows
from knockon.portfolio.tables import FROM_REGISTER, Tables, among
from knockon.portfolio.timeline.asof import in_force

MAJORITY = 0.5
_PARTIES = ["source", "target"]
_COLUMNS = ["key", *_PARTIES, "type", "start", "end", FROM_REGISTER]


def new_ownership(
    book: Tables, leis: pd.Series, links: pd.DataFrame, in_review: pd.Series
) -> tuple[pd.DataFrame, pd.Index, list[str]]:
    """The relations to append, the LEIs of the parents to add under those ids, and notes.

    `leis` is by id. Consolidation means control, but says nothing of the share.
    """
    ids = _ids_by_lei(book.entities, leis)
    children = leis[among(leis.index.to_series(), ids) | ~_is_added(book.entities, leis.index)]
    children = children.rename_axis("target").reset_index(name="child")
    waiting = in_review[~among(in_review, ids.index)]
    own, notes = own_rows(book.relations), []
    levels, held, overruled, seen = [], [], [], pd.Index(leis)
    while True:
        level = children.merge(links, on="child")
        level["source"] = level["parent"].map(ids).fillna(level["parent"]).astype("str")
        is_held = among(level["parent"], waiting)
        held += level["target"][is_held].tolist()
        level, others = beside_own(level[~is_held], own)
        levels.append(level)
        overruled += others
        parents = pd.Index(level["parent"].unique()).difference(seen)
        if parents.empty:
            break
        children, seen = pd.DataFrame({"target": parents, "child": parents}), seen.append(parents)

    if held:
        notes.append(f"The parents of {listing(held)} wait for your review: you may have them.")
    if overruled:
        notes.append(f"Kept your majority owner of {listing(overruled)}, where GLEIF has another.")
    found = pd.concat(levels, ignore_index=True).assign(type="owns", **{FROM_REGISTER: GLEIF.name})
    found["key"] = GLEIF.name + ":" + found["source"] + ":" + found["target"]
    stored = book.relations.drop(index=own.index).reindex(columns=_COLUMNS)
    stored = stored[stored["key"].notna()]
    unlisted = stored["end"].isna() & ~among(stored["target"], found["target"])
    if count := unlisted.sum():
        notes.append(f"Kept {counted(count, 'earlier link')} that these files do not have.")
    changes = _changes(found, stored)
    mentioned = pd.Index(pd.concat([changes["source"], changes["target"]]).unique())
    return changes, mentioned.difference(pd.Index(book.entities["id"])), notes


def beside_own(links: pd.DataFrame, own: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The links that the user's own stakes neither repeat nor contradict, and the firms where
    they contradict them.
    """
    stakes = in_force(own[own["type"] == "owns"], pd.Timestamp.today())
    pairs = pd.MultiIndex.from_frame(stakes[_PARTIES])
    links = links[~pd.MultiIndex.from_frame(links[_PARTIES]).isin(pairs)]
    shares = stakes.groupby(_PARTIES, as_index=False)["share"].sum()
    taken = among(links["target"], shares["target"][shares["share"] > MAJORITY])
    return links[~taken], links["target"][taken].tolist()


def _is_added(entities: pd.DataFrame, ids: pd.Index) -> pd.Series:
    return pd.Series(~among(ids.to_series(), own_rows(entities)["id"]), ids)


def _ids_by_lei(entities: pd.DataFrame, leis: pd.Series) -> pd.Series:
    """A firm of the user's comes before a parent that was added for the same record."""
    ordered = leis[_is_added(entities, leis.index).sort_values(kind="stable").index]
    ordered = ordered.drop_duplicates()
    return pd.Series(ordered.index, ordered.array, dtype="str")


def _changes(found: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """New links, and stored ones with the end that they now have. A firm has one parent at a time.

    A record that was last updated before the stored link began is from an older file.
    """
    is_stored = among(found["key"], stored["key"])
    running = stored[stored["end"].isna()]
    ended = running.assign(end=found.set_index("key")["end"].reindex(running["key"]).array)
    ended = ended[ended["end"].notna()]
    running = running.drop(index=ended.index)

    new = found[~is_stored].sort_values("updated", na_position="first", kind="stable")
    past, new = new[new["end"].notna()], new[new["end"].isna()]
    new = new.drop_duplicates("target", keep="last").set_index("target", drop=False)
    since = running.groupby("target")["start"].max().reindex(new.index)
    replaces = among(new["target"], running["target"])
    is_later = new["start"].notna() & ~(new["start"] <= since)
    new["start"] = new["start"].mask(replaces & ~is_later, new["updated"])
    new = new[~replaces | (new["start"].notna() & ~(new["start"] <= since))]
    replaced = running[among(running["target"], new["target"])]
    replaced = replaced.assign(end=new["start"].reindex(replaced["target"]).array)

    changes = pd.concat([past, new, ended, replaced], ignore_index=True)[_COLUMNS]
    return changes.assign(
        end=changes["end"].mask(changes["end"] < changes["start"], changes["start"])
    )
