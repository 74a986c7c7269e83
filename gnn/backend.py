"""DGL, on any Python that Knockon supports. Import it from here.

Its last release that works beside a current torch has no wheel beyond Python 3.11. That wheel
reaches its C library through ctypes, and so runs on later Pythons too. pip will not install it
there, so it is fetched once into a folder of its own.
"""

import os
import subprocess
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

from knockon.downloads import cached
from knockon.portfolio.errors import Unavailable

DGL_VERSION = "1.1.3"


class DglMissing(Unavailable, ImportError):
    """As an `ImportError`, it lets a worker start, and train the models that need no DGL."""


def _fetch(folder: Path) -> None:
    options = ["--quiet", "--no-deps", "--only-binary=:all:", "--python-version=3.11"]
    pip = subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            *options,
            f"--target={folder}",
            f"dgl=={DGL_VERSION}",
        ],
        capture_output=True,
        text=True,
    )
    if pip.returncode:
        raise DglMissing(
            f"Graph models need DGL {DGL_VERSION}, and pip could not fetch it. Use Python 3.11, or "
            f"a model such as gbdt. pip said: {pip.stderr.strip()[-500:]}"
        )


if find_spec("dgl") is None:
    sys.path.append(str(cached(f"dgl-{DGL_VERSION}", _fetch)))

# DGL reads this once, when it is imported. Without it, DGL prints a notice and writes to ~/.dgl.
os.environ["DGLBACKEND"] = "pytorch"
with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
    import dgl

__all__ = ["dgl"]
