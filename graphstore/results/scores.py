"""Models' scores, of firms and of transactions:

(:Entity)-[:SCORED]->(:Score)-[:BY]->(:Model)
(:Transaction)-[:SCORED]->(:TransactionScore)-[:OF]->(:Analysis {latest: true})-[:BY]->(:Model)
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from knockon.evaluation.early_warning import latest
from knockon.graphstore import recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import positions
from knockon.graphstore.facts.changes import partners
from knockon.graphstore.facts.reader import read_nodes
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import findings, models
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.results.publication import Publication
from knockon.portfolio.tables import Kind, conform

COLUMNS = {
    "id": Kind.TEXT,
    "date": Kind.DATE,
    "as_of": Kind.DATE,
    "pd": Kind.NUMBER,
    "grade": Kind.CATEGORY,
    "unrated": Kind.CATEGORY,
    "exposure": Kind.NUMBER,
    "expected_loss": Kind.NUMBER,
}
DETAILS = r"pd_(low|high|\d+y)"
"""Columns that a score has if the model and the data give them."""
SAME_PD = 1e-6
"""Scoring again on another device or in other batches can move a PD by this share of itself."""


def add_scores(
    publication: Publication,
    record: Mapping[str, Any],
    scores: pd.DataFrame,
    revision: int,
    promotion: Decision | None = None,
    stored: pd.DataFrame | None = None,
    *,
    whole: bool = True,
) -> bool:
    """Add a model's scores, and the model itself if it is new. True if it is now the active one.

    A score that the model has given before is not doubled; one that has changed goes to history.
    Entities carry the active model's latest `pd` and `grade`, and all of them change at once.
    A caller that has read the model's `stored` scores may pass them, if nothing was written since.
    """
    store, portfolio = publication.store, publication.portfolio
    model, active = models.scoring_with(publication, record, revision, promotion, whole=whole)
    if stored is None:
        stored = scores_of(store, portfolio, record["model_id"])
    scores = _properties(scores)
    earlier = stored.reindex(partners(scores, stored, ["id", "date", "as_of"]))
    figures = ["pd", "exposure", "expected_loss"]
    same = np.isclose(scores[figures], earlier[figures], rtol=SAME_PD, atol=0)
    # Only a firm's newest row has an exposure. An older score keeps the one of its day.
    is_older = scores.index.difference(latest(scores).index)
    excused = scores[figures].isna().to_numpy() & (
        earlier[figures].isna().to_numpy() | scores.index.isin(is_older)[:, None]
    )
    words = ["grade", "unrated"]
    same_words = scores[words].fillna("").to_numpy() == earlier[words].fillna("").to_numpy()
    repeated = (
        (same | excused).all(axis=1) & same_words.all(axis=1) & earlier["_ref"].notna().to_numpy()
    )
    superseded = _superseded(stored, scores, earlier["_ref"], repeated)
    added = scores[~repeated]
    publication.attach(added, "SCORED", "Score", "BY", model)
    publication.supersede(superseded)
    if active:
        newest = latest(pd.concat([stored[~stored["_ref"].isin(superseded)], added]))
        rating = newest.set_index("id")[["pd", "grade", "unrated"]]
        publication.in_the_switch.append(partial(positions.update, publication.writer, rating))
    return active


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
    rows = table[["id", "pd", "review"]].assign(reasons=_reasons(table))
    publication.attach(rows, "SCORED", "Finding:TransactionScore", "OF", scoring, transactions)
    findings.delete_all_but_the_latest(publication, kind, ["TransactionScore"])
    return True


def _properties(scores: pd.DataFrame) -> pd.DataFrame:
    """What a `:Score` holds."""
    scores = scores.reset_index(drop=True)
    kept = conform(scores, COLUMNS).join(scores.filter(regex=f"^({DETAILS})$"))
    return kept.assign(reasons=_reasons(scores))


def _reasons(scores: pd.DataFrame) -> list[list[str] | None]:
    """The columns `reason_1` and so on, as one list for each row."""
    reasons = scores.filter(regex=r"^reason_\d$").to_numpy()
    return [[reason for reason in row if isinstance(reason, str)] or None for row in reasons]


def _superseded(
    stored: pd.DataFrame, scores: pd.DataFrame, earlier: pd.Series, repeated: np.ndarray
) -> pd.Series:
    """The refs of the stored scores that have changed, or whose statement has been withdrawn.

    An earlier score that is dated on its own `as_of` belongs to no statement, so it stays.
    """
    newest = scores.groupby("id")["as_of"].max().reindex(stored["id"]).set_axis(stored.index)
    of_its_day = (stored["date"] == stored["as_of"]) & (stored["as_of"] < newest)
    withdrawn = stored["id"].isin(scores["id"]) & ~of_its_day
    outdated = withdrawn | stored["_ref"].isin(earlier)
    return stored.loc[outdated & ~stored["_ref"].isin(earlier[repeated]), "_ref"]


def stored_pds(store: Store, name: str | None, moment: pd.Timestamp | None = None) -> pd.Series:
    """Each entity's newest PD from the active model as of `moment`, by id. It may be empty.

    An unrated firm has none. `portfolio.exposure.pds_in_use` says which of them standing overrules.
    """

    def read(portfolio: Portfolio) -> pd.Series:
        scores = scores_of(store, portfolio, portfolio.active_model)
        if moment is not None:
            scores = scores[~(scores["as_of"] > moment)]
        return latest(scores).set_index("id")["pd"].dropna().sort_index()

    return recovery.consistently(store, name, read, scores=True)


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
