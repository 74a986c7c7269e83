"""Scoring a snapshot with a saved model, whole or in parts.

A row's score does not depend on which other rows are scored with it, so any division gives the
same table. Rows are divided by time, since those of one period share most of their neighbours.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from knockon.evaluation import early_warning
from knockon.modelling.dataset import features_of
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.origin import Origin, marked
from knockon.modelling.record import ModelRecord
from knockon.modelling.scorer import REASONS_REACH, Scorer, with_reasons
from knockon.modelling.study import Policy, Study
from knockon.modelling.tasks.firms import in_focus
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import has_type
from knockon.portfolio.timeline import asof
from knockon.portfolio.timeline.days import result_day
from knockon.tabular.panel import Panel
from knockon.tabular.spool import spooled_text

MOST_ROWS_AT_ONCE = 1_500_000
REPRODUCED_WITHIN = 1e-4
"""The share of itself by which a PD may differ, as it does between a CPU and a GPU."""


class Part(NamedTuple):
    """Some rows' PDs, grades and reasons; and the current ones' features, in the bins of drift.

    Both have the index of those rows.
    """

    rated: pd.DataFrame
    bins: pd.DataFrame

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(_in_order, zip(*parts, strict=True)))

    @classmethod
    def on(cls, scorer: Scorer, rows: pd.DataFrame, panel: Panel) -> Self:
        reasons, current = scorer.reasons if scorer.has_reasons else None, scorer.task.current(rows)
        rated = with_reasons(reasons, panel, rows, *scorer.rate(panel)).set_axis(rows.index)
        bins = scorer.saved.baseline.binned(features_of(panel, current))
        return cls(rated, pd.DataFrame(bins, rows.index[current]))

    @classmethod
    def of(cls, scorer: Scorer, snapshot: Snapshot, rows: pd.DataFrame) -> Self:
        batches = by_time(rows, math.ceil(len(rows) / MOST_ROWS_AT_ONCE))
        return cls.joined([cls.on(scorer, each, scorer.panel(snapshot, each)) for each in batches])


def by_time(rows: pd.DataFrame, count: int) -> Iterator[pd.DataFrame]:
    """The rows in so many shares, each of one stretch of time."""
    order = np.argsort(rows["moment"].to_numpy(), kind="stable")
    return (rows.take(np.sort(share)) for share in np.array_split(order, count))


def _in_order(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Where they are many, their words are kept out of memory."""
    whole = pd.concat([frame for frame in frames if len(frame)] or frames[:1])
    if whole.index.is_monotonic_increasing:
        return whole
    order = np.argsort(whole.index.to_numpy(), kind="stable")
    columns = {name: _taken(column, order) for name, column in whole.items()}
    return pd.DataFrame(columns, whole.index[order], copy=False)


def _taken(column: pd.Series, order: np.ndarray) -> Any:
    taken = column.array.take(order)
    if len(order) <= MOST_ROWS_AT_ONCE or column.dtype != "str":
        return taken
    return spooled_text([pd.DataFrame({"text": taken})])["text"].array


class Scored(NamedTuple):
    table: pd.DataFrame
    drift: dict[str, Any] | None
    notices: list[str]


def score(scorer: Scorer, snapshot: Snapshot, policy: Policy | None = None) -> Scored:
    """All of a snapshot, in this process."""
    scoring = Scoring.of(scorer, snapshot)
    return scoring.scored(scoring.rate(), policy or Policy(), IN_PROCESS.overridden_grades())


