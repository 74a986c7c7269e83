"""The Celery app, and who is listening to it.

A message holds nothing but a job's id. The request, state and result are in Neo4j. Word that
a job has ended only cuts a pause short, so nothing but time is lost with it.
"""

import asyncio
import json
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

from knockon.portfolio.errors import Transient, Unavailable

if TYPE_CHECKING:
    from celery import Celery

TASK = "knockon.run"
CPU_QUEUE = "knockon"
GPU_QUEUE = "knockon-gpu"
QUICK_QUEUE = "knockon-quick"
TICK_QUEUE = "knockon-tick"
TIMEOUT_SECONDS = 5


class Broker:
    def __init__(self, url: str) -> None:
        # Without this, Celery would not check a TLS server's certificate.
        if url.startswith("rediss:") and "ssl_cert_reqs=" not in url:
            url += f"{'&' if '?' in url else '?'}ssl_cert_reqs=required"
        self._url = url
        try:
            self._redis = redis.Redis.from_url(
                url,
                socket_connect_timeout=TIMEOUT_SECONDS,
                socket_timeout=TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 1),
            )
        except ValueError:
            raise Unavailable("KNOCKON_BROKER_URL must look like redis://HOST:PORT/0.") from None

    @property
    def location(self) -> str:
        """The host and port, without the password."""
        return urlsplit(self._url).netloc.rpartition("@")[2]

    @cached_property
    def app(self) -> "Celery":
        from celery import Celery

        app = Celery("knockon", set_as_current=False)
        app.conf.update(
            broker_url=self._url,
            broker_connection_max_retries=None,
            broker_transport_options={
                "socket_connect_timeout": TIMEOUT_SECONDS,
                "socket_timeout": TIMEOUT_SECONDS,
            },
            worker_cancel_long_running_tasks_on_connection_loss=False,
            accept_content=["json"],
            task_ignore_result=True,
            worker_enable_remote_control=False,
        )
        return app

    def send(self, job_id: str, queue: str) -> None:
        from kombu.exceptions import OperationalError

        try:
            self.app.send_task(TASK, args=[job_id], task_id=job_id, queue=queue, retry=False)
        except (OperationalError, redis.RedisError) as error:
            raise self._unreachable(error) from error

    def workers(self, queue: str) -> int:
        """How many live workers serve `queue`."""
        with self._explained():
            return self._redis.pubsub_numsub(self._presence(queue))[0][1]

    def slots(self, queue: str) -> int:
        """How many of its jobs they can run at once."""
        return self.workers(f"{queue}.slots")

    def waiting(self, queue: str) -> set[str]:
        """The ids of the jobs that wait for a free worker."""
        with self._explained():
            messages = self._redis.lrange(queue, 0, -1)
        return {json.loads(message)["headers"]["id"] for message in messages}

    def announce(self, queues: Sequence[str], slots: int) -> None:
        """Count as a worker of these queues, with so many slots, for as long as this process lives.

        A subscription ends with its connection, so a killed worker stops counting at once, and
        a busy one need not answer in time as it must for Celery's ping.
        """

        def stay_subscribed(names: Sequence[str]) -> None:
            while True:
                try:
                    with self._redis.pubsub() as subscription:
                        subscription.subscribe(*map(self._presence, names))
                        while True:
                            subscription.get_message(timeout=TIMEOUT_SECONDS)
                except redis.RedisError:
                    time.sleep(1)

        for names in [*[[f"{queue}.slots" for queue in queues]] * slots, queues]:
            threading.Thread(target=stay_subscribed, args=[names], daemon=True).start()

    def tell_of(self, job_id: str) -> None:
        """Wake those who wait for this job."""
        with suppress(redis.RedisError):
            self._redis.publish(_channel_of(job_id), "")

    @contextmanager
    def listening(self, job_id: str) -> Iterator[Callable[[float], None]]:
        """Gives a pause of at most so many seconds, after which to look at the job again.

        The first one ends as soon as the subscription holds, so no word falls between two looks.
        """

        def pause(seconds: float) -> None:
            try:
                if not news.subscribed:
                    news.subscribe(_channel_of(job_id))
                news.get_message(timeout=seconds)
            except redis.RedisError:
                time.sleep(seconds)

        with self._redis.pubsub() as news:
            yield pause

    @asynccontextmanager
    async def listening_async(
        self, job_id: str
    ) -> AsyncIterator[Callable[[float], Awaitable[None]]]:
        """The same in an event loop, where a waiting client takes no thread."""

        async def pause(seconds: float) -> None:
            try:
                if not news.subscribed:
                    await news.subscribe(_channel_of(job_id))
                await news.get_message(timeout=seconds)
            except redis.RedisError:
                await asyncio.sleep(seconds)

        async with self._async_redis.pubsub() as news:
            yield pause

    @cached_property
    def _async_redis(self) -> redis.asyncio.Redis:
        return redis.asyncio.Redis.from_url(
            self._url, socket_connect_timeout=TIMEOUT_SECONDS, socket_timeout=TIMEOUT_SECONDS
        )

    def _presence(self, queue: str) -> str:
        # Unlike keys, channels are shared by all of a server's databases.
        return f"{queue}.workers.{self._redis.get_connection_kwargs().get('db', 0)}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            raise self._unreachable(error) from error

    def _unreachable(self, error: Exception) -> Transient:
        return Transient(f"Cannot reach the broker at {self.location}: {error}")


def _channel_of(job_id: str) -> str:
    return f"knockon.job.{job_id}"
