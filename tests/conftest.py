import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """What the tests themselves pull is not cached in the home of whoever runs them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KNOCKON_DATA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
