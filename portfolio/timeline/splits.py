"""Dividing labelled observations into training, validation and test rows."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.portfolio.timeline.folds import shuffled_firms

Method = Literal["given", "time", "firm", "folds"]
Shares = Mapping[str, float]
"""The parts to make, earliest first, and the share of rows that each aims at."""

SHARES: Shares = {"train": 0.7, "valid": 0.15, "test": 0.15}
FEWEST = {"train": 3, "valid": 2}
"""Rows of each class without which no model can be trained."""
FEWEST_BY_TIME = {"train": 10, "valid": 5, "test": 5}
"""Rows of each class without which a history is too short to split by time."""
MOST_CUTS = 40
"""How many dates are tried as the start of a part."""
FEWEST_FAILED_FIRMS = 3
"""And as many healthy ones, for a bag: each of its models learns from two, and one judges it."""
FEW_DEFAULTS = 100
"""With fewer, a share set aside for testing is too small to judge by, and too dear to lose."""


@dataclass(frozen=True, eq=False)
class Split:
    """Observations with `split` filled. Unlabelled rows, and rows in a gap, have none."""

    observations: pd.DataFrame
    method: Method
    description: str


def split(
    observations: pd.DataFrame, *, horizon_months: int = HORIZON_MONTHS, bagged: bool = False
) -> Split:
    """Obey a given split; else split by time where the history allows it; else by firm.

    A bag needs fewer labels, and also learns from those in the gap before the validation rows.
    """
    labelled = observations[observations["label"].notna()]
    _require_both_classes(labelled)
    method: Method
    if labelled["split"].notna().any():
        method = "given"
        parts, description = _completed(labelled, horizon_months)
    else:
        parts, method, how = _divide(labelled, SHARES, horizon_months, bagged)
        description = f"Split {how}."
    if not bagged:
        _require_enough(labelled["label"], parts)
    elif method == "given":
        _require_enough_firms(labelled[parts.isin(FEWEST)])
    else:
        _require_enough_firms(labelled)
        if labelled["id"].groupby(labelled["label"]).nunique().min() < sum(FEWEST.values()):
            parts, description = pd.Series("train", labelled.index), "Too few labels to split."
    filled = parts.astype("str").reindex(observations.index)
    return Split(observations.assign(split=filled), method, description)


def has_few_defaults(observations: pd.DataFrame) -> bool:
    return observations["id"][observations["label"] == 1].nunique() < FEW_DEFAULTS


def all_for_training(observations: pd.DataFrame) -> Split:
    """For a refit. `fresh` marks the rows that the split which they come with did not train on."""
    labelled = observations["label"].notna()
    fresh = labelled & (observations["split"] != "train")
    rows = observations.assign(
        fresh=fresh if fresh.any() else labelled,
        split=pd.Series("train", observations.index).where(labelled),
    )
    return Split(rows, "folds", f"All {labelled.sum():,} labels, in folds.")


def up_to_year(observations: pd.DataFrame, year: int, *, horizon_months: int) -> Split:
    """Test on the rows dated in `year`. Learn from outcomes known before the first of them."""
    labelled = observations[observations["label"].notna() & observations["label_dated"]]
    test = labelled[labelled["date"].dt.year == year]
    closes = labelled["moment"] + pd.DateOffset(months=horizon_months)
    known = labelled[(closes <= test["moment"].min()) & (labelled["date"].dt.year < year)]
    _require_both_classes(test)
    _require_both_classes(known)
    shares = {name: SHARES[name] for name in ("train", "valid")}
    parts, _, how = _divide(known, shares, horizon_months)
    _require_enough(known["label"], parts)
    parts = pd.concat([parts, pd.Series("test", test.index)]).astype("str")
    return Split(observations.assign(split=parts), "time", f"Test {year}; before it, {how}.")


def testable_years(observations: pd.DataFrame, most: int, *, horizon_months: int) -> list[int]:
    """The latest years that `up_to_year` can test on, oldest first."""
    years: list[int] = []
    for year in sorted(observations["date"].dt.year.dropna().unique(), reverse=True):
        if len(years) < most:
            with suppress(InputError):
                up_to_year(observations, year, horizon_months=horizon_months)
                years.insert(0, int(year))
    return years


def _completed(labelled: pd.DataFrame, horizon_months: int) -> tuple[pd.Series, str]:
    """The given split. If it lacks validation rows, they are taken from its training rows."""
    parts = labelled["split"].copy()
    notes = ["The split given with the labels."]
    if not (parts == "train").any():
        parts = parts.fillna("train")
        notes.append("Labels without a split are the training rows.")
    if not (parts == "valid").any() and (rows := parts == "train").any():
        shares = {name: SHARES[name] for name in FEWEST}
        parts[rows], _, how = _divide(labelled[rows], shares, horizon_months)
        notes.append(f"It had no valid rows, so train was divided {how}.")
    if not (parts == "test").any():
        notes.append("It has no test rows.")
    return parts, " ".join(notes)


def _divide(
    rows: pd.DataFrame, shares: Shares, horizon_months: int, bagged: bool = False
) -> tuple[pd.Series, Method, str]:
    if not rows["label_dated"].all():
        return _by_firm(rows, shares), "firm", "by firm, because the labels have no dates"
    parts = _by_time(rows, shares, horizon_months)
    if parts is None:
        why = "the history is too short, or has too few defaults, to split by time"
        return _by_firm(rows, shares), "firm", f"by firm, because {why}"
    if bagged:
        parts[parts.isna() & (rows["date"] < rows["date"][parts == "valid"].min())] = "train"
    dates = rows["date"].groupby(parts).agg(["min", "max"])
    spans = ", ".join(
        f"{name} {dates.at[name, 'min']:%Y-%m-%d} to {dates.at[name, 'max']:%Y-%m-%d}"
        for name in shares
    )
    gap = f"{parts.isna().sum():,} rows whose {horizon_months}-month horizon reaches the next part"
    return parts, "time", f"by time: {spans}, leaving out {gap}"


def _by_time(rows: pd.DataFrame, shares: Shares, horizon_months: int) -> pd.Series | None:
    """Parts in date order, where each outcome is known by the first moment of all later parts.

    Of the ways to cut, this takes the one whose scarcest part comes closest to its share.
    """
    cells = rows.groupby(["date", "moment"])["label"]
    counts = cells.agg(["size", "sum"]).reset_index()
    date, moment = counts["date"].to_numpy(), counts["moment"].to_numpy()
    closes = (counts["moment"] + pd.DateOffset(months=horizon_months)).to_numpy()

    def assign(starts: tuple[np.datetime64, ...]) -> np.ndarray:
        """Each cell's part, or len(shares) in a gap."""
        part = np.searchsorted(np.array(starts), date, side="right")
        for start in starts:
            part[(date < start) & (closes > moment[date >= start].min())] = len(shares)
        return part

    def merit(part: np.ndarray) -> tuple[float, ...]:
        size, failed = (
            np.bincount(part, counts[column], len(shares) + 1)[:-1] for column in ("size", "sum")
        )
        if (np.minimum(failed, size - failed) < [FEWEST_BY_TIME[name] for name in shares]).any():
            return ()
        return tuple(np.sort(size / list(shares.values())))

    levels = np.linspace(0, 1, MOST_CUTS)
    cuts = np.unique(np.quantile(rows["date"].to_numpy(), levels, method="lower"))
    best = max(map(assign, combinations(cuts, len(shares) - 1)), key=merit, default=None)
    if best is None or not merit(best):
        return None
    names = np.array([*shares, None], dtype=object)
    return pd.Series(names[best[cells.ngroup()]], index=rows.index, dtype="str")


