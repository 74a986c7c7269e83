"""The orders for the four analyses. Each stores its findings, and gives its tables."""

from knockon.workers.operations.caller import Caller
from knockon.workers.operations.contagion.orders import shock_file
from knockon.workers.operations.remedies.options import (
    MitigateOptions,
    MitigateRequest,
    ReconstructOptions,
    ReconstructRequest,
    ReverseOptions,
    SupportOptions,
    SupportRequest,
)
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Order


def reverse(caller: Caller, options: ReverseOptions) -> Order:
    return caller.order("reverse", options)


def support(caller: Caller, options: SupportOptions) -> Order:
    request = SupportRequest(**options.model_dump(exclude={"shock"}))
    return caller.order("support", request, inputs=shock_file(caller, options.shock))


def mitigate(caller: Caller, options: MitigateOptions) -> Order:
    request = MitigateRequest(**options.model_dump(exclude={"shock"}))
    inputs = None if options.shock is None else shock_file(caller, options.shock)
    return caller.order("mitigate", request, QUICK_QUEUE, inputs)


def reconstruct(caller: Caller, options: ReconstructOptions) -> Order:
    request = ReconstructRequest(**options.model_dump(exclude={"shock"}))
    return caller.order("reconstruct", request, inputs=shock_file(caller, options.shock))
