"""The jobs that use a saved model: on today's portfolio, and on the one that it was trained on."""

from typing import Any

import pandas as pd

from knockon.graphstore import recovery
from knockon.graphstore.facts.pull import selected_ids
from knockon.graphstore.results import audit, scores
from knockon.graphstore.results.findings import add_watch_list
from knockon.graphstore.results.publication import Publication
from knockon.graphstore.results.scores import add_transaction_scores
from knockon.graphstore.results.watched import before_the_rise
from knockon.modelling import scoring as modelling
from knockon.modelling.scorer import Scorer
from knockon.modelling.scoring import Part, Scoring
from knockon.modelling.tasks.firms import book_of
from knockon.portfolio.timeline.days import result_day
from knockon.workers.catalogue import MOST_PARTITIONS
from knockon.workers.operations.train.hosting import JobHost, pull_for
from knockon.workers.operations.train.requests import PartitionRequest, ScoreRequest
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.running import RunningJob

FEWEST_ROWS_A_PARTITION = 50_000
"""Each worker that joins in must first pull the graph. With fewer rows, that does not pay."""

_scorings: dict[str, Scoring] = {}
"""A job and the parts that it runs itself share one."""


def score(job: RunningJob) -> dict[str, Any]:
    request, host = ScoreRequest.model_validate(job.request), JobHost(job)
    portfolio, record = host.portfolio, host.record(request.model_id)
    scoring = _scoring(host, request, portfolio.revision)
    snapshot, parts = scoring.snapshot, _parts(job, request, scoring)
    overrides = audit.overridden_grades(job.store, portfolio, request.as_of)
    table, drift, notices = scoring.scored(parts, record.policy, overrides)
    notices += _foreign_overrides(overrides, scoring.scorer.saved.rating.scale)
    job.files.write_frame("scores", table)
    origin = {"portfolio": portfolio.name, "revision": snapshot.revision}
    result = {"model_id": record.model_id, "scores": len(table), "drift": drift, "notices": notices}
    result["unvalidated"] = record.unvalidated
    new = (record.as_json(), table, snapshot.revision, request.promotion)

    def write_transactions(publication: Publication) -> dict[str, Any]:
        active = add_transaction_scores(publication, *new)
        return origin | result | {"to_review": int(table["review"].sum()), "active": active}

    job.progress("Writing scores to Neo4j")
    if scoring.scorer.saved.study.transactions:
        return job.publish(portfolio, write_transactions)
    head, stored = recovery.consistently(
        job.store,
        portfolio.name,
        lambda head: (head, scores.scores_of(job.store, head, request.model_id)),
        scores=True,
    )
    earlier = before_the_rise(job.store, head, request.model_id, table, stored)
    watched = scoring.watch_list(table, earlier)
    job.files.write_frame("watch", watched)
    result |= {"firms": table["id"].nunique(), "watched": len(watched)}
    result |= book_of(snapshot, table, scoring.focus)

    def write_firms(publication: Publication) -> dict[str, Any]:
        if request.as_of:
            active = publication.portfolio.active_model == request.model_id
        else:
            known = stored if publication.portfolio == head else None
            active = scores.add_scores(publication, *new, known, whole=not request.selection)
        analysis = add_watch_list(
            publication,
            watched,
            result | {"active": active, "psi": drift and drift["psi"]},
            snapshot.revision,
            result_day(snapshot),
            trial=bool(request.as_of or request.selection or not active),
        )
        return origin | result | {"analysis": analysis, "active": active}

    return job.publish(portfolio, write_firms)


def _foreign_overrides(overrides: pd.Series, scale: dict[str, float]) -> list[str]:
    firms = overrides.index[~overrides.isin(scale)].tolist()
    named = ", ".join(firms[:10]) + " and others" * (len(firms) > 10)
    notice = (
        f"The overrides of {named} are grades of another scale. Set them anew or withdraw them."
    )
    return [notice] if firms else []


def score_partition(job: RunningJob) -> dict[str, Any]:
    request = PartitionRequest.model_validate(job.request)
    scoring = _scoring(JobHost(job), request.scoring, request.revision)
    job.progress(f"Scoring with {request.scoring.model_id}", request.part, request.parts)
    part = scoring.rate(request.part, request.parts)
    for name, frame in part._asdict().items():
        job.files.write_frame(name, frame)
    return {"rows": len(part.rated)}


def reproduce(job: RunningJob) -> dict[str, Any]:
    """Score the model's own revision again, and compare. Nothing is published."""
    request, host = ScoreRequest.model_validate(job.request), JobHost(job)
    record = host.record(request.model_id)
    scorer = Scorer.load(host.folder(record.model_id), request.device)
    snapshot = pull_for(job, scorer.saved.study, record.revision)
    return modelling.reproduce(scorer, record, snapshot, host)


def _scoring(host: JobHost, request: ScoreRequest, revision: int) -> Scoring:
    job, selection = host.job, request.selection
    if (key := f"{job.portfolio} {revision} {request.model_dump_json()}") not in _scorings:
        scorer = Scorer.load(host.folder(request.model_id), request.device)
        # A model sees as much of the graph as it was trained on, whichever firms are asked for.
        study = scorer.saved.study
        if study.selection and selection:
            study = study.model_copy(update={"selection": selection})
        snapshot = pull_for(job, study, revision)
        firms = selected_ids(job.store, job.portfolio, revision, selection) if selection else None
        _scorings[key] = Scoring.of(scorer, snapshot, request.as_of, firms, host)
    return _scorings[key]


def _parts(job: RunningJob, request: ScoreRequest, scoring: Scoring) -> list[Part]:
    """All the rows, rated by as many workers as they are worth."""
    rows, revision = len(scoring.rows), scoring.snapshot.revision
    count = request.partitions or min(
        rows // FEWEST_ROWS_A_PARTITION, job.cluster.broker.slots(CPU_QUEUE), MOST_PARTITIONS
    )
    if (count := min(count, rows)) <= 1:
        job.progress(f"Scoring with {request.model_id}")
        return [scoring.rate()]
    requests = [
        PartitionRequest(scoring=request, revision=revision, part=part, parts=count)
        for part in range(count)
    ]
    finished = job.fan_out("score-partition", requests, [job.queue] * count)
    return [Part(*map(each.table, Part._fields)) for each in finished]
