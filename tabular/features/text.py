"""TF-IDF of text columns.

A state's document is its cell of an entities or statements column, or the cells of all the events
that it knows. A term's weight is (1 + log count) * idf, and each document has length one.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import sparse

from knockon.portfolio.tables import Kind
from knockon.tabular.features import keys
from knockon.tabular.features.categories import FEWEST_FIRMS
from knockon.tabular.features.events import History
from knockon.tabular.features.numbers import columns_of
from knockon.tabular.features.states import Columns, StateRows
from knockon.tabular.sampling import evenly_spaced

MOST_TERMS = 24
MOST_DOCUMENTS = 50_000
"""Terms are chosen on at most this many training states, evenly spaced."""

_FILLERS = frozenset(
    {"an", "and", "as", "at", "by", "for", "in", "is", "it", "its", "of", "on", "the", "to", "was"}
)
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|([^\W\d_{_UNSPACED}]{{2,}})")


def terms_of(text: str) -> Iterator[str]:
    """Words of two letters or more. Chinese, Japanese and Korean give pairs of characters."""
    for characters, word in _TOKEN.findall(text.casefold()):
        if len(characters) > 1:
            yield from map("".join, pairwise(characters))
        elif word not in _FILLERS:
            yield word or characters


class Text(BaseModel):
    idf: dict[str, dict[str, float]]
    """By "table.column" and term."""

    @classmethod
    def fit(cls, train: StateRows, labels: np.ndarray) -> Self:
        """Keep the terms that best tell the training labels apart; the commonest say little."""
        train = replace(train, keys=evenly_spaced(train.keys, MOST_DOCUMENTS))
        labels = evenly_spaced(labels, MOST_DOCUMENTS)
        idf = {}
        for name, column, cells in _documents(train):
            counts, terms = _count(column, cells, None)
            present = counts.sign()
            documents = present.sum(axis=0)
            by_firm = sparse.csr_array((np.ones(len(train)), (train.entity, np.arange(len(train)))))
            firms = (by_firm @ present).sign().sum(axis=0)
            excess = present.T @ (labels - labels.mean())
            chi_squared = excess**2 / (documents * (len(train) - documents) + 1)
            ranked = np.lexsort((-documents, -chi_squared))
            kept = np.sort(ranked[firms[ranked] >= FEWEST_FIRMS][:MOST_TERMS])
            idf[name] = {terms[i]: 1 + np.log((1 + len(train)) / (1 + documents[i])) for i in kept}
        return cls(idf={name: terms for name, terms in idf.items() if terms})

    def columns(self, states: StateRows) -> Columns:
        for name, column, cells in _documents(states) if self.idf else ():
            if idf := self.idf.get(name):
                weights, terms = _count(column, cells, list(idf))
                weights.sort_indices()
                weights.data = (1 + np.log(weights.data)) * np.take(
                    [*idf.values()], weights.indices
                )
                length = np.sqrt(weights.power(2).sum(axis=1)).clip(min=1e-9)
                weights = weights.tocsc()
                for index, term in enumerate(terms):
                    yield f"{name}~{term}", weights[:, [index]].toarray()[:, 0] / length


def _documents(states: StateRows) -> Iterator[tuple[str, pd.Series, tuple[np.ndarray, np.ndarray]]]:
    """Each text column, with the number of its rows in each state's document, and those rows."""
    snapshot = states.snapshot
    for table in ("entities", "statements"):
        for name, column in columns_of(snapshot, table, Kind.TEXT).items():
            rows = states.rows(table)
            yield f"{table}.{name}", column, (rows >= 0, rows[rows >= 0])
    history = History(snapshot)
    start, stop = keys.known(history.keys, states.keys)
    cells = (stop - start, history.rows[keys.spread(start, stop)[1]])
    texts = {"text": snapshot.events["text"], **columns_of(snapshot, "events", Kind.TEXT)}
    for name, column in texts.items():
        yield f"events.{name}", column, cells


def _count(
    column: pd.Series, cells: tuple[np.ndarray, np.ndarray], terms: list[str] | None
) -> tuple[sparse.csr_array, list[str]]:
    """[states, terms] counts. Each distinct text is read once; `terms` defaults to all found."""
    lengths, rows = cells
    codes, texts = column.fillna("").iloc[rows].factorize()
    tokens = pd.Series([list(terms_of(text)) for text in texts], dtype=object).explode().dropna()
    terms = sorted(tokens.unique()) if terms is None else terms
    term = pd.Index(terms, dtype=object).get_indexer(tokens)
    found = (tokens.index.to_numpy(np.int64)[term >= 0], term[term >= 0])
    per_text = sparse.csr_array((np.ones(len(found[0])), found), shape=(len(texts), len(terms)))
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    per_state = sparse.csr_array((np.ones(len(codes)), codes, offsets), (len(lengths), len(texts)))
    return per_state @ per_text, terms
