"""What the job that trains on transactions is asked to do, and what it refuses."""

from typing import Any

from knockon.evaluation.grades import MASTER_SCALE
from knockon.modelling.catalogue import AUTO, spec_of, specs
from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.workers.operations.train.requests import TrainRequest

REVIEWS_PER_DAY = 100


class TransactionsRequest(TrainRequest):
    reviews_per_day: int = REVIEWS_PER_DAY


def suits_transactions(model: str) -> bool:
    return model == AUTO or spec_of(model).transactions


def for_transactions(request: TrainRequest, reviews_per_day: int | None) -> TransactionsRequest:
    study, model = request.study, request.recipe.model
    if not suits_transactions(model):
        suited = ", ".join(filter(suits_transactions, [AUTO, *specs()]))
        raise InputError(f"{model} is a model of firms. For transactions, choose from {suited}.")
    for option, given in {
        "--horizon": study.horizon_months != HORIZON_MONTHS,
        "--observed-until": study.observed_until,
        "--scale": request.scale != MASTER_SCALE,
    }.items():
        if given:
            raise InputError(f"{option} applies to firms, and this model scores transactions.")
    fields: dict[str, Any] = dict(request) | {
        "study": study.model_copy(update={"transactions": True})
    }
    return TransactionsRequest(**fields, reviews_per_day=reviews_per_day or REVIEWS_PER_DAY)
