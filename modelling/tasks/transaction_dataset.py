"""A study's transactions and their features."""

from knockon.graphstore.facts.pull import pull
from knockon.modelling.dataset import Dataset
from knockon.modelling.tasks.firm_rows import visible
from knockon.modelling.tasks.transaction_encoder import TransactionEncoder
from knockon.modelling.tasks.transaction_rows import split_transactions
from knockon.portfolio.snapshot import Snapshot
from knockon.workers.operations.train.requests import Study
from knockon.workers.runtime.running import RunningJob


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
