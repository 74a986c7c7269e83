"""The job that scores today's portfolio with a saved model."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evaluation.grades import grade
from graphstore import portfolios, scores
from graphstore.pull import pull
from graphstore.timeline import asof, observations
from workers.files import models_of
from workers.jobs import RunningJob
from workers.training.dataset import FIRM_TABLES
from workers.training.requests import ScoreRequest
from workers.training.rows import described, in_focus
from workers.training.saved import SavedModel


def score(job: RunningJob) -> dict[str, Any]:
    request = ScoreRequest.model_validate(job.request)
    portfolio = portfolios.find(job.store, job.portfolio)
    record = scores.model_record(job.store, portfolio, request.model_id)
    folder = models_of(job.cluster.files, portfolio) / request.model_id
    saved = SavedModel.read(folder)

    job.progress("Pulling the graph from Neo4j")
    selection = request.selection or saved.study.selection
    snapshot = pull(job.store, portfolio.name, selection=selection, tables=FIRM_TABLES)
    horizon = saved.study.horizon_months
    if request.as_of:
        moment = pd.Timestamp(request.as_of)
        snapshot = asof.as_of(snapshot, moment, horizon)
        rows = observations.current(snapshot, moment, saved.types)
    else:
        rows = observations.observe(snapshot, horizon_months=horizon, types=saved.types)
    rows = in_focus(snapshot, rows)

    job.progress(f"Scoring with {request.model_id}")
    pds = saved.predict(folder, snapshot, rows, request.device)
    rows = rows.drop(columns="split").merge(
        folder.read_frame("split"), how="left", on=["id", "date"]
    )
    table = score_table(described(snapshot, rows), pds)
    job.files.write_frame("scores", table)
    job.progress("Writing scores to Neo4j")
    scores.publish(job.store, portfolio, record, table, activate=request.activate)
    return {
        "model_id": request.model_id,
        "portfolio": portfolio.name,
        "revision": snapshot.revision,
        "scores": len(table),
        "firms": table["id"].nunique(),
        "active": portfolios.find(job.store, portfolio.name).active_model == request.model_id,
    }


def score_table(rows: pd.DataFrame, pds: NDArray[np.float64]) -> pd.DataFrame:
    """The columns of `scores.csv`."""
    table = rows.rename(columns={"moment": "as_of"}).assign(
        pd=pds, grade=grade(pds), trained_on=rows["split"] == "train"
    )
    columns = [
        "id",
        "name",
        "date",
        "as_of",
        "pd",
        "grade",
        "label",
        "split",
        "trained_on",
        "latest",
    ]
    return table[columns].astype({"label": "Int8"})
