"""What a user can say about scoring."""

from datetime import date
from typing import Annotated, Any

from pydantic import Field

from knockon.portfolio.errors import InputError
from knockon.workers.catalogue import MOST_PARTITIONS
from knockon.workers.operations.options import (
    AS_OF,
    DEVICE,
    MODEL_OR_ACTIVE,
    Options,
    Subgraph,
    option,
)

MOST_ROWS = 1_000

Row = dict[str, str | int | float | bool | None]
Rows = Annotated[list[Row], Field(max_length=MOST_ROWS)]


class ScoreOptions(Subgraph, frozen=True):
    """Score the portfolio as it is now with a saved model, and list the firms to watch."""

    model: str | None = MODEL_OR_ACTIVE
    as_of: date | None = AS_OF
    full: bool = option(False, "Work every score out anew, not only those that a change reaches.")
    partitions: int | None = option(
        None, "Jobs to share the work. The result is the same.", ge=1, le=MOST_PARTITIONS
    )
    device: str = DEVICE


class Applicant(Options, frozen=True):
    """Score and explain a new firm with its relations. It is not added to the portfolio."""

    entity: Row = option(
        ..., "Its row of the `entities` table.", examples=[{"id": "new", "industry": "retail"}]
    )
    statements: Rows = option([], "Its statements, which need no `id`.")
    relations: Rows = option([], "Between it and entities of the portfolio.")
    events: Rows = option([], "Its events, which need no `id`.")
    model: str | None = MODEL_OR_ACTIVE
    as_of: date | None = option(None, "By default, the day of the portfolio's results.")

    def model_post_init(self, context: Any) -> None:
        if self.entity.get("id") is None:
            raise InputError("The applicant's `entity` needs an `id`.")


class NewTransactions(Options, frozen=True):
    """Score new transactions against their firms' history. They are not added to it."""

    transactions: Rows = option(..., "Rows of the `transactions` table.", min_length=1)
    model: str | None = MODEL_OR_ACTIVE
