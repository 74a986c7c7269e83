"""What a model scores: firms, or transactions."""

from knockon.modelling.dataset import Dataset
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.study import Study
from knockon.modelling.tasks.firms import Firms
from knockon.modelling.tasks.task import Task
from knockon.modelling.tasks.transactions import Transactions
from knockon.portfolio.snapshot import Snapshot


def task_of(study: Study) -> Task:
    return Transactions() if study.transactions else Firms()


def dataset_of(snapshot: Snapshot, study: Study, host: Host = IN_PROCESS) -> Dataset:
    """The study's rows and features, without the leak checks of `screening.screened`."""
    task = task_of(study)
    return task.dataset(task.with_outcomes(snapshot, study), study, host)
