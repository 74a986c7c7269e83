"""The columns of the user's tables that an encoder's features are made from."""

import re
from dataclasses import dataclass, field

import numpy as np

from knockon.portfolio.tables import Kind
from knockon.tabular.features.encoder import Encoder
from knockon.tabular.features.ratios import ratios

_OWN = r"(?P<table>entities|statements)\.(?!type=|date\.|altman_z)(?P<column>[^=~/]+)"
_EVENTS = r"(?P<table>events)\.(?P<column>[^=~/]+)"
_FORMS = (
    (rf"{_OWN}\.years_ago", Kind.DATE),
    (_OWN, Kind.NUMBER),
    (rf"{_EVENTS}\.(min|mean|max)", Kind.NUMBER),
    (rf"{_OWN}=.*", Kind.CATEGORY),
    (rf"{_EVENTS}=.*", Kind.CATEGORY),
    (rf"{_OWN}~.*", Kind.TEXT),
    (rf"{_EVENTS}~.*", Kind.TEXT),
)


@dataclass(frozen=True)
class Source:
    table: str
    column: str
    kind: Kind
    features: list[str] = field(default_factory=list, compare=False)
    """Those that cannot be made without it."""


def sources_of(encoder: Encoder) -> list[Source]:
    found: dict[tuple[str, str], Source] = {}
    # Numbers come first among the features, so a special code's indicator joins its number.
    for feature in encoder.features:
        name = re.sub(r"^growth\.", "statements.", feature.name)
        for form, kind in _FORMS:
            if match := re.fullmatch(form, name, re.DOTALL):
                key = match["table"], match["column"]
                found.setdefault(key, Source(*key, kind)).features.append(feature.name)
                break
    for table, prefixes in (("entities", ["entities"]), ("statements", ["ratio", "change"])):
        numbers = {s.column: s for s in found.values() if (s.table, s.kind) == (table, Kind.NUMBER)}
        possible = _ratios_of(set(numbers))
        for column, source in numbers.items():
            needing = sorted(possible - _ratios_of(set(numbers) - {column}))
            source.features.extend(f"{prefix}.{name}" for prefix in prefixes for name in needing)
    return list(found.values())


def _ratios_of(columns: set[str]) -> set[str]:
    return {name for name, _ in ratios(dict.fromkeys(columns, np.empty(0)))}
