"""A feature's name in plain words, for the rows of a table."""

import re
from collections.abc import Callable

from knockon.modelling.explain.reasons.counts import COUNTED, EXTREMES, MEASURED
from knockon.modelling.explain.reasons.neighbours import PREFIX
from knockon.modelling.explain.reasons.phrasebook import TABLE, WORD
from knockon.modelling.explain.reasons.wording import label, neighbours_on, parties, plural

_SIGNALS = {
    "risk": "how risky {} look",
    "failed": "share of {} that have defaulted",
    "failed_1y": "share of {} that defaulted in the last year",
}


def _ratio(top: str, bottom: str | None) -> str:
    return f"{label(top)} / {label(bottom)}" if bottom else label(top)


def _position(measure: str) -> str:
    return "".join(COUNTED[measure][1:]) if measure in COUNTED else MEASURED.get(measure, measure)


_RULES: dict[str, Callable[..., str]] = {
    r"statements\.date\.years_ago": lambda: "age of the latest statement, in years",
    rf"(?:{TABLE}|events)\.{WORD}\.years_ago": lambda name: f"years since {label(name)}",
    rf"(?:{TABLE}|ratio)\.{WORD}(?:/{WORD})?": _ratio,
    rf"growth\.{WORD}": lambda name: f"growth of {label(name)}",
    rf"change\.{WORD}(?:/{WORD})?": lambda *pair: f"change in {_ratio(*pair)}",
    rf"{TABLE}\.{WORD}=(.*)": lambda name, value: f"{label(name)} is {value}",
    rf"(\w+)\.{WORD}~(.*)": lambda table, name, word: (
        f"“{word}” in {'event ' * (table == 'events')}{label(name)}"
    ),
    r"events\.count": lambda: "events on record",
    rf"events\.{WORD}=(.*)\.(count|share)": lambda name, value, statistic: (
        f"{statistic} of events with {label(name)} “{label(value)}”"
    ),
    rf"events\.{WORD}\.(min|mean|max)": lambda name, which: (
        f"{EXTREMES[which]} “{label(name)}” of its events"
    ),
    rf"events\.{WORD}\.(?:count|happened)": lambda kind: f"{plural(label(kind))} on record",
    rf"events\.{WORD}\.last_(\d+)y": lambda kind, years: (
        f"{plural(label(kind))} in the last {'year' if years == '1' else f'{years} years'}"
    ),
    r"degree\.(.+)": lambda channel: f"number of {parties(channel)[1]}",
    r"amount\.(.+)": lambda channel: parties(channel)[2],
    r"network\.(\w+)": _position,
    rf"{PREFIX}\.(.+)\.(\w+)": lambda channel, signal: _SIGNALS[signal].format(
        neighbours_on(channel)
    ),
    r"(?:\w+\.)?(.+)": label,
}


def title(name: str) -> str:
    matches = ((re.fullmatch(form, name, re.DOTALL), rule) for form, rule in _RULES.items())
    text = next(rule(*match.groups()) for match, rule in matches if match)
    return text[0].upper() + text[1:]
