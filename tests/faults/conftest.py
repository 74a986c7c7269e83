import os
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.faults.rig import LEASE_SECONDS, Rig
from tests.integration.command import Command


@pytest.fixture(scope="package")
def _rig(tmp_path_factory):
    home = tmp_path_factory.mktemp("faults")
    environment = Command(home, KNOCKON_LEASE_SECONDS=str(LEASE_SECONDS)).environment
    with patch.dict(os.environ, environment, clear=True):
        rig = Rig(home)
        try:
            yield rig
        finally:
            rig.close()


@pytest.fixture
def rig(_rig):
    _rig.restore()
    return _rig


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs all of these, so that the services start once."""
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.xdist_group("faults"))
