"""What a user can say about names."""

from typing import Any, Literal

from pydantic import Field

from knockon.portfolio.errors import InputError
from knockon.workers.operations.options import Options, Table, option

Decision = Literal["match", "review", "new"]
REASON: str | None = option(None, "Why, for the audit trail.")


class NamedFirm(Options, frozen=True):
    name: str | None = None
    id: str | None = None
    country: str | None = None
    lei: str | None = None
    cik: str | None = None
    registration_number: str | None = None
    tax_number: str | None = None


class MatchOptions(Options, frozen=True):
    """Give each name its firm's id, a score, and a decision: match, review or new."""

    names: Table[NamedFirm] = option(
        ..., "A table with a `name`, and any identifiers and `country`.", "FILE"
    )
    against: Table[NamedFirm] | None = option(
        None, "A table of firms to look in, instead of the portfolio.", metavar="FILE"
    )


class AliasesOptions(Options, frozen=True):
    """List the names that were matched, rejected, or left as close calls."""

    decision: Decision | None = option(None, "Only those with this decision.")


class Answer(Options, frozen=True):
    name: str
    decision: Decision
    id: str | None = Field(None, description="By default, the close call's best candidate.")


class DecideOptions(Options, frozen=True):
    """Say which firm a name is, and merge what is stored under it, or say that it is its own."""

    answers: Table[Answer] | None = option(
        None, "A review file, with match or new as each `decision`.", "[FILE]"
    )
    name: str | None = option(None, "One name, instead of a file.")
    decision: Literal["match", "new"] | None = option(None, "What that name is.")
    id: str | None = option(None, "Its firm. By default, the close call's best candidate.")
    reason: str | None = REASON

    def model_post_init(self, context: Any) -> None:
        one = (self.name, self.decision)
        if any((*one, self.id)) if self.answers is not None else not all(one):
            raise InputError("Give either a review file, or --name with --decision.")


class UndoAliasOptions(Options, frozen=True):
    """Make a close call again of a name that was matched or rejected."""

    name: str = option(..., "The name.", "NAME")
    reason: str | None = REASON
