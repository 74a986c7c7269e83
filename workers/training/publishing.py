"""The end of every job that makes a model: save its files, and publish it with its scores."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd

from evaluation.verdict import chance_warning
from graphstore.audit import Decision
from graphstore.portfolios import Portfolio, find
from graphstore.results import Publication
from graphstore.scores import add_scores
from graphstore.transaction_scores import add_transaction_scores
from portfolio.errors import KnockonError
from tabular.contract import Files
from workers.registry import REPORT, of_transactions
from workers.running import RunningJob
from workers.training.orders import scoring
from workers.training.saved import SavedModel
from workers.transactions.table import as_saved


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
