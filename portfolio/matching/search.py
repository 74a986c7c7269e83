"""Finding firms by a part of an id, a name or an alias, however it is typed.

Each typed word must be part of a word of one such text, in any order, with accents and
punctuation left out. Only if that finds nothing may each word have one typo.

The index is a suffix array over the distinct words. It gives the texts that may hold the rarest
typed word, and only those are read.
"""

import re
import string
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anyascii import anyascii
from numpy.typing import NDArray

from knockon.portfolio.matching.spelling import AND, EXPANDED, SYNONYMS, parse

SHORTEST_WITH_A_TYPO = 4
LONGEST_WITH_A_TYPO = 30
"""Letters of a word. One with a digit is a code, in which every character counts."""

_OTHER_SPELLING = SYNONYMS | {usual: other for other, usual in SYNONYMS.items()}
_KEY_BYTES = 8
_LETTERS = re.compile(r"[a-z0-9]+")

Rows = NDArray[np.intp]
Spans = tuple[Rows, Rows]
Term = list[list[str]]
"""The ways in which a typed word can match: a text must hold all the fragments of one way.

A space in a fragment stands for the start or end of a word.
"""


class Found(NamedTuple):
    ids: pa.Array
    """Each firm once, the best match first."""
    guessed: bool
    """Nothing matches as typed, so these are near misses."""


class SearchIndex:
    """`texts` has a row for each `text` by which the firm `id` can be found."""

    def __init__(self, texts: pd.DataFrame) -> None:
        self._ids, self._texts = _columns(texts)
        split = pc.utf8_split_whitespace(self._texts)
        encoded = split.flatten().dictionary_encode()
        words = [f" {_spellings(word)} " for word in encoded.dictionary.to_pylist()]
        codes = encoded.indices.to_numpy()
        spelled = pa.ListArray.from_arrays(split.offsets, pa.array(words, pa.string()).take(codes))
        self._spelled = pc.binary_join(spelled, "")
        self._holders = pc.list_parent_indices(split).to_numpy()[np.argsort(codes, kind="stable")]
        self._first_holder = np.concatenate([[0], np.bincount(codes).cumsum()])
        self._suffixes = _Suffixes(words)

    def is_of(self, texts: pd.DataFrame) -> bool:
        return _columns(texts) == (self._ids, self._texts)

    def find(self, typed: str) -> Found:
        tokens = [token for token in typed.casefold().split() if _pieces(token)]
        if not tokens:  # punctuation alone, of which the index knows nothing
            rows = np.flatnonzero(pc.match_substring(self._texts, typed.lower()))
            return Found(self._ranked(rows, typed, []), guessed=False)
        tokens = [token for token in tokens if token not in AND] or tokens
        if len(rows := self._matching(map(_as_typed, tokens))):
            return Found(self._ranked(rows, typed, tokens), guessed=False)
        stem = parse(typed).words  # without its legal form
        for term, words in ((_as_typed, stem), (_with_a_typo, tokens), (_with_a_typo, stem)):
            if words and len(rows := self._matching(map(term, words))):
                break
        return Found(self._ranked(rows, typed, tokens), guessed=bool(len(rows)))

    def _matching(self, terms: Iterable[Term]) -> Rows:
        terms = list(terms)
        rows = self._candidates(terms)
        for term in terms:
            rows = rows[_meets(self._spelled.take(rows), term)] if len(rows) else rows
        return rows

    def _candidates(self, terms: list[Term]) -> Rows:
        """The texts that may meet the rarest of the terms."""
        spans = sorted(map(self._suffixes.of, terms), key=_size)
        fewest = self._holders_of(spans[0])
        for suffixes in spans[1:]:
            if _size(suffixes) < _size(fewest):  # else it cannot have fewer
                fewest = min(fewest, self._holders_of(suffixes), key=_size)
        return np.unique(self._holders[_within(fewest)])

    def _holders_of(self, suffixes: Spans) -> Spans:
        words = self._suffixes.word[_within(suffixes)]
        return self._first_holder[words], self._first_holder[words + 1]

    def _ranked(self, rows: Rows, typed: str, tokens: list[str]) -> pa.Array:
        """The id itself, the very text, whole words, their starts; and then the shortest."""
        ids, texts, spelled = (each.take(rows) for each in (self._ids, self._texts, self._spelled))
        words = ["".join(_pieces(token)) for token in tokens]
        merits = {
            "is_id": pc.equal(ids, typed),
            "is_text": pc.equal(texts, typed.lower()),
            "whole": _meets(spelled, [[f" {word} " for word in words]]),
            "begun": _meets(spelled, [[f" {word}" for word in words]]),
            "holds_it": pc.match_substring(texts, typed.lower()),
        }
        table = pa.table({**merits, "length": pc.utf8_length(texts), "id": ids})
        order = [(name, "descending") for name in merits]
        order += [("length", "ascending"), ("id", "ascending")]
        return pc.unique(ids.take(pc.sort_indices(table, order)))


