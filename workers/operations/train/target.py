"""Whether a portfolio's models score firms or transactions. All of them score the same."""

from knockon.evaluation.grades import MASTER_SCALE
from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.models import model_records
from knockon.modelling.catalogue import AUTO, specs
from knockon.modelling.study import FIRMS, TRANSACTIONS
from knockon.portfolio.errors import InputError
from knockon.portfolio.tables import Tables
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.portfolio.timeline.observations import DEFAULT
from knockon.workers.operations.governance.registry import of_transactions
from knockon.workers.operations.train.requests import TrainRequest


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


def for_transactions(request: TrainRequest, reviews_per_day: int | None) -> TrainRequest:
    """Refuses a model or an option that is only for firms."""
    study, model = request.study, request.recipe.model
    if not request.recipe.suits_transactions:
        suited = ", ".join([AUTO, *(name for name, spec in specs().items() if spec.transactions)])
        raise InputError(f"{model} is a model of firms. For transactions, choose from {suited}.")
    for option, given in {
        "--horizon": study.horizon_months != HORIZON_MONTHS,
        "--observed-until": study.observed_until,
        "--scale": request.scale != MASTER_SCALE,
    }.items():
        if given:
            raise InputError(f"{option} applies to firms, and this model scores transactions.")
    study = study.model_copy(update={"transactions": True})
    reviews = reviews_per_day or request.reviews_per_day
    return request.model_copy(update={"study": study, "reviews_per_day": reviews})
