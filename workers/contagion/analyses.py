"""The five analyses, as front doors call them. Each stores its findings and returns its tables.

`name` is the portfolio's, and may be None if there is only one. Paths and groups are quick, and
run in the caller's process. The others run on a worker.
"""

from uuid import uuid4

import pandas as pd

from contagion.groups.connected import groups
from contagion.paths import paths
from contagion.result import Result
from graphstore.connection import Store
from graphstore.portfolios import find
from workers.contagion.inputs import read_pds, read_shock
from workers.contagion.requests import (
    GroupsRequest,
    PathsRequest,
    Request,
    SimulateRequest,
    StressRequest,
    Submission,
    SystemicRequest,
)
from workers.contagion.stored import StoredNetwork
from workers.jobs import Cluster, Progress

LARGE_EXPOSURE = 0.1
"""The share of capital from which an exposure to a lone client is stored too."""


def find_paths(store: Store, name: str | None, request: PathsRequest) -> Result:
    stored = StoredNetwork.pull(store, name, request.as_of)
    pds = stored.pds()
    result = paths(stored.network, request.query(), pds)
    hops = result.main.drop(columns=["sender_name", "receiver_name"])
    model = None if pds is None else stored.portfolio.active_model
    return stored.save("paths", result, {"Hop": hops.assign(id=hops["receiver"])}, pds=model)


def find_groups(store: Store, name: str | None, request: GroupsRequest) -> Result:
    stored = StoredNetwork.pull(store, name, request.as_of)
    result = groups(stored.network, request.thresholds())
    members, exposures, links, circles = result.tables.values()
    notable = (
        (exposures["group_size"] > 1)
        | (exposures["share_of_capital"] >= LARGE_EXPOSURE)
        | exposures["breach"].fillna(False)
    )
    findings = {
        "GroupMember": members,
        "GroupExposure": exposures[notable].rename(columns={"lender": "id"}),
        "GroupLink": links,
        "GuaranteeCircle": circles,
    }
    return stored.save("groups", result, findings)


def stress_test(
    cluster: Cluster,
    name: str | None,
    request: StressRequest,
    shock: pd.DataFrame,
    progress: Progress,
) -> Result:
    return _on_a_worker(cluster, "stress", name, request, read_shock(shock), progress)


def rank_systemic(
    cluster: Cluster, name: str | None, request: SystemicRequest, progress: Progress
) -> Result:
    return _on_a_worker(cluster, "systemic", name, request, None, progress)


def simulate_losses(
    cluster: Cluster,
    name: str | None,
    request: SimulateRequest,
    pds: pd.DataFrame | None,
    progress: Progress,
) -> Result:
    """Without `pds`, defaults are drawn from the active model's."""
    table = None if pds is None else read_pds(pds)
    return _on_a_worker(cluster, "simulate", name, request, table, progress)


def _on_a_worker(
    cluster: Cluster,
    kind: str,
    name: str | None,
    request: Request,
    table: pd.DataFrame | None,
    progress: Progress,
) -> Result:
    portfolio, upload = find(cluster.store, name), cluster.files / f"jobs/upload-{uuid4().hex}"
    submission = Submission(request=request, upload=None if table is None else upload.url)
    try:
        if table is not None:
            upload.write_frame("table", table)
        with cluster.run(kind, portfolio.name, submission, progress) as job:
            tables = {key: job.files.read_frame(key) for key in job.result["tables"]}
            return Result(tables, job.result["summary"])
    finally:
        upload.delete()
