"""Each portfolio's search index, built on the first search and kept by this process.

Neo4j's full-text index cannot find a part of a word without reading all its terms, and every load
would pay for it.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field

import pandas as pd

from knockon.graphstore import aliases, recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import Portfolio
from knockon.portfolio.matching.known import renames
from knockon.portfolio.matching.search import Found, SearchIndex

MOST_KEPT = 8


@dataclass
class _Kept:
    """A new revision or publication is read again, but indexed only if any name has changed."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    version: tuple[int, int, int] = (0, 0, 0)
    index: SearchIndex | None = None

    def of(self, store: Store, head: Portfolio) -> SearchIndex:
        with self.lock:
            version = (head.loads, head.revision, head.publications)
            if self.index is None or version != self.version:
                texts = _texts(store, head)
                if self.index is None or not self.index.is_of(texts):
                    self.index = SearchIndex(texts)
                self.version = version
            return self.index


_kept: OrderedDict[str, _Kept] = OrderedDict()
_keeping = threading.Lock()


def find(store: Store, name: str, typed: str, patience: float | None = None) -> Found:
    """The portfolio's firms that have this in their id, their name or an alias."""

    def index_of(head: Portfolio) -> SearchIndex:
        with _keeping:
            kept = _kept.setdefault(head.owner, _Kept())
            _kept.move_to_end(head.owner)
            if len(_kept) > MOST_KEPT:
                _kept.popitem(last=False)
        return kept.of(store, head)

    return recovery.consistently(store, name, index_of, patience=patience).find(typed)


def _texts(store: Store, head: Portfolio) -> pd.DataFrame:
    snapshot = pull(store, head.name, revision=head.revision, tables=["entities"])
    entities = snapshot.entities[["id", "name"]]
    decided = aliases.stored(store, head).values()
    pairs = [(id, name) for name, id in renames(decided).items()]
    others = pd.DataFrame(pairs, columns=["id", "name"], dtype="str")
    others = others[others["id"].isin(entities["id"])]
    texts = pd.concat([entities.assign(name=entities["id"]), entities, others])
    return texts.dropna().rename(columns={"name": "text"}).reset_index(drop=True)
