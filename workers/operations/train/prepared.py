"""A study's dataset, pulled from the store once for each process."""

from knockon.modelling.dataset import Dataset, pull_firms
from knockon.modelling.peers import similarity_edges
from knockon.modelling.tasks.transaction_dataset import pull_transactions, transaction_dataset
from knockon.portfolio.snapshot import Snapshot
from knockon.workers.operations.train.requests import Study
from knockon.workers.runtime.running import RunningJob

_prepared: dict[tuple[str, Study], Dataset] = {}


def prepare(job: RunningJob, study: Study, snapshot: Snapshot | None = None) -> Dataset:
    """A job and those that it runs itself share one dataset."""
    key = (job.portfolio, study)
    if key not in _prepared:
        _prepared.clear()
        pull = pull_transactions if study.transactions else pull_firms
        snapshot = snapshot or pull(job, study, study.revision)
        similar = None if study.transactions else similarity_edges(job, snapshot, study)
        job.progress("Building features")
        _prepared[key] = (
            transaction_dataset(snapshot, study)
            if study.transactions
            else Dataset.of(snapshot, study, similar)
        )
    return _prepared[key]
