"""Sentences for what is counted: a firm's events, its relations and its failed neighbours.

Most firms have few of these or none, so small counts are put in words.
"""

from math import ceil, floor, isnan

from knockon.modelling.explain.digits import number
from knockon.modelling.explain.reasons.neighbours import PREFIX
from knockon.modelling.explain.reasons.wording import (
    Wording,
    label,
    neighbours_on,
    parties,
    percent,
    plural,
    span,
)

CONNECTIONS, DETAILS = "connections", "event details"
PEERS_HAVE_NONE = "most peers have none"
COUNTED = {
    "counterparties": ("counterparty", "counterparties"),
    "persons": ("related person", "related persons"),
    "firms": ("related firm", "related firms"),
    "second_degree": ("link", "links", " one step beyond its counterparties"),
}
MEASURED = {
    "qir": "relations of each type, on average",
    "tir": "relations, weighted by their size",
    "roles": "relations with each counterparty, on average",
}
EXTREMES = {"min": "lowest", "mean": "average", "max": "highest"}


def of_all_events() -> Wording:
    return _count("events", "event", "events", " on record")


def of_events(kind: str, statistic: str) -> Wording:
    topic, one = f"events.{kind}", label(kind)
    if statistic == "years_ago":
        return Wording(
            topic,
            lambda years: f"its latest {one} was {span(years)} ago",
            f"has no dated {one} on record",
            span,
        )
    if not statistic.startswith("last_"):
        return _count(topic, one, plural(one), " on record")
    years = statistic.removeprefix("last_").removesuffix("y")
    period = "year" if years == "1" else f"{years} years"
    return _count(topic, one, plural(one), f" in the last {period}")


def of_event_detail(event: str, column: str, value: str, statistic: str) -> Wording:
    events, detail = plural(event), f"{label(column)} “{label(value)}”"
    if statistic == "count":
        return _count(DETAILS, event, events, f" with {detail}")

    def out_of(share: float, count: float) -> str | None:
        if not (share > 0 and count > 0):
            return None
        total, verb = round(count / share), "has" if count == 1 else "have"
        if count < total:
            return f"{count:,.0f} of its {total:,} {events} {verb} {detail}"
        whole = {1: f"its only {event}", 2: f"both its {events}"}
        return f"{whole.get(total, f'all {total:,} of its {events}')} {verb} {detail}"

    return Wording(
        DETAILS,
        lambda share: f"{_part(share)} of its {events} have {detail}",
        f"has no {events} on record",
        _part,
        usual=lambda share: f"for peers with {events}, typically {_part(share)}",
        companion=f"events.{column}={value}.count",
        together=out_of,
    )


def of_event_figure(event: str, column: str, statistic: str) -> Wording:
    which, events = EXTREMES[statistic], plural(event)
    return Wording(
        f"events.{column}",
        lambda value: f"the {which} “{label(column)}” of its {events} is {number(value)}",
        f"has no {events} with “{label(column)}” on record",
    )


def of_degree(channel: str) -> Wording:
    one, many, _ = parties(channel)
    return _count(CONNECTIONS, one, many)


def of_amount(channel: str) -> Wording:
    total = parties(channel)[2]
    return Wording(
        f"amount.{channel}",
        lambda value: f"{total}: {_some(value)}",
        f"{total} not known",
        _some,
        usual=_usual_size,
    )


def of_position(measure: str) -> Wording:
    if measure in COUNTED:
        return _count(CONNECTIONS, *COUNTED[measure])
    return Wording(
        CONNECTIONS,
        lambda size: f"{MEASURED[measure]}: {number(size)}" if size else "has no known relations",
        "its relations are not known",
        usual=_usual_size,
    )


def of_neighbours(channel: str, signal: str, *, by_amount: bool) -> Wording:
    topic, them = f"{PREFIX}.{channel}", neighbours_on(channel)
    none = f"has no known {parties(channel)[1]}"
    if signal == "risk":
        return Wording(
            topic,
            lambda rank: f"{them} look riskier than {_rank(rank)} of firms",
            f"none of {them} is a firm that can be rated",
            _rank,
            companion=f"{topic}.failed",
            together=lambda _, failed: none if isnan(failed) else None,
        )
    when = "have defaulted" if signal == "failed" else "defaulted in the last year"

    def says(share: float) -> str:
        weighed = ", by amount," if by_amount and 0 < share < 1 else ""
        return f"{_part(share)} of {them}{weighed} {when}"

    return Wording(
        topic, says, none, _part, usual=lambda share: f"for peers, typically {_part(share)}"
    )


def _count(topic: str, one: str, many: str, which: str = "") -> Wording:
    def says(count: float) -> str:
        return f"has {number(count) if count else 'no'} {one if count == 1 else many}{which}"

    return Wording(topic, says, f"its {many} are not known", _some, usual=_usual_count)


def _usual_count(median: float) -> str:
    """The median of an even number of firms can lie between two counts."""
    around = dict.fromkeys(number(whole) for whole in (floor(median), ceil(median)))
    return f"peers typically have {' or '.join(around)}" if median else PEERS_HAVE_NONE


def _usual_size(median: float) -> str:
    return f"peers {number(median)}" if median else PEERS_HAVE_NONE


def _some(value: float) -> str:
    return number(value) if value else "none"


def _part(share: float) -> str:
    return {0.0: "none", 1.0: "all"}.get(share) or percent(share)


def _rank(rank: float) -> str:
    return f"{min(rank, 0.99):.0%}"
