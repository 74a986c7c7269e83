"""The order that runs a scenario."""

from knockon.graphstore.results.scenarios import stored_scenario
from knockon.portfolio.errors import InputError
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.governance.registry import of_transactions
from knockon.workers.operations.scenarios.options import RunScenarioOptions
from knockon.workers.runtime.cluster import Order

DEFINITION = "scenario.json"


def run(caller: Caller, options: RunScenarioOptions) -> Order:
    """The job takes the scenario along, so that replacing it meanwhile changes nothing."""
    scenario = stored_scenario(caller.cluster.store, caller.portfolio, options.name)
    record = caller.record(options.model)
    if of_transactions(record):
        raise InputError(f"{record['model_id']} scores transactions. A scenario moves firms' PDs.")
    request = options.model_copy(update={"model": record["model_id"]})
    queue = caller.queue_for([record["model"]], options.device)
    return caller.order(
        "scenario", request, queue, {DEFINITION: scenario.model_dump_json().encode()}
    )
