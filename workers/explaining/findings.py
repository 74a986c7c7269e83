"""All that can be said of a case by asking the model, without a database."""

from collections.abc import Mapping, Sequence
from typing import Any

from workers.explaining.case import Case
from workers.explaining.counterparties import Circle
from workers.explaining.what_if import supposing


def findings(
    case: Case, what_if: Mapping[str, str | float], without: Sequence[str]
) -> dict[str, Any]:
    circle = Circle(case)
    # First, so that a mistyped scenario is refused before the slow checks.
    scenario = _scenario(circle, what_if, without) if what_if or without else None
    return {
        **case.scorer.rate(case.panel)[1].to_dict("records")[0],
        "reasons": [case.checked(reason) for reason in case.told()],
        "agreement": case.scorer.reasons.agreement,
        "risk": case.split(),
        "counterparties": circle.counterparties(),
        "relations": circle.relations(),
        "search": {
            "counterparties": len(circle.suspects),
            "checked": min(len(circle.suspects), circle.affordable),
            "cut": circle.cut(),
        },
        "precedents": case.precedents(),
        "what_if": scenario,
    }


def _scenario(
    circle: Circle, what_if: Mapping[str, str | float], without: Sequence[str]
) -> dict[str, Any]:
    changed, changes = supposing(circle.without(without), what_if)
    rated = changed.scorer.saved.rating.table(changed.log_odds)
    return {
        "changes": changes,
        "without": list(dict.fromkeys(without)),
        **rated[["pd", "grade"]].to_dict("records")[0],
        "reasons": [reason.text for reason in changed.told()],
    }
