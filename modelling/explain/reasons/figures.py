"""Sentences for what a firm reports: figures, ratios, changes, categories and text."""

from functools import partial
from math import isnan

from knockon.modelling.explain.digits import number
from knockon.modelling.explain.reasons.wording import (
    Wording,
    label,
    percent,
    ratio_label,
    span,
    topic_of,
)

NO_EARLIER = "There are no figures from a year earlier to compare with"
MULTIPLES = {
    ("current_assets", "current_liabilities"),
    ("quick_assets", "current_liabilities"),
    ("ebit", "interest_expense"),
}


def of_staleness() -> Wording:
    return Wording(
        "filing",
        lambda years: f"its latest statement is {span(years)} old",
        "has published no statement",
        span,
    )


def of_date(column: str) -> Wording:
    return Wording(
        column,
        lambda years: f"{label(column)}: {span(abs(years))} {'ago' if years >= 0 else 'ahead'}",
        f"{label(column)} is not given",
        span,
    )


def of_column(column: str) -> Wording:
    return Wording(
        topic_of(column),
        lambda value: f"{label(column)}: {number(value)}",
        f"no figure for {label(column)}",
    )


def _quotient(top: str, bottom: str, value: float) -> str:
    multiple = (top, bottom) in MULTIPLES or abs(value) >= 10
    return f"{number(round(value, 2))} times" if multiple else percent(value)


def of_ratio(top: str, bottom: str) -> Wording:
    above, below, brief = ratio_label(top), ratio_label(bottom), partial(_quotient, top, bottom)
    verb = "are" if above.endswith("s") else "is"

    def says(value: float) -> str:
        shown = brief(value)
        return f"{above} {verb} {shown}{' of' if shown.endswith('%') else ''} {below}"

    return Wording(topic_of(top), says, f"{above} to {below} cannot be worked out", brief)


def _moved(change: float) -> str:
    return "rose" if change > 0 else "fell"


def _signed(text: str) -> str:
    return text if text.startswith("-") else f"+{text}"


def _points(change: float) -> str:
    size = percent(change).removesuffix("%")
    return f"{size} {'point' if size in ('1', '-1') else 'points'}"


def of_growth(column: str) -> Wording:
    """The feature is (new - old) / (|new| + |old|). It is told as a percentage of the old value."""
    name = label(column)

    def brief(growth: float) -> str:
        return _signed(percent(2 * growth / (1 - growth))) if growth < 1 else "rose from zero"

    def says(growth: float) -> str:
        if growth >= 1:
            return f"{name} rose from zero or below in a year"
        if growth == 0:
            return f"{name} did not change in a year"
        return f"{name} {_moved(growth)} {brief(growth)[1:]} in a year"

    def below_zero(growth: float, level: float) -> str | None:
        if isnan(growth + level) or level >= 0:
            return None
        if growth <= -1:
            return f"{name} turned negative"
        return f"{name} {'fell further' if growth < 0 else 'stayed'} below zero"

    return Wording(
        topic_of(column),
        says,
        NO_EARLIER,
        brief,
        companion=f"statements.{column}",
        together=below_zero,
        movement=True,
    )


def of_change(top: str, bottom: str | None) -> Wording:
    name = f"{ratio_label(top)} to {ratio_label(bottom)}" if bottom else label(top)
    shown = partial(_quotient, top, bottom) if bottom else number
    in_points = bottom and (top, bottom) not in MULTIPLES

    def brief(change: float) -> str:
        return _signed(_points(change) if in_points else number(round(change, 2)))

    def from_and_to(change: float, level: float) -> str | None:
        if isnan(change + level) or (old := shown(level - change)) == shown(level):
            return None
        return f"{name} {_moved(change)} from {old} to {shown(level)} in a year"

    return Wording(
        topic_of(top),
        lambda change: f"{name} moved by {brief(change)} in a year",
        NO_EARLIER,
        brief,
        usual=None if in_points else lambda change: f"peers moved by {brief(change)}",
        companion=f"ratio.{top}/{bottom}" if bottom else f"ratio.{top}",
        together=from_and_to,
        movement=True,
    )


def of_category(column: str, value: str) -> Wording:
    return Wording(
        column,
        lambda flag: f"{label(column)} is {'' if flag else 'not '}{value}",
        f"{label(column)} is not given",
        indicator=True,
    )


def of_term(table: str, column: str, term: str) -> Wording:
    where = f"the {label(column)} of its events" if table == "events" else f"its {label(column)}"
    return Wording(
        f"{table}.{column}",
        lambda weight: f"{where} {'mentions' if weight else 'does not mention'} “{term}”",
        f"{where} is not given",
        word=term,
    )
