"""What a worker does for each remedy, from the stored network to its findings."""

from functools import partial
from typing import Any

import pandas as pd

from knockon.contagion.reconstruction.ensemble import Draws
from knockon.contagion.reconstruction.ranges import reconstruct
from knockon.contagion.remedies.mitigation import mitigate
from knockon.contagion.remedies.reverse import reverse_stress
from knockon.contagion.remedies.support import support
from knockon.workers.operations.contagion.jobs import StoredNetwork
from knockon.workers.operations.remedies.options import (
    MitigateRequest,
    ReconstructRequest,
    ReverseOptions,
    SupportRequest,
)
from knockon.workers.runtime.running import RunningJob

BREAKING_POINT = ("struck", "verdict", "share", "direct_loss", "felled_by_failure")


def run_reverse(job: RunningJob) -> dict[str, Any]:
    request = ReverseOptions.model_validate(job.request)
    stored = StoredNetwork.under(job, request)
    progress = partial(job.progress, "Narrowing the shock down")
    result = reverse_stress(
        stored.network, request.target, request.direction(), request.stress_rule(), progress
    )
    point = {"id": request.target} | {key: result.summary[key] for key in BREAKING_POINT}
    findings = {
        "BreakingPoint": pd.DataFrame([point]).dropna(axis="columns"),
        "ReverseStress": result.tables["entities"],
    }
    return stored.finish(result, findings)


def run_support(job: RunningJob) -> dict[str, Any]:
    request = SupportRequest.model_validate(job.request)
    stored, shock = StoredNetwork.under(job, request), job.inputs.read_frame("shock")
    progress = partial(job.progress, "Looking for the best plan")
    progress()
    rule = request.credit_rule()
    result = support(stored.network, shock, rule, request.budget, request.protect, progress)
    return stored.finish(result, {"Support": result.tables["entities"]})


def run_mitigation(job: RunningJob) -> dict[str, Any]:
    request = MitigateRequest.model_validate(job.request)
    stored = StoredNetwork.under(job, request)
    shock = job.inputs.read_frame("shock") if job.inputs.frame_names() else None
    job.progress("Spreading the shock, before and after")
    result = mitigate(stored.network, request.mitigation(), request.credit_rule(), shock)
    return stored.finish(result, {"Mitigation": result.main})


def run_reconstruction(job: RunningJob) -> dict[str, Any]:
    """The median network's loans are stored as findings, so nothing takes them for relations."""
    request = ReconstructRequest.model_validate(job.request)
    stored, shock = StoredNetwork.under(job, request), job.inputs.read_frame("shock")
    draws = Draws(request.networks, request.loans_per_bank, request.seed)
    progress = partial(job.progress, "Drawing networks and testing each")
    result = reconstruct(stored.network, shock, request.credit_rule(), draws, progress)
    loans = result.tables["estimated_loans"].query("case == 'median'")
    findings = {
        "StressRange": result.main,
        "EstimatedLoan": loans.assign(id=loans["supposed_lender"]),
    }
    return stored.finish(result, findings)
