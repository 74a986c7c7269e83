"""What a worker does for each of the contagion analyses."""

import hashlib
import math
from functools import partial, reduce
from typing import Any

from scipy.special import ndtr

from knockon.contagion.groups.connected import groups
from knockon.contagion.paths import paths
from knockon.contagion.simulation.shards import BLOCKS, Plan, Tally
from knockon.contagion.simulation.simulate import simulate
from knockon.contagion.stress import stress
from knockon.contagion.systemic import systemic
from knockon.portfolio.errors import InputError
from knockon.workers.operations.contagion.options import (
    GroupsOptions,
    PathsOptions,
    ShardRequest,
    SimulateRequest,
    StressRequest,
    SystemicOptions,
)
from knockon.workers.operations.contagion.stored import StoredNetwork
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.running import RunningJob

LARGE_EXPOSURE = 0.1
"""The share of capital from which an exposure to a lone client is stored too."""
DEFAULTS_PER_SHARD = 5_000_000
"""About as much work as starting a job costs."""
SHARDS_PER_SLOT = 4


def find_paths(job: RunningJob, *, keep: bool = True) -> dict[str, Any]:
    request = PathsOptions.model_validate(job.request)
    stored = StoredNetwork.pull(job, request.as_of, textbook=request.textbook)
    pds, origin = stored.pds_in_use()
    job.progress("Following the routes")
    result = paths(stored.network, request.query(), pds)
    hops = result.main.drop(columns=["sender_name", "receiver_name"])
    findings = {"Hop": hops.assign(id=hops["receiver"])} if keep else None
    return stored.finish(result, findings, **origin)


def trace_paths(job: RunningJob) -> dict[str, Any]:
    return find_paths(job, keep=False)


def find_groups(job: RunningJob) -> dict[str, Any]:
    request = GroupsOptions.model_validate(job.request)
    stored = StoredNetwork.pull(job, request.as_of)
    job.progress("Finding groups")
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
    return stored.finish(result, findings)


def run_stress(job: RunningJob) -> dict[str, Any]:
    request = StressRequest.model_validate(job.request)
    stored = StoredNetwork.pull(job, request.as_of, textbook=request.textbook)
    job.progress("Spreading the shock")
    result = stress(stored.network, job.inputs.read_frame("shock"), request.stress_rule())
    return stored.finish(result, {"Stress": result.main})


def run_systemic(job: RunningJob) -> dict[str, Any]:
    request = SystemicOptions.model_validate(job.request)
    stored = StoredNetwork.pull(job, request.as_of, textbook=request.textbook)
    pds, origin = stored.pds_in_use()
    progress = partial(job.progress, "Failing each firm in turn")
    progress()
    result = systemic(stored.network, request.credit_rule(), pds, progress)
    return stored.finish(result, {"Systemic": result.main}, **origin)


def run_simulation(job: RunningJob) -> dict[str, Any]:
    request = SimulateRequest.model_validate(job.request)
    stored = StoredNetwork.pull(job, request.as_of, textbook=request.textbook)
    if job.inputs.frame_names():
        pds, origin, knockons = stored.given_pds(job.inputs.read_frame("pds"))
    else:
        (pds, origin), knockons = stored.pds_in_use(), True
    if pds is None:
        by_then = f" as of {request.as_of}" if request.as_of else ""
        raise InputError(
            f"{job.portfolio} has no stored PDs{by_then}. Train a model with `knockon train`, or"
            " give --pd FILE with the columns `id` and `pd`."
        )
    simulation = request.simulation(knockons=knockons)
    play = partial(_play, job, request.shards)
    result = simulate(stored.network, pds, request.credit_rule(), simulation, play)
    findings = {"LenderLoss": result.main, "AdjustedPd": result.tables["entities"]}
    return stored.finish(result, findings, **origin)


def run_shard(job: RunningJob) -> dict[str, Any]:
    request = ShardRequest.model_validate(job.request)
    plan = Plan.load(job.shared.read(request.plan))
    stage = _stage(plan) + f", shard {request.shard + 1} of {request.shards}"
    tally = plan.play(request.shard, request.shards, partial(job.progress, stage))
    job.files.write("tally.npz", tally.save())
    return {"scenarios": len(tally.totals)}


def _play(job: RunningJob, shards: int | None, plan: Plan) -> Tally:
    """Share the plan among the workers. They get its arrays, and so never pull the graph."""
    job.progress(_stage(plan))
    if shards is None:
        worth = math.ceil(plan.scenarios * ndtr(plan.copula.thresholds).sum() / DEFAULTS_PER_SHARD)
        shards = min(worth, SHARDS_PER_SLOT * job.cluster.broker.slots(CPU_QUEUE), BLOCKS)
    if shards <= 1:
        return plan.play(progress=partial(job.progress, _stage(plan)))
    # Named by its content, so that a resumed job keeps only the shards of this very plan.
    content = plan.save()
    name = f"{hashlib.sha256(content).hexdigest()}.npz"
    job.shared.replace(name, content)
    requests = [ShardRequest(plan=name, shard=n, shards=shards) for n in range(shards)]
    finished = job.fan_out("scenarios", requests)
    return reduce(Tally.then, (Tally.load(shard.files.read("tally.npz")) for shard in finished))


def _stage(plan: Plan) -> str:
    return "Taking contagion out of the PDs" if plan.key[1] else "Playing scenarios"
