"""Explanations, what-ifs and applicants on a large book against a small one, warm, at every door.

    python -m benchmarks.quick [--firms 250000] [--small 2500] [--cases 20] [--model auto]

Both books are in one Neo4j, and are asked in turns. The model is trained on the small one, and
copied to the large one with `--model-from`. A tenth of the cases are the rated firms with the most
relations, and the rest are drawn at random. An applicant is a copy of such a firm, with its
statements and its relations in force. Other firms warm the worker up first.
"""

import argparse
import json
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import Any

import httpx
import numpy as np
import pandas as pd

import knockon
from benchmarks import services
from benchmarks.books import YEARS, Book, loaded_economy
from benchmarks.harness import Steps, timed
from knockon.graphstore.facts.cached import Facts
from knockon.graphstore.facts.loading import load
from knockon.graphstore.portfolios import find
from knockon.modelling.scorer import SavedModel
from knockon.portfolio.economy import generate
from knockon.portfolio.plain import json_ready
from knockon.workers.operations.score.options import MOST_ROWS
from knockon.workers.runtime.files import models_of

HUB_SHARE, WARM_UPS = 0.1, 2
CHANGE = {"total_liabilities": "+20%"}
EXPLANATION, WHAT_IF, APPLICANT = "explanation", "what-if", "applicant"

Door = Callable[[str, dict[str, Any]], dict[str, Any]]
"""From a portfolio and an operation's options to its result."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--firms", type=int, default=250_000)
    parser.add_argument("--small", type=int, default=2_500)
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--model", default="auto")
    asked = parser.parse_args()
    warnings.filterwarnings("ignore", "The level of these PDs is not validated")
    steps = Steps(f"quick-{asked.firms}-{asked.small}-{asked.model}")
    with loaded_economy(asked.firms) as book, serving() as http:
        small = f"small{asked.small}"
        steps.run("load", lambda: bool(load(book.store, small, generate(asked.small, years=YEARS))))
        trained = steps.run("train", partial(train, book, small, "--model", asked.model))
        source = ("--model-from", small, "--model", trained["model"])
        copied = steps.run("copy", partial(train, book, book.name, *source))
        models = {small: trained["model"], book.name: copied["model"]}
        firms = {name: chosen(book, name, model, asked.cases) for name, model in models.items()}
        doors: dict[str, Door] = {"HTTP": http, "Python": python, "command": command}
        for name, door in doors.items():
            for work in (EXPLANATION, WHAT_IF, APPLICANT)[: 2 if door is command else 3]:
                requests = {
                    each: [
                        request(book, each, work, firm) | {"model": model} for firm in firms[each]
                    ]
                    for each, model in models.items()
                }
                steps.run(f"{work}, {name}", partial(measure, door, requests))


def train(book: Book, name: str, *options: str) -> dict[str, Any]:
    seconds, result = timed(lambda: services.knockon("train", "-p", name, *options))
    saved = SavedModel.read(
        models_of(book.cluster.files, find(book.store, name)) / result["model_id"]
    )
    weights = {member: round(each.weight, 2) for member, each in saved.members.items()}
    return {"model": result["model_id"], "members": weights, "seconds": round(seconds)}


def chosen(book: Book, name: str, model: str, cases: int) -> list[str]:
    """Those that warm up, then the hubs, then the rest. All have a PD and a recent statement."""
    facts = Facts.of(book.store, name)
    folder = models_of(book.cluster.files, facts.portfolio) / model
    scores = SavedModel.read(folder).scores(folder)
    filed = facts.table("statements").dropna(subset="total_liabilities")
    filed = filed[(filed["date"] == filed["date"].max()) & (filed["total_liabilities"] > 0)]
    newest = scores.drop_duplicates("id", keep="last").dropna(subset="pd")
    ids = newest.merge(filed[["id"]].drop_duplicates())["id"]
    degrees = pd.Series(facts.adjacency.degrees(facts.positions(ids)), ids)
    hubs = degrees.nlargest(round(HUB_SHARE * cases)).index
    drawn = degrees.drop(hubs).sample(WARM_UPS + cases - len(hubs), random_state=0).index
    return [*drawn[:WARM_UPS], *hubs, *drawn[WARM_UPS:]]


def request(book: Book, name: str, work: str, firm: str) -> dict[str, Any]:
    if work != APPLICANT:
        return {"firm": firm} | ({"what_if": CHANGE} if work == WHAT_IF else {})
    facts = Facts.of(book.store, name)

    def copy_of(table: str) -> list[dict[str, Any]]:
        rows = facts.rows_of(table, facts.positions([firm])).replace({firm: f"{firm}-new"})
        if table == "relations":
            rows = rows[rows["end"].isna()].drop(columns="key").head(MOST_ROWS)
        return json_ready(rows.dropna(axis="columns", how="all"))

    rows = {table: copy_of(table) for table in ("statements", "relations")}
    return {"entity": copy_of("entities")[0], **rows}


def measure(door: Door, requests: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    """In seconds. The `first` request is cold, if none has come before it."""
    waits: dict[str, list[float]] = {name: [] for name in requests}
    for turn in zip(*requests.values(), strict=True):
        for name, options in zip(requests, turn, strict=True):
            seconds, result = timed(partial(door, name, options))
            if result.get("same_as_stored") is False:
                raise RuntimeError(f"{options['firm']} of {name} is not given its stored PD.")
            waits[name].append(seconds)
    small, large = (
        {
            "first": round(each[0], 2),
            "median": round(np.median(each[WARM_UPS:]), 2),
            "p95": round(np.quantile(each[WARM_UPS:], 0.95), 2),
        }
        for each in waits.values()
    )
    return {"small": small, "large": large, "ratio at p95": round(large["p95"] / small["p95"], 2)}


def python(name: str, options: dict[str, Any]) -> dict[str, Any]:
    function = knockon.explain if "firm" in options else knockon.score_applicant
    return function(portfolio=name, **options)


def command(name: str, options: dict[str, Any]) -> dict[str, Any]:
    changes = [f"--what-if={column}={to}" for column, to in options.get("what_if", {}).items()]
    return services.knockon(
        "explain", options["firm"], "-p", name, "--model", options["model"], *changes
    )


@contextmanager
def serving() -> Iterator[Door]:
    def post(name: str, options: dict[str, Any]) -> dict[str, Any]:
        route = "explanations" if "firm" in options else "applicants"
        job = client.post(f"/portfolios/{name}/{route}", json=options).raise_for_status().json()
        while job["state"] in ("queued", "running"):
            job = client.get(f"/jobs/{job['id']}", params={"wait": 60}).raise_for_status().json()
        if job["state"] != "done":
            raise RuntimeError(job["error"])
        return job["result"]

    serve = [sys.executable, "-m", "knockon", "serve", "--port", "0", "--json"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            said = json.loads("".join(takewhile(lambda line: line != "}\n", server.stdout)) + "}")
            token = {"Authorization": f"Bearer {said['link'].partition('#token=')[2]}"}
            url = f"{said['url']}/v1"
            with httpx.Client(base_url=url, headers=token, timeout=90, trust_env=False) as client:
                yield post
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
