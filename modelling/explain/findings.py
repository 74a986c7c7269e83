"""All that can be said of a case by asking the model, without a database."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from knockon.modelling.explain.against_sign import sign_warning
from knockon.modelling.explain.case import Case, day_of, text_of
from knockon.modelling.explain.counterparties import CounterpartySearch, with_positions
from knockon.modelling.explain.what_if import supposing
from knockon.modelling.scorer import Scorer
from knockon.portfolio.errors import InputError, NotFound
from knockon.portfolio.exposure import pds_in_use
from knockon.portfolio.plain import json_ready
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import DEFAULT, EXIT_EVENT, EXITED, final_grades
from knockon.portfolio.tables import TYPE_SEPARATOR
from knockon.portfolio.timeline.asof import usable_from
from knockon.portfolio.unrated import UNRATED

_NOTHING_TO_EXPLAIN: dict[str, Any] = {
    "reasons": [],
    "agreement": None,
    "risk": {"own": None, "network": None},
    "counterparties": [],
    "relations": [],
    "search": {"counterparties": 0, "checked": 0, "cut": False},
    "precedents": [],
}


def check_scored(snapshot: Snapshot, scorer: Scorer, firm: str) -> None:
    found = snapshot.entities.loc[snapshot.entities["id"] == firm, "type"]
    if found.empty:
        raise NotFound(f"There is no entity {firm!r}.")
    types = found.iloc[0].split(TYPE_SEPARATOR)
    if not set(types) & set(scorer.saved.types):
        raise InputError(
            f"{firm!r} is of type {' and '.join(types)}, and the model scores only"
            f" {', '.join(scorer.saved.types)}."
        )


def explanation(
    case: Case,
    what_if: Mapping[str, str | float],
    without: Sequence[str],
    now: Snapshot,
    pds_of: Callable[[list[str]], pd.Series],
    override: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """The `findings`, beside how the firm and its counterparties stand `now`.

    That may be a later revision than the case's. `pds_of` gives other firms' PDs, by id.
    """
    firm, found = case.firm, _asked(case, what_if, without)
    *parties, own = with_positions([*found["counterparties"], {"id": firm}], now, firm)
    standings = pd.DataFrame(parties, columns=["id", "standing"]).set_index("id")["standing"]
    pds = pds_in_use(standings, pds_of(list(standings.index)).reindex(standings.index))
    published = usable_from(now.statements[now.statements["id"] == firm])
    return {
        "portfolio": now.portfolio,
        "revision": case.snapshot.revision,
        "synthetic": now.synthetic,
        "horizon_months": case.scorer.saved.study.horizon_months,
        "id": firm,
        **{column: text_of(case.entity[column]) for column in ("name", "industry", "region")},
        "as_of": day_of(case.moment),
        **found,
        "counterparties": [party | {"pd": json_ready(pds[party["id"]])} for party in parties],
        **_standing(now, own, found["grade"], override),
        "newer_statement": day_of(published[published > case.moment].max()),
    }


def findings(
    case: Case, what_if: Mapping[str, str | float], without: Sequence[str]
) -> dict[str, Any]:
    found = _asked(case, what_if, without)
    parties = with_positions(found["counterparties"], case.snapshot, case.firm)
    return found | {"counterparties": parties}


def _asked(
    case: Case, what_if: Mapping[str, str | float], without: Sequence[str]
) -> dict[str, Any]:
    parties = CounterpartySearch(case)
    rated = _rated(case)
    # Now, so that a mistyped scenario is refused before the slow checks.
    scenario = (
        _scenario(parties, what_if, without, is_rated=not rated[UNRATED])
        if what_if or without
        else None
    )
    if rated[UNRATED]:
        return rated | _NOTHING_TO_EXPLAIN | {"what_if": scenario}
    reasons, risk = case.checked(case.reasons())
    counterparties, relations = parties.checked()
    return {
        **rated,
        "reasons": reasons,
        "agreement": case.scorer.reasons.agreement,
        "risk": risk,
        "counterparties": counterparties,
        "relations": relations,
        "search": {
            "counterparties": len(parties.suspects),
            "checked": min(len(parties.suspects), parties.affordable),
            "cut": parties.cut(),
        },
        "precedents": case.precedents(),
        "what_if": scenario,
    }


def _scenario(
    parties: CounterpartySearch,
    what_if: Mapping[str, str | float],
    without: Sequence[str],
    *,
    is_rated: bool,
) -> dict[str, Any]:
    before = parties.without(without)
    changed, changes = supposing(before, what_if)
    rated = _rated(changed)
    return {
        "changes": changes,
        "without": list(dict.fromkeys(without)),
        **{name: rated[name] for name in ("pd", "grade", UNRATED)},
        "reasons": [] if rated[UNRATED] else [reason.text for reason in changed.reasons()],
        "warning": sign_warning(before, changed, what_if)
        if is_rated and not rated[UNRATED]
        else None,
    }


def _rated(case: Case) -> dict[str, Any]:
    """The PDs and the grade. An unrated firm has no PD, and the cause in `unrated`."""
    return dict(json_ready(case.rating[1])[0])


def _standing(
    snapshot: Snapshot, position: dict[str, Any], grade: str, override: dict[str, Any] | None
) -> dict[str, Any]:
    """What stands beside the model's grade. `ended` has the day of a default or exit that lasts."""
    stands = pd.Series([position["standing"]], dtype="str")
    grades, overrides = (
        pd.Series([g], dtype="str") for g in (grade, override and override["grade"])
    )
    own = snapshot.events[snapshot.events["id"] == position["id"]]
    ended = {
        DEFAULT: {DEFAULT: position["defaulted"]},
        EXITED: {EXIT_EVENT: day_of(own.loc[own["type"] == EXIT_EVENT, "date"].max())},
    }
    return {
        "standing": stands[0],
        "ended": ended.get(stands[0], {}),
        "final_grade": final_grades(stands, grades, overrides)[0],
        "override": override,
    }
