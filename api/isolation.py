"""Running a user's Cypher in a process of its own.

The caps on an answer apply as its rows arrive, but one row can be of any size, and the driver must
hold it whole first. A process can be watched, and ended as soon as it holds too much.
"""

import multiprocessing
import signal
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil

from knockon.graphstore.connection import Address, Store
from knockon.graphstore.query import Answer, Limits, read_only
from knockon.portfolio.errors import KnockonError

MEMORY_PER_ANSWER_BYTE = 40
"""Python's objects take about this much more than their JSON."""
GRACE_SECONDS = 15

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__])
# Starting any process also reaps the others, so threads take turns at that.
_reaping = threading.Lock()


def ask_apart(
    address: Address, query: str, parameters: Mapping[str, Any], limits: Limits
) -> Answer:
    ours, theirs = _processes.Pipe(duplex=False)
    process = _processes.Process(
        target=_answer, args=(theirs, address, query, parameters, limits), daemon=True
    )
    with _reaping, theirs:
        process.start()
    try:
        _await_answer(ours, process.pid, limits)
        outcome = ours.recv()
    except EOFError:
        raise KnockonError("The query's process ended without an answer.") from None
    finally:
        with _reaping, ours:
            process.kill()
            process.join()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _await_answer(pipe: Connection, pid: int | None, limits: Limits) -> None:
    deadline = time.monotonic() + limits.seconds + GRACE_SECONDS
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while not pipe.poll(0.05):
            if process.memory_info().rss > MEMORY_PER_ANSWER_BYTE * limits.bytes:
                raise limits.too_large()
            if time.monotonic() > deadline:
                raise limits.too_slow()


def _answer(
    pipe: Connection, address: Address, query: str, parameters: Mapping[str, Any], limits: Limits
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C on the server reaches this process too
    try:
        with Store(address) as store:
            pipe.send(read_only(store, query, parameters, limits))
    except KnockonError as error:
        pipe.send(error)
    except Exception as error:
        pipe.send(KnockonError(f"The query failed with {type(error).__name__}: {error}"))
