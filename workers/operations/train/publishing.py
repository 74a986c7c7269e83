"""The end of every job that makes a model: save its files, and publish it with its scores."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd

from knockon.evaluation.reports.verdict import chance_warning
from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.results.publication import Publication
from knockon.graphstore.results.scores import add_scores
from knockon.graphstore.results.transaction_scores import add_transaction_scores
from knockon.modelling.scorer import SavedModel
from knockon.modelling.tasks.transaction_table import as_saved
from knockon.portfolio.errors import KnockonError
from knockon.tabular.contract import Files
from knockon.workers.operations.governance.registry import REPORT, of_transactions
from knockon.workers.operations.train.orders import scoring
from knockon.workers.runtime.running import RunningJob


def publish_model(
    job: RunningJob,
    portfolio: Portfolio,
    record: dict[str, Any],
    saved: SavedModel,
    files: Files,
    table: pd.DataFrame,
    promotion: Decision | None,
    also: Callable[[Publication, bool], None] = lambda publication, active: None,
) -> dict[str, Any]:
    """`files` include the `REPORT`. `also` adds findings, knowing whether the model is active."""
    job.progress("Saving the model")
    record = record | {"chance_warning": chance_warning(record)}
    transactions = of_transactions(record)
    folder = job.model_folder(portfolio, record["model_id"])
    saved.write(folder, files, as_saved(table) if transactions else table)
    job.files.write(REPORT, files[REPORT])
    job.files.write_frame("scores", table)
    job.progress("Writing scores to Neo4j")

    def write(publication: Publication) -> dict[str, Any]:
        add = add_transaction_scores if transactions else add_scores
        also(publication, add(publication, record, table, record["revision"], promotion))
        return record

    job.publish(portfolio, write)
    with suppress(KnockonError):
        _catch_up(job, record)
    return record


def _catch_up(job: RunningJob, record: dict[str, Any]) -> None:
    """If data was loaded while the now active model trained, its new firms have no PD yet."""
    head = find(job.store, job.portfolio)
    if head.active_model == record["model_id"] and head.revision > record["revision"]:
        job.cluster.submit(scoring(job.cluster, head.name))
