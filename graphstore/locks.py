"""A portfolio's lock, which neither a killed process nor a suspended one can keep.

The lock is a node that is created under a uniqueness constraint and never committed. Neo4j makes
the next creator wait, and lets go as soon as the holder's connection closes. A suspended holder
keeps its connection, so a holder also shows a pulse: an empty transaction that it keeps replacing.
Whoever finds a pulse that has grown old ends all of that holder's transactions.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from neo4j.exceptions import ClientError, DriverError, Neo4jError, TransientError

from knockon.graphstore.connection import CLIENT, Store
from knockon.portfolio.errors import Transient, Unavailable

SILENT_SECONDS = 30.0
"""How long a holder may be silent before it loses the lock."""
RENEW_EVERY_SECONDS = 1.0

_PULSE = "knockon_pulse_ms"
_TAKE = "CREATE (:KnockonLock {portfolio: $name})"


@contextmanager
def holding(store: Store, name: str) -> Iterator[Callable[[], None]]:
    """Wait for the lock, and hold it. Gives a function that raises if it has been lost."""
    with _pulsing(store), store.session() as session:
        transaction = store.begin(session, timeout=0)

        def confirm() -> None:
            try:
                transaction.run("RETURN 1").consume()
            except (DriverError, Neo4jError) as error:
                raise Transient(
                    f"This process was suspended or cut off, and lost its hold on {name}. "
                    "Try again."
                ) from error

        with _repeating(lambda: end_silent_holders(store)):
            transaction.run(_TAKE, name=name).consume()
        yield confirm


@contextmanager
def _pulsing(store: Store) -> Iterator[None]:
    """`tx.setMetaData` would be simpler, but it fails while any ended transaction lingers."""
    beats: list[ExitStack] = []

    def beat() -> None:
        with ExitStack() as new:
            session = new.enter_context(store.session())
            pulse = {_PULSE: int(SILENT_SECONDS * 1000)}
            store.begin(session, 0, **pulse).run("RETURN 1").consume()
            beats.append(new.pop_all())
        end_all_but(1)

    def end_all_but(count: int) -> None:
        while len(beats) > count:
            with suppress(Unavailable):
                beats.pop(0).close()

    beat()
    try:
        with _repeating(beat):
            yield
    finally:
        end_all_but(0)


@contextmanager
def _repeating(step: Callable[[], None]) -> Iterator[None]:
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(RENEW_EVERY_SECONDS):
            with suppress(Unavailable):
                step()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def is_free(store: Store, name: str) -> bool:
    with store.session() as session:
        try:
            store.begin(session, timeout=0.5).run(_TAKE, name=name).consume()
        except (ClientError, TransientError):
            return False
    return True


def end_silent_holders(store: Store) -> None:
    """A machine that wakes from sleep finds all pulses old, so holders get time to renew."""
    if silent := _of_silent_holders(store):
        time.sleep(3 * RENEW_EVERY_SECONDS)
        if still_silent := silent & _of_silent_holders(store):
            store.run("TERMINATE TRANSACTIONS $ids", ids=list(still_silent))


def _of_silent_holders(store: Store) -> set[str]:
    """The ids of their transactions."""
    found = store.run(
        "SHOW TRANSACTIONS YIELD database, transactionId, metaData, status, elapsedTime "
        "WHERE database = $database AND NOT status STARTS WITH 'Terminated' "
        "RETURN transactionId, metaData[$client], elapsedTime.milliseconds > metaData[$pulse]",
        database=store.address.database,
        client=CLIENT,
        pulse=_PULSE,
    )
    silent = {client for _, client, is_old in found if is_old}
    return {transaction for transaction, client, _ in found if client in silent}
