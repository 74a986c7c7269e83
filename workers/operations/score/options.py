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
    """Scores as of a chosen day are not stored."""

    model: str | None = MODEL_OR_ACTIVE
    as_of: date | None = AS_OF
    partitions: int | None = option(
        None, "Jobs to share the work. The result is the same.", ge=1, le=MOST_PARTITIONS
    )
    device: str = DEVICE


class Applicant(Options, frozen=True):
    """A new firm, as rows of the input tables. Its statements and events need no `id`."""

    entity: Row = option(..., "Its own row.", examples=[{"id": "new", "industry": "retail"}])
    statements: Rows = option([], "Its statements.")
    relations: Rows = option([], "Between it and entities of the portfolio.")
    events: Rows = option([], "Its events.")
    model: str | None = MODEL_OR_ACTIVE
    as_of: date | None = option(None, "By default, the day of the portfolio's results.")

    def model_post_init(self, context: Any) -> None:
        if self.entity.get("id") is None:
            raise InputError("The applicant's `entity` needs an `id`.")


class NewTransactions(Options, frozen=True):
    transactions: Rows = option(..., "Rows of the `transactions` table.", min_length=1)
    model: str | None = MODEL_OR_ACTIVE
