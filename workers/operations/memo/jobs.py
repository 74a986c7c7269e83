"""The job that writes a credit memo. It stores nothing."""

from typing import Any

from knockon.graphstore.results import provisions, scores
from knockon.graphstore.results.models import model_record
from knockon.modelling.memo.page import Memo
from knockon.portfolio.errors import InputError, NotFound
from knockon.workers.operations.contagion.jobs import StoredNetwork
from knockon.workers.operations.explain.explaining import explain
from knockon.workers.operations.explain.options import ExplainOptions
from knockon.workers.operations.governance.registry import of_transactions
from knockon.workers.runtime.running import RunningJob


def memo(job: RunningJob) -> dict[str, Any]:
    firm = ExplainOptions.model_validate(job.request).firm
    stored = StoredNetwork.pull(job, None)
    portfolio, (pds, origin) = stored.portfolio, stored.pds_in_use()
    explanation, why_no_pd = None, None
    try:
        if of_transactions(model_record(job.store, portfolio, None)):
            raise InputError("The portfolio's model scores transactions, and no firms.")
        explanation = explain(job)
    except (InputError, NotFound) as refusal:
        why_no_pd = str(refusal)
    job.progress("Writing the memo")
    written = Memo(
        network=stored.network,
        firm=firm,
        model=portfolio.active_model,
        explanation=explanation,
        history=scores.scores_of(job.store, portfolio, portfolio.active_model, [firm]),
        pds=pds,
        provisions=provisions.of_firm(job.store, portfolio, firm),
        cautions=[why_no_pd, origin["unvalidated"], origin["outdated"]],
    )
    about = {"id": firm, "portfolio": portfolio.name, "revision": portfolio.revision}
    return about | {"notices": written.notices, "html": written.page()}
