import pytest

from knockon.portfolio.files import InvalidInput, ReadOptions, read_tables
from knockon.portfolio.tables import LAYOUTS


@pytest.fixture
def read(tmp_path_factory):
    """Read a new folder. A keyword is a table's text or bytes, or else a reading option."""

    def read(stored=None, **given):
        folder = tmp_path_factory.mktemp("input")
        for table in LAYOUTS.keys() & given.keys():
            content = given.pop(table)
            data = content.encode() if isinstance(content, str) else content
            (folder / f"{table}.csv").write_bytes(data)
        return read_tables(folder, ReadOptions(**given), stored)

    return read


@pytest.fixture
def problems(read):
    def problems(**given):
        with pytest.raises(InvalidInput) as refused:
            read(**given)
        return refused.value.problems

    return problems


@pytest.fixture
def saved(tmp_path_factory):
    """Write a new folder. A keyword is a CSV file's title, and its text or bytes."""

    def saved(**files):
        folder = tmp_path_factory.mktemp("saved")
        for title, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            (folder / f"{title}.csv").write_bytes(data)
        return folder

    return saved
