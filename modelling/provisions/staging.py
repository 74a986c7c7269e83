"""IFRS 9 stages, each with its reason: the first rule that holds."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.modelling.provisions.assumptions import Assumptions, spelled
from knockon.modelling.provisions.curves import Floats, History, Rows, yearly_pd
from knockon.modelling.provisions.policy import Policy
from knockon.portfolio.standing import CURED, DEFAULT

ORIGINS = (None, "column", "weighted score", "score history", "earliest score", "first provision")
"""Where an origination PD comes from. Only the `score history` has a whole curve."""
_COLUMN, _WEIGHTED, _HISTORY, _EARLIEST, _FIRST = range(1, len(ORIGINS))
_ROUNDING = 1e-9


class Risk(NamedTuple):
    """Each facility's PD now, and what was expected at origination for the same span."""

    now: Floats
    then: Floats
    origination_pd: Floats
    origin: NDArray[np.int64]

    @property
    def ratio(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.now == 0, 0, self.now / self.then)


def risk_of(
    rows: pd.DataFrame,
    firms: Rows,
    history: History,
    pds: Floats,
    lifetime_pds: Floats,
    years: Floats,
    earlier: pd.DataFrame,
    is_new: NDArray[np.bool_],
    assume: Assumptions,
) -> Risk:
    """With a curve from origination, both PDs are yearly ones over the remaining `years`.

    Otherwise they are 12-month PDs. `earlier` has the origination PD that an earlier run took.
    A facility that `is_new` was granted under today's scenarios, so they are no rise in its risk.
    """
    start, newest, stated = rows["start"].to_numpy(), history.newest(firms), rows["origination_pd"]
    at_start, earliest = history.on(firms, start), history.earliest(firms)
    first_seen, unweighted = earlier["origination_pd"].to_numpy(), history.hazards[newest, 0]
    lift = pds / np.where(unweighted > 0, unweighted, np.nan)
    granted = history.hazards[np.where(at_start < 0, newest, at_start), 0]
    weighted = np.where(
        is_new & (np.abs(lift - 1) > _ROUNDING), (granted * lift).clip(max=1), np.nan
    )
    was_weighted = (earlier["origination_pd_from"] == ORIGINS[_WEIGHTED]).to_numpy()
    candidates = {
        _COLUMN: stated.to_numpy(),
        _WEIGHTED: np.where(was_weighted, first_seen, weighted),
        _HISTORY: history.hazards[at_start, 0],
        _EARLIEST: np.where(np.isnat(start), np.nan, history.hazards[earliest, 0]),
        _FIRST: np.where(np.isnan(first_seen), unweighted, first_seen),
    }
    known = [~np.isnan(values) for values in candidates.values()]
    origin = np.select(known, list(candidates), 0)
    origination_pd = np.select(known, list(candidates.values()), np.nan)
    now, then, rated = pds.copy(), origination_pd.copy(), ~np.isnan(pds)
    own = np.flatnonzero((origin == _HISTORY) & rated)
    elapsed = history.years_between(at_start[own], newest[own])
    then[own] = yearly_pd(history.hazards[at_start[own]], elapsed, years[own])
    now[own] = 1 - (1 - lifetime_pds[own]) ** (1 / years[own])
    for name, code, assumed in (
        ("weighted_score", _WEIGHTED, "the borrower's PD then, under the scenarios of that period"),
        ("score_history", _HISTORY, "that of the borrower's score on the day of the `start`"),
        ("earliest_score", _EARLIEST, "that of the borrower's earliest score, after the `start`"),
        (
            "first_provision",
            _FIRST,
            "the borrower's PD, before scenarios, in the facility's first run",
        ),
    ):
        assume.add(name, (origin == code) & rated, f"The PD at origination is {assumed}.")
    return Risk(now, then, origination_pd, origin)


def stages_of(
    rows: pd.DataFrame,
    firms: Rows,
    standings: pd.Series,
    pds: Floats,
    risk: Risk,
    before: pd.DataFrame,
    day: pd.Timestamp,
    policy: Policy,
) -> pd.DataFrame:
    """`stage`, which is 0 for none; `reason`; and `clear_since`, for one that is held back.

    `before` has each facility's `stage`, `standing` and `clear_since` on an earlier day.
    """
    late, rated = rows["days_past_due"].to_numpy(), ~np.isnan(pds)
    overdue = late >= policy.default_days
    risen = risk.ratio >= policy.pd_multiple - _ROUNDING
    high, low = policy.high_risk_pd or np.inf, policy.low_risk_pd
    multiple = f"{policy.pd_multiple:g} times that at origination"
    days = f"{policy.default_days} days or more past due"
    impaired = {
        "The borrower is in default": (standings == DEFAULT).to_numpy(),
        days: overdue,
        f"Another facility of the borrower is {days}": _beside(overdue, rows, firms, policy),
    }
    deteriorated = {
        f"More than {policy.stage_2_days} days past due": late > policy.stage_2_days,
        "Forborne": rows["forborne"].to_numpy() == 1,
        "On the watch list": rows["watch_list"].to_numpy() == 1,
        f"The PD is at least {multiple}": risen & (pds >= low),
        f"The PD is {100 * high:g}% or more": pds >= high,
    }
    # A borrower's own cure has been waited for already.
    was_cured = ((before["standing"] == DEFAULT) & (standings == CURED).to_numpy()).to_numpy()
    was, since = before["stage"].to_numpy(), before["clear_since"].fillna(day)
    curing = (was == 3) & ~was_cured & _within(since, policy.cure_months, day)
    since = since.mask((was == 3) & ~curing, day)
    on_probation = (was >= 2) & _within(since, policy.probation_months, day)
    held = [
        (3, f"Out of default for less than {policy.cure_months} months", curing),
        (2, f"On probation for {policy.probation_months} months", on_probation),
    ]
    rules = [
        *((3, *rule) for rule in impaired.items()),
        held[0],
        *((2, *rule) for rule in deteriorated.items()),
        held[1],
        (1, f"Low risk: the PD has risen, but is under {100 * low:g}%", risen),
        (1, f"The PD is less than {multiple}", rated),
        (0, "The borrower has no PD", ~rated),
    ]
    stages, reasons, conditions = zip(*rules, strict=True)
    rule = np.select(conditions, range(len(rules)))
    is_held = np.isin(rule, [reasons.index(reason) for _, reason, _ in held])
    return pd.DataFrame(
        {
            "stage": np.array(stages, np.int8)[rule],
            "reason": spelled(reasons, rule),
            "clear_since": since.where(is_held).astype("datetime64[s]"),
        }
    )


def _within(since: pd.Series, months: int, day: pd.Timestamp) -> NDArray[np.bool_]:
    codes, days = pd.factorize(since)
    return np.asarray(days + pd.DateOffset(months=months) > day)[codes]


def _beside(
    overdue: NDArray[np.bool_], rows: pd.DataFrame, firms: Rows, policy: Policy
) -> NDArray[np.bool_]:
    """The facilities between the same two parties as an overdue one."""
    beside = np.zeros(len(firms), bool)
    if not policy.by_facility:
        near = np.flatnonzero(np.isin(firms, firms[overdue], kind="table"))
        creditors = pd.factorize(rows["creditor"].iloc[near], use_na_sentinel=False)[0]
        pairs = creditors * (firms.max() + 1) + firms[near]
        beside[near] = np.isin(pairs, pairs[overdue[near]])
    return beside
