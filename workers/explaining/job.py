"""The job that explains a score: it pulls what the score can depend on, and asks the model."""

from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from evaluation.grades import DEFAULTED
from graphstore import audit, portfolios, scores
from graphstore.models import model_record
from graphstore.portfolios import Portfolio
from graphstore.selection import Selection
from portfolio.errors import InputError, NotFound
from portfolio.snapshot import Snapshot
from portfolio.tables import TYPE_SEPARATOR
from portfolio.timeline import asof
from portfolio.timeline.observations import DEFAULT, EXIT
from tabular.panel import HOPS
from workers.explaining.case import Case, day_of, text_of
from workers.explaining.findings import findings
from workers.explaining.requests import ExplainRequest
from workers.files import models_of
from workers.running import RunningJob
from workers.training.dataset import pull_firms
from workers.training.saved import Scorer
from workers.training.scoring import REPRODUCED_WITHIN


def explain(job: RunningJob) -> dict[str, Any]:
    request = ExplainRequest.model_validate(job.request)
    firm, portfolio = request.firm, portfolios.find(job.store, job.portfolio)
    record = model_record(job.store, portfolio, request.model)
    model = record["model_id"]
    scorer = Scorer.load(models_of(job.cluster.files, portfolio) / model, request.device)
    snapshot = _pull(job, scorer, firm)
    _check_scored(snapshot, scorer, firm)

    ties = snapshot.relations[["source", "target"]]
    circle = {firm, *ties[(ties == firm).any(axis="columns")].to_numpy().flat}
    stored = scores.scores_of(job.store, portfolio, model, sorted(circle))
    day = pd.Timestamp(request.as_of) if request.as_of else None
    if day:
        snapshot = asof.as_of(snapshot, day, scorer.saved.study.horizon_months)
        stored = stored[~(stored["as_of"] > day)]
    own = scores.latest(stored[(stored["id"] == firm) & (day is None or stored["as_of"] == day)])
    moment = pd.Timestamp(own["as_of"].iloc[0] if len(own) else asof.latest_date(snapshot))

    runs = count(1)
    case = Case(
        scorer.among(job, snapshot, keep=False),
        snapshot,
        firm,
        moment,
        lambda: job.progress(f"Checking with {model}", next(runs)),
    )
    found = findings(case, request.what_if, request.without)
    theirs = stored[stored["id"].isin([party["id"] for party in found["counterparties"]])]
    pds = scores.latest(theirs[~(theirs["as_of"] > moment)]).set_index("id")["pd"].to_dict()
    for party in found["counterparties"]:
        party["pd"] = pds.get(party["id"])
    stored_pd = float(own["pd"].iloc[0]) if len(own) else None
    return {
        "portfolio": portfolio.name,
        "revision": snapshot.revision,
        "synthetic": snapshot.synthetic,
        "model_id": model,
        "horizon_months": scorer.saved.study.horizon_months,
        "id": firm,
        **{column: text_of(case.entity[column]) for column in ("name", "industry", "region")},
        "as_of": day_of(moment),
        **found,
        **_standing(job, portfolio, case, found["grade"], day),
        "stored_pd": stored_pd,
        "same_as_stored": stored_pd
        and bool(np.isclose(found["pd"], stored_pd, REPRODUCED_WITHIN, 0)),
    }


def _pull(job: RunningJob, scorer: Scorer, firm: str) -> Snapshot:
    """What the score can depend on. A model trained on a subgraph scores its firms within it,
    and a similar firm can be anywhere.
    """
    study = scorer.study
    if study.selection:
        snapshot = pull_firms(job, study, None)
        if snapshot.focus is not None and firm in snapshot.focus:
            return snapshot
    # The farthest states that a model hears count their own neighbours' relations: one hop more.
    around = Selection(around=firm, hops=HOPS + 1 if scorer.encoder.relations.types else 1)
    selection = around if study.peers == "never" else Selection()
    return pull_firms(job, study.model_copy(update={"selection": selection}), None)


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


def _standing(
    job: RunningJob, portfolio: Portfolio, case: Case, grade: str, day: pd.Timestamp | None
) -> dict[str, Any]:
    """What stands beside the model's grade: an override, a default or exit, a newer statement."""
    entries = audit.trail(job.store, portfolio, case.firm)
    entries = [entry for entry in entries if not day or entry["at"][:10] <= day_of(day)]
    override = None
    if entries and entries[-1]["grade"]:
        override = {field: entries[-1][field] for field in ("grade", "by", "at", "reason")}

    events, statements = case.snapshot.events, case.snapshot.statements
    endings = events[(events["id"] == case.firm) & events["type"].isin([DEFAULT, EXIT])]
    if day:
        # An outcome without a date may have come after any day that is asked about.
        endings = endings.dropna(subset="date")
    ended = {kind: day_of(dates.min()) for kind, dates in endings.groupby("type")["date"]}
    published = asof.usable_from(statements[statements["id"] == case.firm])
    return {
        "final_grade": DEFAULTED if DEFAULT in ended else override["grade"] if override else grade,
        "override": override,
        "ended": ended,
        "newer_statement": day_of(published[published > case.moment].max()),
    }
