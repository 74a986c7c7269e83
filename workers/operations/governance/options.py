"""What a user can say in governing models and grades."""

from typing import Any, Literal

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


class RequireApprovalOptions(Options, frozen=True):
    """Have a second person approve the portfolio's promotions, rollbacks and overrides."""

    off: bool = option(False, "Stop requiring that.", "--off")
    reason: str | None = option(None, "Why, for the audit trail.")


class ProposeOptions(Options, frozen=True):
    """Propose a promotion, a rollback or an override, for another person to accept."""

    reason: str = option(..., "Why, for the approver and the audit trail.")
    promote: str | None = option(None, "Make this model the active one.", metavar="MODEL")
    rollback: bool = option(False, "Go back to the model that was active before.", "--rollback")
    override: str | None = option(None, "Change this firm's final grade.", metavar="ID")
    grade: str | None = option(None, "The grade that the firm should have.")
    withdraw: bool = option(False, "Give the firm's grade back to the model.", "--withdraw")

    def model_post_init(self, context: Any) -> None:
        if sum(map(bool, (self.promote, self.rollback, self.override))) != 1:
            raise InputError("Give one of --promote, --rollback and --override.")
        if not self.override and (self.grade or self.withdraw):
            raise InputError("--grade and --withdraw belong to --override.")
        if not self.reason.strip():
            raise InputError("A proposal needs a reason.")


class ProposalsOptions(Options, frozen=True):
    """List the proposed promotions, rollbacks and overrides, newest first."""

    state: Literal["open", "accepted", "rejected", "withdrawn", "lapsed"] | None = option(
        None, "Only those in this state."
    )


PROPOSAL: int = option(..., "The proposal's number.", "proposal", ge=1)


class Rejection(Options, frozen=True):
    reason: str | None = option(None, "Why, for the audit trail.")


class Acceptance(Rejection, frozen=True):
    device: str = DEVICE


class RejectOptions(Rejection, frozen=True):
    """Reject another person's proposal, or withdraw your own."""

    proposal: int = PROPOSAL


class AcceptOptions(Acceptance, frozen=True):
    """Accept another person's proposal, and carry it out."""

    proposal: int = PROPOSAL
