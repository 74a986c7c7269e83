"""The order that runs a stored stress test again."""

from knockon.contagion import shocks
from knockon.contagion.rules import setting_names
from knockon.graphstore.portfolios import money_unit
from knockon.modelling.files import as_parquet
from knockon.portfolio.errors import InputError
from knockon.workers.operations.analyses.options import RerunOptions
from knockon.workers.operations.analyses.reading import Reopened
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.contagion.options import SHOCK_TABLE, StressRequest
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Order


def rerun(caller: Caller, options: RerunOptions) -> Order:
    cluster = caller.cluster
    earlier = Reopened.of(cluster.store, cluster.files, caller.name, options.analysis)
    id, asked = earlier.require_stress_test().analysis.id, earlier.request
    if asked is None or not earlier.is_whole:
        raise InputError(f"The shock of {id} was not stored. Give it to `knockon stress` again.")
    shock = earlier.table(SHOCK_TABLE)[list(shocks.COLUMNS)]
    then, now = earlier.analysis.unit, money_unit(cluster.store, caller.name).label
    if then not in (None, now) and shock["loss"].notna().any():
        raise InputError(
            f"The shock of {id} is in {then}, and the portfolio no longer is. Give it to "
            "`knockon stress` again."
        )
    carried = ["rule", "as_of", "textbook", "capital_ratio"]
    if options.rule in (None, asked["rule"]):
        carried += setting_names(asked["rule"])
    changed = options.model_dump(exclude={"analysis"}, exclude_none=True)
    request = StressRequest.of(**{key: asked.get(key) for key in carried} | changed)
    return caller.order("stress", request, QUICK_QUEUE, {"shock.parquet": as_parquet(shock)})
