"""A job takes effect once, and never over a newer result. These tests play the workers' part."""

import secrets
from dataclasses import replace

import pandas as pd
import pytest

from knockon.graphstore import portfolios, recovery, views
from knockon.graphstore.facts.loading import load
from knockon.graphstore.jobs import leases, records
from knockon.graphstore.jobs.records import NewJob
from knockon.graphstore.results import scenarios
from knockon.graphstore.results.analyses import contents, listed
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.results.findings import add_analysis
from knockon.graphstore.results.publication import publishing
from knockon.graphstore.results.scores import add_scores, stored_pds
from knockon.portfolio.errors import Conflict, KnockonError, NotFound, Stopped, Transient
from knockon.services.daemon import Daemon
from knockon.services.servers import broker_url
from knockon.workers.runtime.broker import Broker
from knockon.workers.runtime.cluster import Cluster
from knockon.workers.runtime.files import Folder
from knockon.workers.runtime.running import RunningJob
from tests.books import ENTITIES, book
from tests.integration.results import publish_scores, record_of

KIM = Decision(by="kim")
LONG = 600


@pytest.fixture
def store(lone_store):
    return lone_store


def new_job(name):
    """No worker serves its queue."""
    key = secrets.token_hex(6)
    return NewJob(id=key, kind="test", portfolio=name, queue="none", request={}, folder=key)


@pytest.fixture
def job(store, name):
    load(store, name, book())
    (job,) = records.create(store, [new_job(name)])
    yield job
    records.delete(store, job.id)


def risks(pd_):
    return pd.DataFrame({"id": ["007", "7"], "pd": pd_, "grade": "A"})


def publish_as(store, job, model, pd_):
    with publishing(store, portfolios.find(store, job.portfolio)) as publication:
        rows = risks(pd_).assign(date=pd.NaT, as_of=pd.NaT)
        add_scores(publication, record_of(model), rows, 1, KIM)
        publication.in_the_switch.append(
            lambda: leases.conclude(publication.writer, job, {"model": model}, None)
        )


def test_a_worker_that_comes_back_late_changes_nothing(store, name, job):
    late = leases.claim(store, job.id, "late", LONG)
    assert leases.claim(store, job.id, "other", LONG) is None
    leases.release(store, "late", "It was silent.")
    second = leases.claim(store, job.id, "other", LONG)
    publish_as(store, second, "second", 0.2)

    with pytest.raises(Stopped):
        publish_as(store, late, "late", 0.9)
    leases.finish(store, late, {"model": "late"})
    records.fail(store, job.id, KnockonError("late"), late.runner)
    assert leases.renew(store, "late", LONG) == []
    assert stored_pds(store, name).tolist() == [0.2, 0.2]
    assert records.get(store, job.id).result == {"model": "second"}


def test_a_job_that_has_published_is_done_whatever_follows(store, job):
    publish_as(store, leases.claim(store, job.id, "runner", LONG), "first", 0.2)
    records.cancel(store, job.id)
    (released,) = leases.release(store, "runner", "It died.")
    assert (released.state, released.result) == ("done", {"model": "first"})
    assert leases.claim(store, job.id, "other", LONG) is None


def test_a_cancelled_job_cannot_publish(store, name, job):
    claimed = leases.claim(store, job.id, "runner", LONG)
    records.cancel(store, job.id)
    with pytest.raises(Stopped):
        publish_as(store, claimed, "first", 0.2)
    assert stored_pds(store, name).empty
    assert views.firm(store, name, "7")["score"] is None


def test_an_earlier_promotion_that_lands_later_does_not_take_over(store, name):
    load(store, name, book())
    assert publish_scores(store, name, record_of("first"), risks(0.1), KIM, asked=1_000)
    assert publish_scores(store, name, record_of("third"), risks(0.3), KIM, asked=3_000)
    assert not publish_scores(store, name, record_of("second"), risks(0.2), KIM, asked=2_000)
    assert portfolios.find(store, name).active_model == "third"
    assert views.firm(store, name, "7")["pd"] == 0.3


