"""How each local service is configured and launched: loopback only, behind a password."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

from knockon.graphstore.connection import Address, Halted, ping
from knockon.portfolio.errors import Unavailable
from knockon.services import programs
from knockon.services.daemon import Daemon
from knockon.services.programs import Say
from knockon.workers.runtime.settings import Settings

_NEO4J_SETTINGS = {
    "server.default_listen_address": "127.0.0.1",
    "server.http.enabled": "false",
    "server.https.enabled": "false",
    # Nothing leaves the machine: no usage reports, and no files or URLs for LOAD CSV.
    "dbms.usage_report.enabled": "false",
    "client.allow_telemetry": "false",
    "server.bolt.telemetry.enabled": "false",
    "dbms.security.allow_csv_import_from_file_urls": "false",
    "server.directories.import": "import",
    "internal.dbms.cypher_ip_blocklist": "0.0.0.0/0,::/0",
    # Backups are Knockon's own, so transaction logs serve crash recovery alone.
    "db.tx_log.preallocate": "false",
    "db.tx_log.rotation.retention_policy": "keep_none",
    "db.tx_log.rotation.size": "16m",
    "db.checkpoint.interval.time": "5s",
    # A full disk can leave garbage at the log's end. That transaction was never acknowledged, and
    # Neo4j accepts none after it, so recovery stops there and sets the rest aside.
    "internal.dbms.tx_log.fail_on_corrupted_log_files": "false",
}
_JVM_OPTIONS = (
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "--add-opens=java.base/java.io=ALL-UNNAMED",
    "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
    "-Dio.netty.tryReflectionSetAccessible=true",
    "-Dfile.encoding=UTF-8",
    "-XX:+UseParallelGC",
)


def neo4j_address(daemon: Daemon) -> Address:
    return Address(
        f"bolt://127.0.0.1:{daemon.port}", "neo4j", daemon.password, folder=daemon.folder
    )


def has_halted(neo4j: Daemon) -> bool:
    """Whether it runs but will serve nothing more, as after a write to a full disk."""
    if neo4j.pid:
        try:
            ping(neo4j_address(neo4j))
        except Unavailable as error:
            return isinstance(error, Halted)
    return False


def logs_set_aside(neo4j: Daemon) -> set[Path]:
    """The unreadable ends that recoveries have cut from its transaction log."""
    return set(neo4j.folder.glob("data/databases/*/corrupted-*/*.zip"))


def broker_url(daemon: Daemon) -> str:
    return f"redis://:{daemon.password}@127.0.0.1:{daemon.port}/0"


def start_neo4j(daemon: Daemon, say: Say) -> None:
    """The heap and the page cache may each grow to a sixth of memory. The rest is for training."""
    java = [str(programs.java(say)), "-cp", f"{programs.neo4j_jars(say)}/*"]
    share = f"{min(max(psutil.virtual_memory().total // 6 // 2**20, 512), 16_384)}m"
    memory = os.environ.get("KNOCKON_NEO4J_MEMORY") or share
    settings = _NEO4J_SETTINGS | {
        "server.bolt.listen_address": f"127.0.0.1:{daemon.choose_port()}",
        "server.memory.pagecache.size": memory,
    }
    daemon.write("neo4j.conf", "".join(f"{key}={value}\n" for key, value in settings.items()))
    if not (daemon.folder / "data/dbms/auth.ini").exists():
        _set_password(daemon, java)
    java[1:1] = [*_JVM_OPTIONS, f"-Xmx{memory}"]
    folders = [f"--home-dir={daemon.folder}", f"--config-dir={daemon.folder}"]
    daemon.start([*java, "org.neo4j.server.CommunityEntryPoint", *folders, "--console-mode"])


def _set_password(daemon: Daemon, java: list[str]) -> None:
    # Arguments go in a file, because any user of the machine can read a command line.
    arguments = daemon.write("arguments", f"dbms set-initial-password {daemon.password}")
    admin = subprocess.run(
        [*java, "org.neo4j.cli.AdminTool", f"@{arguments.name}"],
        cwd=daemon.folder,
        env={**os.environ, "NEO4J_HOME": str(daemon.folder), "NEO4J_CONF": str(daemon.folder)},
        capture_output=True,
        text=True,
    )
    arguments.unlink()
    if admin.returncode:
        cause = (admin.stderr or admin.stdout).strip()[:1500]
        raise Unavailable(f"Neo4j could not be set up: {cause}")


def start_valkey(daemon: Daemon, say: Say) -> None:
    """It keeps nothing on disk, so a full one cannot harm it. Lost messages are sent again."""
    server = programs.valkey(say)
    settings = {
        "bind": "127.0.0.1",
        "port": daemon.choose_port(),
        "requirepass": daemon.password,
        "save": '""',
        "maxmemory-policy": "noeviction",
    }
    lines = "".join(f"{key} {value}\n" for key, value in settings.items())
    daemon.start([server, daemon.write("valkey.conf", lines)])


def start_worker(daemon: Daemon, settings: Settings) -> None:
    daemon.start([sys.executable, "-P", "-m", "knockon", "worker"], settings.to_environment())
