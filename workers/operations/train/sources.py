"""Finding the model that another portfolio is to copy."""

from knockon.graphstore import portfolios
from knockon.graphstore.results.models import model_record
from knockon.modelling.outside.borrowing import Source
from knockon.modelling.record import ModelRecord
from knockon.portfolio.errors import InputError
from knockon.workers.operations.train.requests import ModelFrom
from knockon.workers.runtime.cluster import Cluster
from knockon.workers.runtime.files import models_of


def source_of(cluster: Cluster, wanted: ModelFrom, target: str) -> Source:
    store = cluster.store
    if (portfolio := portfolios.find(store, wanted.portfolio)).name == target:
        raise InputError(
            f"{target} has its own models already. Score it with `knockon score`, or give the new "
            "book another name with --portfolio."
        )
    # A portfolio that was restored under a new name has records that bear the old one.
    record = ModelRecord(**model_record(store, portfolio, wanted.model))
    record.portfolio = portfolio.name
    return Source(
        record,
        models_of(cluster.files, portfolio) / record.model_id,
        portfolios.revision(store, portfolio, record.revision).money.unit,
    )
