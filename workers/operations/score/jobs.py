"""The jobs that use a saved model: on today's portfolio, and on the one that it was trained on."""

from typing import Any

import pandas as pd

from knockon.graphstore import recovery
from knockon.graphstore.facts.cached import Facts
from knockon.graphstore.facts.pull import selected_ids
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import audit, models, scores
from knockon.graphstore.results.findings import add_watch_list
from knockon.graphstore.results.publication import Publication
from knockon.graphstore.results.scores import Published, add_transaction_scores
from knockon.graphstore.results.watched import before_the_rise
from knockon.modelling import scoring as modelling
from knockon.modelling.files import MANIFEST, checksum
from knockon.modelling.rescoring import Ratings
from knockon.modelling.scorer import Scorer
from knockon.modelling.scoring import Part, Scoring, by_time
from knockon.modelling.tasks.firms import book_of
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.days import result_day
from knockon.workers.catalogue import MOST_PARTITIONS
from knockon.workers.operations.score.remembered import Remembered
from knockon.workers.operations.train.hosting import JobHost, pull_for
from knockon.workers.operations.train.requests import PartitionRequest, ScoreRequest
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.running import RunningJob

FEWEST_ROWS_A_PARTITION = 50_000
"""Each worker that joins in must first index the graph. With fewer rows, that does not pay."""

_ROW = "_row"
_scorers: dict[str, tuple[Scorer, Snapshot]] = {}
"""The last that this process used, which a job shares with the parts that it runs itself."""


def score(job: RunningJob) -> dict[str, Any]:
    request, host = ScoreRequest.model_validate(job.request), JobHost(job)
    portfolio, record = host.portfolio, host.record(request.model_id)
    scorer, snapshot = _loaded(host, request, portfolio.revision)
    chosen = request.selection
    firms = selected_ids(job.store, job.portfolio, snapshot.revision, chosen) if chosen else None
    scoring = Scoring.of(scorer, snapshot, request.as_of, firms, host)
    remembered = _remembered(job, portfolio, request, scorer)
    whole, rescored = _rated(job, request, scoring, remembered)
    snapshot, overrides = (
        scoring.snapshot,
        audit.overridden_grades(job.store, portfolio, request.as_of),
    )
    table, drift, notices = scoring.scored(whole, record.policy, overrides)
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
    published = remembered.published() if remembered and not request.full else None

    def read(head: Portfolio) -> tuple[Portfolio, pd.DataFrame | Published]:
        if published and published.holds(job.store, head, request.model_id):
            return head, published
        return head, scores.scores_of(job.store, head, request.model_id, columns=scores.COMPARED)

    head, stored = recovery.consistently(job.store, portfolio.name, read, scores=True)
    earlier = stored.scores if isinstance(stored, Published) else stored
    earlier = before_the_rise(job.store, head, request.model_id, table, earlier)
    watched = scoring.watch_list(table, earlier)
    job.files.write_frame("watch", watched)
    result |= {"firms": table["id"].nunique(), "watched": len(watched)}
    result |= book_of(snapshot, table, scoring.focus)

    def write_firms(publication: Publication) -> dict[str, Any]:
        if request.as_of:
            active = publication.portfolio.active_model == request.model_id
        else:
            known = stored if publication.portfolio == head else None
            keep = remembered.keep_published if remembered else None
            active = scores.add_scores(
                publication,
                *new,
                known,
                whole=not chosen,
                rescored=rescored,
                skipped=scoring.skipped,
                keep=keep,
            )
        analysis = add_watch_list(
            publication,
            watched,
            result | {"active": active, "psi": drift and drift["psi"]},
            snapshot.revision,
            result_day(snapshot),
            trial=bool(request.as_of or request.selection or not active),
        )
        return origin | result | {"analysis": analysis, "active": active, "rescored": len(rescored)}

    return job.publish(portfolio, write_firms)


def _foreign_overrides(overrides: pd.Series, scale: dict[str, float]) -> list[str]:
    firms = overrides.index[~overrides.isin(scale)].tolist()
    named = ", ".join(firms[:10]) + " and others" * (len(firms) > 10)
    notice = (
        f"The overrides of {named} are grades of another scale. Set them anew or withdraw them."
    )
    return [notice] if firms else []


