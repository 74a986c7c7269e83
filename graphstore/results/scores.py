"""Models' scores, of firms and of transactions:

(:Entity)-[:SCORED]->(:Score)-[:BY]->(:Model)
(:Transaction)-[:SCORED]->(:TransactionScore)-[:OF]->(:Analysis {latest: true})-[:BY]->(:Model)
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knockon.evaluation.early_warning import latest
from knockon.graphstore import recovery
from knockon.graphstore.cache.code import CODE
from knockon.graphstore.cache.files import Arrays
from knockon.graphstore.cache.folder import Cache
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import positions
from knockon.graphstore.facts.changes import partners
from knockon.graphstore.facts.reader import read_nodes
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import findings, models, ratings, reasons
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.results.publication import Publication
from knockon.portfolio.tables import Kind, among, conform, for_each, places

COLUMNS = ratings.COLUMNS | {"exposure": Kind.NUMBER, "expected_loss": Kind.NUMBER}
COMPARED = COLUMNS | {reasons.CHECKSUM: Kind.NUMBER}
"""What `add_scores` needs of the stored ones."""
DETAILS = r"pd_(low|high|\d+y)"
"""Columns that a score has if the model and the data give them."""
SAME_PD = 1e-6
"""Scoring again on another device or in other batches can move a PD by this share of itself."""
FEW_FIRMS = 0.25
"""Up to this share of the firms, their scores are read by id."""
ROWS_AT_ONCE = 200_000
_AT_STAKE = ["exposure", "expected_loss"]
_NOBODY = pd.Series(dtype="str")


class Published(NamedTuple):
    """What a scoring of the whole portfolio left in Neo4j, so that the next need not read it."""

    scores: pd.DataFrame
    """All the model's current scores, in `COLUMNS`."""
    digests: pd.DataFrame
    """For each `id`, a `digest` of the rows that it was given."""
    stamp: str
    """The model's node has the same, until it publishes scores again."""

    def holds(self, store: Store, portfolio: Portfolio, model: str) -> bool:
        found = store.run(
            "MATCH (m:Model {_owner: $owner, id: $model}) RETURN m._stamp, COUNT { (m)<-[:BY]-() }",
            owner=portfolio.owner,
            model=model,
        )
        return [tuple(record) for record in found] == [(self.stamp, len(self.scores))]


def add_scores(
    publication: Publication,
    record: Mapping[str, Any],
    scores: pd.DataFrame,
    revision: int,
    promotion: Decision | None = None,
    stored: pd.DataFrame | Published | None = None,
    *,
    whole: bool = True,
    rescored: pd.Series = _NOBODY,
    skipped: pd.Series = _NOBODY,
    keep: Callable[[Published], None] | None = None,
) -> bool:
    """Add a model's scores, and the model itself if it is new. True if it is now the active one.

    A score that the model has given before is not doubled; one that has changed goes to history.
    Entities carry the active model's latest `pd` and `grade`: see `ratings`.
    A caller that knows the model's `stored` scores may pass them, if nothing was written since.
    If it passes what it was told to `keep`, only the firms that it has `rescored` and those whose
    rows differ are looked at. Entities of a type that the model has `skipped` lose their scores.
    """
    store, portfolio, name = publication.store, publication.portfolio, record["model_id"]
    last = models.last_scored(store, portfolio, name) if isinstance(stored, Published) else 0
    model, active = models.scoring_with(publication, record, revision, promotion, whole=whole)
    digests = _digests(scores) if keep or isinstance(stored, Published) else None
    firms, others = None, []
    if isinstance(stored, Published) and digests is not None:
        dropped = stored.scores["id"][among(stored.scores["id"], skipped)]
        differing = digests["id"][_differ(digests, stored.digests)]
        firms = pd.concat([differing, rescored, dropped]).drop_duplicates()
        if len(firms) <= FEW_FIRMS * len(digests) and revision == portfolio.revision:
            others = [stored.scores[~among(stored.scores["id"], firms)]]
            scores = scores[among(scores["id"], firms)]
            stored = scores_of(store, portfolio, name, firms.tolist(), COMPARED)
        else:
            firms = stored = None
    if not isinstance(stored, pd.DataFrame):
        stored = scores_of(store, portfolio, name, columns=COMPARED)
    replaced = _replace(publication, model, scores, stored, skipped)
    now = pd.concat([*others, *replaced], ignore_index=True)
    if active:
        few = firms is not None and portfolio.active_model == name
        ids = pd.concat([firms, _loaded_after(publication, last)]) if few else now["id"]
        rated = ratings.of(now.loc[among(now["id"], ids), list(ratings.COLUMNS)])
        if few:
            rated = rated.reindex(ids.drop_duplicates())
        update = partial(positions.update, publication.writer, rated, only=few)
        publication.following_the_switch.append(update)
    if keep and digests is not None:
        keep(Published(now, digests, publication.writer.token))
    return active


