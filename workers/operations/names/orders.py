"""The orders for matching names and deciding on them."""

from dataclasses import replace

import pandas as pd

from knockon.modelling.files import as_parquet
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.names import deciding, matching
from knockon.workers.operations.names.deciding import DecideRequest
from knockon.workers.operations.names.options import DecideOptions, MatchOptions, UndoAliasOptions
from knockon.workers.operations.options import Options, as_source
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Order


def match(caller: Caller, options: MatchOptions) -> Order:
    tables = {matching.NAMES: options.names, matching.AGAINST: options.against}
    inputs = {
        f"{name}.parquet": as_parquet(matching.read_firms(as_source(table)))
        for name, table in tables.items()
        if table is not None
    }
    return caller.order("match", Options(), QUICK_QUEUE, inputs)


def decide(caller: Caller, options: DecideOptions) -> Order:
    if options.answers is None:
        answers = pd.DataFrame(
            [options.model_dump(include={"name", "id", "decision"})], dtype="str"
        )
    else:
        answers = deciding.read_answers(as_source(options.answers))
    request = DecideRequest(by=caller.by, reason=caller.decision(options.reason).reason)
    return _after_loads(caller, request, {f"{deciding.ANSWERS}.parquet": as_parquet(answers)})


def undo(caller: Caller, options: UndoAliasOptions) -> Order:
    reason = caller.decision(options.reason).reason
    return _after_loads(caller, DecideRequest(by=caller.by, reason=reason, undo=options.name), {})


def _after_loads(caller: Caller, request: DecideRequest, inputs: dict[str, bytes]) -> Order:
    """A portfolio's uploads and decisions take effect in the order in which they were sent."""
    order = caller.order("aliases", request, QUICK_QUEUE, inputs)
    return replace(order, series=f"load {order.portfolio}")
