"""The thresholds and assumptions that are the lender's to set."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    """`workers.operations.provisions.options` says what each means."""

    stage_2_days: int = 30
    default_days: int = 90
    pd_multiple: float = 3
    low_risk_pd: float = 0.003
    high_risk_pd: float | None = None
    by_facility: bool = False
    cure_months: int = 3
    probation_months: int = 3

    life_months: int = 30
    rate: float = 0
    repayment: str = "bullet"
    payments_a_year: int = 1
    conversion_factor: float = 0.75
    lgd: float | None = None
    haircut: float = 0.3
    secured_lgd: float = 0.1