def _replace(
    publication: Publication,
    model: int,
    table: pd.DataFrame,
    stored: pd.DataFrame,
    skipped: pd.Series,
) -> list[pd.DataFrame]:
    """Write the scores that differ from the `stored` ones. Gives those that stay, and the new."""
    table = table.reset_index(drop=True)
    scores = conform(table, COLUMNS)
    earlier = stored.reindex(partners(scores, stored, ["id", "date", "as_of"])).set_axis(
        scores.index
    )
    repeated = earlier["_ref"].notna()
    # Only a firm's newest row has an exposure. An older score keeps the one of its day.
    is_older = ~scores.index.isin(latest(scores[["id", "date", "as_of"]]).index)
    for figure in ("pd", *_AT_STAKE):
        excused = scores[figure].isna() & (earlier[figure].isna() | is_older)
        repeated &= np.isclose(scores[figure], earlier[figure], rtol=SAME_PD, atol=0) | excused
    for word in ("grade", "unrated"):
        repeated &= scores[word].fillna("") == earlier[word].fillna("")
    reworded = _reworded(publication.store, table, earlier, np.flatnonzero(repeated))
    repeated[reworded] = False
    for figure in _AT_STAKE:
        scores[figure] = scores[figure].fillna(earlier[figure].take(reworded))
    superseded = _superseded(stored, scores, earlier["_ref"], repeated.to_numpy(), skipped)
    added = np.flatnonzero(~repeated)
    del earlier
    for start in range(0, len(added), ROWS_AT_ONCE):
        rows = added[start : start + ROWS_AT_ONCE]
        batch = _properties(_taken(scores, rows), _taken(table, rows))
        publication.attach(batch, "SCORED", "Score", "BY", model)
    publication.supersede(superseded)
    return [stored.loc[~stored["_ref"].isin(superseded), list(COLUMNS)], scores[~repeated]]


def _reworded(
    store: Store, table: pd.DataFrame, earlier: pd.DataFrame, rows: np.ndarray
) -> np.ndarray:
    """Those of these rows whose reasons are not the `earlier` ones."""
    found = [rows[:0]]
    for start in range(0, len(rows), ROWS_AT_ONCE):
        batch = rows[start : start + ROWS_AT_ONCE]
        then = reasons.stored_checksums(store, earlier[["_ref", reasons.CHECKSUM]].take(batch))
        found.append(batch[reasons.checksums(reasons.listed(_taken(table, batch))) != then])
    return np.concatenate(found)


