"""A statement's period: how many `months` its flows cover, and those flows on a yearly footing.

A *flow*, such as revenue, adds up over the period. A balance, a ratio or a count does not. The
column's name says which it is, so that no statement is read by what other statements hold.
"""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.portfolio.errors import InputError

MONTHS = "months"
YEAR = 12
LONGEST = 24

_STEADY = r"revenues?|sales|turnover|costs?|cogs|expenses?|opex|wages|salaries|payroll|purchases"
_OTHER = (
    r"flows?|cashflows?|income|profits?|loss|earnings|ebit|ebita|ebitda|ebt|pbt|pat|pbdita|result"
    r"|depreciation|amorti[sz]ation|capex|expenditures?|dividends?|tax|taxes|payments|receipts"
    r"|charges|fees|spend|spending|paid|received"
)
_FLOW = re.compile(
    rf"(\w+_)?({_STEADY}|{_OTHER})"
    r"(_(of|from|for|on|before|after|and|net|total|ytd|operating|investing|financing)(_\w+)?)?"
)
_NO_FLOW = re.compile(
    r"(^|_)(ratio|margin|rate|growth|change|pct|percent|share|per|to|over|on_(assets|equity|sales)"
    r"|days|times|cover|coverage|retained|accumulated|accrued|deferred|unearned|prepaid|payables?"
    r"|provisions?|allowance|reserves?|ttm|ltm|annual|yearly|monthly|average|level"
    r"|(assets?|inventory|stock|receivables?|debtors|creditors|capital)_turnover)(_|$)"
)

FEWEST_TO_JUDGE_A_COLUMN = 5
FEWEST_A_YEAR_APART = 20
"""One firm's flows can halve in a year. Those of most of this many firms hardly do."""
NOISE = 0.25
"""How far the logarithm of one firm's yearly flows may move between statements, unremarked."""


def is_flow(column: str) -> bool:
    """Whether the name is a flow's. Any name that ends in `_flow` is."""
    return column.endswith("_flow") or bool(_FLOW.fullmatch(column) and not _NO_FLOW.search(column))


def months_of(statements: pd.DataFrame) -> NDArray[np.float64]:
    """The length of each statement's period. Where it is not stated, a year."""
    months = _stated(statements)
    return np.where((months >= 1) & (months <= LONGEST), months, YEAR)


def yearly_factor(statements: pd.DataFrame) -> NDArray[np.float64]:
    """What each statement's flows are multiplied by."""
    return YEAR / months_of(statements)


def yearly(statements: pd.DataFrame) -> pd.DataFrame:
    """The statements as if each covered 12 months: a quarter's flows are four times as large."""
    factor = yearly_factor(statements)
    if (factor == 1).all():
        return statements
    flows = {name: statements[name] * factor for name in _numeric(statements) if is_flow(name)}
    return statements.assign(**flows, **{MONTHS: float(YEAR)})


def check_periods(statements: pd.DataFrame) -> None:
    """Refuse `months` that are no period, and flows that plainly cover another period."""
    _check_months(statements)
    rows, later = _in_order(statements)
    if len(later):
        _check_columns(rows, later)
        _check_unstated(rows, later)


def give_no_doubt(statements: pd.DataFrame) -> bool:
    """Whether these firms' statements pass `check_periods`, whichever firms they are among."""
    _check_months(statements)
    rows, later = _in_order(statements)
    if not len(later):
        return True
    pairs = _unstated(rows, later)
    return not (_change_of_length(rows, later)[1].any() or (pairs["step"] < pairs["limit"]).any())


