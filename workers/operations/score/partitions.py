"""Rating a portfolio's rows with a saved model, in parts that several workers can share.

A row's score does not depend on which other rows are scored with it, so any division gives the
same table. Rows are divided by time, since those of one period share most of their neighbours.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.graphstore import portfolios
from knockon.graphstore.facts.pull import selected_ids
from knockon.modelling.dataset import features_of, pull_firms
from knockon.modelling.scorer import SavedModel, Scorer
from knockon.modelling.tasks.firm_rows import described, in_focus
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import for_each
from knockon.portfolio.timeline import asof, observations
from knockon.portfolio.timeline.days import record_end
from knockon.workers.catalogue import MOST_PARTITIONS
from knockon.workers.operations.train.requests import PartitionRequest, ScoreRequest
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.files import models_of
from knockon.workers.runtime.running import RunningJob

FEWEST_ROWS_A_PARTITION = 50_000
"""Each worker that joins in must first pull the graph. With fewer rows, that does not pay."""

_prepared: dict[str, "Scoring"] = {}


@dataclass(frozen=True, eq=False)
class Scoring:
    scorer: Scorer
    snapshot: Snapshot
    rows: pd.DataFrame
    focus: pd.Index | None
    """The entities that were asked for, unless all were."""
    notices: list[str]

    @classmethod
    def of(cls, job: RunningJob, request: ScoreRequest, revision: int) -> "Scoring":
        """A job and the parts that it runs itself share one."""
        key = f"{revision} {request.model_dump_json()}"
        if key not in _prepared:
            _prepared[key] = cls._pulled(job, request, revision)
        return _prepared[key]

    @classmethod
    def _pulled(cls, job: RunningJob, request: ScoreRequest, revision: int) -> Self:
        portfolio = portfolios.find(job.store, job.portfolio)
        folder = models_of(job.cluster.files, portfolio) / request.model_id
        scorer = Scorer.load(folder, request.device)
        # A model sees as much of the graph as it was trained on, whichever firms are asked for.
        study = scorer.saved.study
        if study.selection and request.selection:
            study = study.model_copy(update={"selection": request.selection})
        snapshot = pull_firms(job, study, revision)
        if request.as_of:
            snapshot = asof.as_of(snapshot, pd.Timestamp(request.as_of), study.horizon_months)
        rows, trained = rows_to_score(snapshot, scorer.saved), scorer.saved.scores(folder)
        rows = (with_split_of_the_day if request.as_of else with_trained_split)(rows, trained)
        asked = snapshot.focus
        if request.selection:
            asked = selected_ids(job.store, job.portfolio, revision, request.selection)
            rows = in_focus(replace(snapshot, focus=asked), rows)
        notices = no_backtest(trained, snapshot.moment, study.horizon_months)
        return cls(
            scorer.among(job, snapshot), snapshot, described(snapshot, rows, study), asked, notices
        )

    def rate(self, job: RunningJob, request: ScoreRequest) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each row's PD, grade and reasons; and the features of the `latest` rows, for drift."""
        count = request.partitions or min(
            len(self.rows) // FEWEST_ROWS_A_PARTITION,
            job.cluster.broker.slots(CPU_QUEUE),
            MOST_PARTITIONS,
        )
        count = min(count, len(self.rows))
        if count <= 1:
            return self.rate_part(job, request, 0, 1)
        requests = [
            PartitionRequest(scoring=request, revision=self.snapshot.revision, part=n, parts=count)
            for n in range(count)
        ]
        parts = job.fan_out("score-partition", requests, [job.queue] * count)
        rated = pd.concat(
            part.table("rated").set_axis(self._positions(n, count)) for n, part in enumerate(parts)
        )
        return rated.sort_index(), pd.concat(part.table("features") for part in parts)

    def rate_part(
        self, job: RunningJob, request: ScoreRequest, part: int, parts: int
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        job.progress(f"Scoring with {request.model_id}", part, parts if parts > 1 else None)
        rows = self.rows.iloc[self._positions(part, parts)].reset_index(drop=True)
        panel = self.scorer.panel(self.snapshot, rows)
        log_odds, rated = self.scorer.rate(panel)
        told = self.scorer.reasons.of(panel, log_odds, rows["industry"])
        return rated.join(told), pd.DataFrame(dict(features_of(panel, rows["latest"].to_numpy())))

    def _positions(self, part: int, parts: int) -> NDArray[np.int64]:
        by_time = np.argsort(self.rows["moment"].to_numpy(), kind="stable")
        return np.sort(np.array_split(by_time, parts)[part])


def score_partition(job: RunningJob) -> dict[str, Any]:
    request = PartitionRequest.model_validate(job.request)
    scoring = Scoring.of(job, request.scoring, request.revision)
    rated, features = scoring.rate_part(job, request.scoring, request.part, request.parts)
    job.files.write_frame("rated", rated)
    job.files.write_frame("features", features)
    return {"rows": len(rated)}


def rows_to_score(snapshot: Snapshot, saved: SavedModel) -> pd.DataFrame:
    """Each firm on the day that the snapshot was cut at, else on each of its dates."""
    if snapshot.moment is not None:
        return in_focus(snapshot, observations.current(snapshot, snapshot.moment, saved.types))
    study, end = saved.study, record_end(snapshot)
    until = study.until if study.until and end and study.until > end else None
    rows = observations.observe(
        snapshot, horizon_months=study.horizon_months, observed_until=until, types=saved.types
    )
    return in_focus(snapshot, rows)


def with_trained_split(rows: pd.DataFrame, trained: pd.DataFrame) -> pd.DataFrame:
    """Rows with the `split` that they had in training. An undated label's row can have moved."""
    used = trained.dropna(subset="split")
    rows = rows.drop(columns="split").merge(used[["id", "date", "split"]], "left", ["id", "date"])
    of_firm = rows["id"].map(used.groupby("id")["split"].last()).astype("str")
    return rows.assign(split=rows["split"].where(rows["label_dated"], of_firm))


def with_split_of_the_day(rows: pd.DataFrame, trained: pd.DataFrame) -> pd.DataFrame:
    """Rows of one day, each with the `split` of the firm's training row that held on that day."""
    by_then = trained[~(trained["moment"] > rows["moment"].max())].sort_values("moment")
    split = by_then.drop_duplicates("id", keep="last").set_index("id")["split"]
    return rows.assign(split=for_each(rows, split).astype("str"))


def no_backtest(trained: pd.DataFrame, day: pd.Timestamp | None, horizon_months: int) -> list[str]:
    """A notice if the model learned from outcomes that were still open on the chosen day."""
    learned = trained["moment"][trained["split"].isin(["train", "valid"])]
    until = learned.max() + pd.DateOffset(months=horizon_months)
    if day is None or until <= day:
        return []
    outcomes = f"outcomes up to {until:%Y-%m-%d}" if pd.notna(until) else "these firms' outcomes"
    return [
        f"This is no backtest: the model learned from {outcomes}, so these PDs can look better "
        "than any forecast of that day. `knockon evaluate --walk-forward` makes a fair one."
    ]
