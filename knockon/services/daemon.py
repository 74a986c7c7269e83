"""A background process that outlives the command which started it."""

import fcntl
import os
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from knockon.portfolio.errors import Unavailable

START_SECONDS = 180
STOP_SECONDS = 60
_LOG_LINES_SHOWN = 12


class Daemon:
    """One service's folder, with its pid, port, password and log.

    The process inherits a lock on its pid file and so holds it until it ends. A pid counts only
    while that lock is held: one that a crash or a reboot left behind is never signalled.
    """

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = folder
        self.log = folder / "log"
        self._pid_file = folder / "pid"
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        """The running process, if any."""
        if self._child is not None:
            self._child.poll()
        try:
            with self._pid_file.open() as pid_file:
                fcntl.flock(pid_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(self._pid_file.read_text() or 0) or None
        except FileNotFoundError:
            pass
        return None

    @property
    def has_died(self) -> bool:
        """Whether it ended without being told to."""
        return bool(self.read("pid")) and not self.pid

    @property
    def port(self) -> int:
        return int(self.read("port") or 0)

    @property
    def password(self) -> str:
        if not self.read("password"):
            self.write("password", secrets.token_hex(16))
        return self.read("password")

    def read(self, name: str) -> str:
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def write(self, name: str, text: str) -> Path:
        """Write a file that only its owner can read."""
        path = self.folder / name
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(text)
        return path

    def choose_port(self) -> int:
        """The port of last time if it is still free, so that other clients can keep it."""
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind(("127.0.0.1", self.port))
            except OSError:
                probe.bind(("127.0.0.1", 0))
            self.write("port", str(probe.getsockname()[1]))
        return self.port

    def start(
        self, command: Sequence[str | Path], environment: Mapping[str, str] | None = None
    ) -> None:
        self.write("log.previous", self.read("log"))
        with self.write("pid", "").open("w") as pid_file, self.write("log", "").open("a") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            self._child = subprocess.Popen(
                command,
                cwd=self.folder,
                env={**os.environ, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid_file.fileno()],
                start_new_session=True,
            )
            pid_file.write(str(self._child.pid))

    def wait_until(self, ready: Callable[[], object]) -> None:
        """Wait until `ready` returns something true and does not raise `Unavailable`."""
        deadline = time.monotonic() + START_SECONDS
        last_error = ""
        while self.pid and time.monotonic() < deadline:
            try:
                if ready():
                    return
            except Unavailable as error:
                last_error = f" {error}"
            time.sleep(0.2)
        outcome = (
            f"was not ready in {START_SECONDS} s.{last_error}" if self.pid else "did not start."
        )
        raise Unavailable(f"{self.name} {outcome} From {self.log}:\n{self._log_tail()}")

    def lost_its_port(self) -> bool:
        """Whether the process ended because another took its port first."""
        return not self.pid and "already in use" in self.read("log")

    def stop(self, patience: float = STOP_SECONDS) -> bool:
        """Ask the process to end, then insist. False if it was not running."""
        pid = self.pid
        if pid is not None:
            self._end(pid, patience)
        self._pid_file.unlink(missing_ok=True)
        return pid is not None

    def kill(self) -> bool:
        return self.stop(patience=0)

    def _end(self, pid: int, patience: float) -> None:
        asking = [(signal.SIGTERM, patience)] if patience else []
        for request, seconds in (*asking, (signal.SIGKILL, STOP_SECONDS)):
            with suppress(ProcessLookupError):
                os.killpg(pid, request)
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                if not self.pid:
                    return
                time.sleep(0.1)
        raise Unavailable(f"{self.name} (pid {pid}) does not stop.")

    def _log_tail(self) -> str:
        lines = self.read("log").splitlines()
        said = [line[:400] for line in lines if line.strip() and not line.startswith("\t")]
        return "\n".join(said[-_LOG_LINES_SHOWN:])
