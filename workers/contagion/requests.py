"""Asking a worker for a long analysis, and collecting its tables."""

from datetime import date
from uuid import uuid4

import pandas as pd
from pydantic import BaseModel, Field

from contagion.result import Result
from contagion.simulation.copula import Correlations
from contagion.simulation.simulate import Simulation
from workers.files import Folder
from workers.jobs import Cluster, Progress, RunningJob


class AnalysisRequest(BaseModel):
    """`upload` names the shock or the PDs, which are too large to travel in a request."""

    as_of: date | None = None
    rule: str
    rule_settings: dict[str, float | None] = {}
    upload: str | None = Field(default=None, pattern="^[0-9a-f]+$")

    def uploaded(self, job: RunningJob) -> pd.DataFrame:
        return _uploads(job.cluster, self.upload).read_frame("table")


class SimulateRequest(AnalysisRequest):
    """Without `shards`, there are as many as the work is worth and the workers can use."""

    scenarios: int
    seed: int
    confidence: float
    correlations: tuple[float, float, float]
    total_pds: bool
    shards: int | None = None

    def simulation(self) -> Simulation:
        """Raises `InputError` for settings that cannot be used."""
        return Simulation(
            scenarios=self.scenarios,
            seed=self.seed,
            confidence=self.confidence,
            correlations=Correlations(*self.correlations),
            total_pds=self.total_pds,
        )


class ShardRequest(BaseModel):
    folder: str
    shard: int
    shards: int


def analyse(
    cluster: Cluster,
    kind: str,
    portfolio: str,
    request: AnalysisRequest,
    progress: Progress,
    table: pd.DataFrame | None = None,
) -> Result:
    """Run a `stress`, `systemic` or `simulate` job, with `table` as its shock or its PDs."""
    upload = uuid4().hex
    try:
        if table is not None:
            _uploads(cluster, upload).write_frame("table", table)
            request = request.model_copy(update={"upload": upload})
        with cluster.run(kind, portfolio, request, progress) as job:
            tables = {name: job.files.read_frame(name) for name in job.result["tables"]}
            return Result(tables, job.result["summary"])
    finally:
        _uploads(cluster, upload).delete()


def _uploads(cluster: Cluster, upload: str | None) -> Folder:
    return cluster.files / f"jobs/upload-{upload}"
