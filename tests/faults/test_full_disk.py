import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.rig import ROOT


def own_mounts():
    """The command that gives a process mounts of its own, as root or as an ordinary user."""
    for options in (["--mount"], ["--mount", "--map-root-user"]) if shutil.which("unshare") else ():
        command = ["unshare", *options]
        if not subprocess.run([*command, "true"], capture_output=True).returncode:
            return command
    pytest.fail("This system gives no mount namespace, so there is no small disk to fill.")


def test_nothing_is_lost_on_a_full_disk(tmp_path):
    tests = Path(__file__).with_name("full_disk.py")
    options = ["--exitfirst", f"--basetemp={tmp_path}", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [*own_mounts(), sys.executable, "-m", "pytest", tests, *options],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-8_000:] + done.stderr
