"""Deleting analyses and models, by hand or by the portfolio's policy.

Their findings and scores are too many for one transaction. So the switch of a publication only
turns their node into a `:Discarded` one, which no reader looks for, and writes the audit entry.
What hangs from it goes afterwards. If that is interrupted, the next deletion finishes it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from knockon.graphstore.columns import rows_at_once
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import analyses, audit
from knockon.graphstore.results.analyses import Analysis
from knockon.graphstore.results.audit import Action, Decision
from knockon.graphstore.results.models import model_records
from knockon.graphstore.results.publication import Publication, publishing
from knockon.portfolio.errors import Conflict, InputError, NotFound

BY_THE_POLICY = "retention policy"
_CELLS_OF_A_FINDING = 100
_DISCARD = (
    "REMOVE n:Analysis, n:Model SET n:Finding:Discarded, "
    "n = n{._owner, .portfolio, ._since, _model: $model}"
)


def policy_in_words(portfolio: Portfolio) -> str:
    if not portfolio.prunes:
        return "Nothing is pruned."
    return (
        f"An analysis is pruned once it is {portfolio.kept_days:,} days old and no longer among the"
        f" newest {portfolio.kept_newest:,} of its kind, unless it is named or pinned."
    )


def set_policy(store: Store, portfolio: Portfolio, changes: dict[str, Any], by: str) -> Portfolio:
    """`changes` are fields of the head. Gives the new head."""
    with publishing(store, portfolio) as publication:
        changed = replace(publication.portfolio, **changes)
        if changed != publication.portfolio:
            decision = Decision(action=Action.RETENTION_SET, by=by)
            audit.append(publication, decision, detail=policy_in_words(changed))
            publication.in_the_switch.append(
                lambda: publication.writer.run(
                    "MATCH (p:KnockonPortfolio {owner: $owner}) SET p += $changes", changes=changes
                )
            )
    return changed


def prune(publication: Publication, by: str = BY_THE_POLICY, kind: str | None = None) -> list[str]:
    """Discard the expired analyses. A `kind` is that of one which this publication is adding."""
    head = publication.portfolio
    every = analyses.listed(publication.store, head, kind)
    counted = replace(head, kept_newest=head.kept_newest - bool(kind))
    old = analyses.expired(every, counted)
    decision = Decision(action=Action.ANALYSES_PRUNED, by=by, reason=policy_in_words(head))
    if old or not kind:
        _discard_analyses(publication, old, decision)
    return [each.id for each in old]


def delete_analysis(publication: Publication, wanted: str, decision: Decision) -> Analysis:
    head = publication.portfolio
    every = analyses.listed(publication.store, head)
    analysis = analyses.named(every, head, wanted)
    namesakes = [each.id for each in every if each.name == wanted]
    if analysis.id != wanted and len(namesakes) > 1:
        raise InputError(f"Several are named {wanted!r}. Give one id of: {', '.join(namesakes)}.")
    if why := analyses.needed(every).get(analysis.id):
        raise Conflict(f"{analysis.id} cannot be deleted. {why}")
    if analysis.pinned:
        raise Conflict(
            f"{analysis.id} is pinned. To delete it, first unpin it with "
            f"`knockon analyses mark {analysis.id} --unpin`."
        )
    _discard_analyses(publication, [analysis], decision)
    rank_in_the_switch(publication, analysis.kind)
    return analysis


def rank_in_the_switch(publication: Publication, kind: str) -> None:
    """Of each kind, the `latest` is the last asked for on the newest revision."""
    publication.in_the_switch.append(
        lambda: publication.writer.run(
            "MATCH (n:Analysis {_owner: $owner, kind: $kind}) "
            "WITH n ORDER BY coalesce(n._rank, []) DESC, n._since DESC "
            "WITH collect(n) AS ranked UNWIND ranked AS n "
            "WITH n, n = ranked[0] AS latest WHERE n.latest <> latest SET n.latest = latest",
            kind=kind,
        )
    )


def needed_models(store: Store, portfolio: Portfolio) -> dict[str, str]:
    """Why, by id, for the models that cannot be deleted."""
    parents = {
        record[key]: f"{record['model_id']} was made from it."
        for record in model_records(store, portfolio)
        for key in ("adapted_from", "validated_as")
        if record.get(key)
    }
    active = [
        entry["model"]
        for entry in audit.trail(store, portfolio)
        if entry["action"] in (Action.PROMOTED, Action.ROLLED_BACK)
    ]
    why = "It is or was the active model, and its grades may have been relied on."
    return parents | dict.fromkeys(filter(None, [*active, portfolio.active_model]), why)


def delete_model(publication: Publication, model: str, decision: Decision) -> None:
    """With its scores and embeddings. Its id is never used again."""
    store, head = publication.store, publication.portfolio
    ids = [record["model_id"] for record in model_records(store, head)]
    if model not in ids:
        known = f"Give one id of: {', '.join(ids)}." if ids else "It has none."
        raise NotFound(f"{head.name} has no model with the id {model!r}. {known}")
    if why := needed_models(store, head).get(model):
        raise Conflict(f"{model} cannot be deleted. {why}")
    audit.append(publication, decision, model=model)

    def discard() -> None:
        for own in ("Model {_owner: $owner, id: $model}", _EMBEDDING):
            publication.writer.run(f"MATCH (n:{own}) {_DISCARD}", model=model)

    publication.in_the_switch.append(discard)
    publication.afterwards.append(lambda: _sweep(store, head))


_EMBEDDING = "Analysis {_owner: $owner, kind: 'embedding', model: $model}"


def _discard_analyses(
    publication: Publication, doomed: Sequence[Analysis], decision: Decision
) -> None:
    publication.has_discarded = True
    if doomed:
        detail = ", ".join(f"{a.id} ({a.name})" if a.name else a.id for a in doomed)
        audit.append(publication, decision, detail=detail)
        publication.in_the_switch.append(
            lambda: publication.writer.run(
                f"MATCH (n:Analysis {{_owner: $owner}}) WHERE n.id IN $ids {_DISCARD}",
                ids=[each.id for each in doomed],
                model=None,
            )
        )
    publication.afterwards.append(lambda: _sweep(publication.store, publication.portfolio))


def _sweep(store: Store, portfolio: Portfolio) -> None:
    discarded = "MATCH (gone:Discarded {_owner: $owner})"
    ((count, models),) = store.run(
        f"{discarded} RETURN count(gone), collect(gone._model)", owner=portfolio.owner
    )
    matches = [f"{discarded}<-[:OF|BY]-(n)", f"{discarded} WITH gone AS n"]
    if models:
        matches.insert(0, "MATCH (n:History:PastScore {_owner: $owner}) WHERE n.model IN $models")
    batches = f"IN TRANSACTIONS OF {rows_at_once(_CELLS_OF_A_FINDING)} ROWS"
    for match in matches if count else ():
        query = f"{match} CALL (n) {{ DETACH DELETE n }} {batches}"
        store.run(query, owner=portfolio.owner, models=models)