def score_partition(job: RunningJob) -> dict[str, Any]:
    request, host = PartitionRequest.model_validate(job.request), JobHost(job)
    if (key := _key(job, request.scoring, request.revision)) not in _scorers:
        scorer, snapshot = _loaded(host, request.scoring, request.revision)
        snapshot = modelling.as_scored(scorer, snapshot, request.scoring.as_of)
        _scorers.clear()
        _scorers[key] = scorer.among(snapshot, host), snapshot
    job.progress(f"Scoring with {request.scoring.model_id}")
    part = Part.of(*_scorers[key], job.shared.read_frame(request.rows).set_index(_ROW))
    for name, frame in part._asdict().items():
        job.files.write_frame(name, frame.reset_index(names=_ROW))
    return {"rows": len(part.rated)}


def reproduce(job: RunningJob) -> dict[str, Any]:
    """Score the model's own revision again, and compare. Nothing is published."""
    request, host = ScoreRequest.model_validate(job.request), JobHost(job)
    record = host.record(request.model_id)
    scorer = Scorer.load(host.folder(record.model_id), request.device)
    snapshot = pull_for(job, scorer.saved.study, record.revision)
    return modelling.reproduce(scorer, record, snapshot, host)


def _loaded(host: JobHost, request: ScoreRequest, revision: int) -> tuple[Scorer, Snapshot]:
    scorer = Scorer.load(host.folder(request.model_id), request.device)
    # A model sees as much of the graph as it was trained on, whichever firms are asked for.
    study = scorer.saved.study
    if study.selection and request.selection:
        study = study.model_copy(update={"selection": request.selection})
    return scorer, pull_for(host.job, study, revision)


def _remembered(
    job: RunningJob, portfolio: Portfolio, request: ScoreRequest, scorer: Scorer
) -> Remembered | None:
    """Only a scoring of all firms, as they are now, builds on the last one."""
    if request.as_of or request.selection or scorer.saved.study.transactions:
        return None
    last = min(models.last_scored(job.store, portfolio, request.model_id), portfolio.revision)
    now, then = (Facts.of(job.store, portfolio.name, n) for n in (portfolio.revision, last))
    files = checksum(scorer.folder.read(MANIFEST))
    return Remembered(f"{request.model_id} {files}", now, then)


def _rated(
    job: RunningJob, request: ScoreRequest, scoring: Scoring, remembered: Remembered | None
) -> tuple[Part, pd.Series]:
    """All the rows' ratings, and the `id` of each row that had to be worked out."""
    job.progress(f"Scoring with {request.model_id}")
    kept = remembered.kept_in(scoring) if remembered and not request.full else None
    rows = scoring.rows[~scoring.rows.index.isin(kept.rated.index)] if kept else scoring.rows
    whole = Part.joined([*([kept] if kept else []), *_parts(job, request, scoring, rows)])
    if remembered and (len(rows) or remembered.now.key != remembered.then.key):
        remembered.keep_ratings(Ratings.of(scoring, whole))
    return whole, rows["id"]


def _parts(
    job: RunningJob, request: ScoreRequest, scoring: Scoring, rows: pd.DataFrame
) -> list[Part]:
    """These rows, rated by as many workers as they are worth."""
    count = request.partitions or min(len(rows) // FEWEST_ROWS_A_PARTITION, MOST_PARTITIONS)
    if count > 1 and not request.partitions:
        count = min(count, job.cluster.broker.slots(CPU_QUEUE))
    if (count := min(count, len(rows))) <= 1:
        return [Part.of(scoring.scorer, scoring.snapshot, rows)] if len(rows) else []
    revision, requests = scoring.snapshot.revision, []
    for share in by_time(rows, count):
        name = f"rows-{checksum(share.index.to_numpy().tobytes())[:16]}-of-{revision}"
        job.shared.write_frame(name, share.reset_index(names=_ROW))
        requests.append(PartitionRequest(scoring=request, revision=revision, rows=name))
    _scorers[_key(job, request, revision)] = scoring.scorer, scoring.snapshot
    try:
        finished = job.fan_out("score-partition", requests, [job.queue] * count)
    finally:
        _scorers.clear()
    return [Part(*(each.table(name).set_index(_ROW) for name in Part._fields)) for each in finished]


def _key(job: RunningJob, request: ScoreRequest, revision: int) -> str:
    return f"{job.record.folder} {revision} {request.model_dump_json()}"
