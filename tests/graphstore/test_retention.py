"""Which analyses the retention policy keeps, and which of them others need."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.analyses import Analysis, expired, needed

BOOK = Portfolio("book", "owner", 2)


def analysis(number, kind="stress", days_old=365, **own):
    created = (datetime.now(UTC) - timedelta(days=days_old)).isoformat()
    blank = dict.fromkeys(["name", "description", "as_of", "lender", "unit", "folder"])
    usual = {"revision": 1, "latest": False, "pinned": False, "rank": [number]}
    return Analysis(f"{kind}-{number}", kind, created=created, **blank | usual | own)


def test_by_default_only_the_old_beyond_the_newest_ten_of_their_kind_expire():
    newest = [analysis(number) for number in range(30, 20, -1)]
    older = [
        analysis(7, days_old=89),
        analysis(6, days_old=91),
        analysis(5, name="Board"),
        analysis(4, pinned=True),
        analysis(3, latest=True),
        analysis(2, "groups"),
    ]
    assert [each.id for each in expired(newest + older, BOOK)] == ["stress-6"]
    assert expired(newest + older, replace(BOOK, prunes=False)) == []


def test_provisions_never_expire_and_those_that_a_run_may_start_from_are_needed():
    runs = [
        analysis(6, "provisions", as_of="2024-06-30", revision=3),
        analysis(5, "provisions", as_of="2024-06-30", revision=3),
        analysis(4, "provisions", as_of="2024-06-30", revision=2),
        analysis(3, "provisions", as_of="2024-03-31"),
        analysis(2, "provisions", as_of="2023-12-31"),
        analysis(1, "provisions", as_of="2023-12-31", lender="other"),
    ]
    assert expired(runs, replace(BOOK, kept_newest=1)) == []
    assert needed(runs).keys() == {f"provisions-{number}" for number in (6, 4, 3, 1)}