class _Suffixes:
    """The first bytes of each suffix of some ASCII words, in order, and the `word` of each."""

    def __init__(self, words: list[str]) -> None:
        text = "".join(words).encode()
        keys = np.ndarray(len(text), ">u8", text + bytes(_KEY_BYTES), strides=(1,)).astype(
            np.uint64
        )
        order = np.argsort(keys)
        self._keys = keys[order]
        lengths = np.fromiter(map(len, words), np.intp)
        self.word = np.repeat(np.arange(len(words), dtype=np.int32), lengths)[order]

    def of(self, term: Term) -> Spans:
        """For each of its ways, the suffixes that begin with the least common of its keys."""
        keys = [
            (way, fragment[at : at + _KEY_BYTES].encode())
            for way, fragments in enumerate(term)
            for fragment in fragments
            for at in range(max(len(fragment) - _KEY_BYTES, 0) + 1)
        ]
        lowest, highest = (
            np.frombuffer(b"".join(key.ljust(_KEY_BYTES, pad) for _, key in keys), ">u8").astype(
                np.uint64
            )
            for pad in (b"\x00", b"\xff")
        )
        starts, ends = self._keys.searchsorted(lowest), self._keys.searchsorted(highest, "right")
        by_size = np.argsort(ends - starts)
        _, first = np.unique(np.array([way for way, _ in keys])[by_size], return_index=True)
        return starts[by_size[first]], ends[by_size[first]]


def _as_typed(token: str) -> Term:
    """Punctuation may be missing from the text or be a space there, and "ü" may be "ue".

    "Ltd" and "Limited", and the like, stand for each other.
    """
    ways = []
    for form in dict.fromkeys((token, _expanded(token))):
        *whole, last = pieces = _pieces(form)
        apart = [*(f" {piece} " for piece in whole), f" {last}"]
        ways += [["".join(pieces)], apart] if whole else [[last]]
    other = _OTHER_SPELLING.get(ways[0][0])
    return [*ways, [f" {other} "]] if other else ways


def _expanded(word: str) -> str:
    return unicodedata.normalize("NFC", word).translate(EXPANDED)


def _with_a_typo(token: str) -> Term:
    word = "".join(_pieces(token))
    if not (word.isalpha() and SHORTEST_WITH_A_TYPO <= len(word) <= LONGEST_WITH_A_TYPO):
        return _as_typed(token)
    # A longer word may still be being typed. Of a short one, that would find almost anything.
    end = " " * (len(word) <= SHORTEST_WITH_A_TYPO + 1)
    edited = [[f" {edit}{end}"] for edit in _edits(word)]
    parted = [[f" {word[:at]} ", f" {word[at:]} "] for at in range(2, len(word) - 1)]
    return [*_as_typed(token), *edited, *parted]


def _meets(spelled: pa.Array, term: Term) -> NDArray[np.bool_]:
    """Fragments hold only letters, digits and spaces, so each is its own regular expression."""
    simple = "|".join(way[0] for way in term if len(way) == 1)
    ways = [way for way in term if len(way) != 1] + [[simple]] * bool(simple)
    met = np.zeros(len(spelled), bool)
    for way in ways:
        met |= np.all([np.asarray(pc.match_substring_regex(spelled, each)) for each in way], axis=0)
    return met


def _columns(texts: pd.DataFrame) -> tuple[pa.Array, pa.Array]:
    schema = pa.schema({"id": pa.large_string(), "text": pa.large_string()})
    table = pa.Table.from_pandas(texts, schema, preserve_index=False)
    return table["id"].combine_chunks(), pc.utf8_lower(table["text"].combine_chunks())


def _pieces(token: str) -> list[str]:
    """In plain letters and digits, parted where there was punctuation."""
    return _LETTERS.findall(anyascii(token).lower())


def _spellings(word: str) -> str:
    """Run together, in pieces, and with "ue" for "ü"."""
    if word.isascii() and word.isalnum():
        return word
    forms = []
    for form in (word, _expanded(word)):
        pieces = _pieces(form.casefold())
        forms += ["".join(pieces), *pieces]
    return " ".join(dict.fromkeys(forms))


def _edits(word: str) -> set[str]:
    """With a letter left out, added or changed, or two swapped."""
    edits = set()
    for at in range(len(word)):
        head, tail = word[:at], word[at + 1 :]
        edits |= {head + tail, head + tail[:1] + word[at] + tail[1:]}
        for letter in string.ascii_lowercase:
            edits |= {head + letter + tail, head + letter + word[at:], word + letter}
    return edits


def _size(spans: Spans) -> int:
    return int((spans[1] - spans[0]).sum())


def _within(spans: Spans) -> Rows:
    """All numbers from each start up to its end."""
    starts, ends = spans
    sizes = ends - starts
    return np.repeat(ends - sizes.cumsum(), sizes) + np.arange(sizes.sum())
