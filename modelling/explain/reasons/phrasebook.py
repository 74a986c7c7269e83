"""The wording of each feature, found from the feature's name."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from knockon.modelling.explain.reasons import counts, figures
from knockon.modelling.explain.reasons.neighbours import PREFIX
from knockon.modelling.explain.reasons.wording import Wording, label

TABLE, WORD = "(?:entities|statements)", r"([^.=~/]+)"


def wordings(names: Sequence[str]) -> list[Wording]:
    """Some wording depends on which other features there are. The first rule that fits is used."""
    event = _word_for_event(names)
    rules: dict[str, Callable[..., Wording]] = {
        r"statements\.date\.years_ago": figures.of_staleness,
        rf"{TABLE}\.{WORD}\.years_ago": figures.of_date,
        rf"(?:entities|ratio)\.{WORD}/{WORD}": figures.of_ratio,
        rf"(?:{TABLE}|ratio)\.{WORD}": figures.of_column,
        rf"growth\.{WORD}": figures.of_growth,
        rf"change\.{WORD}(?:/{WORD})?": figures.of_change,
        rf"{TABLE}\.{WORD}=(.*)": figures.of_category,
        rf"(\w+)\.{WORD}~(.*)": figures.of_term,
        r"events\.count": counts.of_all_events,
        rf"events\.{WORD}=(.*)\.(count|share)": partial(counts.of_event_detail, event),
        rf"events\.{WORD}\.(min|mean|max)": partial(counts.of_event_figure, event),
        rf"events\.{WORD}\.(count|happened|years_ago|last_\d+y)": counts.of_events,
        r"degree\.(.+)": counts.of_degree,
        r"amount\.(.+)": counts.of_amount,
        r"network\.(\w+)": counts.of_position,
        rf"{PREFIX}\.(.+)\.(\w+)": lambda channel, signal: counts.of_neighbours(
            channel, signal, by_amount=f"amount.{channel}" in names
        ),
        r"(.*)": figures.of_column,
    }

    def wording(name: str) -> Wording:
        matches = ((re.fullmatch(form, name, re.DOTALL), rule) for form, rule in rules.items())
        return next(rule(*match.groups()) for match, rule in matches if match)

    return [wording(name) for name in names]


def _word_for_event(names: Sequence[str]) -> str:
    """Where all events are of one type, they are called by it."""
    matches = (re.fullmatch(rf"events\.{WORD}\.count", name) for name in names)
    types = [match[1] for match in matches if match]
    return label(types[0]) if len(types) == 1 and "events.count" not in names else "event"
