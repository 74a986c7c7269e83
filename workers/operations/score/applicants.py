"""Scoring a firm or a transaction as if it were in the portfolio. Nothing is stored."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from knockon.graphstore.facts.cached import Facts
from knockon.graphstore.facts.changes import end_superseded
from knockon.modelling.exclusions import visible
from knockon.modelling.explain.book import alone
from knockon.modelling.explain.case import Case, day_of, text_of
from knockon.modelling.explain.findings import findings
from knockon.modelling.tasks.transactions import transaction_rows
from knockon.portfolio.errors import Conflict, InputError, NotFound
from knockon.portfolio.files import ReadOptions, Stored, read_tables
from knockon.portfolio.money import Unit
from knockon.portfolio.plain import json_ready
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import TYPE_SEPARATOR, Tables, conform
from knockon.portfolio.timeline import asof
from knockon.portfolio.timeline.days import result_day
from knockon.workers.operations.score.mentioned import ids_to_check
from knockon.workers.operations.score.options import Applicant, NewTransactions, Row
from knockon.workers.operations.train.hosting import JobHost
from knockon.workers.operations.warm import book_of, scorer_of
from knockon.workers.runtime.running import RunningJob


def _frames(applicant: Applicant) -> dict[str, pd.DataFrame]:
    own = {"id": applicant.entity["id"]}
    rows = {
        "entities": [applicant.entity],
        "statements": [own | row for row in applicant.statements],
        "relations": applicant.relations,
        "events": [own | row for row in applicant.events],
    }
    return {table: _as_typed(given) for table, given in rows.items() if given}


def _as_typed(rows: list[Row]) -> pd.DataFrame:
    """A gap must not turn a column of whole numbers, which may be ids, into floats."""
    return pd.DataFrame(rows, dtype=object).convert_dtypes()


def score_applicant(job: RunningJob) -> dict[str, Any]:
    request = Applicant.model_validate(job.request)
    host = JobHost(job, keep=False)
    portfolio, scorer = host.portfolio, scorer_of(host, str(request.model))
    facts = Facts.of(job.store, job.portfolio)
    new = _read(facts, _frames(request))
    entity = new.entities.iloc[0]
    firm, ends = entity["id"], new.relations[["source", "target"]]
    if facts.positions([firm])[0] >= 0:
        raise Conflict(f"{firm!r} is in {portfolio.name} already. Explain it, or choose a new id.")
    about_others = {*new.statements["id"], *new.events["id"]} - {firm}
    if new.relations[["source", "target", "type"]].isna().any(axis=None):
        raise InputError("Every relation needs its `source`, `target` and `type`.")
    if about_others or not (ends == firm).any(axis="columns").all():
        raise InputError(f"Every statement, event and relation must be one of {firm!r}.")
    if not set(entity["type"].split(TYPE_SEPARATOR)) & set(scorer.saved.types):
        raise InputError(f"{request.model} scores only: {', '.join(scorer.saved.types)}.")

    study, parties = scorer.study, sorted({*ends.to_numpy().flat} - {firm})
    stored = _own_facts(facts, parties, scorer.task.tables)
    relations = end_superseded(new.relations)
    moment = pd.Timestamp(request.as_of or _day_of(stored, new))
    if pd.notna(moment) and not request.as_of:
        relations = _as_if_in_force(relations, moment)
    snapshot = scorer.task.with_outcomes(_joined(stored, replace(new, relations=relations)), study)
    if request.as_of:
        snapshot = asof.as_of(snapshot, moment, study.horizon_months)
    if scorer.saved.origin:
        scorer.saved.origin.check_unit(stored.money.unit)
    job.progress(f"Scoring with {request.model}")
    own = visible(alone(snapshot, firm), study)
    book = book_of(host, scorer, facts).for_newcomer(own, facts.derived)
    case = Case(scorer, snapshot, firm, moment, book=book)
    return {
        "portfolio": portfolio.name,
        "revision": stored.revision,
        "model_id": request.model,
        "unvalidated": host.record(request.model).unvalidated,
        "horizon_months": study.horizon_months,
        "id": firm,
        "name": text_of(entity["name"]),
        "as_of": day_of(moment),
        **findings(case, {}, []),
    }


def _day_of(stored: Snapshot, new: Tables) -> pd.Timestamp:
    """The portfolio's day, unless the applicant's own statements or events are newer."""
    own = pd.concat([asof.usable_from(new.statements), new.events["date"]])
    return pd.Series([own.max(), result_day(stored)], dtype="datetime64[s]").max()


def _as_if_in_force(relations: pd.DataFrame, day: pd.Timestamp) -> pd.DataFrame:
    """What is applied for starts after the portfolio's day, and the model must still see it."""
    today = pd.Timestamp.today().normalize()
    proposed = (relations["start"] > day) & ~(relations["end"] <= today)
    return relations.assign(start=relations["start"].mask(proposed, day))


