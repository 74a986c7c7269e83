"""What a worker does for provisions: it gathers facilities, PDs, scenarios and earlier runs."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pandas as pd

from knockon.graphstore import recovery
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.results import provisions as stored
from knockon.graphstore.results import scenarios
from knockon.graphstore.results.findings import add_analysis
from knockon.graphstore.results.models import model_record, outdated_notice
from knockon.graphstore.results.publication import Publication
from knockon.graphstore.results.scores import scores_of
from knockon.modelling.origin import CAUTION, NOT_VALIDATED
from knockon.modelling.provisions.curves import Outlook
from knockon.modelling.provisions.movement import CARRIED, STAYED, Earlier, check_not_overtaken
from knockon.modelling.provisions.provide import BASE, provide, result_of
from knockon.modelling.scenarios.summary import in_brief
from knockon.portfolio.errors import InputError, NotFound
from knockon.portfolio.facilities.book import Facilities
from knockon.portfolio.facilities.terms import Answers
from knockon.portfolio.tables import Kind
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.workers.operations.provisions.options import ProvisionsRequest
from knockon.workers.operations.provisions.orders import CURVE_COLUMNS
from knockon.workers.operations.scenarios.jobs import run_by_default
from knockon.workers.runtime.running import RunningJob

GIVEN, NO_RUN = "as given", "none"


@dataclass(frozen=True, eq=False)
class _Pds:
    """`origin` is what a summary says of them."""

    scores: pd.DataFrame
    origin: dict[str, str | None]
    horizon_months: int = HORIZON_MONTHS
    notes: list[str] = field(default_factory=list)


def provisions(job: RunningJob) -> dict[str, Any]:
    request = ProvisionsRequest.model_validate(job.request)
    job.progress("Pulling the graph from Neo4j")
    portfolio = find(job.store, job.portfolio)
    tables = ["statements", "relations", "events", "labels"]
    snapshot = pull(job.store, portfolio.name, revision=portfolio.revision, tables=tables)
    units = {"rate": request.rates_in, "origination_pd": request.origination_pds_in}
    answers = Answers(units, request.repaid_as, request.ignore)
    day = request.as_of and pd.Timestamp(request.as_of)
    facilities = Facilities.of(snapshot, day, request.lender, answers)
    pds = _given_pds(job) if job.inputs.frame_names() else _stored_pds(job, portfolio)
    _check_any_known(pds, facilities)
    previous, of_an_earlier_day = _earlier_runs(job, portfolio, request, facilities)
    outlooks, of_scenarios = _outlooks(job, portfolio, request, pds)

    job.progress("Staging the facilities")
    provided = provide(
        facilities,
        pds.scores,
        request.policy(),
        outlooks,
        horizon_months=pds.horizon_months,
        previous=previous,
        of_an_earlier_day=of_an_earlier_day,
    )
    result = result_of(provided, previous)
    for name, table in result.tables.items():
        job.files.write_frame(name, table)
    summary = {**result.summary, **pds.origin, "lender": request.lender}
    notes = [*pds.notes, *summary["notes"], *of_scenarios]
    summary["notes"] = [*notes, *_notes(summary, request, previous)]

    def write(publication: Publication) -> dict[str, Any]:
        analysis = add_analysis(
            publication,
            stored.TRIAL if request.trial else stored.KIND,
            revision=portfolio.revision,
            as_of=facilities.day,
            summary=summary,
            findings=_findings(result.tables),
        )
        origin = {"analysis": analysis, "portfolio": portfolio.name, "revision": portfolio.revision}
        return {"summary": origin | summary, "tables": list(result.tables)}

    job.progress("Writing results to Neo4j")
    return job.publish(portfolio, write)


def _findings(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """A firm's name stays on its entity, and a facility that stayed as it was has no change."""
    kept = {**tables, "facilities": tables["facilities"].drop(columns="name")}
    if (changes := tables.get("changes")) is not None:
        kept["changes"] = changes[~changes["cause"].isin(STAYED)].drop(columns="name")
    return {label: kept[name] for name, label in stored.FINDINGS.items() if name in kept}


def _given_pds(job: RunningJob) -> _Pds:
    scores = job.inputs.read_frame("pds")
    caution = f"{NOT_VALIDATED}." if scores[CAUTION].eq(NOT_VALIDATED).any() else None
    return _Pds(scores, {"pds": GIVEN, "outdated": None, "unvalidated": caution})


def _stored_pds(job: RunningJob, portfolio: Portfolio) -> _Pds:
    def read(head: Portfolio) -> tuple[Portfolio, pd.DataFrame]:
        columns = {"id": Kind.TEXT, **CURVE_COLUMNS}
        return head, scores_of(job.store, head, head.active_model, columns=columns)

    head, scores = recovery.consistently(job.store, portfolio.name, read, scores=True)
    if scores.empty:
        raise InputError(
            f"{portfolio.name} has no stored PDs of firms. Train a model with `knockon train`, or "
            "give --pd FILE with the columns `id` and `pd`."
        )
    record = model_record(job.store, head, None)
    origin = {
        "pds": head.active_model,
        "outdated": outdated_notice(head.scored, portfolio.revision),
        "unvalidated": record.get("unvalidated"),
    }
    crisis = record.get("crisis") and "The model predicts crises, which are not defaults."
    notes = list(filter(None, [record.get("chance_warning"), crisis]))
    return _Pds(scores, origin, record["horizon_months"] or HORIZON_MONTHS, notes)


