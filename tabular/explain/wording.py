"""A sentence for each kind of feature, found from the feature's name."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import isnan

from tabular.explain.neighbours import PREFIX
from tabular.explain.vocabulary import (
    label,
    neighbours_on,
    number,
    parties,
    percent,
    plural,
    ratio_label,
    topic_of,
)

CONNECTIONS = "connections"
NO_EARLIER = "There are no figures from a year earlier to compare with"
MULTIPLES = {
    ("current_assets", "current_liabilities"),
    ("quick_assets", "current_liabilities"),
    ("ebit", "interest_expense"),
}


@dataclass(frozen=True)
class Wording:
    topic: str
    says: Callable[[float], str]
    """What a value says of the firm."""
    missing: str
    brief: Callable[[float], str] = number
    """A value on its own, for comparison."""
    indicator: bool = False
    peers: str = "peers"
    companion: str | None = None
    """Another feature, which can make for a better sentence."""
    together: Callable[[float, float], str | None] = lambda value, companion: None
    """That sentence, if there is one."""
    comparable: bool = True
    """Whether the value of a year before is worth quoting. That of a change is not."""

    def against_peers(self, value: float, companion: float, typical: float) -> str:
        said = self._said(value, companion)
        if isnan(value) or isnan(typical):
            return said
        if self.indicator:
            return f"{said}, {'like' if value else 'unlike'} {percent(typical)} of {self.peers}"
        return f"{said}; {self.peers} {self.brief(typical)}"

    def against_before(self, value: float, companion: float, before: float) -> str:
        said = self._said(value, companion)
        if isnan(value) or isnan(before) or self.indicator or not self.comparable:
            return said
        return f"{said} (was {self.brief(before)})"

    def _said(self, value: float, companion: float) -> str:
        said = self.together(value, companion) or (
            self.missing if isnan(value) else self.says(value)
        )
        return said[0].upper() + said[1:]


def wordings(names: Sequence[str]) -> list[Wording]:
    return [_Phrasebook(names).wording(name) for name in names]


class _Phrasebook:
    """Some wording depends on which other features there are."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def wording(self, name: str) -> Wording:
        own, word = "(?:entities|statements)", r"([^.=~/]+)"
        rules: dict[str, Callable[..., Wording]] = {
            r"statements\.date\.years_ago": _staleness,
            rf"{own}\.{word}\.years_ago": _date,
            rf"(?:entities|ratio)\.{word}/{word}": _ratio,
            rf"(?:{own}|ratio)\.{word}": _column,
            rf"growth\.{word}": _growth,
            rf"change\.{word}(?:/{word})?": _change,
            rf"{own}\.{word}=(.*)": _category,
            rf"(\w+)\.{word}~(.*)": _term,
            r"events\.count": lambda: _count("events", "event", "events", " on record"),
            rf"events\.{word}=(.*)\.(count|share)": self._detail,
            rf"events\.{word}\.(min|mean|max)": self._summary,
            rf"events\.{word}\.(count|happened|years_ago|last_\d+y)": _events,
            r"degree\.(.+)": lambda channel: _count(CONNECTIONS, *parties(channel)[:2]),
            r"amount\.(.+)": _amount,
            r"network\.(\w+)": _position,
            rf"{PREFIX}\.(.+)\.(\w+)": self._neighbours,
            r"(.*)": _column,
        }
        matches = ((re.fullmatch(form, name, re.DOTALL), rule) for form, rule in rules.items())
        return next(rule(*match.groups()) for match, rule in matches if match)

    @property
    def _event(self) -> str:
        """Where all events are of one type, they are called by it."""
        types = re.findall(r"^events\.([^.=~\n]+)\.count$", "\n".join(self._names), re.MULTILINE)
        return label(types[0]) if len(types) == 1 and "events.count" not in self._names else "event"

    def _detail(self, column: str, value: str, statistic: str) -> Wording:
        event, which = self._event, f" with {label(column)} “{label(value)}”"
        if statistic == "count":
            return _count("event details", event, plural(event), which)
        return Wording(
            "event details",
            lambda share: f"{percent(share)} of its {plural(event)} are those{which}",
            f"has no {plural(event)} on record",
            percent,
        )

    def _summary(self, column: str, statistic: str) -> Wording:
        which = {"min": "lowest", "mean": "average", "max": "highest"}[statistic]
        events = plural(self._event)
        return Wording(
            f"events.{column}",
            lambda value: f"{which} “{label(column)}” of its {events} is {number(value)}",
            f"has no {events} with “{label(column)}” on record",
        )

    def _neighbours(self, channel: str, signal: str) -> Wording:
        topic, many, them = f"{PREFIX}.{channel}", parties(channel)[1], neighbours_on(channel)
        none = f"has no known {many}"
        if signal == "risk":
            return Wording(
                topic,
                lambda rank: f"{them} look riskier than {_rank(rank)} of firms",
                f"none of {them} is a firm that can be rated",
                _rank,
                companion=f"{topic}.failed",
                together=lambda _, failed: none if isnan(failed) else None,
            )
        weighed = ", by amount," if f"amount.{channel}" in self._names else ""
        when = "have defaulted" if signal == "failed" else "defaulted in the last year"
        return Wording(
            topic, lambda share: f"{percent(share)} of {them}{weighed} {when}", none, percent
        )


