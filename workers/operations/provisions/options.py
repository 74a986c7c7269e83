"""What a run of provisions can be asked. Options that cannot be met raise `InputError`."""

import math
from dataclasses import fields
from datetime import date
from functools import partial
from typing import Any, Literal

from knockon.modelling.provisions.policy import Policy
from knockon.portfolio.errors import InputError
from knockon.portfolio.facilities.words import FREQUENCIES
from knockon.workers.operations.options import Options, Table, option

Way = Literal["bullet", "linear", "annuity", "revolving"]
Written = Literal["percent", "fractions"]

_staging = partial(option, panel="Staging")
_assumed = partial(option, panel="Where the tape does not say")
_tape = partial(option, panel="Reading the tape")
_SHARE: dict[str, Any] = {"ge": 0, "le": 1}
_MONTHS: dict[str, Any] = {"ge": 0, "le": 1200}


class ProvisionsRequest(Options, frozen=True):
    """What the job is asked. Any table of PDs travels as a file."""

    as_of: date | None = option(None, "The reporting date.", shown_default="the portfolio's day")
    lender: str | None = option(None, "Only what is owed to this firm.", metavar="ID")
    scenarios: dict[str, float] = option(
        {},
        "A stored scenario and its weight. `base` is the PDs as they are.",
        "--scenario",
        metavar="NAME=WEIGHT",
    )
    since: str | None = option(
        None,
        "The stored run to start from, or `none`.",
        metavar="ID",
        shown_default="the last of an earlier day or revision",
    )
    trial: bool = option(False, "Store it as a trial, from which no later run starts.")

    stage_2_days: int = _staging(Policy.stage_2_days, "Stage 2 beyond so many days past due.", ge=0)
    default_days: int = _staging(Policy.default_days, "Stage 3 from so many days past due.", ge=1)
    pd_multiple: float = _staging(
        Policy.pd_multiple, "Stage 2 from this multiple of the PD at origination.", gt=1
    )
    low_risk_pd: float = _staging(
        Policy.low_risk_pd, "Under this 12-month PD, no multiple counts.", **_SHARE
    )
    high_risk_pd: float | None = _staging(None, "Stage 2 from this 12-month PD.", gt=0, le=1)
    by_facility: bool = _staging(False, "Days past due put no other facility in stage 3.")
    cure_months: int = _staging(
        Policy.cure_months, "How long stage 3 lasts once its cause is gone.", **_MONTHS
    )
    probation_months: int = _staging(Policy.probation_months, "The same for stage 2.", **_MONTHS)

    life_months: int = _assumed(Policy.life_months, "The remaining life.", ge=1, le=1200)
    rate: float = _assumed(Policy.rate, "The effective yearly rate: 0.05 for 5%.", ge=0, lt=1)
    repayment: Way = _assumed(Policy.repayment, "The way of repayment.")
    payments_a_year: int = _assumed(Policy.payments_a_year, "1, 2, 4 or 12.")
    conversion_factor: float = _assumed(
        Policy.conversion_factor,
        "The share of what is undrawn that a default finds drawn.",
        **_SHARE,
    )
    lgd: float | None = _assumed(
        None, "The share of what is unsecured that is lost.", shown_default="0.45", **_SHARE
    )
    haircut: float = _assumed(Policy.haircut, "The share taken off collateral.", **_SHARE)
    secured_lgd: float = _assumed(
        Policy.secured_lgd, "The share of what collateral covers that is lost.", **_SHARE
    )

    rates_in: Written | None = _tape(None, "How rates are written, if that is in doubt.")
    origination_pds_in: Written | None = _tape(None, "The same for PDs at origination.")
    repaid_as: dict[str, Way] = _tape(
        {}, "What a word for a way of repayment means.", "--repaid-as", metavar="WORD=WAY"
    )
    ignore: tuple[str, ...] = _tape((), "Do without this column.", metavar="COLUMN")

    def model_post_init(self, context: Any) -> None:
        if self.payments_a_year not in FREQUENCIES:
            raise InputError(f"--payments-a-year is 1, 2, 4 or 12, not {self.payments_a_year}.")
        if self.stage_2_days >= self.default_days:
            raise InputError("--stage-2-days must be fewer than --default-days.")
        weights = self.scenarios.values()
        if any(weight < 0 for weight in weights):
            raise InputError("A scenario's weight cannot be negative.")
        if weights and not any(math.isclose(sum(weights), w, rel_tol=2e-3) for w in (1, 100)):
            raise InputError(
                f"The scenarios' weights add up to {sum(weights):g}. Make that 1, or 100. To give "
                "the rest to the PDs as they are, add --scenario base=WEIGHT."
            )

    def weights(self) -> dict[str, float]:
        """They add up to 1, even where thirds were rounded."""
        total = sum(self.scenarios.values())
        return {name: weight / total for name, weight in self.scenarios.items()}

    def policy(self) -> Policy:
        return Policy(**self.model_dump(include={field.name for field in fields(Policy)}))


class CurveRow(Options, frozen=True):
    """A firm's PD within one year, two and three. With an `as_of`, as it was on that day."""

    id: str
    pd: float | None
    pd_2y: float | None = None
    pd_3y: float | None = None
    as_of: date | None = None


class ProvisionsOptions(ProvisionsRequest, frozen=True):
    """Give each facility its IFRS 9 stage and expected loss, and explain how they have moved."""

    pds: Table[CurveRow] | None = option(
        None, "A table of id and 12-month pd. By default, the stored PDs.", "--pd"
    )
