"""The job that explains a score: it pulls what the score can depend on, and asks the model."""

from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from knockon.evaluation.early_warning import latest
from knockon.graphstore import portfolios
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import audit, scores
from knockon.graphstore.results.models import last_scored, model_record, outdated_notice
from knockon.modelling.explain import story
from knockon.modelling.explain.case import Case, day_of, text_of
from knockon.modelling.explain.counterparties import in_default, with_positions
from knockon.modelling.explain.findings import findings
from knockon.modelling.scorer import Scorer
from knockon.modelling.scoring import REPRODUCED_WITHIN
from knockon.portfolio.errors import InputError, NotFound
from knockon.portfolio.exposure import pds_in_use
from knockon.portfolio.selection import Selection
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import DEFAULT, EXIT_EVENT, EXITED, final_grades, standing
from knockon.portfolio.tables import TYPE_SEPARATOR
from knockon.portfolio.timeline import asof
from knockon.portfolio.timeline.days import result_day
from knockon.tabular.panel import HOPS
from knockon.workers.operations.explain.options import ExplainOptions
from knockon.workers.operations.train.hosting import JobHost, pull_for
from knockon.workers.plain import json_ready
from knockon.workers.runtime.files import models_of
from knockon.workers.runtime.running import RunningJob


def explain(job: RunningJob) -> dict[str, Any]:
    request = ExplainOptions.model_validate(job.request)
    firm, portfolio = request.firm, portfolios.find(job.store, job.portfolio)
    model = model_record(job.store, portfolio, request.model)["model_id"]
    scorer = Scorer.load(models_of(job.cluster.files, portfolio) / model, request.device)
    now = _pull(job, scorer, firm, portfolio.revision)
    _check_scored(now, scorer, firm)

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
        case = Case(scorer.among(then, JobHost(job, keep=False)), then, firm, moment, rescoring)
        same = stored_pd and bool(np.isclose(case.probability, stored_pd, REPRODUCED_WITHIN, 0))
        if same is not False:
            break

    found = findings(case, request.what_if, request.without)
    parties = with_positions(found["counterparties"], now, firm)
    theirs = _scores(job, portfolio, model, [party["id"] for party in parties], day)
    result = {
        "portfolio": portfolio.name,
        "revision": case.snapshot.revision,
        "synthetic": now.synthetic,
        "model_id": model,
        "horizon_months": scorer.saved.study.horizon_months,
        "id": firm,
        **{column: text_of(case.entity[column]) for column in ("name", "industry", "region")},
        "as_of": day_of(moment),
        **found,
        "counterparties": _with_pds(parties, theirs),
        **_standing(now, firm, found["grade"], _override(job, portfolio, firm, day)),
        "newer_statement": _published_after(now, firm, moment),
        "outdated": outdated_notice(case.snapshot.revision, portfolio.revision),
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
            _check_scored(then, scorer, firm)
            found.append(then)
    return found


def _with_pds(parties: list[dict[str, Any]], stored: pd.DataFrame) -> list[dict[str, Any]]:
    table = pd.DataFrame(parties, columns=["id", "standing"]).set_index("id")
    pds = pds_in_use(table["standing"], stored.set_index("id")["pd"].reindex(table.index))
    return [party | {"pd": json_ready(pds[party["id"]])} for party in parties]


def _pull(job: RunningJob, scorer: Scorer, firm: str, revision: int) -> Snapshot:
    """What the score can depend on. A model trained on a subgraph scores its firms within it,
    and a similar firm can be anywhere.
    """
    study = scorer.study
    if study.selection:
        snapshot = pull_for(job, study, revision)
        if snapshot.focus is not None and firm in snapshot.focus:
            return snapshot
    # The farthest states that a model hears count their own neighbours' relations: one hop more.
    around = Selection(around=firm, hops=HOPS + 1 if scorer.encoder.relations.types else 1)
    selection = around if study.peers == "never" else Selection()
    return pull_for(job, study.model_copy(update={"selection": selection}), revision)


def _check_scored(snapshot: Snapshot, scorer: Scorer, firm: str) -> None:
    found = snapshot.entities.loc[snapshot.entities["id"] == firm, "type"]
    if found.empty:
        raise NotFound(f"There is no entity {firm!r}.")
    types = found.iloc[0].split(TYPE_SEPARATOR)
    if not set(types) & set(scorer.saved.types):
        raise InputError(
            f"{firm!r} is of type {' and '.join(types)}, and the model scores only"
            f" {', '.join(scorer.saved.types)}."
        )


def _override(
    job: RunningJob, portfolio: Portfolio, firm: str, day: pd.Timestamp | None
) -> dict[str, Any] | None:
    entries = audit.trail(job.store, portfolio, firm)
    entries = [entry for entry in entries if not day or entry["at"][:10] <= day_of(day)]
    if not entries or not entries[-1]["grade"]:
        return None
    return {field: entries[-1][field] for field in ("grade", "by", "at", "reason")}


def _standing(
    snapshot: Snapshot, firm: str, grade: str, override: dict[str, Any] | None
) -> dict[str, Any]:
    """What stands beside the model's grade. `ended` has the day of a default or exit that lasts."""
    stands = standing(snapshot)[snapshot.entities["id"] == firm].reset_index(drop=True)
    grades, overrides = (
        pd.Series([g], dtype="str") for g in (grade, override and override["grade"])
    )
    own = snapshot.events[snapshot.events["id"] == firm]
    ended = {
        DEFAULT: {DEFAULT: day_of(in_default(snapshot).get(firm))},
        EXITED: {EXIT_EVENT: day_of(own.loc[own["type"] == EXIT_EVENT, "date"].max())},
    }
    return {
        "standing": stands[0],
        "ended": ended.get(stands[0], {}),
        "final_grade": final_grades(stands, grades, overrides)[0],
        "override": override,
    }


def _published_after(snapshot: Snapshot, firm: str, moment: pd.Timestamp) -> str | None:
    published = asof.usable_from(snapshot.statements[snapshot.statements["id"] == firm])
    return day_of(published[published > moment].max())
