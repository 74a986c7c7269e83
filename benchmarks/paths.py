"""Warm contagion paths on a small book and a large one, and against plain Cypher.

    python -m benchmarks.paths [FIRMS ...]

A tenth of the queries are about the entities with the most relations. A `job` is timed from its
submission to its result. `direct` is the same work without the queue: it reads the revision and
checks the cache, as a job does. Cypher is timed on routes into a firm, beside both.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import paths_cypher
from benchmarks.books import Book, loaded_economy
from benchmarks.harness import Steps, timed
from knockon.graphstore.cache.folder import Cache
from knockon.graphstore.facts.cached import Facts
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.contagion import orders
from knockon.workers.operations.contagion.networks import finder_of
from knockon.workers.operations.contagion.options import PathsOptions

SIZES = (2_500, 250_000)
QUERIES = 100
HUBS = 10
WARM_UP = 10

Paths = list[dict[str, Any]]


def queries(facts: Facts) -> dict[str, list[PathsOptions]]:
    ids = facts.table("entities")["id"].to_numpy()
    busiest = np.argsort(-facts.adjacency.degrees(np.arange(len(ids))))
    rng = np.random.default_rng(0)
    others = rng.choice(busiest[HUBS:], WARM_UP + QUERIES - HUBS, replace=False)
    measured = rng.permutation(np.concatenate([busiest[:HUBS], others[WARM_UP:]]))
    firms = ids[np.concatenate([others[:WARM_UP], measured])]
    return {
        "in": [PathsOptions(id=firm) for firm in firms],
        "out": [PathsOptions(id=firm, direction="out") for firm in firms],
        "between": [
            PathsOptions(id=firm, to=to) for firm, to in zip(firms, np.roll(firms, 1), strict=True)
        ],
    }


def job(book: Book, options: PathsOptions, *, stored: bool = False) -> Paths:
    order = (orders.paths if stored else orders.trace)(Caller(book.cluster, book.name), options)
    with book.cluster.run(order) as finished:
        return finished.result["summary"]["paths"]


def direct(book: Book, options: PathsOptions) -> Paths:
    finder = finder_of(book.store, Facts.of(book.store, book.name), options, lambda stage: None)
    return finder.paths(options.query()).summary["paths"]


def times(
    ask: Callable[[PathsOptions], Paths], asked: list[PathsOptions]
) -> tuple[dict[str, float], list[Paths]]:
    """The warm-up asks about none of the firms that are timed."""
    for options in asked[:WARM_UP]:
        ask(options)
    seconds, answers = zip(*(timed(partial(ask, each)) for each in asked[WARM_UP:]), strict=True)
    spread = {"median": np.median(seconds), "p95": np.percentile(seconds, 95), "sum": sum(seconds)}
    return {name: round(float(value), 4) for name, value in spread.items()}, list(answers)


def measure(firms: int) -> dict[str, Any]:
    with loaded_economy(firms, trained=True) as book:
        facts = Facts.of(book.store, book.name)
        asked, head = queries(facts), facts.portfolio
        Cache.of(book.store, head.owner).clear()
        found: dict[str, Any] = {"cold job": timed(partial(job, book, asked["in"][0]))[0]}
        for way, options in asked.items():
            found[f"job {way}"], _ = times(partial(job, book), options)
            found[f"direct {way}"], _ = times(partial(direct, book), options)
        found["stored job in"], ours = times(partial(job, book, stored=True), asked["in"])
        typical = paths_cypher.typical_pd(book.store, head)
        found["cypher in"], theirs = times(
            lambda each: paths_cypher.paths_into(book.store, head, each.id, typical), asked["in"]
        )
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(*([path["score"] for path in each] for each in (one, other)))
    return found


def main(sizes: list[int]) -> None:
    steps = Steps("paths")
    results = [steps.run(f"{firms} firms", partial(measure, firms)) for firms in sizes]
    small, large = results[0], results[-1]
    for name in [name for name in large if name != "cold job"]:
        growth = large[name]["p95"] / small[name]["p95"]
        print(f"{name}: {growth:.1f}x the p95 at {sizes[-1] / sizes[0]:g}x the firms")
    for door in ("job", "direct"):
        for figure, seconds in large[f"{door} in"].items():
            print(f"{door}, {figure}: Cypher takes {large['cypher in'][figure] / seconds:.1f}x")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or list(SIZES))