def _in_order(statements: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Each statement's newest version, and which of them follow another of their firm."""
    order = statements.filter(["id", "date", "available"]).reset_index(drop=True)
    order = order.sort_values(list(order), na_position="first")
    if MONTHS not in statements:
        used = {*order, "total_assets"}
        statements = statements[[name for name in statements if name in used or is_flow(name)]]
    rows = statements.take(order.index[~order.duplicated(["id", "date"], keep="last")])
    return rows.reset_index(drop=True), np.flatnonzero(rows["id"].duplicated())


def _stated(statements: pd.DataFrame) -> NDArray[np.float64]:
    if MONTHS not in statements:
        return np.full(len(statements), np.nan)
    return pd.to_numeric(statements[MONTHS], errors="coerce").to_numpy(float, na_value=np.nan)


def _numeric(statements: pd.DataFrame) -> list[str]:
    return [name for name in statements.select_dtypes("number") if name != MONTHS]


def _named(statement: pd.Series) -> str:
    return f"{statement['id']!r} of {statement['date']:%Y-%m-%d}"


def _check_months(statements: pd.DataFrame) -> None:
    if MONTHS not in statements:
        return
    wrong = statements[statements[MONTHS].notna() & (_stated(statements) != months_of(statements))]
    if len(wrong):
        first = wrong.iloc[0]
        raise InputError(
            f"The statement {_named(first)} has `months` = {first[MONTHS]} "
            f"({len(wrong):,} in all are no period). `months` is how many months a statement's "
            f"flows cover, from 1 to {LONGEST}: 3 for a quarter, and 12 or blank for a year. "
            "Correct it, or rename the column if it means something else."
        )


def _steps(column: pd.Series, later: np.ndarray) -> NDArray[np.float64]:
    """The logarithm of each later value over the one before. NaN unless they share a sign."""
    values = column.to_numpy(float, na_value=np.nan)
    with np.errstate(all="ignore"):
        steps = np.log(values[later] / values[later - 1])
    return np.where(np.isfinite(steps), steps, np.nan)


def _change_of_length(rows: pd.DataFrame, later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The step of each period's length, and whether that counts as a change."""
    length = _steps(pd.Series(months_of(rows)), later)
    return length, np.abs(length) >= np.log(1.5)


def _check_columns(rows: pd.DataFrame, later: np.ndarray) -> None:
    """Where the period's length changes, flows change with it and nothing else does."""
    length, changed = _change_of_length(rows, later)
    unnamed, unmoved = [], []
    for name in _numeric(rows) if changed.any() else ():
        follows = _steps(rows[name], later[changed]) / length[changed]
        follows = follows[~np.isnan(follows)]
        if len(follows) < FEWEST_TO_JUDGE_A_COLUMN:
            continue
        if is_flow(name) and np.median(np.abs(follows)) < 0.2:
            unmoved.append(name)
        elif not is_flow(name) and np.median(np.abs(follows - 1)) < 0.35:
            unnamed.append(name)
    if unmoved:
        raise InputError(
            f"The statements' {', '.join(unmoved)} stay as large when `months` changes, so they "
            "seem to cover a year already. If all flows cover the last twelve months, set "
            "`months` to 12. Otherwise give these for the stated months, or end their names in "
            f"`_ttm` in every file, as in `{unmoved[0]}_ttm`."
        )
    if unnamed:
        raise InputError(
            f"The statements' {', '.join(unnamed)} grow and shrink with `months`, as flows do, but "
            "their names do not say so. Give them as yearly figures, or end their names in "
            f"`_flow` in every file, as in `{unnamed[0]}_flow`, to have them scaled to a year."
        )


def _check_unstated(rows: pd.DataFrame, later: np.ndarray) -> None:
    """Statements without `months` must not be a fraction of their neighbours in time.

    They are judged together, by calendar quarter and by the months since the statement before.
    """
    pairs = _unstated(rows, later)
    quarter = rows["date"].dt.to_period("Q").array[pairs["row"].to_numpy()]
    alike = pairs.groupby([quarter, "limit", "fewest"])["step"]
    count = alike.transform("size")
    short = pairs[
        (alike.transform("median") + NOISE / np.sqrt(count) < pairs["limit"])
        & (count >= pairs["fewest"])
        & (pairs["step"] < pairs["limit"])
    ].drop_duplicates("row")
    if len(short):
        raise InputError(
            f"{len(short):,} of the statements, such as {_named(rows.iloc[short['row'].iloc[0]])}, "
            f"seem to cover part of a year: their flows are {np.exp(short['step'].median()):.0%} "
            "of those in the same firms' other statements. Add a column `months` with the months "
            "that each one's flows cover: 3 for a quarter, 9 for the year to the third quarter, "
            "or 12 if they are a full year's."
        )


def _unstated(rows: pd.DataFrame, later: np.ndarray) -> pd.DataFrame:
    """Each `row` without `months`, its `step` from a neighbour, and the `limit` of a usual one."""
    step = _step_of_flows(yearly(rows), later)
    days = rows["date"].diff().dt.days.to_numpy()[later]
    gap = np.round(days / (365.25 / YEAR))
    part = gap % YEAR
    # Halfway, on a logarithmic scale, between a year's flows and those of the odd months.
    fall = np.log(np.where(part > 0, np.sqrt(part / YEAR).clip(0.4, 0.85), 0.6))
    fewest = np.where((part > 0) & (gap < YEAR), 1, np.where(part > 0, 3, FEWEST_A_YEAR_APART))
    pairs = pd.concat(
        [
            pd.DataFrame({"row": later, "step": step, "limit": fall, "fewest": fewest}),
            pd.DataFrame({"row": later - 1, "step": -step, "limit": np.log(0.55), "fewest": 3})[
                gap < YEAR - 1
            ],
        ]
    ).dropna()
    return pairs[np.isnan(_stated(rows))[pairs["row"]]].reset_index(drop=True)


def _step_of_flows(rows: pd.DataFrame, later: np.ndarray) -> NDArray[np.float64]:
    """The typical step of each statement's flows, as far as its assets did not take it too."""
    flows = [name for name in _numeric(rows) if is_flow(name)]
    steady = [name for name in flows if re.search(_STEADY, name)]
    steps = pd.DataFrame({name: _steps(rows[name], later) for name in steady or flows})
    step = steps.reindex(range(len(later))).median(axis=1).to_numpy(float)
    if "total_assets" not in _numeric(rows):
        return step
    assets = np.nan_to_num(_steps(rows["total_assets"], later))
    return step - assets.clip(np.minimum(step, 0), np.maximum(step, 0))
