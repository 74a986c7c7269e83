"""The Celery worker. Its threads only claim jobs and watch over the processes that run them."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import wait

import psutil

from graphstore import jobs
from graphstore.connection import Store
from graphstore.errors import KnockonError, Unavailable
from workers import runner
from workers.broker import CPU_QUEUE, GPU_QUEUE, TASK, Broker
from workers.settings import Settings

HEARTBEAT_SECONDS = 3
_REAPING = threading.Lock()


def serve(settings: Settings, slots: int | None = None, threads: int | None = None) -> None:
    """Take jobs until told to stop. `slots` jobs run at once, with `threads` threads each."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else psutil.cpu_count() or 1
    slots = slots or max(2, cores // 4)
    threads = threads or int(os.environ.get("KNOCKON_THREADS") or max(1, cores // slots))
    limits = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
    os.environ.update(settings.to_environment() | dict.fromkeys(limits, str(threads)))
    runner.warm_up()
    queues = [CPU_QUEUE, GPU_QUEUE] if _has_gpu() else [CPU_QUEUE]
    broker = Broker(settings.broker_url)
    with Store(settings.neo4j) as store:

        def run(job_id: str) -> None:
            _supervise(store, job_id)

        broker.app.task(name=TASK)(run)
        broker.announce(queues)
        broker.app.worker_main(
            [
                "--quiet",
                "worker",
                "--pool=threads",
                f"--concurrency={slots}",
                f"--queues={','.join(queues)}",
                f"--hostname=knockon-{os.getpid()}@{socket.gethostname()}",
                "--loglevel=INFO",
                "--without-gossip",
                "--without-mingle",
                "--without-heartbeat",
            ]
        )


def _has_gpu() -> bool:
    """Ask torch in another process, so that this one stays small."""
    probe = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    return bool(shutil.which("nvidia-smi")) and not subprocess.call(
        [sys.executable, "-P", "-c", probe]
    )


def _supervise(store: Store, job_id: str) -> None:
    token = secrets.token_hex(6)
    if not jobs.claim(store, job_id, token):
        return
    # Starting any process also reaps the others, so two threads must not both read an exit code.
    with _REAPING:
        process = runner.start(job_id)
    running = True
    while running:
        running = not wait([process.sentinel], HEARTBEAT_SECONDS)
        with suppress(Unavailable):
            if job_id not in jobs.beat(store, token):
                if running:
                    process.kill()
                running = False
    with _REAPING:
        process.join()
    killed = process.exitcode == -signal.SIGKILL
    cause = "was killed, most likely for lack of memory" if killed else "ended without a result"
    jobs.fail(store, job_id, KnockonError(f"The job's process {cause}. The worker's log has more."))
