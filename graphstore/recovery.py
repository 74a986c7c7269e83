"""One writer at a time on a portfolio, and the undoing of a write that was interrupted."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Literal, TypeVar

from knockon.graphstore import disk, locks, portfolios, schema
from knockon.graphstore.cache.folder import Cache
from knockon.graphstore.columns import BATCH_ROWS, CELLS_OF_AN_EMPTY_ROW, Columns, rows_at_once
from knockon.graphstore.connection import Address, Store
from knockon.graphstore.facts import positions, storing
from knockon.graphstore.facts.reader import Reader
from knockon.graphstore.migrations import MIGRATIONS
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import past_scores, ratings
from knockon.graphstore.writer import SESSIONS, Writer, writing
from knockon.portfolio.errors import InputError, Transient
from knockon.portfolio.tables import LAYOUTS, Kind

T = TypeVar("T")

_WAITING_READERS = threading.BoundedSemaphore(16)
"""More would take all of a server's threads, and stall what has no need to wait."""


@contextmanager
def opened(address: Address) -> Iterator[Store]:
    """Connect, refuse a newer format, and migrate an older one."""
    with Store(address) as store:
        if schema.stored_format(store) is not None:
            for portfolio in portfolios.heads(store):
                if portfolio.format < schema.FORMAT:
                    settle(store, portfolio.name)
        yield store


@contextmanager
def locked(store: Store, name: str, *, confirm: bool = False) -> Iterator[Portfolio | None]:
    """Hold the portfolio's lock. Gives its head, whole and in today's format, if it exists.

    A writer finds out by itself that it has lost the lock. A reader must `confirm` at the end.
    """
    schema.install(store)
    with locks.holding(store, name) as still_held:
        try:
            yield _migrate(store, _repair(store, name))
        finally:
            if confirm:
                still_held()


@contextmanager
def undone_if_refused(store: Store, name: str) -> Iterator[None]:
    """For the lock's holder. A refusal is no interruption, so it leaves no mark to wait for."""
    try:
        yield
    except InputError:
        _repair(store, name)
        raise


def settle(store: Store, name: str) -> None:
    """Wait for the write that is under way, or undo the one that was interrupted."""
    with locked(store, name):
        pass


def _await_change(store: Store, head: Portfolio, patience: float | None) -> None:
    """With `patience`, this only watches, for so many seconds. Undoing is then left to a worker."""
    if patience is None:
        return settle(store, head.name)
    if _WAITING_READERS.acquire(blocking=False):
        try:
            deadline = time.monotonic() + patience
            while time.monotonic() < deadline:
                time.sleep(0.1)
                if portfolios.head(store, head.name) != head:
                    return None
        finally:
            _WAITING_READERS.release()
    raise Transient(f"{head.name} is being written. Try again in a moment.")


def _unsettled(heads: list[Portfolio]) -> list[Portfolio]:
    return [head for head in heads if head.writer is not None or not head.revision]


def abandoned(store: Store) -> list[Portfolio]:
    """The portfolios with a write that nobody is left to finish."""
    free = [head for head in _unsettled(portfolios.heads(store)) if locks.is_free(store, head.name)]
    return [head for head in free if portfolios.head(store, head.name) == head]


def settle_all(store: Store, patience: float | None = None) -> list[Portfolio]:
    """Returns the heads of a moment at which none was being written."""
    while unsettled := _unsettled(heads := portfolios.heads(store)):
        _await_change(store, unsettled[0], patience)
    return heads


def consistently(
    store: Store,
    name: str | None,
    read: Callable[[Portfolio], T],
    *,
    scores: bool = False,
    patience: float | None = None,
) -> T:
    """The result of `read`, from a try that no load overlapped, nor a switch of `scores`.

    Neo4j's reads see other transactions' commits as they come, so this cannot be left to it.
    Results that are still being written can be told by their `_since`.
    """
    while True:
        before = portfolios.find(store, name)
        if is_unsteady(before, scores):
            _await_change(store, before, patience)
            continue
        try:
            result = read(before)
        except Exception:
            if _is_undisturbed(before, portfolios.head(store, before.name), scores):
                raise
        else:
            if _is_undisturbed(before, portfolios.head(store, before.name), scores):
                return result


