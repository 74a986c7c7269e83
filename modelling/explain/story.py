"""An explanation in sentences and tables, which the terminal and the HTML page both show."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from knockon.evaluation.reports.pages import percent, render
from knockon.modelling.explain.digits import number
from knockon.portfolio.standing import CURED, DEFAULT, EXITED, LIVE, STALE

Explanation = dict[str, Any]

PAGE = Path(__file__).parent / "page.html"
LOOSE_AGREEMENT = 0.7
_STANDINGS = {
    DEFAULT: "The firm is in default{by}. It counts at a PD of 100%, whatever the model says.",
    CURED: "The firm has been in default, and is cured.",
    EXITED: "The firm has exited{by}. The model's PD is no longer in use.",
    STALE: "The firm's figures are stale, so the model's PD is no longer in use.",
}


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    rows: list[dict[str, str]] = field(default_factory=list)
    note: str = ""


def page(found: Explanation) -> str:
    parts = {"title": title(found), "notices": notices(found), "sections": sections(found)}
    return render(PAGE, found=found, pd=_pd, **parts)


def title(found: Explanation) -> str:
    return f"{found['name']} ({found['id']})" if found["name"] else found["id"]


def opening(found: Explanation) -> list[str]:
    """The first lines. A standing that overrules the model comes before the model's PD."""
    said = notices(found)
    first = int(found["standing"] in _STANDINGS)
    return [title(found), *said[:first], _headline(found), *said[first:]]


def _headline(found: Explanation) -> str:
    as_of = f", as of {found['as_of']}" if found["as_of"] else ""
    source = f"{found['model_id']}, on revision {found['revision']}{as_of}"
    if found["unrated"]:
        return f"No PD from {source}."
    doubt = ""
    if found.get("pd_low") is not None:
        doubt = f" (the model's doubt: {_pd(found['pd_low'])} to {_pd(found['pd_high'])})"
    return f"PD {_pd(found['pd'])}{doubt}, grade {found['grade']}, by {source}."


def notices(found: Explanation) -> list[str]:
    """What a reader must know before the figures, the firm's standing first."""
    said = []
    if found["standing"] != LIVE:
        day = next(iter(found["ended"].values()), None)
        said.append(_STANDINGS[found["standing"]].format(by=f" (by {day})" if day else ""))
    if found["unrated"]:
        said.append(f"It is unrated because {found['unrated']}.")
    if found.get("unvalidated"):
        said.append(found["unvalidated"])
    if override := found["override"]:
        said.append(
            f"{override['by']} overrode the grade to {override['grade']} on {override['at'][:10]}:"
            f" {override['reason']}"
        )
    if found["outdated"]:
        said.append(f"{found['outdated']} This is the figure that was scored, on that revision.")
    if found["same_as_stored"] is False:
        said.append(
            f"The stored PD is {_pd(found['stored_pd'])}. It was scored on other data than"
            " this; `knockon score` brings it up to date."
        )
    if found["newer_statement"]:
        said.append(
            f"A statement published on {found['newer_statement']} has not been scored yet."
            " Run `knockon score`, or explain as of that day."
        )
    return said


def sections(found: Explanation) -> list[Section]:
    parts = (_scenario, _reasons, _split, _counterparties, _relations, _precedents)
    return [section for part in parts if (section := part(found))]


def _scenario(found: Explanation) -> Section | None:
    if not (scenario := found["what_if"]):
        return None
    steps = [
        f"{change['column']} at {_value(change['to'])} (from {_value(change['from'])})"
        for change in scenario["changes"]
    ] + [f"no relation with {party}" for party in scenario["without"]]
    before = "none" if found["unrated"] else _pd(found["pd"])
    outcome = (
        f"the firm is unrated, because {scenario['unrated']}"
        if scenario["unrated"]
        else f"the PD goes from {before} to {_pd(scenario['pd'])}, grade {scenario['grade']}"
    )
    return Section(
        "What if",
        f"With {', '.join(steps)}, {outcome}. {scenario.get('warning') or ''}".strip(),
        [{"Reasons then": reason} for reason in scenario["reasons"]],
    )


def _reasons(found: Explanation) -> Section | None:
    if found["unrated"]:
        return None
    if not found["reasons"]:
        return Section("Reasons", "No figure stands out from its peers' as raising its risk.")
    verdicts = {True: "confirmed", False: "not confirmed", None: "cannot be checked"}
    rows = [
        {
            "Reason": reason["text"],
            "PD if like peers": _pd(reason["pd_as_peers"]),
            "On the model": verdicts[reason["confirmed"]],
        }
        for reason in found["reasons"]
    ]
    note = "Each PD is the model's own, with the peers' values for that one topic."
    if (found["agreement"] or 0) < LOOSE_AGREEMENT:
        note += " The reasons follow this model only loosely, so rely on the confirmed ones."
    return Section("Reasons", rows=rows, note=note)


def _split(found: Explanation) -> Section | None:
    own, network = found["risk"]["own"], found["risk"]["network"]
    if not network:
        return None
    return Section(
        "Own and network risk",
        f"Among ordinary firms, with as many relations as its peers, its PD would be {_pd(own)}."
        f" Its network {'adds' if network > 0 else 'takes off'} {_points(abs(network))[1:]}.",
    )


def _counterparties(found: Explanation) -> Section | None:
    search = found["search"]
    if not search["counterparties"]:
        return None
    rows = [
        {
            "Counterparty": title(party),
            "Role": ", ".join(party["roles"]),
            "Amount": "" if party["amount"] is None else number(party["amount"]),
            "Owes the firm": "" if party["exposure"] is None else number(party["exposure"]),
            "Standing": party["standing"] or "",
            "Its PD": _pd(party["pd"]),
            **_effect(party),
        }
        for party in found["counterparties"]
    ]
    note = (
        f"The search was cut: of {search['counterparties']:,} counterparties, the"
        f" {search['checked']} likeliest to matter were each removed and the firm rescored."
        if search["cut"]
        else f"Each counterparty ({search['counterparties']}) was removed and the firm rescored."
    )
    return Section("Counterparties", "" if rows else "No single one moves the PD.", rows, note)


def _relations(found: Explanation) -> Section | None:
    rows = [
        {"All of its": kind["relation"], "Number": f"{kind['counterparties']:,}", **_effect(kind)}
        for kind in found["relations"]
    ]
    return Section("Relations", rows=rows) if rows else None


def _precedents(found: Explanation) -> Section | None:
    rows = [
        {
            "Firm": case["id"] or "",
            "Date": case["date"] or "",
            "Outcome": "failed" if case["failed"] else "survived",
            "Distance": number(case["distance"]),
        }
        for case in found["precedents"]
    ]
    return Section("Nearest known cases", rows=rows) if rows else None


def _effect(removed: dict[str, Any]) -> dict[str, str]:
    return {"PD without": _pd(removed["pd_without"]), "Adds": _points(removed["adds"])}


def _pd(value: float | None) -> str:
    return percent(value, 3 if (value or 0) < 0.001 else 2)


def _points(change: float) -> str:
    return f"{'+' if change > 0 else '−'}{_pd(abs(change))[:-1]} points"


def _value(value: float | str | None) -> str:
    return f"{value:,.10g}" if isinstance(value, float) else value or "no value"
