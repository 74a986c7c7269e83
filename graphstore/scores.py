"""Models and their scores: `(:Entity)-[:SCORED]->(:Score)-[:BY]->(:Model)`."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from graphstore import audit, facts, recovery
from graphstore.audit import Action, Decision
from graphstore.changes import partners
from graphstore.columns import Columns
from graphstore.connection import Store
from graphstore.errors import NotFound
from graphstore.portfolios import Portfolio
from graphstore.reader import read_nodes
from graphstore.results import Publication, publishing
from graphstore.tables import Kind, conform
from graphstore.timeline.observations import DEFAULT

COLUMNS = {
    "id": Kind.TEXT,
    "date": Kind.DATE,
    "as_of": Kind.DATE,
    "pd": Kind.NUMBER,
    "grade": Kind.CATEGORY,
    "exposure": Kind.NUMBER,
    "expected_loss": Kind.NUMBER,
}
DETAILS = r"pd_(low|high|\d+y)"
"""Columns that a score has if the model and the data give them."""
SAME_PD = 1e-6
"""Scoring again on another device or in other batches can move a PD by this share of itself."""


def new_model_id(store: Store, portfolio: Portfolio, model: str) -> str:
    """An id such as `gbdt-3` that the portfolio has never used."""
    with recovery.locked(store, portfolio.name):
        found = store.run(
            "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.models = p.models + 1 "
            "RETURN p.models",
            owner=portfolio.owner,
        )
    if not found:
        raise NotFound(f"The portfolio {portfolio.name!r} has been deleted.")
    return f"{model}-{found[0][0]}"


def model_records(store: Store, portfolio: Portfolio) -> list[dict[str, Any]]:
    """What was recorded of each published model, oldest first."""
    found = store.run(
        "MATCH (m:Model {_owner: $owner}) WHERE m._since <= $published "
        "RETURN m.record ORDER BY m._since",
        owner=portfolio.owner,
        published=portfolio.publications,
    )
    return [json.loads(record) for (record,) in found]


def model_record(store: Store, portfolio: Portfolio, model: str | None) -> dict[str, Any]:
    """The model with that id, else the newest of that name. By default, the active one."""
    records = model_records(store, portfolio)
    if not records:
        raise NotFound(f"{portfolio.name} has no model yet. Train one with `knockon train`.")
    for record in reversed(records):
        if (model or portfolio.active_model) in (record["model_id"], record["model"]):
            return record
    known = ", ".join(record["model_id"] for record in records)
    raise NotFound(f"{portfolio.name} has no model {model!r}. Its models are: {known}.")


def publish(
    store: Store,
    portfolio: Portfolio,
    record: Mapping[str, Any],
    scores: pd.DataFrame,
    promotion: Decision | None = None,
) -> None:
    """Add a model's scores, and the model itself if it is new.

    A score that the model has given before is not doubled; one that has changed goes to history.
    Entities carry the active model's latest `pd` and `grade`, and all of them change at once.
    A model becomes the active one by `promotion`, or by being the first.
    """
    model = record["model_id"]
    scores = _properties(scores)
    with publishing(store, portfolio) as publication:
        writer = publication.writer
        stored = scores_of(store, portfolio, model)
        earlier = stored.reindex(partners(scores, stored, ["id", "date", "as_of"]))
        figures = ["pd", "exposure", "expected_loss"]
        same = np.isclose(scores[figures], earlier[figures], rtol=SAME_PD, atol=0)
        # Only a firm's newest row has an exposure. An older score keeps the one of its day.
        repeated = (same | scores[figures].isna().to_numpy()).all(axis=1)
        superseded = _superseded(stored, scores, earlier["_ref"], repeated)
        added = scores[~repeated]
        publication.attach(added, "SCORED", "Score", "BY", model_node(publication, record))
        with writer.together():
            _move_to_history(publication, superseded)
            if becomes_active(publication, promotion, model):
                activate(publication, record, promotion)
                kept = stored[~stored["_ref"].isin(superseded)]
                newest = latest(pd.concat([kept, added])).set_index("id")
                overrides = audit.overridden_grades(store, writer.portfolio)
                _rate_entities(publication, newest[["pd", "grade"]].assign(override=overrides))


def becomes_active(publication: Publication, promotion: Decision | None, model: str) -> bool:
    """Whether the model is the active one after this publication."""
    return bool(promotion) or publication.writer.portfolio.active_model in (None, model)


def activate(
    publication: Publication, record: Mapping[str, Any], promotion: Decision | None
) -> None:
    model, active = record["model_id"], publication.writer.portfolio.active_model
    if active != model:
        decision = promotion or Decision(by=record["by"], reason="The first model.")
        audit.append(publication, decision, model=model, previous=active)
    publication.writer.run(
        "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.active_model = $model "
        "WITH p MATCH (m:Model {_owner: $owner}) SET m.active = m.id = $model",
        model=model,
    )


def _properties(scores: pd.DataFrame) -> pd.DataFrame:
    """What a `:Score` holds. The columns `reason_1` and so on become one list."""
    scores = scores.reset_index(drop=True)
    kept = conform(scores, COLUMNS).join(scores.filter(regex=f"^({DETAILS})$"))
    reasons = scores.filter(regex=r"^reason_\d$").to_numpy()
    return kept.assign(reasons=[[r for r in row if isinstance(r, str)] or None for row in reasons])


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


def latest(scores: pd.DataFrame) -> pd.DataFrame:
    """Each entity's newest score."""
    return scores.sort_values(["as_of", "date"], na_position="first").drop_duplicates(
        "id", keep="last"
    )


