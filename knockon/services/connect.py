"""Reaching the services from a front door, and starting the local ones where needed."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from knockon.cli.terminal import say
from knockon.portfolio.errors import Forbidden

if TYPE_CHECKING:
    from knockon.graphstore.connection import Store
    from knockon.workers.runtime.cluster import Cluster
    from knockon.workers.runtime.files import Folder


ACCOUNT_TOKEN = "KNOCKON_ACCOUNT_TOKEN"


def has_store() -> bool:
    """False until the first command has started a local Neo4j, unless the team has its own."""
    from knockon.services.stack import Stack
    from knockon.workers.runtime.settings import own_neo4j

    return bool(own_neo4j()) or Stack(say).neo4j.folder.exists()


@contextmanager
def open_store() -> "Iterator[Store]":
    """Neo4j alone, for a command that runs no job."""
    from knockon.graphstore.recovery import opened
    from knockon.services.stack import Stack

    with opened(Stack(say).start_store()) as store:
        yield store


@contextmanager
def open_cluster(*, needs_worker: bool = True) -> "Iterator[Cluster]":
    """Neo4j, the broker and the model store, by default with a live worker."""
    from knockon.graphstore.recovery import opened
    from knockon.services.stack import Stack
    from knockon.workers.runtime.cluster import Cluster

    stack = Stack(say)
    settings = stack.start_all()
    with opened(settings.neo4j) as store:
        cluster = Cluster.of(store, settings, revive=stack.revive, by=acting_person(store))
        if needs_worker:
            cluster.require_worker()
        yield cluster


def acting_person(store: "Store") -> str:
    """Whom records name: the holder of `KNOCKON_ACCOUNT_TOKEN`, or else the login."""
    from knockon.graphstore.accounts import holder_of

    token = os.environ.get(ACCOUNT_TOKEN, "").strip()
    if token and (account := holder_of(store, token)):
        return account.name
    if token:
        say(f"{ACCOUNT_TOKEN} is not in force, so you count as the login {getpass.getuser()}.")
    return getpass.getuser()


@contextmanager
def open_as_person() -> "Iterator[Cluster]":
    """For proposals. A login name would let one person be both proposer and approver."""
    from knockon.graphstore.accounts import holder_of

    if not (token := os.environ.get(ACCOUNT_TOKEN, "").strip()):
        raise Forbidden("Proposals name a person. Put your token in KNOCKON_ACCOUNT_TOKEN.")
    with open_cluster(needs_worker=False) as cluster:
        if not (account := holder_of(cluster.store, token)):
            raise Forbidden("KNOCKON_ACCOUNT_TOKEN is no account's token, or no longer.")
        yield cluster.seen_by(account)


def model_store() -> "Folder":
    from knockon.workers.runtime.files import Folder
    from knockon.workers.runtime.settings import model_url

    return Folder(model_url())