@dataclass(frozen=True, eq=False)
class Scoring:
    scorer: Scorer
    snapshot: Snapshot
    rows: pd.DataFrame
    focus: pd.Index | None
    """The entities that were asked for, unless all were."""
    notices: list[str]

    @classmethod
    def of(
        cls,
        scorer: Scorer,
        snapshot: Snapshot,
        as_of: date | None = None,
        firms: pd.Index | None = None,
        host: Host = IN_PROCESS,
    ) -> Self:
        """Refuses data that has lost what the model relies on. `as_of` is for firms only."""
        task, study, trained = scorer.task, scorer.saved.study, scorer.trained_scores()
        snapshot = as_scored(scorer, snapshot, as_of)
        rows = task.rows_to_score(snapshot, study, scorer.saved.types, trained)
        rows = task.described(snapshot, in_focus(rows, firms), study)
        notices = scorer.check_columns(snapshot)
        notices += _no_backtest(trained, snapshot.moment, study, scorer.saved.origin)
        if scorer.saved.origin and scorer.study.peers != "never":
            notices.append(
                f"{scorer.saved.origin} compares each firm with the most similar ones of this "
                "book, so a firm can have another PD here than there, above all in a small book."
            )
        focus = snapshot.focus if firms is None else firms
        return cls(scorer.among(snapshot, host), snapshot, rows, focus, notices)

    @property
    def skipped(self) -> pd.Series:
        """The ids of the entities that are of no type which the model scores."""
        entities = self.snapshot.entities
        is_scored = [has_type(entities, name) for name in self.scorer.saved.types]
        return entities["id"][~np.any(is_scored, axis=0)]

    def rate(self) -> Part:
        return Part.of(self.scorer, self.snapshot, self.rows)

    def scored(self, whole: Part, policy: Policy, overrides: pd.Series) -> Scored:
        task, saved = self.scorer.task, self.scorer.saved
        table = task.table(self.rows, whole.rated.set_axis(self.rows.index), policy, overrides)
        pds = table["pd"][task.current(self.rows)].dropna().to_numpy()
        drift = saved.baseline.drift(pds, dict(whole.bins))
        notices = [*self.notices, *_drift_notice(drift, saved.origin)]
        return Scored(
            marked(table) if saved.origin or saved.few_defaults else table, drift, notices
        )

    def watch_list(self, table: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
        """The firms whose PD has risen most, each with what `changed`, if its data has a past."""
        watched = early_warning.watch_list(table, stored, result_day(self.snapshot))
        if watched.empty or watched["as_of_before"].isna().any():
            return watched.assign(changed=[None] * len(watched))
        rows = (watched[["id"]].assign(moment=watched[day]) for day in ("as_of_before", "as_of"))
        panel = self.scorer.panel(self.snapshot, pd.concat(rows, ignore_index=True), REASONS_REACH)
        before, now = np.arange(2 * len(watched)).reshape(2, -1)
        return watched.assign(changed=self.scorer.reasons.changes(panel, before, now))


def as_scored(scorer: Scorer, snapshot: Snapshot, as_of: date | None) -> Snapshot:
    """With the model's outcomes, and without what became known after the chosen day."""
    study = scorer.saved.study
    snapshot = scorer.task.with_outcomes(snapshot, study)
    return asof.as_of(snapshot, pd.Timestamp(as_of), study.horizon_months) if as_of else snapshot


def reproduce(
    scorer: Scorer, record: ModelRecord, snapshot: Snapshot, host: Host = IN_PROCESS
) -> dict[str, Any]:
    """Whether the snapshot is the record's, and the model still gives its first PDs on it."""
    snapshot = scorer.task.with_outcomes(snapshot, scorer.saved.study)
    scorer = scorer.among(snapshot, host)
    host.progress(f"Scoring with {record.model_id}")
    then = scorer.task.rows_as_trained(snapshot, scorer.trained_scores())
    now = scorer.saved.rating.pds(scorer.log_odds(scorer.panel(snapshot, then)))
    difference = float((now / then["pd"] - 1).abs().max())
    same_data = snapshot.fingerprint() == record.fingerprint
    return {
        "model_id": record.model_id,
        "revision": record.revision,
        "scores": len(now),
        "same_data": same_data,
        "largest_relative_difference": difference,
        "reproduced": same_data and difference <= REPRODUCED_WITHIN,
    }


def _no_backtest(
    trained: pd.DataFrame, day: pd.Timestamp | None, study: Study, origin: Origin | None
) -> list[str]:
    """A notice if the model learned from outcomes that were still open on the chosen day."""
    if day is None:
        return []
    if origin:
        return [f"This may be no backtest: {origin} can have learned from later years."]
    learned = trained["moment"][trained["split"].isin(["valid", *study.learned_splits])]
    until = learned.max() + pd.DateOffset(months=study.horizon_months)
    if until <= day:
        return []
    outcomes = f"outcomes up to {until:%Y-%m-%d}" if pd.notna(until) else "these firms' outcomes"
    return [
        f"This is no backtest: the model learned from {outcomes}, so these PDs can look better "
        "than any forecast of that day. `knockon evaluate --walk-forward` makes a fair one."
    ]


def _drift_notice(drift: dict[str, Any] | None, origin: Origin | None) -> list[str]:
    if drift is None or drift["level"] == "stable":
        return []
    moved = ", ".join(row["feature"] for row in drift["most_moved"][:3])
    how = f"(PSI {drift['psi']:.2f}){moved and f', and of the features most of all {moved}'}"
    if origin:
        then = f"those of {origin.portfolio}" if origin.portfolio else "its first ones on this book"
        return [f"The PDs of {origin} have {drift['level']} from {then} {how}. Check the data."]
    return [
        f"The PDs have {drift['level']} since training {how}. Check the new data, and train again "
        "if it is right."
    ]
