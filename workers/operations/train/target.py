"""Whether a portfolio's models score firms or transactions. All of them score the same."""

from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.models import model_records
from knockon.portfolio.errors import InputError
from knockon.portfolio.tables import Tables
from knockon.portfolio.timeline.observations import DEFAULT
from knockon.workers.operations.governance.registry import of_transactions

FIRMS, TRANSACTIONS = "firms", "transactions"


def labelled_in(tables: Tables) -> list[str]:
    """What has outcomes to learn from, in order of precedence."""
    return _labelled(tables, tables.transactions["label"].notna().any())


def labelled_in_store(store: Store, portfolio: Portfolio) -> list[str]:
    if "label" not in portfolios.revision(store, portfolio).filled["transactions"]:
        return [FIRMS]
    return _labelled(pull(store, portfolio.name, tables=["labels", "events"]), True)


def _labelled(tables: Tables, transactions: bool) -> list[str]:
    firms = len(tables.labels) or (tables.events["type"] == DEFAULT).any()
    return [FIRMS] * bool(firms or not transactions) + [TRANSACTIONS] * bool(transactions)


def target_of(
    store: Store, portfolio: Portfolio | None, labelled: list[str], wanted: str | None = None
) -> str:
    """What was asked for, else what the portfolio's models score, else the first with labels."""
    records = model_records(store, portfolio) if portfolio else []
    if not portfolio or not records:
        return wanted or labelled[0]
    settled = TRANSACTIONS if of_transactions(records[0]) else FIRMS
    target = wanted or (settled if settled in labelled else labelled[0])
    if target != settled:
        raise InputError(
            f"The models of {portfolio.name} score {settled}, not {target}, and all of a "
            f"portfolio's models score the same. Say --target {settled}, or load the data under "
            "another name with --portfolio."
        )
    return target
