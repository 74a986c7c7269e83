"""The portfolio that the faults hit, the jobs on it, and what must hold after each."""

import threading
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from knockon.evaluation.early_warning import latest
from knockon.graphstore import portfolios, views
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.jobs import records
from knockon.graphstore.query import read_only
from knockon.graphstore.results import audit
from knockon.graphstore.results.models import model_records
from knockon.graphstore.results.scores import scores_of
from knockon.graphstore.views import Span
from knockon.modelling.scorer import Scorer
from knockon.portfolio.economy import generate
from knockon.portfolio.errors import Unavailable
from knockon.portfolio.files.writing import write_tables
from knockon.workers.operations.data.options import LoadOptions
from knockon.workers.operations.data.orders import upload
from knockon.workers.operations.table import TRAIN
from knockon.workers.operations.train.options import TrainOptions
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.files import models_of
from tests.books import assert_same
from tests.faults.rig import until

LANES = 3


@cache
def economy(seed):
    return generate(400, seed=seed)


@cache
def files_of(seed):
    with TemporaryDirectory() as folder:
        write_tables(economy(seed), Path(folder))
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


class Book:
    """It alternates between two economies and two seeds, so that every job changes something."""

    def __init__(self, rig, name):
        self.rig, self.store, self.name = rig, rig.store, name
        self.revision = self.models = 0
        self.loaded(rig.done(self.loading()))

    @property
    def head(self):
        return portfolios.find(self.store, self.name)

    @property
    def folder(self):
        return models_of(self.rig.cluster.files, self.head)

    def loading(self):
        return upload(self.name, files_of((self.revision + 1) % 2), LoadOptions(replace=True))

    def training(self, **options):
        options = {"model": "gbdt", "seed": (self.models + 1) % 2, "promote": True} | options
        return TRAIN.order(self.rig.cluster, self.name, TrainOptions(**options), "kim")

    def loaded(self, finished):
        self.revision += 1
        assert finished.result["revision"] == self.revision
        assert any(
            change["changed"] or change["added"] for change in finished.result["changes"].values()
        )
        self.check()

    def trained(self, finished):
        self.models += 1
        model, table = finished.result["model_id"], finished.table("scores")
        assert self.head.active_model == model
        assert sorted(scores_of(self.store, self.head, model)["pd"]) == sorted(table["pd"])
        assert self.pds() == latest(table).set_index("id")["pd"].to_dict()
        assert Scorer.load(self.folder / model, "cpu").members
        self.check()

    def pds(self):
        firms = views.firms(self.store, self.name, Span(0, 10_000)).items
        return {firm["id"]: firm["pd"] for firm in firms if firm["pd"] is not None}

    def check(self):
        """Nothing is lost, doubled or left over; every job has ended, and every slot is free."""
        store, cluster, tables = self.store, self.rig.cluster, economy(self.revision % 2)
        until(lambda: not self.rig.running())
        until(
            lambda: {"queued", "running"}.isdisjoint(state for _, state, _ in records.counts(store))
        )
        until(lambda: self.rig.idle_lanes() == LANES * cluster.broker.workers(CPU_QUEUE))
        snapshot, head = pull(store, self.name), self.head
        assert snapshot.revision == self.revision
        assert_same(snapshot, tables)
        published = [record["model_id"] for record in model_records(store, head)]
        trained = [e["model"] for e in audit.trail(store, head) if e["action"] == "trained"]
        assert trained == published
        assert len(published) == self.models
        ((statements, scores, distinct, unpublished),) = read_only(
            store,
            "MATCH (p:KnockonPortfolio {name: $p}) RETURN COUNT { (:Statement {portfolio: $p}) }, "
            "COUNT { (:Score {portfolio: $p}) }, COUNT { MATCH (s:Score {portfolio: $p})-->(m) "
            "RETURN DISTINCT s.id, s.date, m.id }, COUNT { (n:Score|Finding|Analysis|Model "
            "{portfolio: $p} WHERE n._since > p.publications) }",
            {"p": self.name},
        ).rows
        assert (statements, scores, unpublished) == (len(tables.statements), distinct, 0)
        jobs_files = cluster.files / "jobs"
        until(lambda: {name.split("/")[0] for name in self.folder.names()} == set(published))
        until(lambda: {name.split("/")[1] for name in jobs_files.names()} <= {"kind", "results"})

    @contextmanager
    def read_meanwhile(self):
        """Each reading must be all of the PDs from before, or all of those from after."""
        readings, stop = [before := self.pds()], threading.Event()

        def read():
            while not stop.wait(0.1):
                with suppress(Unavailable):
                    if (now := self.pds()) != readings[-1]:
                        readings.append(now)

        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield
        finally:
            stop.set()
            reader.join()
        assert readings == [before, until(self.pds)][: len(readings)]