def stored_pds(store: Store, name: str | None, moment: pd.Timestamp | None = None) -> pd.Series:
    """Each entity's newest PD from the active model as of `moment`, by id. It may be empty."""

    def read(portfolio: Portfolio) -> pd.Series:
        scores = scores_of(store, portfolio, portfolio.active_model)
        if moment is not None:
            scores = scores[~(scores["as_of"] > moment)]
        return latest(scores).set_index("id")["pd"].sort_index()

    return recovery.consistently(store, name, read)


def scores_of(
    store: Store, portfolio: Portfolio, model: str | None, ids: list[str] | None = None
) -> pd.DataFrame:
    """A model's current scores, of all firms or of some, with `COLUMNS` and their `_ref`."""
    firms = (
        ""
        if ids is None
        else "UNWIND $ids AS id MATCH (:Entity {_owner: $owner, id: id})-[:SCORED]->(n) "
    )
    match = f"{firms}MATCH (n:Score)-[:BY]->(:Model {{_owner: $owner, id: $model}})"
    return read_nodes(store, match, COLUMNS, owner=portfolio.owner, model=model, ids=ids)


def model_node(publication: Publication, record: Mapping[str, Any]) -> int:
    """The ref of the model's node, which is created, and audited, if it is new."""
    found = publication.writer.run(
        "MATCH (m:Model {_owner: $owner, id: $id}) RETURN id(m)", id=record["model_id"]
    )
    if found:
        return found[0][0]
    parent = record.get("adapted_from")
    properties = {
        "id": record["model_id"],
        "name": record["model"],
        "active": False,
        "revision": record["revision"],
        "created": record["created"],
        "adapted_from": parent,
        "valid_auc": record["valid"]["auc"],
        "test_auc": (record["test"] or {}).get("auc"),
        "record": json.dumps(record),
    }
    trained = Decision(
        action=Action.TRAINED, by=record["by"], reason=parent and f"Adapted from {parent}."
    )
    audit.append(publication, trained, model=record["model_id"])
    return publication.create("Model", properties)


def _move_to_history(publication: Publication, refs: pd.Series) -> None:
    columns = Columns(refs.to_frame("_ref"))
    publication.writer.for_each(
        columns,
        f"{facts.node_at('n', columns, '_ref')} MATCH (n)-[:BY]->(model) "
        "CREATE (past:History:PastScore) "
        "SET past = properties(n), past.model = model.id, past._until = $number DETACH DELETE n",
        number=publication.number,
    )


def _rate_entities(publication: Publication, newest: pd.DataFrame) -> None:
    columns = Columns(newest.reindex(publication.nodes.index).assign(_ref=publication.nodes))
    publication.writer.for_each(
        columns,
        f"{facts.node_at('e', columns, '_ref')} "
        f"SET e.pd = {columns['pd']}, e.grade = {columns['grade']} "
        "SET e.final_grade = CASE WHEN e.grade IS NULL THEN null "
        "WHEN EXISTS { (e)-[:HAD]->({type: $default}) } THEN $default "
        f"ELSE coalesce({columns['override']}, e.grade) END",
        default=DEFAULT,
    )
