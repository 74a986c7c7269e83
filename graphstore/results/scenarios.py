"""A portfolio's named scenarios: `(:Finding:Scenario {name, definition})`, with JSON inside."""

from datetime import UTC, datetime
from typing import Any

from knockon.graphstore import recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.publication import Publication, publishing
from knockon.modelling.scenarios.scenario import Scenario
from knockon.portfolio.errors import NotFound

_OWN = "MATCH (n:Finding:Scenario {_owner: $owner})"


def save(store: Store, portfolio: Portfolio, scenario: Scenario, by: str) -> bool:
    """True if it takes the place of another of its name. The results of that one stay."""
    with publishing(store, portfolio) as publication:
        replaces = scenario.name in _stored(store, publication.portfolio)
        properties = {
            "name": scenario.name,
            "definition": scenario.model_dump_json(exclude_none=True),
            "saved": datetime.now(UTC).isoformat(timespec="seconds"),
            "by": by,
        }
        publication.create("Finding:Scenario", properties)
        _retire(publication, scenario.name)
    return replaces


def delete(store: Store, portfolio: Portfolio, name: str) -> None:
    with publishing(store, portfolio) as publication:
        _named(_stored(store, publication.portfolio), portfolio, name)
        _retire(publication, name)


def records(store: Store, portfolio: Portfolio) -> dict[str, dict[str, Any]]:
    """By name: each `scenario`, when it was `saved`, and `by` whom."""
    return recovery.consistently(store, portfolio.name, lambda head: _stored(store, head))


def record(store: Store, portfolio: Portfolio, name: str) -> dict[str, Any]:
    return _named(records(store, portfolio), portfolio, name)


def stored_scenario(store: Store, portfolio: Portfolio, name: str) -> Scenario:
    return record(store, portfolio, name)["scenario"]


def _stored(store: Store, portfolio: Portfolio) -> dict[str, dict[str, Any]]:
    found = store.run(
        f"MATCH (p:KnockonPortfolio {{owner: $owner}}) {_OWN} WHERE n._since <= p.publications "
        "RETURN n.name, n.definition, n.saved, n.by ORDER BY n.name, n._since",
        owner=portfolio.owner,
    )
    return {
        name: {"scenario": Scenario.model_validate_json(definition), "saved": saved, "by": by}
        for name, definition, saved, by in found
    }


def _named(stored: dict[str, dict[str, Any]], portfolio: Portfolio, name: str) -> dict[str, Any]:
    if name not in stored:
        others = f"It has: {', '.join(stored)}." if stored else "It has none yet."
        raise NotFound(
            f"{portfolio.name} has no scenario {name!r}. {others} Store one with "
            "`knockon scenarios save NAME FILE`."
        )
    return stored[name]


def _retire(publication: Publication, name: str) -> None:
    publication.in_the_switch.append(
        lambda: publication.writer.run(
            f"{_OWN} WHERE n.name = $name AND n._since < $number DELETE n",
            name=name,
            number=publication.number,
        )
    )
