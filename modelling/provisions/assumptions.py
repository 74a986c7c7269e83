"""What stands in for a tape's gaps. Each assumption is named, with the facilities it touches."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from knockon.modelling.provisions.curves import Floats, Rows
from knockon.modelling.provisions.losses import Schedules
from knockon.modelling.provisions.policy import Policy
from knockon.portfolio.exposure import DEFAULT_LGD
from knockon.portfolio.facilities import words

DAYS_A_MONTH = 365.25 / 12


def spelled(texts: Sequence[str | None], codes: NDArray[Any]) -> Any:
    """The text of each code, as a column."""
    return pd.array(pa.array(texts, pa.large_string()).take(codes), dtype="str")


class Assumptions:
    """Counts those that are made, for facilities with this `exposure`."""

    def __init__(self, exposure: Floats) -> None:
        self._texts: dict[str, str] = {}
        self._exposure = exposure
        self._marks = np.zeros(len(exposure), np.uint32)

    def add(self, name: str, where: ArrayLike, assumed: str) -> None:
        where = np.asarray(where)
        if where.any():
            self._marks |= where.astype(np.uint32) << len(self._texts)
            self._texts[name] = assumed

    def waive(self, names: Collection[str], where: NDArray[np.bool_]) -> None:
        """These turn out to play no part for some facilities."""
        bits = sum(1 << bit for bit, name in enumerate(self._texts) if name in names)
        self._marks[where] &= ~np.uint32(bits)

    def made(self) -> list[dict[str, Any]]:
        """With the largest exposure first."""
        codes, marks = pd.factorize(self._marks)
        counts, exposures = np.bincount(codes), np.bincount(codes, self._exposure)
        made: list[dict[str, Any]] = [
            {
                "name": name,
                "facilities": int(counts[has].sum()),
                "exposure": float(exposures[has].sum()),
                "assumed": assumed,
            }
            for bit, (name, assumed) in enumerate(self._texts.items())
            if (has := marks >> bit & 1 == 1).any()
        ]
        return sorted(made, key=lambda each: -each["exposure"])

    def by_facility(self) -> Any:
        """The names of each facility's."""
        codes, marks = pd.factorize(self._marks)
        names = [
            ", ".join(name for bit, name in enumerate(self._texts) if mark >> bit & 1)
            for mark in marks
        ]
        return spelled([name or None for name in names], codes)


def schedules_of(
    rows: pd.DataFrame, firms: Rows, day: pd.Timestamp, policy: Policy, assume: Assumptions
) -> Schedules:
    """The terms of `Facilities.rows`, with their gaps filled."""

    def filled(column: str, value: float, assumed: str, where: ArrayLike = True) -> Floats:
        values = rows[column].to_numpy()
        assume.add(column, np.isnan(values) & where, assumed)
        return np.where(np.isnan(values), value, values)

    drawn = filled("amount", 0, "A loan without an `amount` has nothing drawn.")
    is_loan = (rows["type"] == "lends_to").to_numpy()
    codes, found = pd.factorize(rows["repayment"])
    ways = np.array([*found, policy.repayment])

    def repaid_as(*wanted: str) -> NDArray[np.bool_]:
        return np.isin(ways, wanted)[codes] & (is_loan | (codes >= 0))

    years = _lives(rows["maturity"], is_loan, repaid_as(words.REVOLVING), day, policy, assume)
    rate = filled("rate", policy.rate, f"The effective rate is {_share(policy.rate)} (--rate).")
    assume.add(
        "repayment", is_loan & (codes < 0), f"Repayment is {policy.repayment} (--repayment)."
    )
    assume.add("amortising", repaid_as(words.AMORTISING), "An amortising loan is an annuity.")
    amortises = repaid_as(words.LINEAR, words.ANNUITY, words.AMORTISING)
    how_often = words.FREQUENCIES[policy.payments_a_year][0].replace("_", "-")
    payments = filled(
        "payments_a_year",
        policy.payments_a_year,
        f"Payments are {how_often} (--payments-a-year).",
        amortises | (rate != 0),
    )
    undrawn = filled("undrawn", 0, "Nothing is undrawn.", is_loan)
    assume.add(
        "conversion_factor",
        undrawn > 0,
        f"{_share(policy.conversion_factor)} of what is undrawn is drawn before a default "
        "(--conversion-factor).",
    )
    usual, unstated = (
        DEFAULT_LGD if policy.lgd is None else policy.lgd,
        rows["lgd"].isna().to_numpy(),
    )
    lgd = filled("lgd", usual, f"A default loses {_share(usual)} of what is unsecured (--lgd).")
    collateral = filled("collateral", 0, "There is no collateral.", unstated) * unstated
    secured = min(policy.secured_lgd, usual)
    assume.add(
        "haircut",
        collateral > 0,
        f"Collateral counts less {_share(policy.haircut)} (--haircut), and what it covers loses "
        f"{_share(secured)} (--secured-lgd).",
    )
    return Schedules(
        firm=firms,
        years=years,
        payments_a_year=payments.astype(np.int64),
        rate=rate,
        amortises=amortises,
        is_annuity=repaid_as(words.ANNUITY, words.AMORTISING),
        drawn=drawn,
        to_be_drawn=undrawn * policy.conversion_factor,
        lgd=lgd,
        cover=collateral * (1 - policy.haircut),
        secured_lgd=np.minimum(lgd, secured),
    )


def _lives(
    maturity: pd.Series,
    is_loan: NDArray[np.bool_],
    revolves: NDArray[np.bool_],
    day: pd.Timestamp,
    policy: Policy,
    assume: Assumptions,
) -> Floats:
    years = _years_until(maturity, day)
    unknown, passed, renewed = np.isnan(years), years <= 0, revolves & (years > 0) & (years < 1)
    life = f"A loan without a maturity runs {policy.life_months} more months (--life-months)."
    assume.add("maturity", unknown & is_loan, life)
    assume.add("receivable", unknown & ~is_loan, "A receivable is renewed for 12 months.")
    assume.add("matured", passed, "What is owed past its maturity runs 12 more months.")
    assume.add("revolving", renewed, "A revolving facility that ends sooner runs 12 months.")
    return np.select(
        [unknown & is_loan, unknown | passed | renewed], [policy.life_months / 12, 1.0], years
    )


def _years_until(days: pd.Series, day: pd.Timestamp) -> Floats:
    """By the calendar: from one month's end to another's is whole months."""
    codes, found = pd.factorize(days)
    months = (found.year - day.year) * 12 + (found.month - day.month)
    rest = np.where(found.is_month_end & day.is_month_end, 0, found.day - day.day)
    return np.append((months + rest / DAYS_A_MONTH) / 12, np.nan)[codes]


def _share(value: float) -> str:
    return f"{100 * value:.4g}%"