def is_unsteady(head: Portfolio, scores: bool) -> bool:
    return head.writing == "facts" or (scores and head.writing == "switch")


def _is_undisturbed(before: Portfolio, after: Portfolio | None, scores: bool) -> bool:
    return (
        after is not None
        and (after.owner, after.loads) == (before.owner, before.loads)
        and not (scores and after.scorings != before.scorings)
    )


def create(store: Store, name: str, format: int | None = None) -> Portfolio:
    """A head at revision 0. The caller holds the lock."""
    store.require_room(disk.RESERVE)
    portfolio = Portfolio(name, owner=secrets.token_hex(6), format=format or schema.FORMAT)
    store.run("CREATE (p:KnockonPortfolio) SET p = $head", head=asdict(portfolio))
    return portfolio


def delete(store: Store, portfolio: Portfolio) -> None:
    """Delete a portfolio with its history and results. It is gone from the first step on."""
    with locked(store, portfolio.name):
        store.require_room(disk.LEAST)
        store.run(
            "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.revision = 0, p.loads = p.loads + 1",
            owner=portfolio.owner,
        )
        _repair(store, portfolio.name)


def delete_nodes(store: Store, match: str, **parameters: object) -> None:
    """Delete the nodes `n` of `match` in small transactions, a hub's relationships included.

    Their relationships go first, so `match` must find them by their own properties.
    """
    _delete(store, _from(match), "DELETE n", **parameters)
    _delete(store, match, "DETACH DELETE n", **parameters)


def _from(match: str) -> str:
    """Finds the relationships that start at the nodes of `match`."""
    return f"{match} MATCH (n)-[r]->() WITH r AS n"


def _delete(store: Store, match: str, deletion: str, **parameters: object) -> None:
    if cells := _widest(store, match, **parameters):
        batches = f"IN TRANSACTIONS OF {rows_at_once(cells)} ROWS"
        store.run(f"{match} CALL (n) {{ {deletion} }} {batches}", **parameters)


def _widest(store: Store, match: str, **parameters: object) -> int:
    """The cells of the `n` with the most properties, or 0 if there is no `n`."""
    ((most,),) = store.run(f"{match} RETURN max(size(keys(n)))", **parameters)
    return 0 if most is None else most + CELLS_OF_AN_EMPTY_ROW


def delete_unrecorded_similarities(store: Store, portfolio: Portfolio) -> None:
    """Delete the similarity edges of days after the last one that is recorded as complete."""
    store.run(
        "MATCH (s:Similarity {_owner: $owner}) "
        "MATCH (n:Entity|RetiredEntity {_owner: $owner}) MATCH (n)-[r:SIMILAR_TO]->() "
        "WHERE s.through IS NULL OR r.as_of > s.through "
        f"CALL (r) {{ DELETE r }} IN TRANSACTIONS OF {BATCH_ROWS} ROWS",
        owner=portfolio.owner,
    )


def _repair(store: Store, name: str) -> Portfolio | None:
    portfolio = portfolios.head(store, name)
    if portfolio and _unsettled([portfolio]):
        store.require_room(disk.LEAST)
        # Taking the mark away first fences out a writer that has lost its lock but lives on.
        store.run(
            "MATCH (p:KnockonPortfolio {name: $name}) WHERE p.writer IS NOT NULL SET p.writer = ''",
            name=name,
        )
        portfolio = portfolios.head(store, name)
    if portfolio is None or (portfolio.revision and portfolio.writer is None):
        return portfolio
    if not portfolio.revision:
        _purge(store, portfolio)
    elif portfolio.writing == "facts":
        _undo_load(store, portfolio)
    else:
        _undo_results(store, portfolio)
    return portfolios.head(store, name)


