"""Runs the real `knockon` command."""

import json
import os
import signal
import subprocess
import sys
from io import StringIO
from unittest.mock import patch

import pytest

from knockon.cli.app import main


class Command:
    def __init__(self, home, **environment):
        self.home = home
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("KNOCKON_") or name in ("KNOCKON_CACHE", "KNOCKON_CONDA_CHANNEL")
        }
        own = {"KNOCKON_HOME": str(home), "KNOCKON_NEO4J_MEMORY": "1g"}
        # Neo4j does not live long enough here to repay its optimising compiler.
        own["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"
        self.environment = inherited | own | environment

    def start(self, *arguments, stderr=subprocess.PIPE):
        """Run the command in a process of its own."""
        return subprocess.Popen(
            [sys.executable, "-m", "knockon", *map(str, arguments)],
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            # A shell starts background jobs deaf to Ctrl-C, and their children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *arguments, typed=""):
        """Run the command's `main` here, which saves importing everything anew each time."""
        argv, stdout, stderr = ["knockon", *map(str, arguments)], StringIO(), StringIO()
        with (
            patch.dict(os.environ, self.environment, clear=True),
            patch.multiple(sys, argv=argv, stdin=StringIO(typed), stdout=stdout, stderr=stderr),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        code = ended.value.code or 0
        return subprocess.CompletedProcess(argv, code, stdout.getvalue(), stderr.getvalue())

    def __call__(self, *arguments, typed=""):
        """Run a command that must succeed."""
        done = self.run(*arguments, typed=typed)
        assert done.returncode == 0, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def refused(self, *arguments, typed=""):
        """Run a command that must be refused, and return its message."""
        done = self.run(*arguments, typed=typed)
        assert done.returncode == 2, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        assert done.stderr.count("Error: ") == 1, done.stderr
        return done.stderr.partition("Error: ")[2]
