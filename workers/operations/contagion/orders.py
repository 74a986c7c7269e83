"""The five analyses, as front doors order them. Each stores its findings, and gives its tables.

`name` is the portfolio's, and may be None if there is only one.
"""

import pandas as pd

from knockon.contagion.result import Result
from knockon.graphstore.portfolios import find, money_unit
from knockon.modelling.files import as_parquet
from knockon.workers.operations.contagion.inputs import read_pds, read_shock
from knockon.workers.operations.contagion.requests import (
    GroupsRequest,
    PathsRequest,
    SimulateRequest,
    StressRequest,
    SystemicRequest,
)
from knockon.workers.runtime.broker import CPU_QUEUE, QUICK_QUEUE
from knockon.workers.runtime.cluster import Cluster, Order, Progress, unwatched


def paths(cluster: Cluster, name: str | None, request: PathsRequest, *, keep: bool = True) -> Order:
    """Without `keep`, nothing is stored."""
    kind = "paths" if keep else "trace"
    return Order(kind, find(cluster.store, name).name, request, QUICK_QUEUE)


def groups(cluster: Cluster, name: str | None, request: GroupsRequest) -> Order:
    return Order("groups", find(cluster.store, name).name, request, QUICK_QUEUE)


def stress(
    cluster: Cluster, name: str | None, request: StressRequest, shock: pd.DataFrame
) -> Order:
    shock = read_shock(shock, unit=money_unit(cluster.store, name))
    inputs = {"shock.parquet": as_parquet(shock)}
    return Order("stress", find(cluster.store, name).name, request, QUICK_QUEUE, inputs)


def systemic(cluster: Cluster, name: str | None, request: SystemicRequest) -> Order:
    return Order("systemic", find(cluster.store, name).name, request)


def simulate(
    cluster: Cluster, name: str | None, request: SimulateRequest, pds: pd.DataFrame | None = None
) -> Order:
    """Without `pds`, defaults are drawn from the active model's."""
    inputs = {} if pds is None else {"pds.parquet": as_parquet(read_pds(pds))}
    return Order("simulate", find(cluster.store, name).name, request, CPU_QUEUE, inputs)


def analyse(cluster: Cluster, order: Order, progress: Progress = unwatched) -> Result:
    with cluster.run(order, progress) as job:
        return Result({key: job.table(key) for key in job.result["tables"]}, job.result["summary"])
