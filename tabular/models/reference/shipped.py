"""The weights that come with the package. `benchmarks/pretrain.py` writes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

FOLDER = Path(__file__).parent / "weights"

_folder = ContextVar("folder", default=FOLDER)


def read(name: str) -> bytes:
    return (_folder.get() / name).read_bytes()


@contextmanager
def replaced_by(folder: Path) -> Iterator[None]:
    """New models start from the weights in `folder`, such as those that left a country out."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)
