"""What a worker does for `stress`, `systemic` and `simulate`."""

import math
from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

import pandas as pd
from scipy.special import ndtr

from contagion.result import Result
from contagion.simulation.shards import BLOCKS, Plan, Tally
from contagion.simulation.simulate import simulate
from contagion.stress import stress
from contagion.systemic import systemic
from graphstore.errors import InputError
from workers.broker import CPU_QUEUE
from workers.contagion.inputs import newest_pds
from workers.contagion.requests import (
    Request,
    ShardRequest,
    SimulateRequest,
    StressRequest,
    Submission,
    SystemicRequest,
)
from workers.contagion.stored import StoredNetwork
from workers.files import Folder
from workers.jobs import RunningJob

DEFAULTS_PER_SHARD = 5_000_000
"""About as much work as starting a job costs."""
SHARDS_PER_WORKER = 4


def run_stress(job: RunningJob) -> dict[str, Any]:
    submission = Submission[StressRequest].model_validate(job.request)
    stored = _pull(job, submission.request)
    job.progress("Spreading the shock")
    result = stress(stored.network, _uploaded(submission), submission.request.stress_rule())
    return _finish(job, stored, "stress", result, {"Stress": result.main})


def run_systemic(job: RunningJob) -> dict[str, Any]:
    request = Submission[SystemicRequest].model_validate(job.request).request
    stored = _pull(job, request)
    pds, progress = stored.pds(), partial(job.progress, "Failing each firm in turn")
    progress()
    result = systemic(stored.network, request.credit_rule(), pds, progress)
    model = None if pds is None else stored.portfolio.active_model
    return _finish(job, stored, "systemic", result, {"Systemic": result.main}, pds=model)


def run_simulation(job: RunningJob) -> dict[str, Any]:
    submission = Submission[SimulateRequest].model_validate(job.request)
    request, from_model = submission.request, submission.upload is None
    stored = _pull(job, request)
    pds = stored.pds() if from_model else newest_pds(_uploaded(submission), request.as_of)
    if pds is None:
        by_then = f" as of {request.as_of}" if request.as_of else ""
        raise InputError(
            f"{job.portfolio} has no stored PDs{by_then}. Train a model with `knockon train`, or"
            " give --pd FILE with the columns `id` and `pd`."
        )
    simulation = request.simulation(stored_pds=from_model)
    play = partial(_play, job, request.shards)
    result = simulate(stored.network, pds, request.credit_rule(), simulation, play)
    findings = {"LenderLoss": result.main, "AdjustedPd": result.tables["entities"]}
    source = stored.portfolio.active_model if from_model else "as given"
    return _finish(job, stored, "simulate", result, findings, pds=source)


def run_shard(job: RunningJob) -> dict[str, Any]:
    request = ShardRequest.model_validate(job.request)
    plan = Plan.load(Folder(request.folder).read("plan.npz"))
    stage = _stage(plan) + f", shard {request.shard + 1} of {request.shards}"
    tally = plan.play(request.shard, request.shards, partial(job.progress, stage))
    job.files.write("tally.npz", tally.save())
    return {"scenarios": len(tally.totals)}


def _play(job: RunningJob, shards: int | None, plan: Plan) -> Tally:
    """Share the plan among the workers. They get its arrays, and so never pull the graph."""
    job.progress(_stage(plan))
    if shards is None:
        worth = math.ceil(plan.scenarios * ndtr(plan.copula.thresholds).sum() / DEFAULTS_PER_SHARD)
        shards = min(worth, SHARDS_PER_WORKER * job.cluster.broker.workers(CPU_QUEUE), BLOCKS)
    if shards <= 1:
        return plan.play(progress=partial(job.progress, _stage(plan)))
    job.files.write("plan.npz", plan.save())
    requests = [ShardRequest(folder=job.files.url, shard=n, shards=shards) for n in range(shards)]
    finished = job.fan_out("scenarios", requests)
    return reduce(Tally.then, (Tally.load(shard.files.read("tally.npz")) for shard in finished))


def _stage(plan: Plan) -> str:
    return "Taking contagion out of the PDs" if plan.key[1] else "Playing scenarios"


def _uploaded(submission: Submission[Any]) -> pd.DataFrame:
    return Folder(str(submission.upload)).read_frame("table")


def _pull(job: RunningJob, request: Request) -> StoredNetwork:
    job.progress("Pulling the graph from Neo4j")
    return StoredNetwork.pull(job.store, job.portfolio, request.as_of)


def _finish(
    job: RunningJob,
    stored: StoredNetwork,
    kind: str,
    result: Result,
    findings: Mapping[str, pd.DataFrame],
    **inputs: Any,
) -> dict[str, Any]:
    for name, table in result.tables.items():
        job.files.write_frame(name, table)
    job.progress("Writing results to Neo4j")
    saved = stored.save(kind, result, findings, **inputs)
    return {"summary": saved.summary, "tables": list(result.tables)}
