"""The job that explains a score: it pulls what the score can depend on, and asks the model."""

from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from knockon.evaluation.early_warning import latest
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import audit, scores
from knockon.graphstore.results.models import last_scored, outdated_notice
from knockon.modelling.explain import story
from knockon.modelling.explain.case import Case, day_of
from knockon.modelling.explain.findings import check_scored, explanation, reach_of
from knockon.modelling.scorer import Scorer
from knockon.modelling.scoring import REPRODUCED_WITHIN
from knockon.portfolio.errors import NotFound
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline import asof
from knockon.portfolio.timeline.days import result_day
from knockon.workers.operations.explain.options import ExplainOptions
from knockon.workers.operations.train.hosting import JobHost, pull_for
from knockon.workers.runtime.running import RunningJob


def explain(job: RunningJob) -> dict[str, Any]:
    request = ExplainOptions.model_validate(job.request)
    firm, host = request.firm, JobHost(job, keep=False)
    record = host.record(request.model)
    portfolio, model = host.portfolio, record.model_id
    scorer = Scorer.load(host.folder(model), request.device)
    now = _pull(job, scorer, firm, portfolio.revision)
    check_scored(now, scorer, firm)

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
    for then in _having(job, scorer, firm, revisions, now) or [now]:
        case = Case(scorer.among(then, host), then, firm, moment, rescoring)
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
    job: RunningJob, scorer: Scorer, firm: str, revisions: list[int], now: Snapshot
) -> list[Snapshot]:
    """The firm's surroundings at each of these revisions in which it exists."""
    found = []
    for revision in revisions:
        with suppress(NotFound):
            then = now if revision == now.revision else _pull(job, scorer, firm, revision)
            check_scored(then, scorer, firm)
            found.append(then)
    return found


def _pull(job: RunningJob, scorer: Scorer, firm: str, revision: int) -> Snapshot:
    """What the score can depend on. A model trained on a subgraph scores its firms within it."""
    study = scorer.study
    if study.selection:
        snapshot = pull_for(job, study, revision)
        if snapshot.focus is not None and firm in snapshot.focus:
            return snapshot
    return pull_for(job, study.model_copy(update={"selection": reach_of(scorer, firm)}), revision)


def _override(
    job: RunningJob, portfolio: Portfolio, firm: str, day: pd.Timestamp | None
) -> dict[str, Any] | None:
    entries = audit.trail(job.store, portfolio, firm)
    entries = [entry for entry in entries if not day or entry["at"][:10] <= day_of(day)]
    if not entries or not entries[-1]["grade"]:
        return None
    return {field: entries[-1][field] for field in ("grade", "by", "at", "reason")}