def _rank(rank: float) -> str:
    return f"{min(rank, 0.99):.0%}"


def _span(years: float) -> str:
    count, unit = (round(years * 12), "month") if abs(years) < 2 else (round(years), "year")
    return f"{count} {unit}{'' if count == 1 else 's'}"


def _staleness() -> Wording:
    return Wording(
        "filing",
        lambda years: f"its latest statement is {_span(years)} old",
        "has published no statement",
        _span,
    )


def _date(column: str) -> Wording:
    return Wording(
        column,
        lambda years: f"{label(column)}: {_span(abs(years))} {'ago' if years >= 0 else 'ahead'}",
        f"{label(column)} is not given",
        _span,
    )


def _column(column: str) -> Wording:
    return Wording(
        topic_of(column),
        lambda value: f"{label(column)}: {number(value)}",
        f"no figure for {label(column)}",
    )


def _quotient(top: str, bottom: str, value: float) -> str:
    multiple = (top, bottom) in MULTIPLES or abs(value) >= 10
    return f"{number(round(value, 2))} times" if multiple else percent(value)


def _ratio(top: str, bottom: str) -> Wording:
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


def _growth(column: str) -> Wording:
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
        if isnan(growth) or level >= 0:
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
        comparable=False,
    )


def _change(top: str, bottom: str | None) -> Wording:
    name = f"{ratio_label(top)} to {ratio_label(bottom)}" if bottom else label(top)
    shown = partial(_quotient, top, bottom) if bottom else number

    def brief(change: float) -> str:
        in_points = bottom and (top, bottom) not in MULTIPLES
        return _signed(f"{percent(change)[:-1]} points" if in_points else number(round(change, 2)))

    def from_and_to(change: float, level: float) -> str | None:
        if isnan(change + level) or (old := shown(level - change)) == shown(level):
            return None
        return f"{name} {_moved(change)} from {old} to {shown(level)} in a year"

    return Wording(
        topic_of(top),
        lambda change: f"{name} moved by {brief(change)} in a year",
        NO_EARLIER,
        brief,
        companion=f"ratio.{top}/{bottom}" if bottom else f"ratio.{top}",
        together=from_and_to,
        comparable=False,
    )


def _category(column: str, value: str) -> Wording:
    return Wording(
        column,
        lambda flag: f"{label(column)} is {'' if flag else 'not '}{value}",
        f"{label(column)} is not given",
        indicator=True,
        peers="firms" if column == "industry" else "peers",
    )


def _term(table: str, column: str, term: str) -> Wording:
    where = f"the {label(column)} of its events" if table == "events" else f"its {label(column)}"
    return Wording(
        f"{table}.{column}",
        lambda weight: f"{where} {'mentions' if weight else 'does not mention'} “{term}”",
        f"{where} is not given",
        lambda weight: "mostly do" if weight else "mostly do not",
        comparable=False,
    )


def _count(topic: str, one: str, many: str, which: str = "") -> Wording:
    def says(count: float) -> str:
        return f"has {number(count) if count else 'no'} {one if count == 1 else many}{which}"

    return Wording(topic, says, f"its {many} are not known")


def _events(kind: str, statistic: str) -> Wording:
    topic, one = f"events.{kind}", label(kind)
    if statistic == "years_ago":
        return Wording(
            topic,
            lambda years: f"its latest {one} was {_span(years)} ago",
            f"has no dated {one} on record",
            _span,
        )
    if not statistic.startswith("last_"):
        return _count(topic, one, plural(one), " on record")
    years = statistic.removeprefix("last_").removesuffix("y")
    period = "year" if years == "1" else f"{years} years"
    return _count(topic, one, plural(one), f" in the last {period}")


def _amount(channel: str) -> Wording:
    total = parties(channel)[2]
    return Wording(
        f"amount.{channel}", lambda value: f"{total}: {number(value)}", f"{total} not known"
    )


def _position(measure: str) -> Wording:
    counted = {
        "counterparties": ("counterparty", "counterparties"),
        "persons": ("related person", "related persons"),
        "firms": ("related firm", "related firms"),
        "second_degree": ("link", "links", " one step beyond its counterparties"),
    }
    if measure in counted:
        return _count(CONNECTIONS, *counted[measure])
    sentence = {
        "qir": "has {} relations of each type, on average",
        "tir": "its relations add up to {} of typical size",
        "roles": "has {} relations with each counterparty",
    }.get(measure, f"network {label(measure)}: {{}}")
    return Wording(
        CONNECTIONS,
        lambda value: sentence.format(number(value)) if value else "has no known relations",
        "its relations are not known",
    )
