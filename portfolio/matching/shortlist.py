"""The few rows of a register that are worth comparing with each query.

Names are cut into runs of four characters. A query looks up its rarest runs only, until it has
seen `LOOKUPS` rows, so that its cost does not grow with the register.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

RUN = 4
LOOKUPS = 1_200
SIMILAR = 40
CROWD = 100
"""A value that more rows than this share tells nothing about any of them."""

_OF_A_CROWD = 10
_BITS = 22
_QUERIES_AT_ONCE = 5_000


def runs_of(keys: NDArray[np.object_]) -> "scipy.sparse.csr_array":
    """Which runs each key has, by their hashes. Keys are plain letters and digits."""
    padded = [f"^^{key}$" if key else "" for key in keys]
    lengths = np.fromiter(map(len, padded), np.int64, len(padded))
    text = np.frombuffer("".join([*padded, " " * RUN]).encode(), np.uint8)
    every_run = np.lib.stride_tricks.sliding_window_view(text, RUN)[: lengths.sum()]
    left = np.repeat(lengths.cumsum(), lengths) - np.arange(lengths.sum())
    runs = every_run[left >= RUN].view(np.uint32).ravel()
    hashes = (runs * np.uint32(2_654_435_761)) >> (32 - _BITS)
    bounds = np.concatenate([[0], np.maximum(lengths - RUN + 1, 0).cumsum()])
    table = scipy.sparse.csr_array(
        (np.ones(len(runs), np.float32), hashes.astype(np.int32), bounds.astype(np.int32)),
        shape=(len(keys), 2**_BITS),
    )
    table.sum_duplicates()
    table.data[:] = 1
    return table


def similar(
    queries: "scipy.sparse.csr_array", register: "scipy.sparse.csr_array"
) -> Iterator[pd.DataFrame]:
    """In batches, in order: each `query` with each `row` that shares most of its rare runs."""
    sizes = np.diff(register.indptr)
    register.data = np.repeat(np.maximum(sizes, 1) ** -0.5, sizes).astype(np.float32)
    rows_by_run = register.T.tocsr()
    counts = np.diff(rows_by_run.indptr)
    for start in range(0, queries.shape[0], _QUERIES_AT_ONCE):
        rare = _rarest(queries[start : start + _QUERIES_AT_ONCE], counts, register.shape[0])
        shared, found = rare @ rows_by_run, []
        for begin, end in pairwise(shared.indptr.tolist()):
            rows = shared.indices[begin:end]
            if end - begin > SIMILAR:
                rows = rows[shared.data[begin:end].argpartition(-SIMILAR)[-SIMILAR:]]
            found.append(rows)
        query = np.repeat(start + np.arange(len(found)), list(map(len, found)))
        yield pd.DataFrame({"query": query, "row": np.concatenate(found)})


def _rarest(
    queries: "scipy.sparse.csr_array", counts: NDArray[np.int32], rows: int
) -> "scipy.sparse.csr_array":
    """The runs that fit each query's budget, weighted by their rarity. A first may exceed it."""
    query, run = queries.nonzero()
    order = np.lexsort((counts[run], query))
    query, run = query[order], run[order]
    count = counts[run].astype(np.int64)
    before = count.cumsum() - count
    spent = before - before[queries.indptr[query]]
    keep = (count > 0) & (spent < LOOKUPS) & (count <= 4 * LOOKUPS)
    weights = np.log1p(rows / count[keep]).astype(np.float32)
    return scipy.sparse.csr_array((weights, (query[keep], run[keep])), shape=queries.shape)


def equal(queries: pd.Series, register: pd.Series) -> pd.DataFrame:
    """Each `query` and `row`, by their index, whose values are equal and not blank."""
    asked = queries[queries != ""].rename_axis("query").reset_index(name="value")
    held = register.rename_axis("row").reset_index(name="value")
    held = held[pd.Index(asked["value"].unique()).get_indexer(held["value"]) >= 0]
    groups = held.groupby("value")
    crowded = groups["row"].transform("size") > CROWD
    held = held.assign(crowded=crowded)[~crowded | (groups.cumcount() < _OF_A_CROWD)]
    return asked.merge(held, on="value").drop(columns="value")
