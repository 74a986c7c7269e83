"""Columns that hold one of a few known words. Each function gives None for an unknown one."""

import re
from collections.abc import Sequence

from knockon.portfolio.files import limits
from knockon.portfolio.files.names import squash, to_name
from knockon.portfolio.tables import ENTITY_TYPES, TYPE_SEPARATOR

_FAILURES = ("default", "defaulted", "fail", "fails", "failed", "bankrupt", "insolvent")
_YES = ("1", "yes", "y", "true", "t", "ja", "oui", "sí", "si", "wahr", "vrai", "是")
_NO = ("0", "no", "n", "false", "f", "nein", "non", "falsch", "faux", "否")
_FAILS = (*_YES, *_FAILURES, "违约", "bad", "fraud")
_SURVIVES = (
    *(*_NO, "未违约"),
    *("nondefault", "nodefault", "performing", "alive", "survived", "active", "healthy"),
    *("nonbankrupt", "solvent", "good", "legitimate"),
)
_OUTCOMES = {**dict.fromkeys(_FAILS, 1.0), **dict.fromkeys(_SURVIVES, 0.0)}
_TRUST = {
    **dict.fromkeys((*_YES, "trusted", "✓", "✔"), 1.0),
    **dict.fromkeys((*_NO, "untrusted", "nottrusted"), 0.0),
}

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "validate", "val", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def label_word(value: str) -> str:
    """A label without what does not matter: "Non-default" is "nondefault", and "1.0" is "1"."""
    return re.sub(r"(?<=\d)([.,]0*)?(e\+0+)?$|(?<=[a-z])[-_ ]", "", value.strip().casefold())


def outcomes(values: Sequence[str], positive: str | None) -> list[float | None]:
    """1 for the labels that mean failure and 0 for the others.

    `positive` settles it. If it and all the values are known words, so do its synonyms. Among
    unknown words too, a bankrupt firm is never a healthy one.
    """
    words = [label_word(value) for value in values]
    usual = [_OUTCOMES.get(word) for word in words]
    if positive is None:
        return usual
    fails = label_word(positive)
    if fails in _OUTCOMES and None not in usual:
        return [float(meaning == _OUTCOMES[fails]) for meaning in usual]
    if fails in words or len(set(words)) == 1:
        failures = (fails, *(_FAILURES if _OUTCOMES.get(fails) != 0 else ()))
        return [float(word in failures) for word in words]
    return [None] * len(words)


def likely_failure(by_frequency: Sequence[str]) -> str:
    """The label to suggest as the failing one: a known word for it, or else the rarest."""
    known = (value for value in by_frequency if _OUTCOMES.get(label_word(value)) == 1)
    return next(known, by_frequency[-1])


def trust(value: str) -> float | None:
    return _TRUST.get(label_word(value))


def split_name(value: str) -> str | None:
    return _SPLITS.get(squash(value))


def entity_types(value: str) -> str | None:
    """The types in a cell such as "Lender, supplier", joined in their standard order."""
    given = {word.removesuffix("s") for word in to_name(value).split("_") if word != "and"}
    if not given or not given <= set(ENTITY_TYPES):
        return None
    return TYPE_SEPARATOR.join(name for name in ENTITY_TYPES if name in given)


def type_name(value: str) -> str | None:
    """The type of a relation or event."""
    name = to_name(value)
    return name if 0 < len(name) <= limits.NAME_CHARACTERS else None
