"""Searching a large book, against a small one and against a scan in Cypher.

    python -m benchmarks.search [--firms 250000]

Names are invented words with a trade and a legal form, so that some words are rare and some are
in every eighth name. Each search asks for the first eight matches, as the page's box does.
"""

import argparse
import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Steps, timed
from benchmarks.services import private_stack
from knockon.graphstore import views
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.loading import load
from knockon.portfolio.files import read_tables
from knockon.services.connect import open_store

SMALL, SEARCHES, SCANS = 2_500, 100, 5
TRADES = ("Holdings", "Logistics", "Metals", "Foods", "Bau", "Energy", "Trading", "Systems")
FORMS = ["GmbH", "Ltd", "S.A.", "Inc.", "AB"]
SCAN = """
    MATCH (e:Entity {portfolio: $name}) WHERE e.id IS NOT NULL
    AND any(part IN [e.id, e.name] WHERE toLower(part) CONTAINS toLower($text))
    RETURN collect(e.id)[..8], count(e)"""
TYPED: dict[str, Callable[[str, str], str]] = {
    "name": lambda id, name: " ".join(name.split()[1::-1]).replace("ü", "u").replace("é", "e"),
    "typo": lambda id, name: name[:2] + name[3] + name[2] + name[4:],
    "id": lambda id, name: id[1:],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--firms", type=int, default=250_000)
    firms = parser.parse_args().firms
    steps = Steps(f"search-{firms}")
    with private_stack("search"), open_store() as store:
        books = {f"names{size}": invented(size) for size in (SMALL, firms)}
        for name, book in books.items():
            steps.run(f"load {name}", partial(loaded, store, name, book))
        steps.run(
            "milliseconds", lambda: {name: measure(store, name, books[name]) for name in books}
        )


def invented(firms: int) -> pd.DataFrame:
    chance = random.Random(0)
    syllables = [first + second for first in "bdfghklmnprstvz" for second in "aeiouüé"]
    words = ("".join(chance.choices(syllables, k=chance.randint(3, 4))) for _ in range(firms))
    names = [f"{word.title()} {chance.choice(TRADES)} {chance.choice(FORMS)}" for word in words]
    return pd.DataFrame({"id": [f"F{n:07}" for n in range(firms)], "name": names})


def loaded(store: Store, name: str, book: pd.DataFrame) -> int:
    return load(store, name, read_tables({"entities": book}).tables).revision


def measure(store: Store, name: str, book: pd.DataFrame) -> dict[str, Any]:
    def search(text: str) -> views.Page:
        return views.firms(store, name, views.Span(0, 8), text=text)

    sought = book.sample(SEARCHES, random_state=0).to_numpy()
    figures: dict[str, Any] = {"first": 1000 * timed(partial(search, sought[0][0]))[0]}
    for kind, typed in TYPED.items():
        runs = [timed(partial(search, typed(*firm))) for firm in sought]
        waits, pages = zip(*runs, strict=True)
        hits = [
            id in {row["id"] for row in page.items}
            for (id, _), page in zip(sought, pages, strict=True)
        ]
        p50, p95 = 1000 * np.quantile(waits, [0.5, 0.95])
        figures[kind] = {"p50": p50, "p95": p95, "found": np.mean(hits)}
    scans = [timed(partial(store.run, SCAN, name=name, text=text))[0] for _, text in sought[:SCANS]]
    return figures | {"scan": 1000 * np.median(scans)}


if __name__ == "__main__":
    main()
