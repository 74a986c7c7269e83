"""What a user can say in governing models and grades."""

from typing import Any

from knockon.portfolio.errors import InputError
from knockon.workers.operations.options import DEVICE, FIRM, MODEL, Options, option


class DecisionOptions(Options, frozen=True):
    reason: str | None = option(None, "Why, for the audit trail.")
    device: str = DEVICE


class RollbackOptions(DecisionOptions, frozen=True):
    """Go back to the model that was active before this one."""

    to: str | None = option(
        None, "The id of that model. If it is another by now, nothing changes.", metavar="MODEL"
    )


class PromoteOptions(DecisionOptions, frozen=True):
    """Score the portfolio with a model, and make it the active one."""

    model: str = MODEL


class VerifyOptions(Options, frozen=True):
    """Check that a model still gives its original scores from the data that it was trained on."""

    model: str = MODEL
    device: str = DEVICE


class CompareOptions(Options, frozen=True):
    """Compare two models on the test rows that they share, and on today's grades."""

    first: str = option(..., "A model's id, or its name for the newest of that name.", "first")
    second: str = option(..., "The model to compare it with.", "second")


class OverrideOptions(Options, frozen=True):
    """Set a firm's final grade, until the override is withdrawn."""

    firm: str = FIRM
    reason: str = option(..., "Why, for the audit trail.")
    grade: str | None = option(None, "The grade that it should have.")
    withdraw: bool = option(False, "Give the grade back to the model.")

    def model_post_init(self, context: Any) -> None:
        if self.withdraw == (self.grade is not None):
            raise InputError("Give either --grade or --withdraw.")
        if not self.reason.strip():
            raise InputError("An override needs a reason.")
