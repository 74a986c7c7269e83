"""A portfolio's models, and which of them is the active one."""

import json
from collections.abc import Mapping
from typing import Any

from knockon.graphstore import recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import audit, proposals
from knockon.graphstore.results.audit import Action, Decision
from knockon.graphstore.results.publication import Publication
from knockon.portfolio.errors import NotFound, Transient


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
    if model is None and portfolio.needs_approval:
        raise NotFound(
            f"{portfolio.name} has no active model, since none is approved yet ({known}). "
            "Propose one with `knockon proposals add --promote`."
        )
    if model is None:
        raise NotFound(
            f"{portfolio.name} has no active model, since none is better than chance ({known}). "
            "Train again on more defaults or better columns, or use one anyway with "
            "`knockon models promote`."
        )
    raise NotFound(f"{portfolio.name} has no model {model!r}. Its models are: {known}.")


def outdated(store: Store, portfolio: Portfolio, model: str | None = None) -> str | None:
    """What to tell a user if the stored PDs of a model, by default the active one, lag the data."""
    is_active = model in (None, portfolio.active_model)
    scored = portfolio.scored if is_active else last_scored(store, portfolio, str(model))
    return outdated_notice(scored, portfolio.revision)


def unvalidated(store: Store, portfolio: Portfolio) -> str | None:
    """What to tell a user if the active model learned outside this book."""
    query = "MATCH (m:Model {_owner: $owner, id: $model}) RETURN m.unvalidated"
    found = store.run(query, owner=portfolio.owner, model=portfolio.active_model)
    return found[0][0] if found else None


def last_scored(store: Store, portfolio: Portfolio, model: str) -> int:
    """The latest revision of which the model has scored any firm."""
    query = "MATCH (m:Model {_owner: $owner, id: $model}) RETURN m._scored"
    return int(store.run(query, owner=portfolio.owner, model=model)[0][0])


def outdated_notice(scored: int, revision: int) -> str | None:
    if not 0 < scored < revision:
        return None
    return (
        f"The PDs are of revision {scored}, and the data is now at revision {revision}. "
        "Score again to bring them up to date."
    )


def scoring_with(
    publication: Publication,
    record: Mapping[str, Any],
    revision: int,
    promotion: Decision | None,
    *,
    whole: bool = True,
) -> tuple[int, bool]:
    """Begin to publish a model's scores of a revision. Gives its node, and whether it is active.

    A model becomes the active one by being the first, or by a `promotion`, unless a promotion
    that was asked for later has come first. One that is no better than chance must be asked for,
    and so must its adaptations and refits, which are no fresh evidence against that. So must
    the reference model, where it would take the place of one that was trained. Where a portfolio
    needs approval, only an accepted proposal makes a model active, the first included.
    Unless the scores are of the `whole` portfolio, the rest stay as old as they were.
    """
    writer, model, before = (
        publication.writer,
        record["model_id"],
        publication.portfolio.active_model,
    )
    publication.announce_scores()
    ((scored, promoted, was_trained),) = writer.run(
        "OPTIONAL MATCH (m:Model {_owner: $owner, id: $model}) "
        "OPTIONAL MATCH (active:Model {_owner: $owner, id: $active}) "
        "RETURN coalesce(m._scored, 0), coalesce(active._promoted, 0), "
        "active IS NOT NULL AND NOT coalesce(active.stands_in, false)",
        model=model,
        active=before,
    )
    if scored > revision:
        raise Transient(f"{model} has scored revision {scored} in the meantime.")
    promotes = before is None or (promotion is not None and publication.asked >= promoted)
    doubts = ["chance_warning", "adapted_from", "validated_as", *["stands_in"] * was_trained]
    if any(map(record.get, doubts)) and (promotion is None or promotion.if_sound):
        promotes = False
    promotes = promotes and proposals.is_cleared(publication, promotion)
    ref = _node(publication, record)
    if promotes and before != model:
        decision = promotion or Decision(by=record["by"], reason="The first model.")
        audit.append(publication, decision, model=model, previous=before)

    def switch() -> None:
        writer.run(
            "MATCH (m) WHERE id(m) = $ref SET m._scored = $revision, m._stamp = $write",
            ref=ref,
            revision=revision,
        )
        if promotes or (whole and before == model):
            writer.run(
                "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.scored = $revision",
                revision=revision,
            )
        if promotes:
            writer.run(
                "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.active_model = $model "
                "WITH p MATCH (m:Model {_owner: $owner}) SET m.active = m.id = $model "
                "WITH m WHERE m.active SET m._promoted = $asked",
                model=model,
                asked=publication.asked if promotion else 0,
            )

    publication.in_the_switch.append(switch)
    return ref, promotes or before == model


def _node(publication: Publication, record: Mapping[str, Any]) -> int:
    """The ref of the model's node, which is created, and audited, if it is new."""
    found = publication.writer.run(
        "MATCH (m:Model {_owner: $owner, id: $id}) RETURN id(m)", id=record["model_id"]
    )
    if found:
        return found[0][0]
    _refuse_the_deleted(publication, record)
    parent = record.get("adapted_from")
    properties = {
        "id": record["model_id"],
        "name": record["model"],
        "active": False,
        "revision": record["revision"],
        "created": record["created"],
        "adapted_from": parent,
        "unvalidated": record.get("unvalidated"),
        "stands_in": record.get("stands_in"),
        "valid_auc": (record["valid"] or {}).get("auc"),
        "test_auc": (record["test"] or {}).get("auc"),
        "record": json.dumps(record),
    }
    reason = f"Adapted from {parent}." if parent else record.get("why_untrained")
    trained = Decision(action=Action.TRAINED, by=record["by"], reason=reason)
    audit.append(publication, trained, model=record["model_id"])
    return publication.create("Model", properties)


def _refuse_the_deleted(publication: Publication, record: Mapping[str, Any]) -> None:
    """A job that began before a model was deleted must not bring it back, nor build on it."""
    ids = [record.get(key) for key in ("model_id", "adapted_from", "validated_as")]
    for entry in audit.trail(publication.store, publication.portfolio):
        if entry["action"] == Action.MODEL_DELETED and entry["model"] in ids:
            raise NotFound(f"The model {entry['model']} has been deleted in the meantime.")
