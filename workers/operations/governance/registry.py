"""A portfolio's models: which there are, and which one was active before."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from knockon.evaluation.reports.verdict import beats_chance
from knockon.evaluation.validation import CROSS_VALIDATION
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.results import audit, overrides, proposals
from knockon.graphstore.results.audit import Action, Decision, KeyedDecision, entry_of
from knockon.graphstore.results.models import model_record, model_records
from knockon.graphstore.results.publication import publishing
from knockon.graphstore.results.retention import needed_models
from knockon.modelling.origin import Origin
from knockon.portfolio.errors import Conflict, InputError, KnockonError
from knockon.workers.operations.governance.options import OverrideOptions

if TYPE_CHECKING:
    from knockon.workers.runtime.cluster import Once


def of_transactions(record: Mapping[str, Any]) -> bool:
    """Whether a model scores transactions, and not firms."""
    return record.get("target") == "transactions"


def listing(store: Store, portfolio: Portfolio) -> list[dict[str, Any]]:
    """The `previous` one is the model that a rollback goes back to."""
    previous, needed = audit.promotions(store, portfolio)[-2:-1], needed_models(store, portfolio)
    rows = (model_summary(record, portfolio) for record in model_records(store, portfolio))
    return [
        row | {"previous": row["id"] in previous, "deletable": row["id"] not in needed}
        for row in rows
    ]


def model_summary(record: dict[str, Any], portfolio: Portfolio) -> dict[str, Any]:
    valid, test, unvalidated = (
        record["valid"] or {},
        record["test"] or {},
        record.get("unvalidated"),
    )
    return {
        "id": record["model_id"],
        "target": record.get("target", "firms"),
        "active": record["model_id"] == portfolio.active_model,
        **{key: record[key] for key in ("created", "revision", "as_of", "seed", "selection")},
        "from": record.get("validated_as") or record.get("adapted_from") or _source(record),
        "validated_here": not unvalidated,
        "beats_chance": None if "origin" in record else beats_chance(record),
        "valid_auc": valid.get("auc"),
        "cross_validated_auc": (record.get(CROSS_VALIDATION) or {}).get("auc"),
        "test_auc": test.get("auc"),
        "test_brier": test.get("brier"),
    }


def _source(record: dict[str, Any]) -> str | None:
    origin = record.get("origin")
    return str(Origin(**origin)) if origin and origin["portfolio"] else None


def previous_model(store: Store, portfolio: Portfolio, expected: str | None = None) -> str:
    """The model that a rollback goes back to. Any other than the `expected` one is refused."""
    promoted = audit.promotions(store, portfolio)
    if expected is not None and expected == portfolio.active_model:
        raise Conflict(f"{expected} is the active model already. Nothing was changed.")
    if len(promoted) < 2:
        raise InputError(f"{portfolio.name} has no earlier active model to roll back to.")
    if expected not in (None, promoted[-2]):
        raise Conflict(
            f"A rollback now goes from {promoted[-1]} to {promoted[-2]}, not to {expected}. "
            "Nothing was changed. `knockon models promote` makes any model the active one."
        )
    return promoted[-2]


def verified(result: Mapping[str, Any]) -> str:
    """What a verification found, in words. A model that does not reproduce is an error."""
    found = (
        f"Revision {result['revision']} {'has' if result['same_data'] else 'no longer has'} its "
        f"fingerprint, and {result['scores']:,} PDs differ by at most "
        f"{result['largest_relative_difference']:.1e} of themselves."
    )
    if not result["reproduced"]:
        raise KnockonError(f"{result['model_id']} does not reproduce. {found}")
    return f"{result['model_id']} reproduces. {found}"


def override(
    store: Store, name: str | None, options: OverrideOptions, by: str, once: "Once | None" = None
) -> dict[str, Any]:
    """Gives the audit entry. With `once`, a repeat changes nothing, and gives the first one."""
    portfolio = find(store, name)
    action = Action.WITHDRAWN if options.withdraw else Action.OVERRIDDEN
    decision = Decision(action=action, by=by, reason=options.reason)
    if once:
        decision = KeyedDecision(**dict(decision), key=once.job_id, fingerprint=once.fingerprint)
        if entry := entry_of(store, portfolio, decision):
            return entry
    proposals.refuse_unapproved(portfolio, decision)
    check_override(store, portfolio, options)
    with publishing(store, portfolio) as publication:
        overrides.override(publication, options.firm, options.grade, decision)
    return audit.trail(store, find(store, portfolio.name), options.firm)[-1]


def check_override(store: Store, portfolio: Portfolio, options: OverrideOptions) -> str:
    """Refuses one that cannot be set. Gives the model's own grade."""
    active = model_record(store, portfolio, None)
    if of_transactions(active):
        raise InputError(f"The models of {portfolio.name} score transactions: no firm has a grade.")
    scale = active["scale"]
    if options.grade is not None and options.grade not in scale:
        raise InputError(f"There is no grade {options.grade!r}. The scale has {', '.join(scale)}.")
    if options.withdraw and options.firm not in audit.overridden_grades(store, portfolio):
        raise InputError(f"{options.firm!r} has no override to withdraw.")
    return overrides.model_grade(store, portfolio, options.firm)