def _check_any_known(pds: _Pds, facilities: Facilities) -> None:
    snapshot, scores = facilities.snapshot, pds.scores
    if (snapshot.positions(scores["id"]) < 0).all():
        raise InputError(
            f"No id of the PDs, such as {scores['id'].iloc[0]!r}, is a firm of the portfolio. "
            "Write them as the portfolio has them."
        )
    if snapshot.moment and (scores["as_of"] > snapshot.moment).all():
        first = scores["as_of"].min()
        raise InputError(f"The first PDs are of {first:%Y-%m-%d}. Choose a later --as-of.")


def _outlooks(
    job: RunningJob, portfolio: Portfolio, request: ProvisionsRequest, pds: _Pds
) -> tuple[list[Outlook], list[str]]:
    """With notes on those that were run."""
    outlooks, notes, saved = [], [], scenarios.records(job.store, portfolio)
    for name, weight in request.weights().items():
        is_base = name == BASE.name and name not in saved
        scenario = BASE if is_base else scenarios.stored_scenario(job.store, portfolio, name)
        after = before = None
        if scenario.moves_accounts:
            is_past = request.as_of and (pds.scores["as_of"] > pd.Timestamp(request.as_of)).any()
            if is_past or pds.origin["pds"] == GIVEN:
                raise InputError(
                    f"The scenario {name!r} changes the newest accounts, which the active model "
                    f"then scores. Drop {'--as-of' if is_past else '--pd'}, or use a scenario of "
                    "factors."
                )
            run = run_by_default(job, scenario, portfolio.revision)
            after, before = (pd.Series(each, run.network.ids) for each in (run.after, run.before))
            notes += in_brief(run)
        outlooks.append(Outlook(scenario, weight, after, before))
    return outlooks or [Outlook(BASE)], notes


def _earlier_runs(
    job: RunningJob, portfolio: Portfolio, request: ProvisionsRequest, facilities: Facilities
) -> tuple[Earlier | None, Earlier | None]:
    """The run that this one starts from, and the last up to it that is of an earlier day."""
    day, unit = f"{facilities.day:%Y-%m-%d}", facilities.snapshot.money.unit.label
    every = {
        id: run
        for id, run in stored.runs(job.store, portfolio).items()
        if run["lender"] == request.lender
        if run["unit"] == unit or None in (run["unit"], unit)
    }

    @cache
    def read(id: str) -> Earlier:
        return Earlier(id, every[id], stored.facilities_of(job.store, portfolio, id, CARRIED))

    runs = {id: run for id, run in every.items() if run["as_of"] <= day}
    closed = [id for id, run in runs.items() if run["as_of"] == day]
    if closed and (newest := list(every)[-1]) not in runs:
        check_not_overtaken(facilities.rows, read(closed[-1]), read(newest))
    if request.since is None:
        now = (day, portfolio.revision)
        ids = [id for id, run in runs.items() if (run["as_of"], run["revision"]) < now]
    elif request.since in runs:
        ids = list(runs)[: list(runs).index(request.since) + 1]
    elif request.since == NO_RUN:
        ids = []
    else:
        raise NotFound(
            f"--since {request.since} names no run of this book up to {day}, other than a trial. "
            f"Give one of: {', '.join([*runs, NO_RUN])}."
        )
    older = [id for id in ids if runs[id]["as_of"] < day]
    return read(ids[-1]) if ids else None, read(older[-1]) if older else None


def _notes(
    summary: dict[str, Any], request: ProvisionsRequest, previous: Earlier | None
) -> list[str]:
    notes = []
    if request.as_of is None:
        notes.append(
            f"Lives count from {summary['as_of']}, the portfolio's day. If the tape is of another, "
            "give it with --as-of."
        )
    if previous is None:
        return notes
    before = previous.summary
    if before["as_of"] == summary["as_of"]:
        notes.append(
            f"{previous.analysis} is of the same day, so this run counts as its correction."
        )

    def settings(run: dict[str, Any]) -> dict[str, Any]:
        weighted = [[each[key] for key in ("weight", "definition")] for each in run["scenarios"]]
        options = {f"--{name.replace('_', '-')}": value for name, value in run["policy"].items()}
        return {"the source of the PDs": run["pds"], "the scenarios": weighted, **options}

    then = settings(before)
    if changed := [name for name, value in settings(summary).items() if value != then.get(name)]:
        notes.append(f"The movement includes changes to {', '.join(changed)}.")
    return notes