def _purge(store: Store, portfolio: Portfolio) -> None:
    Cache.of(store, portfolio.owner).clear()
    owned = f"MATCH (n:{'|'.join(schema.OWNED_LABELS)} {{_owner: $owner}})"
    with ThreadPoolExecutor(1) as meanwhile:
        query = f"{owned} RETURN labels(n), max(size(keys(n)))"
        found = meanwhile.submit(store.run, query, owner=portfolio.owner)
        _delete(store, _from(owned), "DELETE n", owner=portfolio.owner)
    for label in schema.OWNED_LABELS:
        if widths := [most for labels, most in found.result() if label in labels]:
            # Nodes without relationships share no locks, so they can go side by side.
            store.run(
                f"MATCH (n:{label} {{_owner: $owner}}) CALL (n) {{ DETACH DELETE n }} "
                f"IN {SESSIONS} CONCURRENT TRANSACTIONS OF $rows ROWS",
                owner=portfolio.owner,
                rows=rows_at_once(max(widths) + CELLS_OF_AN_EMPTY_ROW),
            )
    store.run("MATCH (p:KnockonPortfolio {owner: $owner}) DELETE p", owner=portfolio.owner)


def _undo_load(store: Store, portfolio: Portfolio) -> None:
    """Discard what came after the last finished revision, and bring back what it retired."""
    finished = portfolios.revision(store, portfolio)
    only_refs = replace(finished, kinds={table: {"type": Kind.CATEGORY} for table in LAYOUTS})
    unfinished = Reader(store, portfolio, only_refs, which="n._since > $revision", bookkeeping=True)
    history = Reader(store, portfolio, finished, bookkeeping=True)
    with writing(store, portfolio, "facts", disk.LEAST) as writer:
        _delete_unpublished(store, writer, "Alias")
        writer.cells_of_a_deletion = _widest(
            store,
            "MATCH (n:Statement|Event|Label|Transaction|History {_owner: $owner}) "
            "WHERE coalesce(n._until, n._since) > $revision",
            owner=portfolio.owner,
            revision=portfolio.revision,
        )
        entities = unfinished.entity_refs()
        for table in reversed(list(LAYOUTS)):
            storing.discard(writer, table, unfinished.table(table, entities))
        for table in LAYOUTS:
            nodes = storing.entity_refs(writer)
            retired = history.past(table)
            size = rows_at_once(2 * Columns(retired).cells_per_row()) if len(retired) else 1
            for start in range(0, len(retired), size):
                rows = retired.iloc[start : start + size]
                with writer.together():
                    storing.add(writer, table, rows.drop(columns="_ref"), nodes)
                    storing.discard(writer, "history", rows)
        if finished.days is not None:
            positions.restate_latest(writer, store, finished)
        writer.commit()
        delete_nodes(
            store,
            "MATCH (n:RetiredEntity {_owner: $owner}) WHERE n._since > $revision AND NOT (n)--()",
            owner=portfolio.owner,
            revision=portfolio.revision,
        )


def _undo_results(store: Store, portfolio: Portfolio) -> None:
    """Delete the results of a write that was not published, or finish one that was."""
    phase: Literal["switch", "results"] = "switch" if portfolio.writing == "switch" else "results"
    with writing(store, portfolio, phase, disk.LEAST) as writer:
        for label in schema.RESULT_LABELS:
            _delete_unpublished(store, writer, label)
        delete_unrecorded_similarities(store, portfolio)
        past_scores.settle(writer)
        if phase == "switch":
            ratings.restate(writer, store)


def _delete_unpublished(store: Store, writer: Writer, label: str) -> None:
    delete_nodes(
        store,
        "MATCH (p:KnockonPortfolio {owner: $owner, writer: $token}) "
        f"MATCH (n:{label} {{_owner: $owner}}) WHERE n._since > p.publications",
        owner=writer.portfolio.owner,
        token=writer.token,
    )


def _migrate(store: Store, portfolio: Portfolio | None) -> Portfolio | None:
    while portfolio is not None and portfolio.format < schema.FORMAT:
        store.require_room(disk.RESERVE)
        MIGRATIONS[portfolio.format](store, portfolio)
        store.run(
            "MATCH (p:KnockonPortfolio {owner: $owner}) SET p.format = $format",
            owner=portfolio.owner,
            format=portfolio.format + 1,
        )
        portfolio = portfolios.head(store, portfolio.name)
    return portfolio
