"""A synthetic economy that is loaded once, and then serves every benchmark of that size."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.services import cancel_jobs, private_stack
from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts.loading import load
from knockon.graphstore.recovery import opened
from knockon.graphstore.results.models import model_record
from knockon.portfolio.economy import generate
from knockon.workers.operations.table import TRAIN
from knockon.workers.operations.train.options import TrainOptions
from knockon.workers.runtime.cluster import Cluster

NAME = "economy"
YEARS = 3


@dataclass(frozen=True)
class Book:
    store: Store
    cluster: Cluster
    name: str
    home: Path


@contextmanager
def loaded_economy(firms: int, trained: bool | str = False) -> Iterator[Book]:
    """With its services running, and `KNOCKON_HOME` set. Delete `results/economy-*` to start anew.

    `trained` names the model that must be active, and True stands for `gbdt`.
    """
    model = "gbdt" if trained is True else trained
    with private_stack(f"{NAME}-{firms}") as stack:
        settings = stack.start_servers()
        with opened(settings.neo4j) as store:
            cancel_jobs(store)
            head = portfolios.head(store, NAME)
            if not (head and head.revision):
                load(store, NAME, generate(firms, years=YEARS))
            stack.start_all()
            cluster = Cluster.of(store, settings)
            if model and _active(store) != model:
                options = TrainOptions(model=model, promote=True)
                with cluster.run(TRAIN.order(cluster, NAME, options)):
                    pass
            yield Book(store, cluster, NAME, stack.home)


def _active(store: Store) -> str | None:
    head = portfolios.find(store, NAME)
    return head.active_model and model_record(store, head, None)["model"]
