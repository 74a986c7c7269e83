"""A stored revision as a network, and as routes. A process keeps the last few of each."""

from collections.abc import Callable

import pandas as pd

from knockon.contagion.network import Network
from knockon.contagion.paths import Finder
from knockon.contagion.roster import Roster
from knockon.contagion.routes import Routes
from knockon.graphstore.cache.files import Arrays
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.cached import Facts
from knockon.graphstore.facts.memo import Memo
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.scores import pds_key, stored_pds
from knockon.workers.operations.contagion.options import PathsOptions

TABLES = ("entities", "statements", "relations", "events", "labels")

_networks: Memo[Network] = Memo(1)
_finders: Memo[Finder] = Memo(4)


def network_of(facts: Facts, as_of: pd.Timestamp | None) -> Network:
    return _networks.get(facts, str(as_of), lambda: Network.of(facts.snapshot(TABLES), as_of))


def finder_of(
    store: Store, facts: Facts, request: PathsOptions, progress: Callable[[str], None]
) -> Finder:
    """The routes are in the machine's cache, so that a process holds little beside the PDs."""
    as_of = None if request.as_of is None else pd.Timestamp(request.as_of)
    name = f"routes {as_of} {request.textbook} {request.assumed_strength}"

    def lay_routes() -> Arrays:
        progress("Pulling the graph from Neo4j")
        network = Network.of(facts.snapshot(TABLES), as_of, textbook=request.textbook)
        return Routes.of(network, request.assumed_strength).arrays()

    def build() -> Finder:
        facts.check(*TABLES)
        routes = Routes.from_arrays(facts.derived(name, lay_routes))
        pds = pds_of(routes, store, facts.portfolio, as_of)
        return Finder(routes, None if pds is None else routes.in_use(pds))

    # `scorings` keeps PDs that were switched during the building from staying under the old key.
    head = facts.portfolio
    return _finders.get(facts, f"{name} {pds_key(store, head)} {head.scorings}", build)


def pds_of(
    roster: Roster, store: Store, portfolio: Portfolio, as_of: pd.Timestamp | None
) -> pd.Series | None:
    """The active model's newest PDs as of that day, if it had given any by then."""
    pds = stored_pds(store, portfolio.name, as_of)
    pds = pds[roster.ids.get_indexer(pds.index) >= 0]
    return pds if len(pds) else None
