"""A real Neo4j, Valkey and Celery worker, shared by these tests. Each uses its own portfolio."""

import re
from pathlib import Path

import pytest

from knockon.graphstore.recovery import opened
from knockon.services.daemon import Daemon
from knockon.services.servers import neo4j_address
from tests.integration.command import Command
from tests.integration.server import Client, serving


@pytest.fixture(scope="session")
def knockon(tmp_path_factory):
    """The command, with its services running."""
    command = Command(tmp_path_factory.mktemp("home"))
    try:
        command("up")
        yield command
    finally:
        command("down")


@pytest.fixture(scope="session")
def address(knockon):
    return neo4j_address(Daemon("Neo4j", knockon.home / "neo4j"))


@pytest.fixture(scope="session")
def store(address):
    with opened(address) as store:
        yield store


@pytest.fixture(scope="session")
def lone(tmp_path_factory):
    """The command in a second home, where only Neo4j runs, with the smallest default heap.

    A worker repairs interrupted writes, takes lapsed leases back and adds records of its own
    whenever it likes. Tests of such things use this server, so that only they act on it.
    """
    command = Command(tmp_path_factory.mktemp("lone"), KNOCKON_NEO4J_MEMORY="512m")
    try:
        command("portfolios")
        yield command
    finally:
        command("down")


@pytest.fixture
def lone_store(lone):
    """New for each test, since one may have killed the server."""
    with opened(neo4j_address(Daemon("Neo4j", lone.home / "neo4j"))) as store:
        yield store


@pytest.fixture(scope="session")
def server(knockon, tmp_path_factory):
    log = tmp_path_factory.mktemp("serve") / "log"
    with serving(knockon, log, "--requests-per-second", 10_000, "--upload-megabytes", 16) as server:
        yield server


@pytest.fixture(scope="session")
def http(server):
    """A client with the read-write token."""
    with Client(server.url, server.token) as client:
        yield client


@pytest.fixture
def name(request):
    """A portfolio name that no other test uses."""
    return re.sub(r"\W+", "_", request.node.name.partition("@")[0].removeprefix("test_"))[-90:]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs all of these, so that the services start once."""
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.xdist_group("services"))
