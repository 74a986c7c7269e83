"""The jobs that use a saved model: on today's portfolio, and on the one that it was trained on."""

from dataclasses import replace
from typing import Any

import pandas as pd

from graphstore import audit, portfolios, scores
from graphstore.findings import save_analysis
from graphstore.pull import pull
from graphstore.snapshot import Snapshot
from graphstore.timeline import asof, observations
from workers.files import models_of
from workers.jobs import RunningJob
from workers.registry import SCORES
from workers.training.dataset import features_of, pull_firms
from workers.training.requests import ScoreRequest
from workers.training.rows import described, in_focus
from workers.training.saved import SavedModel, Scorer
from workers.training.table import score_table
from workers.training.watch import watch_list, what_changed

REPRODUCED_WITHIN = 1e-4
"""The share of itself by which a PD may differ, as it does between a CPU and a GPU."""


def score(job: RunningJob) -> dict[str, Any]:
    request = ScoreRequest.model_validate(job.request)
    portfolio = portfolios.find(job.store, job.portfolio)
    record = scores.model_record(job.store, portfolio, request.model_id)
    folder = models_of(job.cluster.files, portfolio) / request.model_id
    scorer = Scorer.load(folder, request.device)
    saved = scorer.saved
    # A model sees as much of the graph as it was trained on, whichever firms are asked for.
    study = saved.study
    if study.selection and request.selection:
        study = study.model_copy(update={"selection": request.selection})
    snapshot = pull_firms(job, study, None)
    if request.as_of:
        snapshot = asof.as_of(snapshot, pd.Timestamp(request.as_of), study.horizon_months)
    rows = with_trained_split(rows_to_score(snapshot, saved), folder.read_frame(SCORES))
    if request.selection:
        asked = pull(job.store, job.portfolio, selection=request.selection, tables=[]).focus
        rows = in_focus(replace(snapshot, focus=asked), rows)
    rows, scorer = described(snapshot, rows, study), scorer.among(job, snapshot)

    job.progress(f"Scoring with {request.model_id}")
    panel = scorer.panel(snapshot, rows)
    log_odds, rated = scorer.rate(panel)
    overrides = audit.overridden_grades(job.store, portfolio, request.as_of)
    told = scorer.reasons.of(panel, log_odds, rows["industry"])
    table = score_table(rows, rated, overrides).join(told)
    latest = table["latest"].to_numpy()
    drift = saved.baseline.drift(table["pd"].to_numpy()[latest], features_of(panel, latest))
    watched = watch_list(table, scores.scores_of(job.store, portfolio, request.model_id))
    watched["changed"] = what_changed(watched, scorer, snapshot)
    job.files.write_frame("scores", table)
    job.files.write_frame("watch", watched)

    job.progress("Writing scores to Neo4j")
    if not request.as_of:
        scores.publish(job.store, portfolio, record, table, request.promotion)
    result = {
        "model_id": request.model_id,
        "scores": len(table),
        "firms": table["id"].nunique(),
        "active": portfolios.find(job.store, portfolio.name).active_model == request.model_id,
        "watched": len(watched),
        "drift": drift,
    }
    is_whole = not (request.as_of or request.selection)
    analysis = save_analysis(
        job.store,
        portfolio,
        "scoring" if result["active"] and is_whole else "trial_scoring",
        revision=snapshot.revision,
        as_of=asof.latest_date(snapshot),
        summary=result | {"psi": drift and drift["psi"]},
        findings={"Watch": watched},
    )
    return {
        "portfolio": portfolio.name,
        "revision": snapshot.revision,
        "analysis": analysis,
    } | result


def rows_to_score(snapshot: Snapshot, saved: SavedModel) -> pd.DataFrame:
    """Each firm on the day that the snapshot was cut at, else on each of its dates."""
    if snapshot.moment is not None:
        return in_focus(snapshot, observations.current(snapshot, snapshot.moment, saved.types))
    study, end = saved.study, asof.latest_date(snapshot)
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


def reproduce(job: RunningJob) -> dict[str, Any]:
    """Score the model's own revision again, and compare. Nothing is published."""
    request = ScoreRequest.model_validate(job.request)
    portfolio = portfolios.find(job.store, job.portfolio)
    record = scores.model_record(job.store, portfolio, request.model_id)
    folder = models_of(job.cluster.files, portfolio) / request.model_id
    scorer = Scorer.load(folder, request.device)
    study = scorer.saved.study
    snapshot = pull_firms(job, study, study.revision)
    scorer = scorer.among(job, snapshot)

    job.progress(f"Scoring with {request.model_id}")
    then = folder.read_frame(SCORES)
    log_odds = scorer.log_odds(scorer.panel(snapshot, then))
    return reproduction(record, snapshot, pd.Series(scorer.saved.rating.pds(log_odds)), then["pd"])


def reproduction(
    record: dict[str, Any], snapshot: Snapshot, now: pd.Series, then: pd.Series
) -> dict[str, Any]:
    """Whether the data is the record's, and the PDs of `now` are those of `then`."""
    difference = float((now / then - 1).abs().max())
    same_data = snapshot.fingerprint() == record["fingerprint"]
    return {
        "model_id": record["model_id"],
        "revision": record["revision"],
        "scores": len(now),
        "same_data": same_data,
        "largest_relative_difference": difference,
        "reproduced": same_data and difference <= REPRODUCED_WITHIN,
    }
