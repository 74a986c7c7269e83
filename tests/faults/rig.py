"""A Neo4j, a broker and two one-slot workers of the fault suite's own, and ways to harm them."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import redis

from knockon.graphstore.connection import Store
from knockon.graphstore.jobs import records
from knockon.portfolio.errors import Unavailable
from knockon.services.stack import Stack
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.cluster import Cluster

LEASE_SECONDS = 4
ROOT = Path(__file__).parents[2]
_BEGAN_OR_ENDED = re.compile(r"Job (\w+)(?: \S+ began .* in process (\d+)| \S+ is \w+|: )")


def until(condition, seconds=120, pause=0.05):
    """The first true value of `condition`. A service that is down counts as not yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(Unavailable):
            if value := condition():
                return value
        time.sleep(pause)
    raise AssertionError(f"Still not so after {seconds} s: {condition}")


class Rig:
    def __init__(self, home):
        self.home = home
        self.stack = Stack(lambda message: None)
        self.settings = self.stack.start_servers()
        self.store = Store(self.settings.neo4j)
        self.cluster = Cluster.of(self.store, self.settings)
        self.workers = []

    def restore(self):
        """Start whatever is not running."""
        self.stack.start_servers()
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            with (self.home / "workers.log").open("a") as log:
                worker = subprocess.Popen(
                    [sys.executable, "-m", "tests.faults.worker", "worker", "--slots", "1"],
                    cwd=ROOT,
                    env=os.environ | self.settings.to_environment() | {"KNOCKON_THREADS": "1"},
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            self.workers.append(worker)
        until(lambda: self.cluster.broker.workers(CPU_QUEUE) == 2 and self.store.now())

    def idle_lanes(self):
        with redis.Redis.from_url(self.settings.broker_url) as broker:
            return broker.info("clients")["blocked_clients"]

    def close(self):
        for worker in self.workers:
            self.kill(worker)
        self.stack.stop()

    def job(self, job):
        return records.get(self.store, job.id)

    def ended(self, job):
        return until(lambda: (now := self.job(job)).ended and now, seconds=240)

    def done(self, order):
        job = self.ended(self.cluster.submit(order))
        assert job.state == "done", job.error
        return self.cluster.outcome(job)

    def processes(self):
        """Each process that runs jobs, idle or not, with its worker."""
        found = []
        for worker in self.workers:
            with suppress(psutil.NoSuchProcess):
                for server in psutil.Process(worker.pid).children():
                    found += [(worker, process) for process in server.children()]
        return found

    def running(self):
        """Those of them that have a job."""
        busy = dict(self._logged())
        return [each for each in self.processes() if str(each[1].pid) in busy.values()]

    def process_of(self, job):
        return next(pid for each, pid in self._logged() if each == job.id)

    def _logged(self):
        """Each job's id as it begins, with its process's, and as it ends, without."""
        return _BEGAN_OR_ENDED.findall((self.home / "workers.log").read_text())

    def send(self, worker, request):
        """To a worker and all that it has started, as when its machine fails or freezes."""
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, request)

    def kill(self, worker):
        self.send(worker, signal.SIGKILL)
        worker.wait()

    def kill_server(self, daemon):
        os.kill(daemon.pid, signal.SIGKILL)
        until(lambda: not daemon.pid)

    def limit_files(self, size):
        """Jobs can write no file beyond that size."""
        for worker in self.workers:
            for server in psutil.Process(worker.pid).children():
                server.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))
