import os
import signal
import socket
import stat
import subprocess
from pathlib import Path

import psutil
import pytest

from knockon.graphstore.connection import Store
from knockon.services.daemon import Daemon
from knockon.services.servers import broker_url
from tests.integration.command import Command

SERVICES = ("neo4j", "broker", "worker")


def pids(status):
    return [status[service]["pid"] for service in SERVICES]


def test_a_second_home_from_start_to_stop(knockon, tmp_path):
    """Started twice at once, over stale pids and taken ports, beside the first home."""
    second = Command(tmp_path / "second home")
    with (
        subprocess.Popen(["sleep", "600"]) as bystander,
        socket.create_server(("127.0.0.1", 0)) as taken,
    ):
        for folder in ("neo4j", "valkey", "worker"):
            daemon = Daemon(folder, second.home / folder)
            daemon.write("pid", str(bystander.pid))
            daemon.write("port", str(taken.getsockname()[1]))
        try:
            assert second.json("down") == {"stopped": []}
            both = [second.start("up"), second.start("up")]
            said = "".join(process.communicate()[1] for process in both)
            assert [process.returncode for process in both] == [0, 0], said
            assert said.count("Starting") == 3
            status = second.json("status")
            assert all(status[service]["running"] for service in SERVICES)
            assert not set(pids(status)) & set(pids(knockon.json("status")))
            assert second.json("portfolios") == []
        finally:
            stopped = second.json("down")
            untouched = bystander.poll() is None
            bystander.kill()
    assert untouched
    assert stopped == {"stopped": ["worker", "broker", "neo4j"]}
    assert pids(second.json("status")) == [None] * 3
    assert knockon.json("status")["worker"]["running"]


def test_a_failed_start_shows_its_cause(tmp_path):
    message = Command(tmp_path, KNOCKON_NEO4J_MEMORY="100000g").refused("up")
    assert "Neo4j did not start" in message
    assert "memory" in message.lower() or "heap" in message.lower()


def test_services_listen_on_loopback_behind_private_passwords(knockon, address):
    status = knockon.json("status")
    for pid in pids(status):
        process = psutil.Process(pid)
        listening = [link.laddr.ip for link in process.net_connections() if link.status == "LISTEN"]
        assert set(listening) <= {"127.0.0.1", "::ffff:127.0.0.1"}
        assert address.password not in " ".join(process.cmdline())
    for secret in ("neo4j/password", "valkey/password", "valkey/valkey.conf"):
        assert stat.S_IMODE((knockon.home / secret).stat().st_mode) == 0o600
    assert address.password not in str(status)
    with Store(address) as store:
        settings = dict(map(tuple, store.run("SHOW SETTINGS YIELD name, value")))
    assert settings["dbms.usage_report.enabled"] == settings["server.http.enabled"] == "false"


@pytest.fixture
def economy(knockon, tmp_path):
    knockon("generate", "--firms", 300, "--out", tmp_path / "economy")
    return tmp_path / "economy"


@pytest.fixture
def own_servers(knockon, lone_store):
    """The environment of a team with its own servers, on which no worker runs yet."""
    address = lone_store.address
    return {
        "KNOCKON_NEO4J_URI": address.uri,
        "KNOCKON_NEO4J_PASSWORD": address.password,
        "KNOCKON_BROKER_URL": broker_url(Daemon("", knockon.home / "valkey")).replace("/0", "/1"),
    }


def test_unusable_servers_are_named_and_the_store_stays_as_it_was(
    lone_store, own_servers, economy, tmp_path
):
    store = lone_store
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
        before = store.run("MATCH (n) RETURN count(n)")
        for change, expected in [
            ({}, "No worker is running"),
            ({"KNOCKON_NEO4J_URI": f"bolt://{nowhere}"}, f"Cannot reach Neo4j at bolt://{nowhere}"),
            ({"KNOCKON_NEO4J_PASSWORD": "hunter2222"}, "refused the login"),
            ({"KNOCKON_BROKER_URL": f"redis://:hunter2222@{nowhere}"}, f"broker at {nowhere}"),
        ]:
            command = Command(tmp_path / "home", **own_servers | change)
            message = command.refused("run", economy, "--out", tmp_path / "out")
            assert expected in message
            assert "hunter2222" not in message
    assert store.run("MATCH (n) RETURN count(n)") == before
    assert not (tmp_path / "home").exists()


def wait_for(process, text):
    assert any(text in line for line in process.stderr)


def test_a_teams_worker_with_one_slot_until_it_is_killed(own_servers, economy, tmp_path, name):
    team = Command(tmp_path / "home", **own_servers, KNOCKON_LEASE_SECONDS="3")
    endless = ("evaluate", "-p", name, "--models", "logistic", "--seeds", 100)
    with team.start("worker", "--slots", 1) as worker:
        try:
            wait_for(worker, "is ready")
            team("load", economy, "-p", name)
            assert (
                len(
                    team.json("evaluate", "-p", name, "--models", "logistic", "--seeds", 2)["seeds"]
                )
                == 2
            )

            with team.start(*endless) as interrupted:
                wait_for(interrupted, "logistic")
                interrupted.send_signal(signal.SIGINT)
            assert team.json("jobs", "-p", name)[0]["state"] == "cancelled"

            with team.start(*endless) as orphaned:
                wait_for(orphaned, "logistic")
                runners = psutil.Process(worker.pid).children(recursive=True)
                os.kill(worker.pid, signal.SIGKILL)
                assert "No worker is running" in orphaned.communicate()[1]
        finally:
            worker.kill()
    assert orphaned.returncode == 2
    assert team.json("jobs", "-p", name)[0]["state"] == "failed"
    assert runners
    assert not any(runner.is_running() and runner.status() != "zombie" for runner in runners)


def test_a_database_is_found_whatever_the_case_of_its_name(own_servers, tmp_path):
    team = Command(tmp_path, **own_servers, KNOCKON_NEO4J_DATABASE="Neo4j")
    assert team.json("cypher", "RETURN 1 AS one") == [{"one": 1}]


@pytest.mark.parametrize("url", ["models", "./models", "file://models"])
def test_a_relative_model_store_is_refused(own_servers, tmp_path, url):
    message = Command(tmp_path, **own_servers, KNOCKON_MODEL_URL=url).refused("up")
    assert f"Give it in full, such as {Path('models').resolve()}." in message