def _by_firm(rows: pd.DataFrame, shares: Shares) -> pd.Series:
    """Whole firms, failed and healthy ones separately."""
    shuffled = shuffled_firms(rows)
    first, *others = shares
    part = pd.Series(first, index=shuffled.index, dtype="str")
    for _, firms in shuffled.groupby(shuffled):
        taken = 0
        for name in others:
            count = math.ceil(len(firms) * shares[name] / sum(shares.values()))
            part[firms.index[taken : taken + count]] = name
            taken += count
    return part.reindex(rows["id"]).set_axis(rows.index)


def _require_both_classes(labelled: pd.DataFrame) -> None:
    if labelled.empty:
        raise InputError(
            "No row has a known outcome, so there is nothing to train on. An outcome is known"
            " once its horizon has ended: add labels or more history, or, if defaults were"
            " recorded beyond the latest date in the data, give that day as --observed-until."
        )
    if labelled["label"].nunique() == 1:
        raise InputError(
            f"All {len(labelled):,} labels are {labelled['label'].iloc[0]:.0f}: one class only."
            " Training needs both firms that failed (1) and firms that did not (0)."
        )


def _require_enough(labels: pd.Series, parts: pd.Series | np.ndarray) -> None:
    for label, kind in ((1, "defaults"), (0, "healthy firms")):
        for name, fewest in FEWEST.items():
            if (count := ((parts == name) & (labels == label)).sum()) < fewest:
                raise InputError(
                    f"Too few {kind} to train: the {name} rows hold {count} of the"
                    f" {(labels == label).sum()} in the data, and need at least {fewest}."
                    f" Label more {kind}, or give a split that puts more of them in {name}."
                    f" Without --model, {FEWEST_FAILED_FIRMS} are enough."
                )


def _require_enough_firms(labelled: pd.DataFrame) -> None:
    for label, kind in ((1, "defaults"), (0, "healthy firms")):
        if (count := labelled["id"][labelled["label"] == label].nunique()) < FEWEST_FAILED_FIRMS:
            raise InputError(
                f"Too few {kind} to train: there are {count} to learn from, and it takes at least"
                f" {FEWEST_FAILED_FIRMS}. Label more {kind}."
            )
