"""The HTTP API against bare Cypher, with 16 clients on loopback, while a job trains.

    python -m benchmarks.workbench [--firms 250000]

Both sides ask for the same random firms, in turns of a few seconds, so that they meet the same
load. The bare queries give the same data through the Python driver, without Knockon.
"""

import argparse
import http.client
import json
import random
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import takewhile
from typing import Any
from urllib.parse import urlsplit

import neo4j
import numpy as np

from benchmarks.harness import Steps, timed
from benchmarks.services import cancel_jobs, knockon, private_stack
from knockon.graphstore.facts.loading import load
from knockon.graphstore.jobs import records
from knockon.portfolio.economy import generate
from knockon.services.connect import open_cluster
from knockon.workers.operations.table import TRAIN
from knockon.workers.operations.train.options import TrainOptions
from knockon.workers.runtime.cluster import Cluster

CLIENTS, TURNS, SECONDS_A_TURN = 16, 6, 4

BARE = {
    "firm": """
        MATCH (e:Entity {portfolio: $portfolio, id: $id})
        RETURN properties(e), COLLECT {
            MATCH (e)-[:SCORED]->(s)-[:BY]->(:Model {active: true})
            RETURN properties(s) ORDER BY s.as_of DESC LIMIT 1 }""",
    "neighbourhood": """
        MATCH (e:Entity {portfolio: $portfolio, id: $id})-[r:!SIMILAR_TO]-(n:Entity)
        WHERE coalesce(r.start <= $day, true) AND coalesce(r.end > $day, true)
        WITH n, collect([type(r), r.amount, r.share]) AS relations, sum(r.amount) AS amount
        RETURN n{.id, .name, .type, .region, .industry, .pd, .grade, .final_grade}, relations
        ORDER BY amount DESC LIMIT 25""",
}
PATHS = {"firm": "", "neighbourhood": "/neighbourhood"}

Ask = Callable[[str], object]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--firms", type=int, default=250_000)
    firms = parser.parse_args().firms
    steps, name = Steps(f"workbench-{firms}"), f"book{firms}"
    with private_stack("workbench"), open_cluster() as cluster:
        cancel_jobs(cluster.store)
        steps.run(
            "load", lambda: timed(lambda: load(cluster.store, name, generate(firms, years=2)))[0]
        )
        steps.run(
            "first model", lambda: timed(lambda: knockon("train", "-p", name, "--model", "gbdt"))[0]
        )
        steps.run("milliseconds", lambda: measure(cluster, name))


def measure(cluster: Cluster, name: str) -> dict[str, Any]:
    address = cluster.store.address
    ((ids, day),) = cluster.store.run(
        "MATCH (p:KnockonPortfolio {name: $name}) MATCH (e:Entity {portfolio: $name}) "
        "RETURN collect(e.id), date(p.as_of)",
        name=name,
    )
    with (
        serving() as get,
        neo4j.GraphDatabase.driver(address.uri, auth=(address.user, address.password)) as driver,
        while_training(cluster, name),
    ):

        def sides(view: str) -> dict[str, Ask]:
            def bare(firm: str) -> object:
                with driver.session(database=address.database) as session:
                    return list(session.run(BARE[view], portfolio=name, id=firm, day=day))

            path = f"/v1/portfolios/{name}/firms/{{}}{PATHS[view]}"
            return {"cypher": bare, "api": lambda firm: get(path.format(firm))}

        return {view: compared(sides(view), ids) for view in BARE}


def compared(sides: dict[str, Ask], ids: list[str]) -> dict[str, Any]:
    """The first turn of each side only warms it up. Any error ends the benchmark."""
    waits: dict[str, list[float]] = {side: [] for side in sides}
    with ThreadPoolExecutor(CLIENTS) as clients:
        for turn in range(TURNS + 1):
            for side, ask in sides.items():
                seeds = range(turn * CLIENTS, (turn + 1) * CLIENTS)
                for each in [clients.submit(keep_asking, ask, ids, seed) for seed in seeds]:
                    waits[side] += each.result() * bool(turn)
    figures: dict[str, Any] = {
        side: {"requests": len(each), "p50": np.median(each), "p95": np.quantile(each, 0.95)}
        for side, each in waits.items()
    }
    return figures | {"p95 ratio": figures["api"]["p95"] / figures["cypher"]["p95"]}


def keep_asking(ask: Ask, ids: list[str], seed: int) -> list[float]:
    chance, end, waits = random.Random(seed), time.perf_counter() + SECONDS_A_TURN, []
    while (began := time.perf_counter()) < end:
        ask(chance.choice(ids))
        waits.append(1000 * (time.perf_counter() - began))
    return waits


@contextmanager
def serving() -> Iterator[Ask]:
    """A function that gets a path, on a connection of its thread's own."""
    command = [sys.executable, "-m", "knockon", "serve", "--port", "0", "--json"]
    command += ["--requests-per-second", "100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        said = "".join(takewhile(lambda line: line != "}\n", server.stdout))
        link, own = urlsplit(json.loads(said + "}")["link"]), threading.local()
        headers = {"Authorization": f"Bearer {link.fragment.removeprefix('token=')}"}

        def get(path: str) -> object:
            # The server closes a connection that has been idle for five seconds.
            if time.monotonic() - getattr(own, "used", -np.inf) > 1:
                own.connection = http.client.HTTPConnection(link.netloc)
            own.connection.request("GET", path, headers=headers)
            response, own.used = own.connection.getresponse(), time.monotonic()
            answer = json.load(response)
            if response.status != 200:
                raise RuntimeError(f"{path}: {answer}")
            return answer

        try:
            yield get
        finally:
            server.terminate()


@contextmanager
def while_training(cluster: Cluster, name: str) -> Iterator[None]:
    job = cluster.submit(TRAIN.order(cluster, name, TrainOptions(model="hgnn-ebp"), "benchmark"))

    def is_training() -> bool:
        now = records.get(cluster.store, job.id)
        if now.ended:
            raise RuntimeError(f"The job ended too soon: {now.error or now.state}")
        return now.stage == "Training hgnn-ebp"

    try:
        while not is_training():
            time.sleep(1)
        yield
        if not is_training():
            raise RuntimeError("Training ended too soon. Use more firms.")
    finally:
        cluster.cancel(job.id)


if __name__ == "__main__":
    main()
