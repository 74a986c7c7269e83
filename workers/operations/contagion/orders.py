"""The orders for the five analyses. Each stores its findings, and gives its tables."""

from knockon.contagion.result import Result
from knockon.graphstore.portfolios import money_unit
from knockon.modelling.files import as_parquet
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.contagion.options import (
    GroupsOptions,
    PathsOptions,
    PdRow,
    ShockRow,
    SimulateOptions,
    SimulateRequest,
    StressOptions,
    StressRequest,
    SystemicOptions,
    SystemicRequest,
)
from knockon.workers.operations.options import as_source
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Finished, Order


def paths(caller: Caller, options: PathsOptions) -> Order:
    return caller.order("paths", options, QUICK_QUEUE)


def trace(caller: Caller, options: PathsOptions) -> Order:
    """The same paths, but nothing is stored."""
    return caller.order("trace", options, QUICK_QUEUE)


def groups(caller: Caller, options: GroupsOptions) -> Order:
    return caller.order("groups", options, QUICK_QUEUE)


def shock_file(caller: Caller, shock: list[ShockRow]) -> dict[str, bytes]:
    """The shock as a job's input, in the portfolio's unit."""
    from knockon.workers.operations.contagion.inputs import read_shock

    unit = money_unit(caller.cluster.store, caller.name)
    return {"shock.parquet": as_parquet(read_shock(as_source(shock), unit=unit))}


def stress(caller: Caller, options: StressOptions) -> Order:
    request = StressRequest(**options.model_dump(exclude={"shock"}))
    return caller.order("stress", request, QUICK_QUEUE, shock_file(caller, options.shock))


def systemic(caller: Caller, options: SystemicOptions) -> Order:
    request = SystemicRequest(**options.model_dump(exclude={"pds"}))
    return caller.order("systemic", request, inputs=_pds_file(options.pds))


def simulate(caller: Caller, options: SimulateOptions) -> Order:
    request = SimulateRequest(**options.model_dump(exclude={"pds"}))
    return caller.order("simulate", request, inputs=_pds_file(options.pds))


def _pds_file(pds: list[PdRow] | None) -> dict[str, bytes]:
    from knockon.workers.operations.contagion.inputs import read_pds

    return {} if pds is None else {"pds.parquet": as_parquet(read_pds(as_source(pds)))}


def result_of(job: Finished) -> Result:
    return Result({key: job.table(key) for key in job.result["tables"]}, job.result["summary"])
