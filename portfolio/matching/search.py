"""Finding firms by a part of an id, a name or an alias, however it is typed.

Each typed word must be part of a word of one such text, in any order, with accents and
punctuation left out. Only if that finds nothing may each word have one typo.

The index is a suffix array over the distinct words, so a search costs what it finds.
"""

import re
import string
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anyascii import anyascii
from numpy.typing import NDArray

from knockon.portfolio.matching.spelling import AND, EXPANDED, parse

SHORTEST_WITH_A_TYPO = 4
LONGEST_WITH_A_TYPO = 30
"""Letters of a word. One with a digit is a code, in which every character counts."""

_KEY_BYTES = 8
_LETTERS = re.compile(r"[a-z0-9]+")

Rows = NDArray[np.intp]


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
        words = split.flatten().dictionary_encode()
        codes = words.indices.to_numpy()
        self._holders = pc.list_parent_indices(split).to_numpy()[np.argsort(codes, kind="stable")]
        self._first_holder = np.concatenate([[0], np.bincount(codes).cumsum()])
        self._words = _Words([f" {_spellings(word)} " for word in words.dictionary.to_pylist()])

    def is_of(self, texts: pd.DataFrame) -> bool:
        return _columns(texts) == (self._ids, self._texts)

    def find(self, typed: str) -> Found:
        tokens = [token for token in typed.casefold().split() if _pieces(token)]
        if not tokens:
            rows = pc.indices_nonzero(pc.match_substring(self._texts, typed.lower())).to_numpy()
            return Found(self._ranked(rows.astype(np.intp), typed, []), guessed=False)
        tokens = [token for token in tokens if token not in AND] or tokens
        if len(rows := _in_all(self._as_typed, tokens)):
            return Found(self._ranked(rows, typed, tokens), guessed=False)
        stem = parse(typed).words  # without its legal form
        for find, words in (
            (self._as_typed, stem),
            (self._with_a_typo, tokens),
            (self._with_a_typo, stem),
        ):
            if words and len(rows := _in_all(find, words)):
                break
        return Found(self._ranked(rows, typed, []), guessed=bool(len(rows)))

    def _as_typed(self, token: str) -> Rows:
        """Punctuation may be missing from the text, or be a space there."""
        *whole, last = pieces = _pieces(token)
        rows = self._holding("".join(pieces))
        if not whole:
            return rows
        apart = _in_all(self._holding, [*(f" {piece} " for piece in whole), f" {last}"])
        return np.union1d(rows, apart)

    def _with_a_typo(self, token: str) -> Rows:
        rows, word = self._as_typed(token), "".join(_pieces(token))
        if not (word.isalpha() and SHORTEST_WITH_A_TYPO <= len(word) <= LONGEST_WITH_A_TYPO):
            return rows
        # A longer word may still be being typed. Of a short one, that would find almost anything.
        end = " " * (len(word) <= SHORTEST_WITH_A_TYPO + 1)
        near = [self._holding(*(f" {edit}{end}" for edit in _edits(word)))]
        for at in range(2, len(word) - 1):  # a space was left out
            near.append(_in_all(self._holding, [f" {word[at:]} ", f" {word[:at]} "]))
        return np.unique(np.concatenate([rows, *near]))

    def _holding(self, *fragments: str) -> Rows:
        """The texts with any of these in a word. A space stands for the word's start or end."""
        words = self._words.containing(fragments)
        starts, ends = self._first_holder[words], self._first_holder[words + 1]
        return np.unique(self._holders[_ranges(starts, ends)])

    def _ranked(self, rows: Rows, typed: str, tokens: list[str]) -> pa.Array:
        """The id itself, the very text, whole words, their starts; and then the shortest."""
        ids, texts = self._ids.take(rows), self._texts.take(rows)
        words = ["".join(_pieces(token)) for token in tokens]
        merits = {
            "is_id": pc.equal(ids, typed),
            "is_text": pc.equal(texts, typed.lower()),
            **{
                name: np.isin(rows, _in_all(self._holding, [f" {word}{end}" for word in words]))
                for name, end in (("whole", " "), ("begun", ""))
                if words
            },
            "holds_it": pc.match_substring(texts, typed.lower()),
        }
        table = pa.table({**merits, "length": pc.utf8_length(texts), "id": ids})
        order = [
            (name, "descending" if name in merits else "ascending") for name in table.schema.names
        ]
        return pc.unique(ids.take(pc.sort_indices(table, order)))


class _Words:
    """ASCII strings, with the first bytes of each of their suffixes in order."""

    def __init__(self, words: list[str]) -> None:
        self._words = pa.array(words, pa.large_string())
        text = "".join(words).encode()
        lengths = pc.binary_length(self._words).to_numpy()
        padded = text + bytes(_KEY_BYTES)
        keys = np.ndarray(len(text), ">u8", padded, strides=(1,)).astype(np.uint64)
        order = np.argsort(keys)
        self._keys = keys[order]
        self._word_at = np.repeat(np.arange(len(words), dtype=np.int32), lengths)[order]

    def containing(self, fragments: Sequence[str]) -> Rows:
        """A key may run on into the next word, or be only a part of a fragment: so check."""
        starts, ends = np.array([self._rarest(fragment) for fragment in fragments]).T
        candidates = np.unique(self._word_at[_ranges(starts, ends)]).astype(np.intp)
        pattern = "|".join(np.compress(ends > starts, fragments))
        holds = pc.match_substring_regex(self._words.take(candidates), pattern)
        return candidates[holds.to_numpy(zero_copy_only=False)]

    def _rarest(self, fragment: str) -> tuple[int, int]:
        """The suffixes that begin with the least common key of a fragment."""
        text = fragment.encode()
        keys = [text[at : at + _KEY_BYTES] for at in range(max(len(text) - _KEY_BYTES, 0) + 1)]
        starts, ends = (
            self._keys.searchsorted(
                np.array([int.from_bytes(key.ljust(_KEY_BYTES, pad)) for key in keys], np.uint64),
                side,
            )
            for pad, side in ((b"\x00", "left"), (b"\xff", "right"))
        )
        least = np.argmin(ends - starts)
        return starts[least], ends[least]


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
    for form in (word, unicodedata.normalize("NFC", word).translate(EXPANDED)):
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


def _in_all(find: Callable[[str], Rows], words: Iterable[str]) -> Rows:
    found = (find(word) for word in set(words))
    return reduce(lambda a, b: np.intersect1d(a, b, assume_unique=True), found)


def _ranges(starts: Rows, ends: Rows) -> Rows:
    """All numbers from each start up to its end."""
    sizes = ends - starts
    return np.repeat(ends - sizes.cumsum(), sizes) + np.arange(sizes.sum())
