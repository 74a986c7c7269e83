"""One writer's transactions on one portfolio."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import neo4j

from graphstore.columns import EACH_ROW, Columns
from graphstore.connection import Store
from graphstore.portfolios import Portfolio
from portfolio.errors import Transient

COMMIT_CELLS = 1_000_000
"""A write of fewer cells is one transaction. A larger one would not fit in Neo4j's memory."""
_CELLS_OF_AN_EMPTY_ROW = 8


class Writer:
    """Runs queries with `$owner`, `$portfolio` and `$write` set, and commits as they add up.

    Each transaction first checks that the portfolio is still marked with this writer's token,
    so a writer that has lost the lock can change nothing.
    """

    def __init__(
        self, store: Store, session: neo4j.Session, portfolio: Portfolio, token: str
    ) -> None:
        self.portfolio = portfolio
        self.token = token
        self._store = store
        self._session = session
        self._fixed = {"owner": portfolio.owner, "portfolio": portfolio.name, "write": token}
        self._transaction: neo4j.Transaction | None = None
        self._cells = 0
        self._may_commit = True

    def run(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        if self._transaction is None:
            self._transaction = self._begin()
        return list(self._transaction.run(query, {**self._fixed, **parameters}))

    def for_each(self, columns: Columns, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        """Run `query` for each row of `columns`, in batches."""
        records = []
        for batch in columns.batches():
            if self._may_commit and self._cells >= COMMIT_CELLS:
                self.commit()
            records += self.run(f"{EACH_ROW} {query}", **batch, **parameters)
            self._cells += batch["size"] * (len(batch) + _CELLS_OF_AN_EMPTY_ROW)
        return records

    @contextmanager
    def together(self) -> Iterator[None]:
        """What runs inside takes effect as one."""
        if self._cells >= COMMIT_CELLS:
            self.commit()
        self._may_commit = False
        yield
        self._may_commit = True

    def commit(self) -> None:
        if self._transaction is not None:
            self._transaction.commit()
        self._transaction, self._cells = None, 0

    def _begin(self) -> neo4j.Transaction:
        transaction = self._store.begin(self._session)
        # Writing to the head locks it, so that the token cannot change before the commit.
        marked = transaction.run(
            "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.loads = p.loads "
            "RETURN p.writer = $write",
            self._fixed,
        ).value()
        if marked != [True]:
            raise _taken_over(self.portfolio)
        return transaction


def _taken_over(portfolio: Portfolio) -> Transient:
    return Transient(f"Another write took {portfolio.name} over. Try again.")


@contextmanager
def writing(
    store: Store, portfolio: Portfolio, what: Literal["facts", "results"]
) -> Iterator[Writer]:
    """Mark the portfolio as being written, and clear the mark once all is committed.

    The caller holds the portfolio's lock. A mark that is left behind tells the next holder to
    undo the write: see `graphstore.recovery`. A caller that has lost the lock unawares is
    refused if the head is no longer the one that it read.
    """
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
        writer = Writer(store, session, portfolio, token)
        yield writer
        writer.commit()
        # Readers can see a commit half applied, so the mark goes in a transaction after it.
        writer.run("MATCH (p:KnockonPortfolio {owner: $owner}) REMOVE p.writer, p.writing")
        writer.commit()
