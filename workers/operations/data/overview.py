"""Portfolios at a glance: their sizes and days, and the book's totals."""

import re
from typing import Any

from knockon.graphstore import portfolios, views
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.models import model_record, outdated, unvalidated
from knockon.portfolio.exposure import PERFORMING_PART
from knockon.portfolio.standing import DEFAULT
from knockon.workers.operations.governance.registry import model_summary

_READS_SCORES = re.compile(r"\b(pd|(final_)?grade|expected_loss|Score|SCORED|Watch)\b")


def listing(store: Store) -> list[dict[str, Any]]:
    return [summary(store, head) for head in portfolios.heads(store) if head.revision]


def summary(store: Store, portfolio: Portfolio) -> dict[str, Any]:
    latest = portfolios.revision(store, portfolio)
    return {
        "name": portfolio.name,
        "revision": latest.number,
        "loaded": latest.finished,
        "loaded_by": latest.by,
        "undoes": latest.undoes,
        "as_of": portfolio.as_of,
        "relations_as_of": portfolio.relations_as_of,
        "unit": latest.money.unit.label,
        **latest.rows,
        "model": portfolio.active_model,
        "outdated": outdated(store, portfolio),
        "unvalidated": unvalidated(store, portfolio),
        "schedule": portfolio.schedule,
        "needs_approval": portfolio.needs_approval,
        "synthetic": latest.synthetic,
    }


def overview(store: Store, name: str) -> dict[str, Any]:
    """The book by standing, grade, industry and region, with the model that graded it."""
    totals = views.totals(store, name)
    portfolio = portfolios.find(store, name)
    record = totals["model"] and model_record(store, portfolio, totals["model"])
    scale = record["scale"] if record else {}
    nothing = {"firms": 0, "mean_pd": None, "exposure": 0, "expected_loss": 0}
    found = {row["name"]: row for row in totals["grades"]}
    parts = {part["name"]: part for part in totals["parts"]}
    performing, defaulted = parts[PERFORMING_PART], parts[DEFAULT]
    risk = sum(row["firms"] * row["mean_pd"] for row in found.values())
    return totals | {
        "portfolio": summary(store, portfolio),
        "model": record and model_summary(record, portfolio),
        "scale": scale,
        "grades": [found.get(grade, {"name": grade, **nothing}) for grade in {**scale, **found}],
        "book": {
            "name": None,
            "firms": performing["firms"],
            "mean_pd": risk / performing["firms"] if found else None,
            **{key: performing[key] + defaulted[key] for key in ("exposure", "expected_loss")},
        },
        "defaulted": defaulted["firms"],
        "starting_later": portfolio.starting_later,
        "ended_in_default": portfolio.ended_in_default,
    }


def notices_for_query(store: Store, query: str, parameters: dict[str, Any]) -> list[str]:
    """For a query that reads scores: which portfolios' are outdated, or not validated.

    A query that names a portfolio, in its text or a parameter, hears of that one alone.
    """
    if not _READS_SCORES.search(query):
        return []
    heads = portfolios.heads(store)
    words = [*parameters.values(), *re.findall(r"""['"]([^'"]*)['"]""", query)]
    named = [head for head in heads if head.name in words]
    return [
        f"{head.name}: {notice}"
        for head in named or heads
        for notice in (outdated(store, head), unvalidated(store, head))
        if notice
    ]