def score_transactions(job: RunningJob) -> dict[str, Any]:
    request = NewTransactions.model_validate(job.request)
    host = JobHost(job)
    portfolio, record = host.portfolio, host.record(request.model)
    scorer, facts = scorer_of(host, record.model_id), Facts.of(job.store, job.portfolio)
    new = _read(facts, {"transactions": _as_typed(request.transactions)})
    firms = new.transactions["entity"].dropna().unique().tolist()
    stored = _own_facts(facts, firms, ["transactions"])
    # One that is stored under the same id is scored as it is given here.
    earlier = stored.transactions[~stored.transactions["id"].isin(new.transactions["id"])]
    snapshot = _joined(replace(stored, transactions=earlier), new)
    rows = transaction_rows(snapshot)
    rows = new.transactions[["id"]].merge(rows, on="id")
    index = book_of(host, scorer, facts).index if firms else None
    pds = scorer.saved.rating.pds(scorer.log_odds(scorer.panel(snapshot, rows, index=index)))
    scores = rows[["id"]].assign(pd=pds)
    scores["above_threshold"] = scores["pd"] >= record.threshold
    return {
        "portfolio": portfolio.name,
        "revision": stored.revision,
        "model_id": record.model_id,
        "threshold": record.threshold,
        "scores": json_ready(scores),
    }


def _own_facts(facts: Facts, ids: list[str], tables: Iterable[str]) -> Snapshot:
    """These entities, without their relations."""
    positions = facts.positions(ids)
    if (positions < 0).any():
        raise NotFound(f"There is no entity {ids[positions.argmin()]!r}.")
    return replace(facts.cut(positions, tables, lambda each: np.ones(len(each), bool)), focus=None)


def _read(facts: Facts, frames: dict[str, pd.DataFrame]) -> Tables:
    """The rows, checked as any input is."""
    revision = facts.revision
    stored = Stored(
        ids_to_check(facts, frames.values()), revision.kinds, revision.money, revision.filled
    )
    # Figures that are typed in are in the unit in which the portfolio shows its own.
    scale = stored.money.unit.scale
    options = ReadOptions(unit=str(Unit(scale=scale)) if scale else None)
    new = read_tables(frames, options, stored).tables
    for table in frames:
        # The model would pass over a mistyped column, and score as if its value were missing.
        if unknown := [name for name in new.kinds[table] if name not in stored.kinds[table]]:
            raise InputError(
                f"The {table} of {facts.portfolio.name} have no column {unknown[0]!r}. "
                f"They have: {', '.join(stored.kinds[table])}."
            )
    return new


def _joined(stored: Snapshot, new: Tables) -> Snapshot:
    frames = {
        table: pd.concat(
            [rows, conform(getattr(new, table), stored.kinds[table])], ignore_index=True
        )
        for table, rows in stored.frames()
    }
    entities = frames["entities"].drop_duplicates("id").sort_values("id", ignore_index=True)
    return replace(stored, **frames | {"entities": entities})
