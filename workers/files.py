"""Files under the model store's URL: saved models, and what jobs hand back."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Self

import fsspec
import pandas as pd

from graphstore.errors import Unavailable
from graphstore.portfolios import Portfolio


class Folder:
    """A folder in any file system that fsspec knows. `folder / "name"` is one inside it."""

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        try:
            self._system, self._path = fsspec.url_to_fs(self.url)
        except (ValueError, ImportError) as error:
            raise Unavailable(f"KNOCKON_MODEL_URL cannot be used: {error}") from None

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.url}/{name}")

    def write(self, name: str, content: bytes) -> None:
        path = f"{self._path}/{name}"
        with self._explained():
            self._system.makedirs(path.rpartition("/")[0], exist_ok=True)
            self._system.pipe_file(path, content)

    def read(self, name: str) -> bytes:
        with self._explained():
            return self._system.cat_file(f"{self._path}/{name}")

    def write_all(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            self.write(name, content)

    def read_all(self) -> dict[str, bytes]:
        """Every file in the folder, however deep, by its path from here."""
        with self._explained():
            names = [path.removeprefix(f"{self._path}/") for path in self._system.find(self._path)]
        return {name: self.read(name) for name in names}

    def write_frame(self, name: str, frame: pd.DataFrame) -> None:
        self.write(f"{name}.parquet", frame.to_parquet(index=False))

    def read_frame(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(self.read(f"{name}.parquet")))

    def delete(self) -> None:
        with self._explained():
            if self._system.exists(self._path):
                self._system.rm(self._path, recursive=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(
                f"The model store failed: {error}. Commands and workers must all reach the same "
                "KNOCKON_MODEL_URL."
            ) from error


def models_of(files: Folder, portfolio: Portfolio) -> Folder:
    """Holds a folder for each of the portfolio's models, by model id."""
    return files / portfolio.owner
