"""Whether two records are one firm, and why. Likeness alone never makes a match."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from rapidfuzz.distance import OSA, LCSseq

from knockon.portfolio.matching.forms import CO
from knockon.portfolio.matching.identifiers import IDENTIFIERS, WORLDWIDE
from knockon.portfolio.matching.spelling import Name

Details = Mapping[str, str]

_LETTERS_FOR_SLIPS = (4, 8, 15)
"""From so many letters on, one, two or three that differ may be slips."""


class Level(IntEnum):
    """From `STEM` on, a pair is a match, unless another candidate is as good."""

    DIFFERENT = 0
    CLOSE = 1
    STEM = 2
    NAME = 3
    IDENTIFIER = 4
    IDENTIFIER_AND_NAME = 5


class Verdict(NamedTuple):
    level: Level
    reason: str


_UNLIKE = Verdict(Level.DIFFERENT, "the names differ")


def judge(one: Name, other: Name, ours: Details, theirs: Details) -> Verdict:
    names = _by_name(one, other)
    both = [name for name, value in ours.items() if value and theirs.get(name)]
    shared = [name for name in both if ours[name] == theirs[name] and name in IDENTIFIERS]
    clashes = [IDENTIFIERS.get(name, name) for name in both if ours[name] != theirs[name]]
    if not shared:
        if not clashes or names.level is Level.DIFFERENT:
            return names
        is_doubtful = names.level >= Level.STEM or clashes == ["country"]
        level = Level.CLOSE if is_doubtful else Level.DIFFERENT
        return Verdict(level, f"{names.reason}, but another {clashes[0]}")
    same, is_worldwide = f"the same {IDENTIFIERS[shared[0]]}", shared[0] in WORLDWIDE
    if clashes and not (is_worldwide and clashes == ["country"]):
        is_chance = not is_worldwide and names.level is Level.DIFFERENT and "country" in clashes
        return names if is_chance else Verdict(Level.CLOSE, f"{same}, but another {clashes[0]}")
    if names.level >= Level.STEM:
        return Verdict(Level.IDENTIFIER_AND_NAME, f"{same} and name")
    is_registered = shared[0] == "registration_number" and names.level is Level.CLOSE
    if is_worldwide or is_registered or not (one.key and other.key):
        return Verdict(Level.IDENTIFIER, same)
    return Verdict(Level.CLOSE, f"{same}, but {names.reason}")


def _by_name(one: Name, other: Name) -> Verdict:
    if not one.key or not other.key:
        return _UNLIKE
    if {one.key, one.expanded}.isdisjoint((other.key, other.expanded)):
        return _by_likeness(one, other)
    if doubt := _doubt(one, other):
        return Verdict(Level.CLOSE, doubt)
    if one.form == other.form:
        return Verdict(Level.NAME, "the same name")
    if not one.form or not other.form:
        return Verdict(Level.STEM, "the same name, once without its legal form")
    if (CO,) in (one.form, other.form) and CO in one.form and CO in other.form:
        return Verdict(Level.STEM, "the same name, once with part of its legal form")
    first, second = (" ".join(name.form).upper() for name in (one, other))
    return Verdict(Level.CLOSE, f"the legal forms differ: {first} and {second}")


def _doubt(one: Name, other: Name) -> str | None:
    """What speaks against two names that are equal in plain letters."""
    if one.native != other.native:
        if one.loses_letters or other.loses_letters:
            return "the names only sound alike"
        if one.native and other.native:
            return "the accents or scripts differ"
    if one.words != other.words and one.numerals != other.numerals:
        return "the numerals differ"
    if one.place and other.place and one.place != other.place:
        return f"the places differ: {one.place.upper()} and {other.place.upper()}"
    return None


def _by_likeness(one: Name, other: Name) -> Verdict:
    if one.loses_letters and other.loses_letters:
        begins = one.native.startswith(other.native) or other.native.startswith(one.native)
        return Verdict(Level.CLOSE, "one name is the start of the other") if begins else _UNLIKE
    ours, theirs = one.in_figures, other.in_figures
    if (numerals := one.numerals) and numerals != (others := other.numerals) and others:
        return Verdict(Level.DIFFERENT, "the numerals differ")
    only_ours = [word for word in ours if word not in theirs]
    only_theirs = [word for word in theirs if word not in ours]
    if not only_ours and not only_theirs:
        how = "a numeral is written in two ways" if ours == theirs else "the words are the same"
        return Verdict(Level.CLOSE, how)
    if not only_ours or not only_theirs:
        added = f"one name adds '{' '.join(only_ours + only_theirs)}'"
        is_close = ours[0] == theirs[0] or min(len(ours), len(theirs)) > 1
        return Verdict(Level.CLOSE if is_close else Level.DIFFERENT, added)
    first, second = "".join(only_ours), "".join(only_theirs)
    slips = sum(min(len(first), len(second)) >= letters for letters in _LETTERS_FOR_SLIPS)
    if OSA.distance(first, second, score_cutoff=slips) <= slips:
        how = "perhaps a slip"
    elif len(only_ours) < len(ours) and _abbreviates(only_ours, only_theirs):
        how = "perhaps an abbreviation"
    else:
        return _UNLIKE
    return Verdict(Level.CLOSE, f"{how}: '{' '.join(only_ours)}' and '{' '.join(only_theirs)}'")


def _abbreviates(ours: list[str], theirs: list[str]) -> bool:
    """As "Elec Svcs" does "Electrical Services"."""
    return len(ours) == len(theirs) and all(
        one[0] == other[0] and LCSseq.similarity(one, other) == min(len(one), len(other)) > 1
        for one, other in zip(ours, theirs, strict=True)
    )
