"""The jobs that use a saved model: on today's portfolio, and on the one that it was trained on."""

from typing import Any

import pandas as pd

from knockon.graphstore import portfolios, recovery
from knockon.graphstore.results import audit, scores
from knockon.graphstore.results.models import model_record
from knockon.graphstore.results.publication import Publication
from knockon.modelling.dataset import pull_firms
from knockon.modelling.scorer import Scorer
from knockon.modelling.tasks.firm_table import book_of, score_table
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.days import result_day
from knockon.workers.operations.score.partitions import Scoring
from knockon.workers.operations.score.watch import add_watch_list, watch_list, what_changed
from knockon.workers.operations.train.requests import ScoreRequest
from knockon.workers.runtime.files import models_of
from knockon.workers.runtime.running import RunningJob

REPRODUCED_WITHIN = 1e-4
"""The share of itself by which a PD may differ, as it does between a CPU and a GPU."""


def score(job: RunningJob) -> dict[str, Any]:
    request = ScoreRequest.model_validate(job.request)
    portfolio = portfolios.find(job.store, job.portfolio)
    record = model_record(job.store, portfolio, request.model_id)
    scoring = Scoring.of(job, request, portfolio.revision)
    scorer, snapshot = scoring.scorer, scoring.snapshot
    lost = scorer.check_columns(snapshot)
    rated, features = scoring.rate(job, request)
    overrides = audit.overridden_grades(job.store, portfolio, request.as_of)
    table = score_table(scoring.rows, rated, overrides)
    drift = scorer.saved.baseline.drift(
        table["pd"][table["latest"]].dropna().to_numpy(), features.items()
    )
    notices = [*lost, *scoring.notices, *drift_notice(drift)]
    book = book_of(snapshot, table, scoring.focus)
    job.files.write_frame("scores", table)
    head, stored = recovery.consistently(
        job.store,
        portfolio.name,
        lambda head: (head, scores.scores_of(job.store, head, request.model_id)),
        scores=True,
    )
    watched = watch_list(table, stored, result_day(snapshot))
    watched["changed"] = what_changed(watched, scorer, snapshot)
    job.files.write_frame("watch", watched)
    job.progress("Writing scores to Neo4j")

    def write(publication: Publication) -> dict[str, Any]:
        if request.as_of:
            active = publication.portfolio.active_model == request.model_id
        else:
            known = stored if publication.portfolio == head else None
            active = scores.add_scores(
                publication,
                record,
                table,
                snapshot.revision,
                request.promotion,
                known,
                whole=not request.selection,
            )
        result = {
            "model_id": request.model_id,
            "scores": len(table),
            "firms": table["id"].nunique(),
            "active": active,
            "watched": len(watched),
            "drift": drift,
            "notices": notices,
            **book,
        }
        analysis = add_watch_list(
            publication,
            watched,
            result | {"psi": drift and drift["psi"]},
            snapshot.revision,
            result_day(snapshot),
            trial=bool(request.as_of or request.selection or not active),
        )
        origin = {"portfolio": portfolio.name, "revision": snapshot.revision, "analysis": analysis}
        return origin | result

    return job.publish(portfolio, write)


def drift_notice(drift: dict[str, Any] | None) -> list[str]:
    if drift is None or drift["level"] == "stable":
        return []
    moved = ", ".join(row["feature"] for row in drift["most_moved"][:3])
    return [
        f"The PDs have {drift['level']} since training (PSI {drift['psi']:.2f})"
        f"{moved and f', and of the features most of all {moved}'}. Check the new data, and "
        "train again if it is right."
    ]


def reproduce(job: RunningJob) -> dict[str, Any]:
    """Score the model's own revision again, and compare. Nothing is published."""
    request = ScoreRequest.model_validate(job.request)
    portfolio = portfolios.find(job.store, job.portfolio)
    record = model_record(job.store, portfolio, request.model_id)
    folder = models_of(job.cluster.files, portfolio) / request.model_id
    scorer = Scorer.load(folder, request.device)
    study = scorer.saved.study
    snapshot = pull_firms(job, study, study.revision)
    scorer = scorer.among(job, snapshot)

    job.progress(f"Scoring with {request.model_id}")
    then = scorer.saved.scores(folder)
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
