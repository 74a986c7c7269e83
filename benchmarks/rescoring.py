"""What a one-row append and the scoring after it cost, beside a full scoring.

    python -m benchmarks.rescoring --firms 250000

Each append corrects the newest statement of a firm drawn at random. The full scoring comes after
the last of them, must give the same table, and so has nothing to write. Times are of whole jobs.
"""

import argparse
import time
from statistics import median
from typing import Any

import pandas as pd

from benchmarks.books import Book, loaded_economy
from benchmarks.harness import Steps
from knockon.graphstore.facts.pull import pull
from knockon.workers.operations.data.options import LoadOptions
from knockon.workers.operations.data.orders import upload
from knockon.workers.operations.score.options import ScoreOptions
from knockon.workers.operations.table import SCORE

APPENDS = 5


def scored(book: Book, *, full: bool = False) -> tuple[float, int, pd.DataFrame]:
    """The job's seconds, how many rows it worked out, and its table."""
    start, options = time.perf_counter(), ScoreOptions(full=full, partitions=1)
    with book.cluster.run(SCORE.order(book.cluster, book.name, options)) as job:
        return time.perf_counter() - start, job.result["rescored"], job.table("scores")


def appended(book: Book, row: pd.DataFrame) -> float:
    start, files = time.perf_counter(), {"statements.csv": row.to_csv(index=False).encode()}
    with book.cluster.run(upload(book.name, files, LoadOptions(append=True))):
        return time.perf_counter() - start


def compare(book: Book) -> dict[str, Any]:
    snapshot = pull(book.store, book.name, tables=["statements"])
    filed = snapshot.statements.dropna(subset="ebit")
    drawn = filed[filed["date"] == filed["date"].max()].sample(
        APPENDS, random_state=snapshot.revision
    )
    unchanged, rounds = scored(book)[0], []
    for index in drawn.index:
        append = appended(
            book, drawn.loc[[index]].assign(ebit=drawn["ebit"] - drawn["total_assets"] / 10)
        )
        seconds, rescored, table = scored(book)
        rounds.append({"append": append, "score": seconds, "rescored": rescored})
    full, rows, expected = scored(book, full=True)
    shares = [(each["append"] + each["score"]) / full for each in rounds]
    return {
        "rows": rows,
        "full scoring": full,
        "nothing changed": unchanged,
        "appends": rounds,
        "share of a full scoring, median and worst": [median(shares), max(shares)],
        "same result": table.equals(expected),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--firms", type=int, default=250_000)
    firms, steps = parser.parse_args().firms, Steps("rescoring")
    with loaded_economy(firms, trained=True) as book:
        scored(book)  # the last scoring, on which the next ones build
        steps.run(f"{firms} firms", lambda: compare(book))


if __name__ == "__main__":
    main()
