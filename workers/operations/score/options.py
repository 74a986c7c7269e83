"""What a user can say about scoring."""

from datetime import date
from typing import Annotated, Any

from pydantic import Field

from knockon.portfolio.errors import InputError
from knockon.workers.operations.options import Options

MOST_ROWS = 1_000

Row = dict[str, str | int | float | bool | None]
Rows = Annotated[list[Row], Field(max_length=MOST_ROWS)]


class Applicant(Options, frozen=True):
    """A new firm, as rows of the input tables. Its statements and events need no `id`."""

    entity: Row = Field(examples=[{"id": "new", "industry": "retail"}])
    statements: Rows = Field([])
    relations: Rows = Field([], description="Between it and entities of the portfolio.")
    events: Rows = Field([])
    model: str | None = Field(None, description="An id or a name. By default, the active one.")
    as_of: date | None = Field(None, description="By default, the day of the portfolio's results.")

    def model_post_init(self, context: Any) -> None:
        if self.entity.get("id") is None:
            raise InputError("The applicant's `entity` needs an `id`.")


class NewTransactions(Options, frozen=True):
    transactions: Rows = Field(min_length=1, description="Rows of the `transactions` table.")
    model: str | None = Field(None, description="An id or a name. By default, the active one.")
