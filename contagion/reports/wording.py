"""What the terminal and the reports both say of a summary."""

from typing import Any

from knockon.portfolio.exposure import remarks

Summary = dict[str, Any]


def origin(summary: Summary) -> str:
    """The portfolio, its revision, and the days that the result speaks of."""
    parts = [f"{summary['portfolio']}, revision {summary['revision']}"]
    if summary["as_of"]:
        parts.append(f"as of {summary['as_of']}")
    if summary["relations_as_of"]:
        parts.append(f"with the relations of {summary['relations_as_of']}")
    if summary.get("unit"):
        parts.append(f"with amounts in {summary['unit']}")
    return ", ".join(parts)


def stored_as(summary: Summary) -> str:
    if not summary["analysis"]:
        return "Not stored"
    named = f" ({summary['name']})" if summary.get("name") else ""
    return f"Stored as {summary['analysis']}{named}"


def cautions(summary: Summary) -> list[str]:
    """What a reader must know before the figures, other than gaps in the data."""
    said = [summary[key] for key in ("outdated", "unvalidated") if summary.get(key)]
    if summary["textbook"]:
        said.append("The textbook rules ignore `lgd`, and take a firm without equity as failed.")
    if ratio := summary.get("capital_ratio"):
        said.append(f"A firm fails once its equity is down to {100 * ratio:g}% of its assets.")
    if later := summary["debts_starting_later"]:
        said.append(f"Debts of {money(later)} start after that day, and are not counted.")
    return said + remarks({"ended_in_default": summary.get("debts_ended_in_default")})


def lost_output(summary: Summary) -> str:
    """What a simulation under the supply rule counts."""
    if summary["buyer"] is None:
        return "The loss is all firms' output in a year. Without contagion, only the failed ones'."
    return (
        f"The loss is {summary['buyer']}'s {summary['measure']} in a year. Without contagion, only"
        " its direct suppliers fail."
    )


def money(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
