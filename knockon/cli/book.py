"""Presenting a result's day and notices, and the book by standing."""

from typing import Any

from knockon.cli.terminal import show, show_table


def day_and_revision(result: dict[str, Any]) -> str:
    """Such as "as of 2025-03-31, revision 2"."""
    day, relations = result["as_of"], result.get("relations_as_of")
    words = [
        day and f"as of {day}",
        f"with the relations of {relations}" if relations not in (None, day) else None,
        f"revision {result['revision']}",
    ]
    return ", ".join(filter(None, words))


def show_book(result: dict[str, Any]) -> None:
    """The result's `book` holds the parts of `portfolio.exposure.totals`."""
    from knockon.evaluation.reports.book import book_rows
    from knockon.portfolio.exposure import remarks

    show_table(book_rows(result["book"]), "\nThe book")
    for remark in remarks(result):
        show(remark)


def show_notices(notices: list[str]) -> None:
    for notice in notices:
        show(f"Warning: {notice}")
