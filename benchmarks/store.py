"""Loading and pulling, against the scripts that a user would otherwise write.

python -m benchmarks.store [FIRMS ...]

`store_upkeep` has appending, restoring, deleting, wide tables and memory.
"""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks.harness import RESULTS, Steps, timed
from benchmarks.services import private_stack
from knockon.gnn.graph import dgl
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.loading import load
from knockon.graphstore.facts.pull import pull
from knockon.portfolio.economy import generate
from knockon.portfolio.files import read_tables
from knockon.portfolio.files.writing import write_tables

SIZES = (25_000, 250_000)
WARM_UP_FIRMS = 5_000
YEARS = 2
BATCH = 10_000
PULLS = 3


def bare_load(store: Store, folder: Path) -> None:
    """The same nodes, relationships and values by batched UNWIND, with no checks or history."""

    def unwind(frame: pd.DataFrame, query: str) -> None:
        frame = frame.dropna(axis="columns", how="all")
        for start in range(0, len(frame), BATCH):
            batch = frame.iloc[start : start + BATCH]
            rows = batch.astype(object).where(batch.notna(), None).to_dict("records")
            store.run(f"UNWIND $rows AS row {query}", rows=rows)

    def read(table: str) -> pd.DataFrame:
        return pd.read_csv(folder / f"{table}.csv", low_memory=False)

    unwind(read("entities"), "CREATE (n:Bare) SET n = row")
    for table, link in (("statements", "REPORTED"), ("events", "HAD")):
        unwind(
            read(table),
            f"MATCH (e:Bare {{id: row.id}}) CREATE (e)-[:{link}]->(n:BareFact) "
            "SET n = row, n.date = date(row.date)",
        )
    for name, rows in read("relations").groupby("type"):
        values = ", ".join(
            f"{column}: date(row.{column})"
            if column in ("start", "end")
            else f"{column}: row.{column}"
            for column in rows.columns[3:]
        )
        unwind(
            rows.drop(columns="type"),
            "MATCH (a:Bare {id: row.source}) MATCH (b:Bare {id: row.target}) "
            f"CREATE (a)-[:{name.upper()} {{{values}}}]->(b)",
        )


def to_dgl(ids: pd.Index, relations: pd.DataFrame) -> dgl.DGLGraph:
    edges = {
        ("entity", name, "entity"): (
            ids.get_indexer(rows["source"]),
            ids.get_indexer(rows["target"]),
        )
        for name, rows in relations.groupby("type")
    }
    graph = dgl.heterograph(edges, {"entity": len(ids)})
    for name, rows in relations.groupby("type"):
        graph.edges[name].data["amount"] = torch.tensor(rows["amount"].to_numpy(np.float32))
    return graph


def pull_in_columns(store: Store, name: str) -> dgl.DGLGraph:
    snapshot = pull(store, name, tables=["relations"])
    return to_dgl(pd.Index(snapshot.entities["id"]), snapshot.relations)


def pull_by_row(store: Store, name: str, columns: dict[str, list[str]]) -> dgl.DGLGraph:
    """The same entities, relations and properties, with a record for each."""
    match = "MATCH (a:Entity {portfolio: $name}) WHERE a.id IS NOT NULL"
    own = ", ".join(f"a.{column}" for column in columns["entities"])
    values = ", ".join(f"r.{column}" for column in columns["relations"][3:])
    with store.session() as session:
        entities = session.run(f"{match} RETURN {own}", name=name).values()
        query = f"{match} MATCH (a)-[r]->(b:Entity) RETURN a.id, b.id, toLower(type(r)), {values}"
        relations = session.run(query, name=name).values()
    ids = pd.DataFrame(entities, columns=columns["entities"])["id"]
    return to_dgl(pd.Index(ids), pd.DataFrame(relations, columns=columns["relations"]))


def measure(firms: int) -> dict[str, float]:
    """Both sides on one new server, each after a small round to warm it up."""
    os.environ["KNOCKON_DATA_CACHE_GB"] = "0"
    shutil.rmtree(RESULTS / "store-home", ignore_errors=True)
    with private_stack("store") as stack, Store(stack.start_store()) as store:
        store.run("CREATE CONSTRAINT FOR (n:Bare) REQUIRE n.id IS UNIQUE")
        for size in (WARM_UP_FIRMS, firms):
            store.run("MATCH (n:Bare) REMOVE n:Bare")
            folder, name = stack.home / f"tables-{size}", f"economy-{size}"
            tables = generate(size, years=YEARS)
            write_tables(tables, folder)
            columns = {
                table: list(rows.dropna(axis=1, how="all")) for table, rows in tables.frames()
            }
            ours, _ = timed(lambda: load(store, name, read_tables(folder).tables))  # noqa: B023
            bare, _ = timed(partial(bare_load, store, folder))
            by_row, expected = timed(partial(pull_by_row, store, name, columns))
            pulls = [timed(partial(pull_in_columns, store, name)) for _ in range(PULLS)]
            in_columns = float(np.median([seconds for seconds, _ in pulls]))
            assert pulls[0][1].num_edges() == expected.num_edges() == len(tables.relations)
    return {
        "relations": len(tables.relations),
        "statements": len(tables.statements),
        "load_seconds": ours,
        "bare_load_seconds": bare,
        "pull_seconds": in_columns,
        "pull_by_row_seconds": by_row,
    }


def main(sizes: list[int]) -> None:
    steps = Steps("store")
    results = [steps.run(f"{firms} firms", partial(measure, firms)) for firms in sizes]
    for firms, result in zip(sizes, results, strict=True):
        loading = result["bare_load_seconds"] / result["load_seconds"]
        pulling = result["pull_by_row_seconds"] / result["pull_seconds"]
        print(f"{firms:,} firms: load {loading:.2f}x faster, pull {pulling:.1f}x faster")
    for work in ("load", "pull"):
        growth = results[-1][f"{work}_seconds"] / results[0][f"{work}_seconds"]
        print(f"{sizes[-1] / sizes[0]:g}x the firms: {growth:.1f}x the {work} time")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or list(SIZES))
