"""What follows a first load, against that load or against the same on a small book.

python -m benchmarks.store_upkeep [append] [restore] [wide] [memory] [--firms N]
"""

import argparse
import multiprocessing
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import RESULTS, Steps, timed
from benchmarks.services import private_stack
from knockon.graphstore import backup, portfolios, recovery
from knockon.graphstore.connection import Address, Store
from knockon.graphstore.facts.pull import pull
from knockon.portfolio.economy import generate
from knockon.portfolio.files.sources import Source
from knockon.portfolio.files.writing import write_tables
from knockon.workers.operations.data.loading import Load
from knockon.workers.operations.data.options import LoadOptions

SMALL = 2_500
YEARS = 3
APPENDS = 5
WIDE = (400, 2_000)


@contextmanager
def new_store() -> Iterator[tuple[Store, Path]]:
    shutil.rmtree(RESULTS / "store-upkeep-home", ignore_errors=True)
    with private_stack("store-upkeep") as stack, Store(stack.start_store()) as store:
        yield store, stack.home


def load(store: Store, name: str, source: Source, append: bool = False) -> None:
    """As `knockon load` does it."""
    Load.read(store, name, source, LoadOptions(append=append)).apply(store)


def write_economy(firms: int, folder: Path) -> Path:
    write_tables(generate(firms, years=YEARS), folder)
    return folder


def one_row_each(store: Store, name: str) -> Iterator[tuple[str, dict[str, pd.DataFrame]]]:
    """Appends of each kind. The largest lender makes the loans."""
    book = pull(store, name)
    lender = book.relations["source"][book.relations["type"] == "lends_to"].mode()[0]
    day = book.days.result
    for row in book.statements.sample(APPENDS, random_state=0).itertuples():
        rows = {
            "correction": ("statements", {"id": row.id, "date": row.date, "cash": 1.5}),
            "default": ("events", {"id": row.id, "type": "default", "date": day}),
            "loan": (
                "relations",
                {"source": lender, "target": row.id, "type": "lends_to", "amount": 7, "start": day},
            ),
        }
        yield from ((kind, {table: pd.DataFrame([one])}) for kind, (table, one) in rows.items())


def append(firms: int) -> dict[str, float]:
    """Median seconds, with a warm cache. Each append brings that up to date with the last."""
    seconds: dict[tuple[str, int], list[float]] = {}
    with new_store() as (store, home):
        for size in (SMALL, firms):
            load(store, str(size), write_economy(size, home / str(size)))
        for size in (SMALL, firms):
            for kind, rows in one_row_each(store, str(size)):
                took, _ = timed(partial(load, store, str(size), rows, append=True))
                seconds.setdefault((kind, size), []).append(took)
    result = {}
    for kind in dict.fromkeys(kind for kind, _ in seconds):
        small, large = (float(np.median(seconds[kind, size])) for size in (SMALL, firms))
        result |= {f"{kind}_seconds": large, f"{kind}_over_small": large / small}
    return result


def restore(firms: int) -> dict[str, float]:
    """The second round counts. The first warms the server up."""
    with new_store() as (store, home):
        for size in (SMALL, firms):
            name, file = str(size), home / f"{size}.zip"
            loading, _ = timed(partial(load, store, name, write_economy(size, home / name)))
            seconds = {
                "backup": timed(partial(backup.write, store, [name], file, lambda _: {}))[0],
                "delete": timed(partial(recovery.delete, store, portfolios.find(store, name)))[0],
                "restore": timed(partial(backup.restore, store, file, lambda *_: None))[0],
            }
    return {"load_seconds": loading} | {f"{k}_over_load": v / loading for k, v in seconds.items()}


def wide(firms: int) -> dict[str, float]:
    """Loading and pulling a wide table, against as many cells in a hundredth of the columns."""
    seconds = {}
    with new_store() as (store, home):
        load(store, "warm-up", write_economy(SMALL, home / "warm-up"))
        for name, (rows, columns) in (("tall", (WIDE[0] * 100, WIDE[1] // 100)), ("wide", WIDE)):
            figures = np.random.default_rng(0).random((rows, columns - 1)).round(4)
            path = home / f"{name}.csv"
            pd.DataFrame(figures).add_prefix("x").rename("F{}".format).to_csv(
                path, index_label="id"
            )
            seconds[name] = timed(partial(load, store, name, path))[0]
            seconds[name] += timed(partial(pull, store, name))[0]
    return {"wide_seconds": seconds["wide"], "wide_over_tall": seconds["wide"] / seconds["tall"]}


def load_alone(address: Address, folder: Path) -> None:
    with Store(address) as store:
        load(store, "economy", folder)


def memory(firms: int) -> dict[str, float]:
    """The most private memory of a process that does nothing but load."""
    processes, most = multiprocessing.get_context("spawn"), 0
    with new_store() as (store, home):
        with processes.Pool(1) as elsewhere:
            folder = elsewhere.apply(write_economy, (firms, home / "tables"))
        loader = processes.Process(target=load_alone, args=(store.address, folder))
        started = time.perf_counter()
        loader.start()
        while loader.is_alive():
            with suppress(psutil.NoSuchProcess):
                held = psutil.Process(loader.pid).memory_info()
                most = max(most, held.rss - held.shared)
            time.sleep(0.02)
        assert loader.exitcode == 0
        return {"load_seconds": time.perf_counter() - started, "private_gigabytes": most / 1e9}


PARTS: dict[str, Callable[[int], dict[str, float]]] = {
    part.__name__: part for part in (append, restore, wide, memory)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--firms", type=int, default=250_000)
    arguments, steps = parser.parse_args(), Steps("store_upkeep")
    for name in arguments.parts:
        steps.run(f"{name}, {arguments.firms} firms", partial(PARTS[name], arguments.firms))