def test_scores_of_an_older_revision_do_not_replace_newer_ones(store, name):
    load(store, name, book())
    publish_scores(store, name, record_of("only"), risks(0.2), revision=2)
    with pytest.raises(Transient, match="revision 2"):
        publish_scores(store, name, record_of("only"), risks(0.1), revision=1)
    assert stored_pds(store, name).tolist() == [0.2, 0.2]


def test_the_latest_analysis_is_the_one_last_asked_for(store, name):
    load(store, name, book())
    for asked in (2_000, 1_000):
        with publishing(store, portfolios.find(store, name), asked) as publication:
            how = {"revision": 1, "as_of": None, "summary": {"asked": asked}, "findings": {}}
            add_analysis(publication, "stress", **how)
    head = portfolios.find(store, name)
    (latest,) = [each.id for each in listed(store, head, "stress") if each.latest]
    assert contents(store, head, [latest])[latest]["summary"]["asked"] == 2_000


def test_a_refused_publication_leaves_nothing_to_wait_for(store, name):
    load(store, name, book())
    before = portfolios.find(store, name)
    with pytest.raises(NotFound):
        scenarios.delete(store, before, "absent")
    assert portfolios.find(store, name) == before


def test_an_earlier_load_that_lands_later_undoes_nothing(store, name):
    load(store, name, book(), asked=2_000)
    with pytest.raises(Conflict, match="later load"):
        load(store, name, book(entities=ENTITIES + "new,lender,,,,\n"), asked=1_000)
    assert portfolios.find(store, name).revision == 1


def test_the_jobs_of_a_series_run_in_their_order(store, job):
    first, second = (
        records.create(store, [replace(new_job(job.portfolio), series=job.id)])[0] for _ in range(2)
    )
    assert leases.claim(store, second.id, "eager", LONG) is None
    leases.finish(store, leases.claim(store, first.id, "first", LONG), {})
    leases.finish(store, leases.claim(store, second.id, "second", LONG), {})
    assert not records.has_open(store, job.id)


def test_a_parent_that_lost_its_lease_in_a_part_leaves_the_other_parts_alone(
    knockon, store, job, tmp_path, monkeypatch
):
    def parent(running):
        running.fan_out("part", [Decision(by="first"), Decision(by="second")])

    def part(running):
        leases.release(store, "late", "It was silent.")
        running.progress("Awake again")

    monkeypatch.setattr(
        "knockon.workers.runtime.running.job_function", {"test": parent, "part": part}.get
    )
    monkeypatch.setattr("knockon.workers.runtime.running.CPU_QUEUE", "none")
    broker = Broker(broker_url(Daemon("Valkey", knockon.home / "valkey")))
    cluster = Cluster(store, broker, Folder(str(tmp_path)))
    RunningJob(cluster, leases.claim(store, job.id, "late", LONG)).execute()
    every = [records.get(store, job.id), *records.children(store, job.id).values()]
    assert [each.state for each in every] == ["queued"] * 3


def test_a_reader_sees_the_old_scores_and_does_not_wait_while_new_ones_are_written(store, name):
    load(store, name, book())
    publish_scores(store, name, record_of("only"), risks(0.1))
    with publishing(store, portfolios.find(store, name)) as publication:
        add_scores(publication, record_of("only"), risks(0.2).assign(date=pd.NaT, as_of=pd.NaT), 1)
        publication.writer.commit()
        assert stored_pds(store, name).tolist() == [0.1, 0.1]
        assert views.firm(store, name, "7")["score"]["pd"] == 0.1
        with pytest.raises(Transient, match="being written"):
            recovery.settle_all(store, patience=0.1)
    assert views.firm(store, name, "7")["score"]["pd"] == 0.2
