"""Saving, listing, showing and deleting scenarios. None of these needs a worker."""

from typing import Any

from knockon.graphstore.connection import Store
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import find, money_unit
from knockon.graphstore.results import scenarios
from knockon.modelling.scenarios.accounts import RULES
from knockon.portfolio.files import ReadOptions
from knockon.workers.operations.options import as_source
from knockon.workers.operations.scenarios.options import SaveScenarioOptions

LISTED = ["name", "changes", "failing", "years", "saved", "by"]
_NO_OPTIONS = ReadOptions()


def save(
    store: Store,
    name: str | None,
    options: SaveScenarioOptions,
    by: str,
    reading: ReadOptions = _NO_OPTIONS,
) -> dict[str, Any]:
    """The scenario as `shown`, and whether it `replaced` another."""
    from knockon.modelling.scenarios import reach
    from knockon.modelling.scenarios.table import read_scenario

    portfolio = find(store, name)
    source = None if options.rows is None else as_source(options.rows)
    scenario = read_scenario(options.name, source, reading, money_unit(store, portfolio.name))
    if scenario.moves_accounts:
        reach.check(scenario, pull(store, portfolio.name, tables=["entities"]))
    replaced = scenarios.save(store, portfolio, scenario, by)
    return shown(store, portfolio.name, scenario.name) | {"replaced": replaced}


def listed(store: Store, name: str | None) -> list[dict[str, Any]]:
    return [_brief(each) for each in scenarios.records(store, find(store, name)).values()]


def shown(store: Store, name: str | None, scenario: str) -> dict[str, Any]:
    """What `listed` has, with the `rows` of its table and the rules of its `accounting`."""
    record = scenarios.record(store, find(store, name), scenario)
    rules = list(RULES) if record["scenario"].moves_accounts else []
    return _brief(record) | {"rows": record["scenario"].rows(), "accounting": rules}


def delete(store: Store, name: str | None, scenario: str) -> dict[str, Any]:
    scenarios.delete(store, find(store, name), scenario)
    return {"deleted": scenario}


def _brief(record: dict[str, Any]) -> dict[str, Any]:
    scenario = record["scenario"]
    counts = map(len, (scenario.changes, scenario.failing, scenario.factors))
    return dict(zip(LISTED, (scenario.name, *counts, record["saved"], record["by"]), strict=True))
