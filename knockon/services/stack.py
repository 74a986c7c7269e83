"""The services that a command works with: a team's own, or local ones that it starts."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from filelock import FileLock

from knockon.graphstore import disk
from knockon.graphstore.connection import Address, ping
from knockon.portfolio.errors import Unavailable
from knockon.services import servers
from knockon.services.daemon import Daemon
from knockon.services.programs import Say
from knockon.workers.runtime import settings
from knockon.workers.runtime.settings import Settings

_TRIES = 3
_WORKER_PATIENCE_SECONDS = 3


class Stack:
    """The services of `KNOCKON_HOME`. Commands that start at once take turns, and share them."""

    def __init__(self, say: Say) -> None:
        self.home = settings.home()
        self._say = say
        self.neo4j = Daemon("Neo4j", self.home / "neo4j")
        self.valkey = Daemon("Valkey", self.home / "valkey")
        self.worker = Daemon("The worker", self.home / "worker")

    def start_store(self) -> Address:
        """The team's Neo4j, else the local one, running."""
        if address := settings.own_neo4j():
            return address
        known = servers.logs_set_aside(self.neo4j)
        self._ensure(
            self.neo4j, servers.start_neo4j, lambda: ping(servers.neo4j_address(self.neo4j))
        )
        for path in servers.logs_set_aside(self.neo4j) - known:
            self._say(f"Neo4j has recovered. Its log ended in an unreadable write, now in {path}")
        return servers.neo4j_address(self.neo4j)

    def start_servers(self) -> Settings:
        """Neo4j and a broker."""
        address = self.start_store()
        ping(address)
        if url := settings.own_broker():
            return Settings(address, url)
        self._ensure(self.valkey, servers.start_valkey, lambda: self._local_workers() >= 0)
        return Settings(address, servers.broker_url(self.valkey))

    def start_all(self) -> Settings:
        """Neo4j, a broker and a worker. A team with its own broker runs its own workers."""
        chosen = self.start_servers()
        if settings.own_broker():
            return chosen
        # A worker from another installation, or for other servers, cannot run this one's jobs.
        identity = repr((sys.executable, version("knockon"), chosen.to_environment()))
        fingerprint = hashlib.sha256(identity.encode()).hexdigest()
        with self._turn():
            if self.worker.read("fingerprint") != fingerprint:
                self.worker.stop(_WORKER_PATIENCE_SECONDS)
                self.worker.write("fingerprint", fingerprint)
        self._ensure(
            self.worker, lambda daemon, _: servers.start_worker(daemon, chosen), self._local_workers
        )
        return chosen

    def revive(self) -> bool:
        """Start again if a local service has died. One that was told to stop stays stopped."""
        own = {self.neo4j: settings.own_neo4j(), self.valkey: settings.own_broker()}
        local = [daemon for daemon, theirs in own.items() if not theirs]
        local += [] if settings.own_broker() else [self.worker]
        if not any(map(self._has_failed, local)):
            return False
        with self._turn():  # waits for a `down` that is under way
            has_failed = any(map(self._has_failed, local))
        return has_failed and bool(self.start_all())

    def stop(self) -> list[str]:
        """Stop the local services, and name those that were running. Their data stays."""
        with self._turn():
            stopped = {
                "worker": self.worker.stop(_WORKER_PATIENCE_SECONDS),
                "broker": self.valkey.stop(),
                "neo4j": self.neo4j.kill() if self._has_halted(self.neo4j) else self.neo4j.stop(),
            }
        return [name for name, was_running in stopped.items() if was_running]

    def status(self) -> dict[str, Any]:
        """How each service is doing. This starts nothing and shows no password."""
        from knockon.workers.runtime.broker import CPU_QUEUE, GPU_QUEUE, Broker

        address = settings.own_neo4j() or (self.neo4j.pid and servers.neo4j_address(self.neo4j))
        url = settings.own_broker() or (self.valkey.pid and servers.broker_url(self.valkey))
        neo4j: dict[str, Any] = {"running": False, "pid": self.neo4j.pid}
        broker: dict[str, Any] = {"running": False, "pid": self.valkey.pid}
        worker: dict[str, Any] = {"running": False, "pid": self.worker.pid}
        if address:
            with _noting_failure(neo4j):
                neo4j["address"] = address.uri
                neo4j["running"] = ping(address)
        if url:
            with _noting_failure(broker):
                client = Broker(url)
                broker["address"] = client.location
                worker |= {
                    "count": client.workers(CPU_QUEUE),
                    "with_gpu": client.workers(GPU_QUEUE),
                }
                broker["running"], worker["running"] = True, worker["count"] > 0
        return {"home": str(self.home), "neo4j": neo4j, "broker": broker, "worker": worker}

    def _has_failed(self, daemon: Daemon) -> bool:
        return daemon.has_died or self._has_halted(daemon)

    def _has_halted(self, daemon: Daemon) -> bool:
        """It is then killed, since an orderly stop would add half a write to its log."""
        return daemon is self.neo4j and servers.has_halted(daemon)

    def _local_workers(self) -> int:
        from knockon.workers.runtime.broker import CPU_QUEUE, Broker

        return Broker(servers.broker_url(self.valkey)).workers(CPU_QUEUE)

    def _ensure(
        self, daemon: Daemon, start: Callable[[Daemon, Say], None], ready: Callable[[], object]
    ) -> None:
        with self._turn():
            if self._has_halted(daemon):
                disk.require_room(self.home, disk.LEAST)
                daemon.kill()
            for tries_left in reversed(range(_TRIES)):
                was_running = bool(daemon.pid)
                if not was_running:
                    disk.require_room(self.home, disk.LEAST)
                    name = daemon.name.replace("The", "a")
                    self._say(f"Starting {name} in {self.home} (`knockon down` stops it)")
                    start(daemon, self._say)
                try:
                    daemon.wait_until(ready)
                    return
                except Unavailable:
                    was_dying = was_running and not daemon.pid
                    if not (tries_left and (was_dying or daemon.lost_its_port())):
                        raise

    def _turn(self) -> FileLock:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.home / "lock")


@contextmanager
def _noting_failure(service: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        service["problem"] = str(error)
