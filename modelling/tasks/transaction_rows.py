"""The transactions that a study trains on and scores, and their split."""

import numpy as np
import pandas as pd

from knockon.modelling.tasks.firm_rows import excludable
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.splits import FEWEST, SHARES, Split
from knockon.workers.operations.train.requests import Study

LATEST_SECONDS = 10**10
"""As Unix time, this is in the year 2286. A larger number counts something else."""


def transaction_rows(snapshot: Snapshot) -> pd.DataFrame:
    """The transactions in order of time, each with its `moment`. Seconds count from 1970.

    Unlike a firm, a transaction has one row, so its `date` is empty.
    """
    rows = snapshot.transactions
    if snapshot.focus is not None:
        rows = rows[rows["entity"].isin(snapshot.focus)]
    if rows.empty:
        raise InputError("There is no transaction to score.")
    rows = rows[["id", "time", "entity", "amount", "label", "split"]]
    rows = rows.assign(moment=moments(rows["time"]), date=pd.NaT)
    return rows.sort_values(["time", "id"], ignore_index=True)


def moments(time: pd.Series) -> pd.Series:
    if time.dtype.kind == "M":
        return time
    if (largest := time.abs().max()) > LATEST_SECONDS:
        raise InputError(
            f"transactions.time reaches {largest:,.0f}, which is too large to be seconds. "
            "Give it in seconds, or as dates and times."
        )
    return (time * 1e6).round().astype("int64").astype("datetime64[us]")


def split_transactions(snapshot: Snapshot, study: Study) -> Split:
    """Obey a given split, and make the parts that it lacks by time."""
    known = sorted({*snapshot.features("transactions"), "amount", "time", "entity"})
    known += excludable(snapshot) if len(snapshot.entities) else []
    if unknown := [name for name in study.exclude if name not in known]:
        raise InputError(f"There is no {unknown[0]!r} to exclude. There are: {', '.join(known)}.")
    rows = transaction_rows(snapshot)
    labelled = rows["label"].notna()
    parts = rows["split"].where(labelled)
    given = parts.notna().any()
    if not (parts == "train").any():
        parts = parts.mask(labelled & parts.isna(), "train")
    lacking = [name for name in ("valid", "test") if not (parts == name).any()]
    if lacking and (train := parts == "train").any():
        parts[train] = _by_time(rows.loc[train, "moment"], ["train", *lacking])
    rows = rows.assign(split=parts)
    _require_enough(rows)
    if not given:
        return Split(rows, "time", f"Split by time: {_spans(rows)}.")
    made = f", with its {' and '.join(lacking)} rows taken from the end of train" * bool(lacking)
    return Split(rows, "given", f"The split given with the labels{made}: {_spans(rows)}.")


def _by_time(moment: pd.Series, names: list[str]) -> np.ndarray:
    """`moment` ascends. Transactions of the same moment stay together."""
    shares = np.cumsum([SHARES[name] for name in names])
    starts = moment.to_numpy()[(shares[:-1] / shares[-1] * len(moment)).astype(int)]
    return np.array(names)[np.searchsorted(starts, moment.to_numpy(), side="right")]


def _spans(rows: pd.DataFrame) -> str:
    form = "{:%Y-%m-%d %H:%M}" if rows["time"].dtype.kind == "M" else "{:,.0f} s"
    spans = rows.groupby("split")["time"].agg(["min", "max"])
    return ", ".join(
        f"{name} {' to '.join(map(form.format, spans.loc[name]))}"
        for name in SHARES
        if name in spans.index
    )


def _require_enough(rows: pd.DataFrame) -> None:
    for label, kind in ((1, "frauds"), (0, "genuine transactions")):
        of_kind = rows.loc[rows["label"] == label, "split"]
        for name, fewest in FEWEST.items():
            if (count := (of_kind == name).sum()) < fewest:
                raise InputError(
                    f"Too few {kind} (label {label}) to train: the {name} rows hold {count} of the "
                    f"{len(of_kind):,} in the data, and need at least {fewest}. Label more of "
                    f"them, or give a split that puts more in {name}."
                )
