"""The job that fills gaps. Its values are stored apart from the reported ones."""

import json
from typing import Any

import pandas as pd

from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.findings import add_analysis, latest_findings
from knockon.graphstore.results.publication import Publication
from knockon.portfolio.tables import Kind, conform
from knockon.portfolio.timeline.asof import as_of
from knockon.workers.operations.data.options import ImputeOptions
from knockon.workers.runtime.running import RunningJob

KIND = "imputation"
COLUMNS = {
    "table": Kind.CATEGORY,
    "id": Kind.TEXT,
    "date": Kind.DATE,
    "column": Kind.CATEGORY,
    "value": Kind.NUMBER,
    "low": Kind.NUMBER,
    "high": Kind.NUMBER,
}


def impute(job: RunningJob) -> dict[str, Any]:
    from knockon.gnn import imputation
    from knockon.tabular.contract import Step
    from knockon.tabular.device import resolve_device

    def monitor(step: Step) -> bool:
        job.progress("Learning to fill gaps", step.done, step.total)
        return True

    request = ImputeOptions.model_validate(job.request)
    device = resolve_device(request.device)
    portfolio = portfolios.find(job.store, job.portfolio)
    job.progress("Pulling the graph from Neo4j")
    tables = ["statements", "relations"]
    snapshot = pull(job.store, portfolio.name, selection=request.selection, tables=tables)
    if request.as_of:
        snapshot = as_of(snapshot, pd.Timestamp(request.as_of))
    checkpoint = job.checkpoint(of=f"-revision-{snapshot.revision}")
    filled = imputation.impute(
        snapshot, seed=request.seed, device=device, monitor=monitor, checkpoint=checkpoint
    )
    cells = conform(filled.cells, COLUMNS)
    errors = json.loads(filled.errors.to_json(orient="records", double_precision=4))
    summary = {"cells": len(cells), "device": device, "errors": errors}
    job.files.write_frame("cells", cells)
    job.progress("Writing imputed values to Neo4j")

    def write(publication: Publication) -> dict[str, Any]:
        analysis = add_analysis(
            publication,
            KIND,
            revision=snapshot.revision,
            as_of=snapshot.moment,
            summary=summary,
            findings={"Imputed": cells},
            keep_earlier=False,
        )
        return {"analysis": analysis, **summary}

    return job.publish(portfolio, write)


def imputed_cells(store: Store, portfolio: Portfolio, revision: int) -> pd.DataFrame:
    """The newest imputed values, if they were made from that revision."""
    cells = latest_findings(store, portfolio, KIND, revision, COLUMNS)
    return conform(cells.sort_values(["table", "id", "date", "column"]), COLUMNS)
