"""What an analysis was asked, in words, and the names that go with its ids."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from knockon.contagion.reports.wording import money
from knockon.contagion.result import Result, records

ROWS_TOLD = 3
CIRCLES_NAMED = 100
RULES = {
    "eisenberg-noe": "Eisenberg\N{EN DASH}Noe",
    "furfine": "Furfine",
    "rogers-veraart": "Rogers\N{EN DASH}Veraart",
    "debtrank": "DebtRank",
    "supply": "supply chain",
}
SETTINGS = {
    "recovery": "{} recovered",
    "alpha": "{} of external assets recovered",
    "beta": "{} of claims recovered",
    "essential_share": "inputs essential from {} of costs",
    "capital_ratio": "failure at a capital ratio of {}",
}
ID_COLUMNS = (
    *("caused_by", "sender", "receiver", "worst_source", "customer"),
    *("lender", "group", "controller", "counterparty"),
)


def shock_in_words(shock: pd.DataFrame, summary: Mapping[str, Any]) -> str:
    """Its first rows, which may have a `name`, and how many more there are."""
    told = [_blow(row, summary) for row in records(shock.head(ROWS_TOLD))]
    more = len(shock) - len(told)
    return "; ".join(told) + (f"; and {more:,} more" if more else "") + "."


def _blow(row: dict[str, Any], summary: Mapping[str, Any]) -> str:
    losses = [
        row["share"] and f"{_percent(row['share'])} of {summary['measure']}",
        row["loss"] and f"{money(row['loss'])} {summary['unit'] or ''}".strip(),
    ]
    loss = next(filter(None, losses), None)
    if row["id"] is None:
        sector = " in ".join(filter(None, [row["industry"], row["region"]]))
        together = " together" * bool(row["loss"])
        return f"The firms of {sector}{together} lose {loss or 'nothing'}"
    firm = f"{row['name']} ({row['id']})" if row["name"] not in (None, row["id"]) else row["id"]
    blows = [loss and f"loses {loss}", row["fails"] and "fails"]
    return f"{firm} {' and '.join(filter(None, blows)) or 'loses nothing'}"


def settings_in_words(summary: Mapping[str, Any], as_of: str | None) -> str | None:
    """Of an analysis under a rule. `as_of` is the day that was asked for, if one was."""
    if (rule := summary.get("rule")) not in RULES:
        return None
    settings = [
        wording.format(_percent(summary[key]))
        for key, wording in SETTINGS.items()
        if summary.get(key) or (key != "capital_ratio" and summary.get(key) is not None)
    ]
    drawn = "confidence" in summary and f"in {summary['scenarios']:,} scenarios"
    parts = [
        f"Under the {RULES[rule]} rule",
        summary.get("textbook") and "as in the textbook",
        settings and f"with {' and '.join(settings)}",
        summary.get("buyer") and f"for {summary.get('buyer_name') or summary['buyer']}",
        drawn and f"{drawn} at {_percent(summary['confidence'])} confidence",
        as_of and f"as of {as_of}",
    ]
    return ", ".join(str(part) for part in parts if part) + "."


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def with_names(result: Result, names: pd.Series) -> Result:
    """A column of other firms' ids gains one of their names.

    The summary gains the `names` of the firms that its gaps and the largest circles list.
    """
    examples = {id for gap in result.summary.get("gaps", ()) for id in gap["examples"]}
    if (circles := result.tables.get("circles")) is not None:
        largest = circles.sort_values("amount", ascending=False).head(CIRCLES_NAMED)
        examples.update(*largest["firms"])
    summary = {**result.summary, "names": names.reindex(sorted(examples)).dropna().to_dict()}
    return Result({key: _named(rows, names) for key, rows in result.tables.items()}, summary)


def _named(rows: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    columns = (key for key in ID_COLUMNS if key in rows and f"{key}_name" not in rows)
    return rows.assign(
        **{
            f"{key}_name": names.reindex(rows[key]).array
            for key in columns
            if not pd.api.types.is_numeric_dtype(rows[key])
        }
    )
