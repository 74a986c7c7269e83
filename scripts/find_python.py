"""Print the path of a Python that Knockon runs on. Without one, fetch it from conda-forge.

This runs before anything is installed, on whichever Python 3 the machine has.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSIONS = ("3.11", "3.12", "3.13")
FETCHED = Path(__file__).resolve().parents[1] / ".python"


def suits(program: str) -> bool:
    """Some distributions leave out `ensurepip`, without which no environment can be made."""
    check = f"import ensurepip, sys; sys.exit('%d.%d' % sys.version_info[:2] not in {VERSIONS})"
    return not subprocess.run([program, "-c", check], capture_output=True).returncode


async def fetch() -> None:
    import rattler

    channel = os.environ.get("KNOCKON_CONDA_CHANNEL") or "conda-forge"
    wanted, system = [f"python {VERSIONS[0]}.*"], rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], wanted, virtual_packages=system)
    await rattler.install(records, FETCHED, show_progress=False)


def main() -> None:
    fetched = str(FETCHED / "bin/python")
    names = [*(f"python{version}" for version in VERSIONS), sys.executable, fetched]
    found = next(filter(suits, filter(None, map(shutil.which, names))), None)
    if found is None:
        print(f"Downloading Python {VERSIONS[0]} from conda-forge (once)", file=sys.stderr)
        with tempfile.TemporaryDirectory() as tools:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", tools]
            if subprocess.run([*pip, "py-rattler"], stdout=sys.stderr).returncode:
                sys.exit(
                    f"Install pip for {sys.executable}, or one of Python {', '.join(VERSIONS)}."
                )
            sys.path.insert(0, tools)
            asyncio.run(fetch())
    print(found or fetched)


if __name__ == "__main__":
    main()
