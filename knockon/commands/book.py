"""Presenting a result's day, and the book by standing."""

from typing import Any

from knockon.commands.terminal import show, show_table


def day_and_revision(result: dict[str, Any]) -> str:
    """Such as "as of 2025-03-31, revision 2"."""
    day, relations = result["as_of"], result.get("relations_as_of")
    words = [
        day and f"as of {day}",
        relations not in (None, day) and f"with the relations of {relations}",
        f"revision {result['revision']}",
    ]
    return ", ".join(filter(None, words))


def show_book(parts: list[dict[str, Any]], starting_later: float = 0) -> None:
    """`parts` are those of `portfolio.exposure.totals`."""
    amounts = ["exposure", "expected_loss"] if any(part["exposure"] for part in parts) else []
    columns = ["firms", *amounts]
    rows = [{"part": part["name"], **{key: part[key] for key in columns}} for part in parts]
    whole = {key: sum(row[key] or 0 for row in rows) for key in columns}
    show_table([*(row for row in rows if row["firms"]), {"part": "all", **whole}], "\nThe book")
    if starting_later:
        show(f"Debts of {starting_later:,.2f} have yet to start, and are not counted.")
