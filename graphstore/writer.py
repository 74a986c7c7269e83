"""One writer's transactions on one portfolio."""

import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Literal

import neo4j

from knockon.graphstore import disk
from knockon.graphstore.columns import CELLS_OF_AN_EMPTY_ROW, EACH_ROW, Columns, rows_at_once
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.portfolio.errors import Transient

COMMIT_CELLS = 200_000
"""A write of fewer cells is one transaction. With one more batch, it takes under 100 MB."""
SESSIONS = 3
"""How many batches of a bulk write are under way at once. Their commits take turns."""
_FIRST_BATCH_ROWS = 250
_STORED_BYTES_PER_CELL = 16
"""A low estimate, so that no write which fits is refused."""
_PRUNING_SECONDS = 10
"""In this time the local Neo4j deletes the logs of committed transactions."""
_HEAD = "MATCH (p:KnockonPortfolio {owner: $owner})"
_HOLDS = f"{_HEAD} RETURN p.writer = $write"
_HOLDS_UNTIL_THE_COMMIT = f"{_HEAD} SET p.loads = p.loads RETURN p.writer = $write"
"""Writing to the head locks it, so that the token cannot change."""

Batch = tuple[str, dict[str, Any]]
"""A query and its parameters."""


class Writer:
    """Runs queries with `$owner`, `$portfolio` and `$write` set, and commits as they add up.

    Each transaction checks that the portfolio is still marked with this writer's token,
    so a writer that has lost the lock can change nothing.
    """

    def __init__(
        self, store: Store, session: neo4j.Session, portfolio: Portfolio, token: str, reserve: int
    ) -> None:
        self.portfolio = portfolio
        self.token = token
        self._store = store
        self._session = session
        self._fixed = {"owner": portfolio.owner, "portfolio": portfolio.name, "write": token}
        self._transaction: neo4j.Transaction | None = None
        self._cells = 0.0
        self._may_commit = True
        self._reserve = reserve
        self._has_filled_the_log = False
        self.cells_of_a_deletion = 30
        """Neo4j does not count the properties that go with a deleted node."""

    def run(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        if self._transaction is None:
            self._transaction = self._begin()
        result = self._transaction.run(query, {**self._fixed, **parameters})
        records, count = list(result), result.consume().counters
        links = count.relationships_created + count.relationships_deleted
        self._cells += (
            count.properties_set
            + (count.nodes_created + links) * CELLS_OF_AN_EMPTY_ROW / 2
            + count.nodes_deleted * self.cells_of_a_deletion
        )
        return records

    def for_each(self, columns: Columns, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        """Run `query` for each row of `columns`, in batches.

        A query may write far more than it is sent, so a small first batch measures it.
        """
        records: list[neo4j.Record] = []
        if not len(columns):
            return records
        sent = columns.cells_per_row()
        self._require_room(int(len(columns) * sent * _STORED_BYTES_PER_CELL))
        done, size = 0, min(_FIRST_BATCH_ROWS, rows_at_once(sent))
        while done < len(columns):
            self.commit_if_full()
            batch, before = columns.batch(done, size), self._cells
            records += self.run(f"{EACH_ROW} {query}", **batch, **parameters)
            per_row = max(sent, (self._cells - before) / batch["size"])
            self._cells = before + per_row * batch["size"]
            done, size = done + size, rows_at_once(per_row)
        return records

    def in_bulk(self, columns: Columns, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        """`for_each` of a query that only creates, and about as much as it is sent.

        A large write goes `side_by_side`, so no row may depend on another.
        """
        sent = columns.cells_per_row() if len(columns) else 0
        if not self._may_commit or len(columns) * sent < COMMIT_CELLS:
            return self.for_each(columns, query, **parameters)
        self._require_room(int(len(columns) * sent * _STORED_BYTES_PER_CELL))
        size = rows_at_once(sent)
        batches = (
            (f"{EACH_ROW} {query}", columns.batch(start, size) | parameters)
            for start in range(0, len(columns), size)
        )
        return list(self.side_by_side(batches))

    def side_by_side(self, batches: Iterable[Batch]) -> Iterator[neo4j.Record]:
        """Commit what came before, and then each batch in a transaction of its own.

        Neo4j spends about as long on a commit as on the query, and both on one thread. Here one
        batch is made ready, and others are run, while one is committed.
        """
        self.commit()
        self._has_filled_the_log = True
        under_way: deque[Future[list[neo4j.Record]]] = deque()
        with ThreadPoolExecutor(SESSIONS) as sessions:
            for query, parameters in batches:
                if len(under_way) == SESSIONS:
                    yield from under_way.popleft().result()
                self._require_room(0)
                under_way.append(sessions.submit(self._commit_alone, query, parameters))
            for batch in under_way:
                yield from batch.result()

    def _commit_alone(self, query: str, parameters: dict[str, Any]) -> list[neo4j.Record]:
        """The head is locked last. As that puts commits in a queue, hubs cause no deadlocks."""

        def write(transaction: neo4j.ManagedTransaction) -> list[neo4j.Record]:
            self._check(transaction, _HOLDS)
            records = list(transaction.run(query, self._fixed | parameters))
            self._check(transaction, _HOLDS_UNTIL_THE_COMMIT)
            return records

        return self._store.transact(write)

    @contextmanager
    def together(self) -> Iterator[None]:
        """What runs inside takes effect as one."""
        self.commit_if_full()
        self._may_commit = False
        yield
        self._may_commit = True

    def commit_if_full(self) -> None:
        if self._may_commit and self._cells >= COMMIT_CELLS:
            self.commit()
            self._has_filled_the_log = True
            self._require_room(0)

    def commit(self) -> None:
        if self._transaction is not None:
            self._transaction.commit()
        self._transaction, self._cells = None, 0

    def _require_room(self, size: int) -> None:
        for _ in range(_PRUNING_SECONDS if self._has_filled_the_log else 0):
            with suppress(disk.NoRoom):
                return self._store.require_room(self._reserve + size)
            time.sleep(1)
        return self._store.require_room(self._reserve + size)

    def _begin(self) -> neo4j.Transaction:
        transaction = self._store.begin(self._session)
        self._check(transaction, _HOLDS_UNTIL_THE_COMMIT)
        return transaction

    def _check(self, transaction: neo4j.Transaction | neo4j.ManagedTransaction, holds: str) -> None:
        if transaction.run(holds, self._fixed).value() != [True]:
            raise _taken_over(self.portfolio)


def _taken_over(portfolio: Portfolio) -> Transient:
    return Transient(f"Another write took {portfolio.name} over. Try again.")


@contextmanager
def writing(
    store: Store,
    portfolio: Portfolio,
    what: Literal["facts", "results", "switch"],
    reserve: int = disk.RESERVE,
) -> Iterator[Writer]:
    """Mark the portfolio as being written, and clear the mark once all is committed.

    The caller holds the portfolio's lock. A mark that is left behind tells the next holder to
    undo the write: see `graphstore.recovery`. A caller that has lost the lock unawares is
    refused if the head is no longer the one that it read. The write stops before it leaves less
    than `reserve` bytes free on the disk.
    """
    store.require_room(reserve)
    token = secrets.token_hex(6)
    marked = store.run(
        "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.loads = p.loads "
        "WITH p WHERE [p.revision, p.publications, coalesce(p.writer, false)] = $head "
        "SET p.writer = $token, p.writing = $what, p.loads = p.loads + toInteger($what = 'facts') "
        "RETURN 1",
        owner=portfolio.owner,
        head=[
            portfolio.revision,
            portfolio.publications,
            portfolio.writer is not None and portfolio.writer,
        ],
        token=token,
        what=what,
    )
    if not marked:
        raise _taken_over(portfolio)
    with store.session() as session:
        writer = Writer(store, session, portfolio, token, reserve)
        yield writer
        writer.commit()
        # Readers can see a commit half applied, so the mark goes in a transaction after it.
        writer.run("MATCH (p:KnockonPortfolio {owner: $owner}) REMOVE p.writer, p.writing")
        writer.commit()
