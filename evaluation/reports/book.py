"""The book by standing, as the report and the terminal show it."""

from collections.abc import Mapping, Sequence
from typing import Any

from knockon.portfolio.exposure import PERFORMING_PART, UNRATED_PART
from knockon.portfolio.standing import DEFAULT, EXITED, STALE

TITLES = {
    PERFORMING_PART: "Performing",
    DEFAULT: "In default",
    UNRATED_PART: "Unrated",
    STALE: "Stale",
    EXITED: "Exited",
}


def book_rows(parts: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Those of `portfolio.exposure.totals` that hold a firm, then their sum if there are several.

    A book without exposures has only `standing` and `firms`.
    """
    held = [part for part in parts if part["firms"]]
    priced = any(part["exposure"] for part in held)
    figures = ("firms", "exposure", "expected_loss") if priced else ("firms",)
    rows = [{"standing": TITLES[p["name"]], **{name: p[name] for name in figures}} for p in held]
    total = {name: sum(row[name] or 0 for row in rows) for name in figures}
    return [*rows, {"standing": "All", **total}] if len(rows) > 1 else rows
