"""All that can be said of a case by asking the model, without a database."""

from collections.abc import Mapping, Sequence
from typing import Any

from knockon.modelling.explain.case import Case
from knockon.modelling.explain.counterparties import CounterpartySearch
from knockon.modelling.explain.what_if import supposing
from knockon.portfolio.unrated import UNRATED
from knockon.workers.plain import json_ready

_NOTHING_TO_EXPLAIN: dict[str, Any] = {
    "reasons": [],
    "agreement": None,
    "risk": {"own": None, "network": None},
    "counterparties": [],
    "relations": [],
    "search": {"counterparties": 0, "checked": 0, "cut": False},
    "precedents": [],
}


def findings(
    case: Case, what_if: Mapping[str, str | float], without: Sequence[str]
) -> dict[str, Any]:
    parties = CounterpartySearch(case)
    # First, so that a mistyped scenario is refused before the slow checks.
    scenario = _scenario(parties, what_if, without) if what_if or without else None
    rated = _rated(case)
    if rated[UNRATED]:
        return rated | _NOTHING_TO_EXPLAIN | {"what_if": scenario}
    return {
        **rated,
        "reasons": [case.checked(reason) for reason in case.reasons()],
        "agreement": case.scorer.reasons.agreement,
        "risk": case.split(),
        "counterparties": parties.counterparties(),
        "relations": parties.relations(),
        "search": {
            "counterparties": len(parties.suspects),
            "checked": min(len(parties.suspects), parties.affordable),
            "cut": parties.cut(),
        },
        "precedents": case.precedents(),
        "what_if": scenario,
    }


def _scenario(
    parties: CounterpartySearch, what_if: Mapping[str, str | float], without: Sequence[str]
) -> dict[str, Any]:
    changed, changes = supposing(parties.without(without), what_if)
    rated = _rated(changed)
    return {
        "changes": changes,
        "without": list(dict.fromkeys(without)),
        **{name: rated[name] for name in ("pd", "grade", UNRATED)},
        "reasons": [] if rated[UNRATED] else [reason.text for reason in changed.reasons()],
    }


def _rated(case: Case) -> dict[str, Any]:
    """The PDs and the grade. An unrated firm has no PD, and the cause in `unrated`."""
    case.rescoring()
    return dict(json_ready(case.scorer.rate(case.panel)[1])[0])
