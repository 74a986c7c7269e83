"""The jobs that use a saved model: on today's portfolio, and on the one that it was trained on."""

from typing import Any

import numpy as np
import pandas as pd

from graphstore import audit, portfolios, scores
from graphstore.findings import save_analysis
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
    study = saved.study.model_copy(update={"selection": request.selection or saved.study.selection})
    snapshot = pull_firms(job, study, None)
    if request.as_of:
        snapshot = asof.as_of(snapshot, pd.Timestamp(request.as_of), study.horizon_months)
    rows = rows_to_score(snapshot, saved).drop(columns="split")
    trained = folder.read_frame(SCORES)[["id", "date", "split"]]
    rows = rows.merge(trained, how="left", on=["id", "date"])
    rows, scorer = described(snapshot, rows, study), scorer.among(job, snapshot)

    job.progress(f"Scoring with {request.model_id}")
    panel = scorer.panel(snapshot, rows)
    log_odds, rated = scorer.rate(panel)
    overrides = audit.overridden_grades(job.store, portfolio)
    told = scorer.reasons.of(panel, log_odds, rows["industry"])
    table = score_table(rows, rated, overrides).join(told)
    latest = table["latest"].to_numpy()
    drift = saved.baseline.drift(table["pd"].to_numpy()[latest], features_of(panel, latest))
    watched = watch_list(table, scores.scores_of(job.store, portfolio, request.model_id))
    watched["changed"] = what_changed(watched, scorer, snapshot)
    job.files.write_frame("scores", table)
    job.files.write_frame("watch", watched)

    job.progress("Writing scores to Neo4j")
    scores.publish(job.store, portfolio, record, table, request.promotion)
    result = {
        "model_id": request.model_id,
        "scores": len(table),
        "firms": table["id"].nunique(),
        "active": portfolios.find(job.store, portfolio.name).active_model == request.model_id,
        "watched": len(watched),
        "drift": drift,
    }
    analysis = save_analysis(
        job.store,
        portfolio,
        "scoring" if result["active"] else "trial_scoring",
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
    horizon = saved.study.horizon_months
    rows = observations.observe(snapshot, horizon_months=horizon, types=saved.types)
    return in_focus(snapshot, rows)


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
    difference = float(np.abs(scorer.saved.rating.pds(log_odds) / then["pd"] - 1).max())
    same_data = snapshot.fingerprint() == record["fingerprint"]
    return {
        "model_id": request.model_id,
        "revision": study.revision,
        "scores": len(then),
        "same_data": same_data,
        "largest_relative_difference": difference,
        "reproduced": same_data and difference <= REPRODUCED_WITHIN,
    }
