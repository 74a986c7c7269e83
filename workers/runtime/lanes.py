"""A lane: a Celery consumer of some queues, which takes a message only when it has a free slot.

Celery's own way to get that is to acknowledge late. But an acknowledgement that fails while the
broker is down then costs the slot for good, and each job ends in a pause of two seconds. So a lane
counts its own tasks. A message that dies with its worker is sent again by `workers.runtime.upkeep`.
"""

import os
import socket
from concurrent.futures import Future
from typing import Any

from celery.concurrency.thread import ApplyResult, TaskPool
from celery.worker.consumer import Consumer
from celery.worker.loops import synloop

_SOON = 0.05
"""The seconds after which a full lane looks for a free slot again."""


def lane(queues: list[str], slots: int) -> dict[str, Any]:
    """The options of its Celery worker."""
    return {
        "queues": queues,
        "concurrency": slots,
        "hostname": f"{queues[0]}-{os.getpid()}@{socket.gethostname()}",
        "pool_cls": _Slots,
        "consumer_cls": _Consumer,
        "use_eventloop": False,  # there is only one in a process
        "without_gossip": True,
        "without_mingle": True,
        "without_heartbeat": True,
    }


class _Slots(TaskPool):
    _taken: tuple[Future[Any], ...] = ()

    def on_apply(self, *arguments: Any, **options: Any) -> ApplyResult:
        started = super().on_apply(*arguments, **options)
        self._taken = (*self._taken, started.f)
        return started

    def has_room(self) -> bool:
        self._taken = tuple(task for task in self._taken if not task.done())
        return len(self._taken) < self.limit


class _Consumer(Consumer):
    def loop(self, owner: Consumer, connection: Any, consumer: Any, *rest: Any) -> None:
        drain, has_room = connection.drain_events, self.pool.has_room
        consumer.channel.qos.can_consume = has_room
        connection.drain_events = lambda timeout: drain(timeout=timeout if has_room() else _SOON)
        synloop(owner, connection, consumer, *rest)
