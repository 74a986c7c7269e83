"""The connection to Neo4j. Make one in each process; its threads may share it."""

import copy
import logging
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import neo4j
from neo4j.exceptions import AuthError, DriverError, Neo4jError, TransientError

from knockon.graphstore import disk
from knockon.portfolio.errors import Transient, Unavailable

# The driver logs each failed attempt. Its failures reach the user once, as `Unavailable`.
logging.getLogger("neo4j").addHandler(logging.NullHandler())

T = TypeVar("T")

TAG = "knockon_runner"
CLIENT = "knockon_client"
"""In a transaction's metadata: which `Store` runs it. See `graphstore.locks`."""
_ENDED_FROM_OUTSIDE = ("Terminated", "LockClientStopped", "TransactionTimedOutClientConfiguration")
_CANNOT_WRITE = ("No space left on device", "critical error", "Could not append transaction")
_LONGEST_TAGGED_UPDATE_SECONDS = 15
"""A worker that froze in an update must not hold up the one that would end its transaction."""


@dataclass(frozen=True)
class Address:
    uri: str
    user: str
    password: str = field(repr=False)
    database: str = "neo4j"
    """In lower case, as Neo4j reports it."""
    folder: Path | None = None
    """Where the server keeps its data, if this machine can see that."""


class Halted(Transient):
    """The server answers, but its database does not. It may need a restart."""


class Store:
    """Runs Cypher, and turns a lost or refused connection into `Unavailable`."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.scope: list[str] | None = None
        """The names of the portfolios that it shows, unless it shows all."""
        self._metadata = {CLIENT: secrets.token_hex(6)}
        try:
            self._driver = neo4j.GraphDatabase.driver(
                address.uri,
                auth=(address.user, address.password),
                connection_timeout=5,
                connection_acquisition_timeout=15,
                max_transaction_retry_time=5,
                liveness_check_timeout=30,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        except (DriverError, ValueError) as error:
            raise Unavailable(f"KNOCKON_NEO4J_URI is not a Neo4j address: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._driver.close()

    def tagged(self, runner: str) -> Self:
        """The same connections, with transactions that name their runner, as leases need."""
        tagged = copy.copy(self)
        tagged._metadata = self._metadata | {TAG: runner}
        return tagged

    def within(self, names: Iterable[str]) -> Self:
        """The same connections, through which no other portfolio, nor its jobs, can be found."""
        narrowed = copy.copy(self)
        narrowed.scope = list(names)
        return narrowed

    def shows(self, portfolio: str) -> bool:
        return self.scope is None or portfolio in self.scope

    @contextmanager
    def session(self, *, read_only: bool = False) -> Iterator[neo4j.Session]:
        """A cluster gives a `read_only` session to a follower, which must catch up first."""
        try:
            with self._driver.session(
                database=self.address.database,
                default_access_mode=neo4j.READ_ACCESS if read_only else neo4j.WRITE_ACCESS,
                bookmarks=self._leaders_bookmarks() if read_only else None,
                notifications_min_severity="WARNING" if read_only else None,
            ) as session:
                yield session
        except (DriverError, Neo4jError) as error:
            if explained := _explained(error, f"Neo4j at {self.address.uri}"):
                raise explained from error
            raise

    def _leaders_bookmarks(self) -> neo4j.Bookmarks:
        with self.session() as session:
            session.run("RETURN 1").consume()
            return session.last_bookmarks()

    def require_room(self, size: int) -> None:
        """Refuse to go on unless the server's disk has so many bytes free, if that can be seen."""
        if self.address.folder:
            disk.require_room(self.address.folder, size)

    def begin(
        self, session: neo4j.Session, timeout: float | None = None, **metadata: int
    ) -> neo4j.Transaction:
        return session.begin_transaction({**self._metadata, **metadata}, timeout)

    def run(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        """Run one query in a transaction of its own."""
        with self.session() as session:
            return list(session.run(neo4j.Query(query, self._metadata), parameters))

    def update(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        """Run a small write that is safe to repeat, and repeat it after a deadlock."""
        timeout = _LONGEST_TAGGED_UPDATE_SECONDS if TAG in self._metadata else None
        return self.transact(lambda transaction: list(transaction.run(query, parameters)), timeout)

    def transact(
        self, work: Callable[[neo4j.ManagedTransaction], T], timeout: float | None = None
    ) -> T:
        """Commit what `work` does. If a deadlock rolls that back, do it again."""
        with self.session() as session:
            return session.execute_write(neo4j.unit_of_work(self._metadata, timeout)(work))

    def now(self) -> int:
        """Milliseconds since 1970, by the one clock that all machines share."""
        return self.run("RETURN timestamp()")[0][0]


def _explained(error: DriverError | Neo4jError, server: str) -> Unavailable | None:
    """None if the fault is the query's own."""
    if isinstance(error, DriverError):
        return Transient(f"Cannot reach {server}: {str(error).splitlines()[-1]}")
    if isinstance(error, AuthError):
        return Unavailable(
            f"{server} refused the login. Check KNOCKON_NEO4J_USER and KNOCKON_NEO4J_PASSWORD."
        )
    code, message = error.code, error.message
    if "ClientError" not in code and any(sign in message for sign in _CANNOT_WRITE):
        return Halted(
            f"{server} has halted, most likely because its disk is full. Free some space and, if "
            "the server is your own, restart it. Every finished write is kept."
        )
    if code.endswith("DatabaseUnavailable"):
        return Halted(f"{server} cannot go on: {message}")
    if code.endswith("OutOfMemoryError"):
        return Transient(
            f"{server} is out of memory. Restart it with a larger KNOCKON_NEO4J_MEMORY. {message}"
        )
    if isinstance(error, TransientError):
        return Transient(f"{server} cannot go on: {message}")
    if code.endswith(_ENDED_FROM_OUTSIDE):
        return Transient(f"{server} ended a transaction: {message}")
    if code.startswith(("Neo.ClientError.Security", "Neo.ClientError.Database")):
        return Unavailable(f"{server} refused: {message}")
    return None


def ping(address: Address) -> bool:
    """True once the database answers. Raises `Unavailable` with the cause if it does not."""
    with Store(address) as store:
        return bool(store.run("RETURN 1"))
