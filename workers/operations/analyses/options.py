"""What a user can say about stored analyses, and about deleting them."""

from typing import Any

from knockon.portfolio.errors import InputError
from knockon.workers.operations.contagion.options import (
    LONGEST_NAME,
    RULE_SETTINGS,
    Keeping,
    check_name,
)
from knockon.workers.operations.options import Options, option

_ANALYSIS = "An analysis's id, or its name for the newest of that name."
ANALYSIS: str = option(..., _ANALYSIS, "analysis")
REASON: str | None = option(None, "Why, for the audit trail.")


class AnalysesOptions(Options, frozen=True):
    """List the stored analyses, newest first."""

    kind: str | None = option(None, "Only these, such as stress.")


class ReopenOptions(Options, frozen=True):
    """Give a stored analysis again, with its tables. Nothing is worked out anew."""

    analysis: str = ANALYSIS


class Marks(Options, frozen=True):
    name: str | None = option(None, "Its name. An empty one removes it.", max_length=LONGEST_NAME)
    pinned: bool | None = option(None, "Keep it from pruning and deletion.", "--pin/--unpin")

    def model_post_init(self, context: Any) -> None:
        if self.name is None and self.pinned is None:
            raise InputError("Give --name, --pin or --unpin.")
        check_name(self.name)


class MarkOptions(Marks, frozen=True):
    """Name or pin an analysis. Either keeps it from being pruned."""

    analysis: str = ANALYSIS


class DeleteAnalysisOptions(Options, frozen=True):
    """Delete an analysis with its findings, unless it is pinned or still needed."""

    analysis: str = option(..., "An analysis's id, or a name that only it has.", "analysis")
    reason: str | None = REASON


class DeleteModelOptions(Options, frozen=True):
    """Delete a model with its scores and files, unless it was ever active or another needs it."""

    model: str = option(..., "A model's id.", "model")
    reason: str | None = REASON


class RerunOptions(Keeping, frozen=True):
    """Run a stored stress test's shock again on the newest data, under another rule or its own."""

    analysis: str = ANALYSIS
    rule: str | None = option(None, "The rule. By default the same, with the same settings.")
    recovery: float | None = option(None, RULE_SETTINGS["recovery"])
    alpha: float | None = option(None, RULE_SETTINGS["alpha"])
    beta: float | None = option(None, RULE_SETTINGS["beta"])
    essential_share: float | None = option(None, RULE_SETTINGS["essential_share"])
    capital_ratio: float | None = option(None, RULE_SETTINGS["capital_ratio"], ge=0, lt=1)


class CompareStressOptions(Options, frozen=True):
    """Compare two stored stress tests: in total, and firm by firm."""

    first: str = option(..., _ANALYSIS, "first")
    second: str = option(..., "The one to compare it with.", "second")


class RetentionOptions(Options, frozen=True):
    """Show for how long the portfolio keeps its analyses."""


class SetRetentionOptions(Options, frozen=True):
    """Say for how long the portfolio keeps its analyses. What is left out stays as it is."""

    days: int | None = option(None, "Keep all that are younger than this.", ge=0, le=36_500)
    newest: int | None = option(None, "Keep so many of each kind, however old.", ge=1, le=10**6)
    prunes: bool | None = option(None, "Whether to prune at all.", "--prune/--no-prune")


class PruneOptions(Options, frozen=True):
    """Delete now all analyses that the retention policy no longer keeps."""

    dry_run: bool = option(False, "Only say which they are.")