def _taken(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """These sorted rows, without touching the text of those before and after them."""
    return frame.iloc[rows[0] : rows[-1] + 1].take(rows - rows[0])


def _digests(table: pd.DataFrame) -> pd.DataFrame:
    scores = conform(table, COLUMNS)
    firm, ids = scores.pop("id").factorize()
    digest = np.zeros(len(ids), np.uint64)
    np.add.at(digest, firm, pd.util.hash_pandas_object(scores, index=False).to_numpy())
    return pd.DataFrame({"id": ids, "digest": digest})


def _differ(digests: pd.DataFrame, earlier: pd.DataFrame) -> np.ndarray:
    place = places(digests["id"], pd.Index(earlier["id"]))
    return (place < 0) | (digests["digest"].to_numpy() != earlier["digest"].to_numpy()[place])


def _loaded_after(publication: Publication, revision: int) -> pd.Series:
    """The entities that came, changed or came back since. They may lack their rating."""
    if revision == publication.portfolio.revision:
        return pd.Series(dtype="str")
    ((ids,),) = publication.writer.run(
        "MATCH (n:Entity {_owner: $owner}) WHERE n.id IS NOT NULL AND n._since > $revision "
        "RETURN collect(n.id)",
        revision=revision,
    )
    return pd.Series(ids, dtype="str")


def add_transaction_scores(
    publication: Publication,
    record: Mapping[str, Any],
    table: pd.DataFrame,
    revision: int,
    promotion: Decision | None = None,
) -> bool:
    """Add the model if it is new. True if it is now the active one, whose scores alone are kept.

    They are too many for one Neo4j transaction. So each scoring hangs from an `:Analysis` of its
    own, which becomes the latest in the switch.
    """
    model, active = models.scoring_with(publication, record, revision, promotion)
    if not active:
        return False
    kind, named = "transaction_scoring", {"model": record["model_id"]}
    scoring = findings.create_analysis(publication, kind, revision, named, of_now=True)
    ((ids, refs),) = publication.writer.run(
        "MATCH (model) WHERE id(model) = $model MATCH (new) WHERE id(new) = $scoring "
        "CREATE (new)-[:BY]->(model) WITH new "
        "MATCH (n:Transaction {_owner: $owner}) RETURN collect(n.id), collect(id(n))",
        model=model,
        scoring=scoring,
    )
    transactions = pd.Series(refs, index=pd.Index(ids, dtype="str"), dtype="int64")
    rows = table[["id", "pd", "review"]].assign(reasons=reasons.listed(table))
    publication.attach(rows, "SCORED", "Finding:TransactionScore", "OF", scoring, transactions)
    findings.delete_all_but_the_latest(publication, kind, ["TransactionScore"])
    return True


def _properties(scores: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """What a `:Score` holds: the `COLUMNS` of `scores`, and the rest from the same table rows."""
    listed = reasons.listed(table)
    kept = scores.join(table.filter(regex=f"^({DETAILS})$")).reset_index(drop=True)
    return kept.assign(reasons=listed, **{reasons.CHECKSUM: reasons.checksums(listed)})


def _superseded(
    stored: pd.DataFrame,
    scores: pd.DataFrame,
    earlier: pd.Series,
    repeated: np.ndarray,
    skipped: pd.Series,
) -> pd.Series:
    """The refs of the stored scores that have changed, or whose statement has been withdrawn.

    An earlier score that is dated on its own `as_of` belongs to no statement, so it stays.
    """
    newest = for_each(stored, scores.groupby("id")["as_of"].max())
    of_its_day = (stored["date"] == stored["as_of"]) & (stored["as_of"] < newest)
    withdrawn = among(stored["id"], scores["id"]) & ~of_its_day
    outdated = withdrawn | stored["_ref"].isin(earlier) | among(stored["id"], skipped)
    return stored.loc[outdated & ~stored["_ref"].isin(earlier[repeated]), "_ref"]


def stored_pds(store: Store, name: str | None, moment: pd.Timestamp | None = None) -> pd.Series:
    """Each entity's newest PD from the active model as of `moment`, by id. It may be empty.

    An unrated firm has none. `portfolio.exposure.pds_in_use` says which of them standing overrules.
    """

    def read(portfolio: Portfolio) -> tuple[Arrays, Callable[[], None]]:
        cache, key = (
            Cache.of(store, portfolio.owner),
            f"{CODE} {pds_key(store, portfolio)} {moment}",
        )
        if entry := cache.load(key):
            return entry.arrays, lambda: None
        columns = {name: COLUMNS[name] for name in ("id", "date", "as_of", "pd")}
        scores = scores_of(store, portfolio, portfolio.active_model, columns=columns)
        if moment is not None:
            scores = scores[~(scores["as_of"] > moment)]
        newest = latest(scores).dropna(subset="pd").sort_values("id")
        arrays = {"id": newest["id"].array, "pd": newest["pd"].to_numpy()}
        return arrays, partial(cache.save, key, arrays)

    # They are saved only once it is known that no switch of scores overlapped the reading.
    arrays, save = recovery.consistently(store, name, read, scores=True)
    save()
    return pd.Series(arrays["pd"], pd.Index(arrays["id"], name="id"), name="pd", copy=True)


def pds_key(store: Store, portfolio: Portfolio) -> str:
    """Changes whenever `stored_pds` may."""
    query = "MATCH (m:Model {_owner: $owner, id: $model}) RETURN m._stamp"
    found = store.run(query, owner=portfolio.owner, model=portfolio.active_model)
    return f"PDs of {portfolio.active_model} {found[0][0] if found else None}"


def scores_of(
    store: Store,
    portfolio: Portfolio,
    model: str | None,
    ids: list[str] | None = None,
    columns: Mapping[str, Kind] = COLUMNS,
) -> pd.DataFrame:
    """A model's current scores, of all firms or of some, with `columns` and their `_ref`."""
    firms = (
        ""
        if ids is None
        else "UNWIND $ids AS id MATCH (:Entity {_owner: $owner, id: id})-[:SCORED]->(n) "
    )
    match = (
        "MATCH (p:KnockonPortfolio {owner: $owner}) WITH p.publications AS published "
        f"{firms}MATCH (n:Score)-[:BY]->(:Model {{_owner: $owner, id: $model}}) "
        "WHERE n._since <= published"
    )
    return read_nodes(store, match, columns, owner=portfolio.owner, model=model, ids=ids)
