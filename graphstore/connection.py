"""The connection to Neo4j. Make one in each process; its threads may share it."""

import copy
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import neo4j
from neo4j.exceptions import AuthError, ClientError, DriverError, TransientError

from portfolio.errors import Transient, Unavailable

# The driver logs each failed attempt. Its failures reach the user once, as `Unavailable`.
logging.getLogger("neo4j").addHandler(logging.NullHandler())

TAG = "knockon_runner"
_ENDED_FROM_OUTSIDE = ("Terminated", "LockClientStopped", "TransactionTimedOutClientConfiguration")
_LONGEST_TAGGED_UPDATE_SECONDS = 15
"""A worker that froze in an update must not hold up the one that would end its transaction."""


@dataclass(frozen=True)
class Address:
    uri: str
    user: str
    password: str = field(repr=False)
    database: str = "neo4j"


class Store:
    """Runs Cypher, and turns a lost or refused connection into `Unavailable`."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._metadata: dict[str, str] = {}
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
        """The same connections, whose transactions say who runs them: see `graphstore.leases`."""
        tagged = copy.copy(self)
        tagged._metadata = {TAG: runner}
        return tagged

    @contextmanager
    def session(self, *, read_only: bool = False) -> Iterator[neo4j.Session]:
        mode = neo4j.READ_ACCESS if read_only else neo4j.WRITE_ACCESS
        uri = self.address.uri
        try:
            with self._driver.session(
                database=self.address.database, default_access_mode=mode
            ) as session:
                yield session
        except AuthError:
            raise Unavailable(
                f"Neo4j at {uri} refused the login. "
                "Check KNOCKON_NEO4J_USER and KNOCKON_NEO4J_PASSWORD."
            ) from None
        except TransientError as error:
            raise Transient(f"Neo4j at {uri} cannot go on: {error.message}") from error
        except DriverError as error:
            cause = str(error).splitlines()[-1]
            raise Transient(f"Cannot reach Neo4j at {uri}: {cause}") from error
        except ClientError as error:
            if error.code.endswith(_ENDED_FROM_OUTSIDE):
                raise Transient(f"Neo4j at {uri} ended a transaction: {error.message}") from error
            if error.code.startswith(("Neo.ClientError.Security", "Neo.ClientError.Database")):
                raise Unavailable(f"Neo4j at {uri} refused: {error.message}") from error
            raise

    def begin(self, session: neo4j.Session, timeout: float | None = None) -> neo4j.Transaction:
        return session.begin_transaction(self._metadata, timeout)

    def run(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        """Run one query in a transaction of its own."""
        with self.session() as session:
            return list(session.run(neo4j.Query(query, self._metadata), parameters))

    def update(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        """Run a small write that is safe to repeat, and repeat it after a deadlock."""

        @neo4j.unit_of_work(
            self._metadata, _LONGEST_TAGGED_UPDATE_SECONDS if self._metadata else None
        )
        def write(transaction: neo4j.ManagedTransaction) -> list[neo4j.Record]:
            return list(transaction.run(query, parameters))

        with self.session() as session:
            return session.execute_write(write)

    def now(self) -> int:
        """Milliseconds since 1970, by the one clock that all machines share."""
        return self.run("RETURN timestamp()")[0][0]


def ping(address: Address) -> bool:
    """True once the database answers. Raises `Unavailable` with the cause if it does not."""
    with Store(address) as store:
        return bool(store.run("RETURN 1"))
