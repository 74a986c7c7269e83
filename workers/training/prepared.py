"""A study's dataset, pulled from the store once for each process."""

from portfolio.snapshot import Snapshot
from workers.running import RunningJob
from workers.training.dataset import Dataset, pull_firms
from workers.training.peers import similarity_edges
from workers.training.requests import Study
from workers.transactions.dataset import pull_transactions, transaction_dataset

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
