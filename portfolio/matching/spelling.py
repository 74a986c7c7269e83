"""A firm's name, taken apart into what identifies it and how it happens to be written."""

import re
import unicodedata
from typing import NamedTuple

import pandas as pd
from anyascii import anyascii

from knockon.portfolio.matching import forms

LONGEST_NAME = 300
"""Longer text is no name, and matches nothing."""

SYNONYMS = {
    "corporation": "corp",
    "company": "co",
    "limited": "ltd",
    "brothers": "bros",
    "intl": "international",
    "natl": "national",
    "mfg": "manufacturing",
    "hldg": "holding",
    "hldgs": "holdings",
    "grp": "group",
}
AND = frozenset({"and", "und"})
EXPANDED = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_ROMAN = {
    tens + ones: str(10 * ten + one)
    for ten, tens in enumerate(["", "x", "xx", "xxx"])
    for one, ones in enumerate(["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"])
}
_SILENT = re.compile("['`\u2019\u02bc\u00ad\u200b-\u200d]|(?<=\\b[^\\W\\d])\\.(?=[^\\W\\d]\\b)")
_PLUS = re.compile(r"(?<=\w)\+\+?(?![\w+])")
_JOINED = re.compile(r"[&+]| [au]nd ")
_NOT_PLAIN = re.compile(r"[^a-z0-9]+")
_SERIAL = r"[!-~]*[0-9_][!-~]*"
_DIGITS = re.compile(r"\d+")
_BEYOND_ALPHABETS = re.compile("[\u0530-\u1dff\u2000-\U0010ffff]")
_UNSPACED_FORM = re.compile("|".join(map(re.escape, forms.UNSPACED)))
_SEC_PLACE = re.compile(
    r"[/\\] ?([a-z]{2,4}) ?[/\\]$"
    r"|(?:(?<=inc)|(?<=corp)|(?<= co))(?:[. ]*[/\\] ?| (?=de$))([a-z]{2,3})$"
)


class Name(NamedTuple):
    """`words` are in plain letters, and lack the legal form."""

    words: tuple[str, ...] = ()
    key: str = ""
    """The words, run together."""
    expanded: str = ""
    """The key with "ue" for "ü", and so on."""
    native: str = ""
    """The key in its own letters, if any of them is not a plain one."""
    form: tuple[str, ...] = ()
    place: str = ""
    """What the SEC adds to tell namesakes apart, as in "Independent Bank Corp /MI/"."""

    @property
    def numerals(self) -> list[str]:
        return [run for word in self.in_figures for run in _DIGITS.findall(word)]

    @property
    def in_figures(self) -> list[str]:
        """The words, with 2 for "II" and for "02". A name does not begin with a Roman numeral."""
        return [
            word.lstrip("0") or "0" if word.isdigit() else _ROMAN.get(word, word) if at else word
            for at, word in enumerate(self.words)
        ]

    @property
    def loses_letters(self) -> bool:
        """In plain letters, different Chinese or Arabic names come out alike."""
        return bool(_BEYOND_ALPHABETS.search(self.native))


def parse(text: object) -> Name:
    if not isinstance(text, str) or len(text) > LONGEST_NAME:
        return Name()
    text, place = unicodedata.normalize("NFKC", text).casefold().strip(), ""
    if found := _SEC_PLACE.search(text, max(len(text) - 9, 0)):
        text, place = text[: found.start()], found[1] or found[2]
    own, plain = _words(_PLUS.sub(" plus", text))
    start, end, form = _stem(plain)
    words = tuple(plain[start:end])
    # Two letters say so little that "A&B" is not taken for "AB".
    if len(words) == len("".join(words)) == 2 and _JOINED.search(text):
        words = (words[0], "and", words[1])
    key = "".join(words)
    if own is plain or (native := "".join(own[start:end])).isascii():
        return Name(words, key, key, "", form, place)
    return Name(words, key, _plain(native.translate(EXPANDED)), native, form, place)


def is_code(text: str) -> bool:
    """Whether an id is no name, but like "007" or "firm_a", where every character counts."""
    if len(text) > LONGEST_NAME or re.fullmatch(_SERIAL, text):
        return True
    has_word = any(len(run) >= 3 or not run.isascii() for run in re.findall(r"[^\W\d_]+", text))
    return not has_word and not parse(text).form


def without_codes(ids: pd.Series) -> pd.Series:
    ids = ids[~ids.str.fullmatch(_SERIAL)]
    return ids[[not is_code(id) for id in ids.tolist()]]


def is_worded(text: str) -> bool:
    """Whether text is surely a name, unlike "AAPL" and "Firm 12"."""
    if is_code(text):
        return False
    name = parse(text)
    full_words = sum(len(word) > 1 and word.isalpha() for word in name.words)
    return bool(name.form) or name.loses_letters or (full_words > 1 and " " in text)


def _words(text: str) -> tuple[list[str], list[str]]:
    """Each word in its own letters, and in plain ones."""
    if text.isascii():
        words = _kept(_NOT_PLAIN.split(_SILENT.sub("", text)))
        return words, words
    text = _SILENT.sub("", _UNSPACED_FORM.sub(lambda form: f" {forms.UNSPACED[form[0]]} ", text))
    spaced = "".join(sign if unicodedata.category(sign)[0] in "LNM" else " " for sign in text)
    own = [word for word in _kept(spaced.split()) if _plain(word)]
    return own, list(map(_plain, own))


def _kept(words: list[str]) -> list[str]:
    return [SYNONYMS.get(word, word) for word in words if word and word not in AND]


def _plain(word: str) -> str:
    return word if word.isascii() else _NOT_PLAIN.sub("", anyascii(word).lower())


_FORMS = {
    "".join(_words(written)[1]): form
    for spelling, form in forms.spellings().items()
    for written in (spelling, spelling.translate(EXPANDED))
}
_ENDINGS = {written[at:] for written in _FORMS for at in range(len(written))}
_BEGINNINGS = {
    written[: at + 1]
    for written, form in _FORMS.items()
    if form in forms.LEADING
    for at in range(len(written))
}


def _stem(words: list[str]) -> tuple[int, int, tuple[str, ...]]:
    """Where the name begins and ends, without "The" and its forms. One word always remains."""
    start, end, found = 0, len(words), set()
    start += end > 1 and words[0] == "the"
    end -= end - start > 1 and words[-1] == "the"
    while trailing := _trailing_form(words, start, end):
        end = trailing[0]
        found.add(trailing[1])
    leading = _leading_form(words, start, end)
    # "JSC Missiles Corporation" has two forms, but "A.B. Dick Co" has one.
    if leading and (not found or (len(leading[1]) > 2 and found <= {forms.CO, "corp"})):
        start = leading[0]
        found.add(leading[1])
    return start, end, tuple(sorted(found))


def _trailing_form(words: list[str], start: int, end: int) -> tuple[int, str] | None:
    longest, written = None, ""
    for at in range(end - 1, start, -1):
        if (written := words[at] + written) not in _ENDINGS:
            break
        if written in _FORMS:
            longest = at, _FORMS[written]
    return longest


def _leading_form(words: list[str], start: int, end: int) -> tuple[int, str] | None:
    """Initials are no form: "A. B. Dick" is not "Dick AB"."""
    longest, written = None, ""
    for at in range(start, end - 1):
        if (written := written + words[at]) not in _BEGINNINGS or len(written) == 1:
            break
        if _FORMS.get(written) in forms.LEADING:
            longest = at + 1, _FORMS[written]
    return longest
