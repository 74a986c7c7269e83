"""A study's transactions and their features."""

from graphstore.pull import pull
from portfolio.snapshot import Snapshot
from workers.running import RunningJob
from workers.training.dataset import Dataset
from workers.training.requests import Study
from workers.training.rows import visible
from workers.transactions.encoder import TransactionEncoder
from workers.transactions.rows import split_transactions


def transaction_dataset(snapshot: Snapshot, study: Study) -> Dataset:
    divided, seen = split_transactions(snapshot, study), visible(snapshot, study)
    rows = divided.observations
    encoder = TransactionEncoder.fit(seen, rows[rows["split"] == "train"], study.exclude)
    return Dataset(
        rows=rows,
        split=divided,
        types=(),
        encoder=encoder,
        panel=encoder.transform(seen, rows),
        fingerprint=snapshot.fingerprint(),
        as_of=rows["time"].max() if rows["time"].dtype.kind == "M" else None,
    )


def pull_transactions(job: RunningJob, study: Study, revision: int | None) -> Snapshot:
    job.progress("Pulling the transactions from Neo4j")
    return pull(job.store, job.portfolio, revision=revision, selection=study.selection)
