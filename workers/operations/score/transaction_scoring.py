"""The jobs that use a saved model of transactions: on today's, and on those of its training."""

from dataclasses import replace
from typing import Any, cast

import pandas as pd

from knockon.graphstore import portfolios
from knockon.graphstore.results.models import model_record
from knockon.graphstore.results.publication import Publication
from knockon.graphstore.results.transaction_scores import add_transaction_scores
from knockon.modelling.dataset import features_of
from knockon.modelling.lost_columns import check_columns
from knockon.modelling.scorer import Scorer
from knockon.modelling.tasks.transaction_dataset import pull_transactions
from knockon.modelling.tasks.transaction_encoder import TransactionEncoder
from knockon.modelling.tasks.transaction_rows import transaction_rows
from knockon.modelling.tasks.transaction_table import transaction_table
from knockon.portfolio.snapshot import Snapshot
from knockon.workers.operations.score import scoring
from knockon.workers.operations.train.requests import ScoreRequest
from knockon.workers.runtime.files import Folder, models_of
from knockon.workers.runtime.running import RunningJob


def load_scorer(folder: Folder, device: str) -> Scorer:
    scorer = Scorer.load(folder, device)
    return replace(scorer, encoder=TransactionEncoder.load(scorer.saved.files(folder, "features")))


def lost_columns(scorer: Scorer, snapshot: Snapshot) -> list[str]:
    """As `Scorer.check_columns`. Such a model has no reasons, so all its columns count."""
    saved, encoder = scorer.saved, cast(TransactionEncoder, scorer.encoder)
    if snapshot.revision == saved.study.revision:
        return []
    seen = {f"entities.{name}": each for name, each in saved.baseline.features.items()}
    baseline = saved.baseline.model_copy(update={"features": seen})
    importance = {feature.name: 1.0 for feature in encoder.features}
    return check_columns(encoder, encoder.as_entities(snapshot), (), baseline, importance)


def rows_to_score(snapshot: Snapshot, trained: pd.DataFrame) -> pd.DataFrame:
    """Every transaction, with the `split` that it had in a model's training."""
    rows = transaction_rows(snapshot).drop(columns="split")
    return rows.merge(trained[["id", "split"]], how="left", on="id")


def score(job: RunningJob) -> dict[str, Any]:
    request = ScoreRequest.model_validate(job.request)
    portfolio = portfolios.find(job.store, job.portfolio)
    record = model_record(job.store, portfolio, request.model_id)
    folder = models_of(job.cluster.files, portfolio) / record["model_id"]
    scorer = load_scorer(folder, request.device)
    snapshot = pull_transactions(job, scorer.saved.study, None)
    notices = lost_columns(scorer, snapshot)

    job.progress(f"Scoring with {request.model_id}")
    rows = rows_to_score(snapshot, scorer.saved.scores(folder))
    panel = scorer.panel(snapshot, rows)
    pds = scorer.saved.rating.pds(scorer.log_odds(panel))
    table = transaction_table(rows, pds, record["reviews_per_day"])
    unseen = ~table["trained_on"].to_numpy()
    job.files.write_frame("scores", table)
    job.progress("Writing scores to Neo4j")
    drift = scorer.saved.baseline.drift(pds[unseen], features_of(panel, unseen))
    result = {
        "portfolio": portfolio.name,
        "revision": snapshot.revision,
        "model_id": request.model_id,
        "scores": len(table),
        "to_review": int(table["review"].sum()),
        "drift": drift,
        "notices": [*notices, *scoring.drift_notice(drift)],
    }

    def write(publication: Publication) -> dict[str, Any]:
        revision, promotion = snapshot.revision, request.promotion
        active = add_transaction_scores(publication, record, table, revision, promotion)
        return result | {"active": active}

    return job.publish(portfolio, write)


def reproduce(job: RunningJob) -> dict[str, Any]:
    """Score a model's own revision again, and compare."""
    request = ScoreRequest.model_validate(job.request)
    portfolio = portfolios.find(job.store, job.portfolio)
    record = model_record(job.store, portfolio, request.model_id)
    folder = models_of(job.cluster.files, portfolio) / record["model_id"]
    scorer = load_scorer(folder, request.device)
    then = scorer.saved.scores(folder).set_index("id")
    snapshot = pull_transactions(job, scorer.saved.study, record["revision"])
    rows = transaction_rows(snapshot)
    now = pd.Series(scorer.saved.rating.pds(scorer.log_odds(scorer.panel(snapshot, rows))))
    return scoring.reproduction(record, snapshot, now.set_axis(rows["id"]), then["pd"])
