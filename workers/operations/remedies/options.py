"""What each remedy can be asked. A job's request leaves out the shock, which travels as a file."""

from typing import TYPE_CHECKING, Any, Literal

from knockon.workers.operations.contagion.options import AnyRuleOptions, RuleOptions, ShockRow
from knockon.workers.operations.options import SEED, Table, option

if TYPE_CHECKING:
    from knockon.contagion.remedies.mitigation import Mitigation
    from knockon.contagion.remedies.reverse import Direction

SHOCK = "A table of id, or region or industry, with loss, share or fails."


class ReverseOptions(AnyRuleOptions, frozen=True):
    """Find the smallest shock to a firm, sector or region that makes a target fail."""

    target: str = option(..., "The firm that is to fail.", "TARGET")
    firms: tuple[str, ...] = option(
        (), "Strike this firm. By default, all are struck.", "--firm", metavar="ID"
    )
    region: str | None = option(None, "Strike the firms of this region.")
    industry: str | None = option(None, "Strike the firms of this industry.")

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        self.direction()

    def direction(self) -> "Direction":
        from knockon.contagion.remedies.reverse import Direction

        return Direction(self.firms, self.region, self.industry)


class DebtOptions(RuleOptions, frozen=True):
    """For the analyses that need a rule which values debts."""

    def model_post_init(self, context: Any) -> None:
        self.credit_rule()


class SupportRequest(DebtOptions, frozen=True):
    budget: float = option(..., "The most to give in all, in the portfolio's unit.", gt=0)
    protect: Literal["creditors", "network", "lenders"] | None = option(
        None,
        "Whose losses to cut: all creditors', those of the portfolio's firms, or its lenders'.",
        shown_default="creditors; under debtrank, network",
    )


class SupportOptions(SupportRequest, frozen=True):
    """Share a budget among the firms that a shock hits, so that it saves most."""

    shock: Table[ShockRow] = option(..., SHOCK)


class MitigateRequest(DebtOptions, frozen=True):
    lender: str = option(..., "Who is owed.", "LENDER")
    borrower: str = option(..., "Who owes.", "BORROWER")
    share: float = option(1.0, "How much of the exposure is cut or guaranteed.", gt=0, le=1)
    guarantor: str | None = option(
        None, "The firm that guarantees it. Without one, it is cut.", metavar="ID"
    )

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        self.mitigation()

    def mitigation(self) -> "Mitigation":
        from knockon.contagion.remedies.mitigation import Mitigation

        return Mitigation(self.lender, self.borrower, self.share, self.guarantor)


class MitigateOptions(MitigateRequest, frozen=True):
    """Show a stress test before and after one exposure is cut or guaranteed."""

    shock: Table[ShockRow] | None = option(None, f"{SHOCK} By default, the borrower fails.")


class ReconstructRequest(DebtOptions, frozen=True):
    networks: int = option(100, "How many to draw.", ge=20, le=1000)
    loans_per_bank: float | None = option(
        None, "To how many banks each lends, on average.", shown_default="from 2 to 20", ge=1
    )
    seed: int = SEED


class ReconstructOptions(ReconstructRequest, frozen=True):
    """Estimate who lends to whom from interbank totals, and give a stress test as a range."""

    shock: Table[ShockRow] = option(..., SHOCK)
