"""How workers share jobs, and what becomes of a job whose worker fails."""

import signal
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from knockon.graphstore.jobs import records
from knockon.graphstore.results import analyses
from knockon.modelling.study import Comparison, Recipe, Study
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.contagion import orders as contagion
from knockon.workers.operations.contagion.options import PathsOptions
from knockon.workers.operations.score.options import ScoreOptions
from knockon.workers.operations.table import SCORE
from knockon.workers.operations.train.orders import comparing
from knockon.workers.runtime.schedules import set_schedule
from tests.faults.book import Book
from tests.faults.rig import until

SLOW = {"model": "gcn", "settings": {"epochs": 400, "patience": 400}, "seed": 0}


@pytest.fixture(scope="module")
def book(_rig):
    _rig.restore()
    book = Book(_rig, "workers")
    book.trained(_rig.done(book.training()))
    return book


def evaluating(rig, book, seeds):
    request = Comparison(
        study=Study(), recipes={"gbdt": Recipe(model="gbdt")}, seeds=range(seeds), baseline="gbdt"
    )
    return rig.cluster.submit(comparing(Caller(rig.cluster, book.name), "evaluate", request))


def parts(rig, job, state):
    return [part for part in records.children(rig.store, job.id).values() if part.state == state]


def test_a_job_that_keeps_killing_its_process_fails_with_the_cause(rig, book):
    job = rig.cluster.submit(book.training())

    def has_ended():
        for _, process in rig.running():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return rig.job(job).ended

    until(has_ended)
    failed = rig.job(job)
    assert (failed.state, failed.attempt) == ("failed", 3)
    assert "tried 3 times" in failed.error
    assert "lack of memory" in failed.error
    book.check()


def test_training_resumes_from_its_checkpoint_on_another_worker(rig, book):
    job = rig.cluster.submit(book.training(**SLOW))
    work = rig.cluster.files / f"{job.folder}/work"
    until(lambda: any(name.endswith("/checkpoint") for name in work.names()))
    (fit,) = parts(rig, job, "running")
    ((worker, _),) = rig.running()
    rig.send(worker, signal.SIGTERM)
    assert worker.wait(20) == 0
    until(lambda: (now := rig.job(fit)).attempt == 2 and (now.done or 0) >= fit.done)
    assert "resumes from its checkpoint" in (rig.home / "workers.log").read_text()
    assert rig.job(job).failures == 0
    assert rig.cluster.cancel(job.id).state == "cancelled"
    book.check()


def test_finished_parts_are_kept_and_quick_jobs_do_not_wait(rig, book):
    job = evaluating(rig, book, seeds=100)
    until(lambda: len({part.runner for part in parts(rig, job, "done")}) > 1)
    rig.done(contagion.trace(Caller(rig.cluster, book.name), PathsOptions(id="F000001")))
    assert parts(rig, job, "queued")

    finished = {part.id for part in parts(rig, job, "done")}
    for _, process in rig.running():
        with suppress(psutil.NoSuchProcess):
            process.kill()
    until(lambda: rig.job(job).attempt == 2 and len(parts(rig, job, "done")) > len(finished) + 2)
    assert {part.attempt for part in parts(rig, job, "done") if part.id in finished} == {1}
    rig.cluster.cancel(job.id)
    book.check()
    assert not parts(rig, job, "queued") + parts(rig, job, "running")


def test_quick_jobs_share_a_process_until_it_dies(rig, book):
    def process_of_a_job():
        order = contagion.trace(Caller(rig.cluster, book.name), PathsOptions(id="F000001"))
        job = rig.ended(rig.cluster.submit(order))
        assert (job.state, job.attempt) == ("done", 1)
        until(lambda: not rig.running())
        return rig.process_of(job)

    used = {process_of_a_job() for _ in range(len(rig.workers) + 1)}
    assert len(used) <= len(rig.workers)
    idle = [process for _, process in rig.processes()]
    for process in idle:
        process.kill()
    until(lambda: not any(process.is_running() for process in idle))
    assert process_of_a_job() not in used


def test_the_write_of_a_cancelled_job_is_undone_without_anyone_asking(rig, book):
    job = rig.cluster.submit(book.training())
    until(lambda: book.head.writing, pause=0.01)
    assert rig.cluster.cancel(job.id).state == "cancelled"
    until(lambda: book.head.writer is None)
    book.check()


def test_a_model_that_trained_during_a_load_goes_on_to_score_it(rig, book):
    order = book.training()
    book.loaded(rig.done(book.loading()))
    model = rig.done(order).result["model_id"]
    book.models += 1
    book.check()
    newest = analyses.listed(rig.store, book.head, "scoring")[0]
    summary = analyses.contents(rig.store, book.head, [newest.id])[newest.id]["summary"]
    assert (summary["model_id"], newest.revision, newest.latest) == (model, book.revision, True)


def test_scoring_in_partitions_gives_the_same_table(rig, book):
    whole, divided = (
        rig.done(SCORE.order(rig.cluster, book.name, ScoreOptions(partitions=count, full=True)))
        for count in (1, 3)
    )
    pd.testing.assert_frame_equal(divided.table("scores"), whole.table("scores"))
    assert divided.result["drift"] == whole.result["drift"]


def test_a_schedule_is_served_once_however_many_times_and_workers(rig, book):
    def scorings():
        return records.recent(rig.store, book.name, 100, kind="score")[0]

    before = len(scorings())
    set_schedule(rig.store, book.name, "0 3 29 2 *")
    rig.store.run(
        "MATCH (p:KnockonPortfolio {name: $p}) SET p.schedule_checked = 1000000000000", p=book.name
    )
    until(lambda: book.head.schedule_checked > 10**12 and scorings()[0].ended)
    assert [job.state for job in scorings()[: len(scorings()) - before]] == ["done"]
    assert set_schedule(rig.store, book.name, None)["next"] is None
