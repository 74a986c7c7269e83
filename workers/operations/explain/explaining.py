"""The job that explains a score: it finds the revision that was scored, and asks the model."""

from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from knockon.evaluation.early_warning import latest
from knockon.graphstore.facts.cached import Facts
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import audit, scores
from knockon.graphstore.results.models import last_scored, outdated_notice
from knockon.modelling.explain import story
from knockon.modelling.explain.book import Book
from knockon.modelling.explain.case import Case, day_of
from knockon.modelling.explain.findings import check_scored, explanation
from knockon.modelling.scorer import Scorer
from knockon.modelling.scoring import REPRODUCED_WITHIN
from knockon.portfolio.errors import NotFound
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline import asof
from knockon.portfolio.timeline.days import result_day
from knockon.workers.operations.explain.options import ExplainOptions
from knockon.workers.operations.train.hosting import JobHost
from knockon.workers.operations.warm import book_of, scorer_of
from knockon.workers.runtime.running import RunningJob


def explain(job: RunningJob) -> dict[str, Any]:
    request = ExplainOptions.model_validate(job.request)
    firm, host = request.firm, JobHost(job, keep=False)
    record = host.record(request.model)
    portfolio, model = host.portfolio, record.model_id
    scorer = scorer_of(host, model, request.device)
    facts = Facts.of(job.store, job.portfolio, portfolio.revision)
    now = _around(facts, scorer, firm)

    day = pd.Timestamp(request.as_of) if request.as_of else None
    own = _scores(job, portfolio, model, [firm], day)
    if day:
        now = asof.as_of(now, day, scorer.saved.study.horizon_months)
        own = own[own["as_of"] == day]
    stored_pd = float(own["pd"].iloc[0]) if own["pd"].notna().any() else None
    moment = pd.Timestamp(own["as_of"].iloc[0] if len(own) else result_day(now))

    runs = count(1)

    def rescoring() -> None:
        job.progress(f"Checking with {model}", next(runs))

    is_stored = len(own) and not day
    revisions = _scored_revisions(job, portfolio, model) if is_stored else [now.revision]
    for revision, then in _having(job, scorer, firm, revisions, (facts, now)) or [(facts, now)]:
        case = Case(scorer, then, firm, moment, rescoring, _book(host, scorer, revision, firm))
        same = stored_pd and bool(np.isclose(case.probability, stored_pd, REPRODUCED_WITHIN, 0))
        if same is not False:
            break

    def pds_of(ids: list[str]) -> pd.Series:
        return _scores(job, portfolio, model, ids, day).set_index("id")["pd"]

    override = _override(job, portfolio, firm, day)
    result = {
        "model_id": model,
        **explanation(case, request.what_if, request.without, now, pds_of, override),
        "outdated": outdated_notice(case.snapshot.revision, portfolio.revision),
        "unvalidated": record.unvalidated,
        "stored_pd": stored_pd,
        "same_as_stored": same,
    }
    return result | {"notices": story.notices(result)}


def _scores(
    job: RunningJob, portfolio: Portfolio, model: str, ids: list[str], day: pd.Timestamp | None
) -> pd.DataFrame:
    """Each of these firms' newest stored score, by that day if there is one."""
    stored = scores.scores_of(job.store, portfolio, model, ids)
    return latest(stored[~(stored["as_of"] > pd.Timestamp(day))])


def _scored_revisions(job: RunningJob, portfolio: Portfolio, model: str) -> list[int]:
    """Those that a stored score may be of. They differ after a scoring of only some firms."""
    revisions = [last_scored(job.store, portfolio, model)]
    if model == portfolio.active_model and portfolio.scored:
        revisions.insert(0, portfolio.scored)
    return list(dict.fromkeys(revisions))


def _having(
    job: RunningJob, scorer: Scorer, firm: str, revisions: list[int], now: tuple[Facts, Snapshot]
) -> list[tuple[Facts, Snapshot]]:
    """Each of these revisions in which the firm exists, and what is `_around` it there."""
    found = []
    for revision in revisions:
        if revision == now[0].revision.number:
            found.append(now)
        else:
            with suppress(NotFound):
                facts = Facts.of(job.store, job.portfolio, revision)
                found.append((facts, _around(facts, scorer, firm)))
    return found


def _around(facts: Facts, scorer: Scorer, firm: str) -> Snapshot:
    """The firm, its relations, and their other parties."""
    position = facts.positions([firm])
    snapshot = facts.cut(position[position >= 0], scorer.task.tables)
    check_scored(snapshot, scorer, firm)
    return scorer.task.with_outcomes(snapshot, scorer.study)


def _book(host: JobHost, scorer: Scorer, facts: Facts, firm: str) -> Book:
    """A model trained on a subgraph scores its firms within it."""
    if scorer.study.selection:
        book = book_of(host, scorer, facts, as_selected=True)
        if book.snapshot.focus is not None and firm in book.snapshot.focus:
            return book
    return book_of(host, scorer, facts)


def _override(
    job: RunningJob, portfolio: Portfolio, firm: str, day: pd.Timestamp | None
) -> dict[str, Any] | None:
    entries = audit.trail(job.store, portfolio, firm)
    entries = [entry for entry in entries if not day or entry["at"][:10] <= day_of(day)]
    if not entries or not entries[-1]["grade"]:
        return None
    return {field: entries[-1][field] for field in ("grade", "by", "at", "reason")}
