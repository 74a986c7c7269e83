"""The wheel, built as a release would be: out of the source distribution."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LINKED = [link.name for link in (ROOT / "knockon").iterdir() if link.is_symlink()]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    source, unpacked = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for name in ("knockon", *LINKED):
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=caches)
    build = [sys.executable, "-m", "uv", "build", "--quiet", "--no-build-isolation", "--offline"]
    subprocess.run([*build, "--python", sys.executable], cwd=source, check=True)
    (wheel,) = source.glob("dist/*.whl")
    zipfile.ZipFile(wheel).extractall(unpacked)
    return unpacked


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}


def test_it_installs_every_file_under_one_name(installed):
    assert {path.name.partition("-")[0] for path in installed.iterdir()} == {"knockon"}
    assert {"api", "gnn", "graphstore", "workers"} <= set(LINKED)
    for name in LINKED:
        assert files_in(installed / "knockon" / name) == files_in(ROOT / name), name


def test_it_imports_beside_a_users_modules_of_the_same_names(installed, tmp_path):
    for name in LINKED:
        (tmp_path / f"{name}.py").write_text("raise ImportError('not Knockon')")
    check = "import knockon, knockon.api.server; knockon.run; print(knockon.__file__)"
    environment = os.environ | {"PYTHONPATH": str(installed)}
    found = subprocess.check_output([sys.executable, "-c", check], cwd=tmp_path, env=environment)
    assert Path(found.decode().strip()).is_relative_to(installed)
