"""Files under the model store's URL: saved models, and what jobs hand back."""

import errno
import io
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import fsspec
import pandas as pd
from fsspec.implementations.local import LocalFileSystem
from pyarrow import ArrowException

from knockon.graphstore import disk
from knockon.graphstore.portfolios import Portfolio
from knockon.modelling.files import as_parquet, damaged
from knockon.portfolio.errors import Unavailable

DELETION_ATTEMPTS = 20


class Folder:
    """A folder in any file system that fsspec knows. `folder / "name"` is one inside it."""

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        try:
            self._system, self._path = fsspec.url_to_fs(self.url, use_listings_cache=False)
        except (ValueError, ImportError) as error:
            raise Unavailable(f"KNOCKON_MODEL_URL cannot be used: {error}") from None
        self._is_on_a_disk = isinstance(self._system, LocalFileSystem)

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.url}/{name}")

    def write(self, name: str, content: bytes) -> None:
        """Once this returns, the file will outlast a power cut."""
        path = f"{self._path}/{name}"
        with self._explained():
            changed = []
            if self._is_on_a_disk:
                disk.require_room(Path(path), len(content) + disk.RESERVE)
                changed = _new_names(Path(path))
            self._system.makedirs(path.rpartition("/")[0], exist_ok=True)
            self._system.pipe_file(path, content)
            disk.sync(*changed)

    def replace(self, name: str, content: bytes) -> None:
        """Write a file that is, at every moment, either the old one or the new."""
        draft = f"{name}.{secrets.token_hex(4)}"
        self.write(draft, content)
        with self._explained():
            self._system.mv(f"{self._path}/{draft}", f"{self._path}/{name}")

    def has(self, name: str) -> bool:
        with self._explained():
            return self._system.exists(f"{self._path}/{name}")

    def read(self, name: str) -> bytes:
        with self._explained():
            return self._system.cat_file(f"{self._path}/{name}")

    def write_all(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            self.write(name, content)

    def names(self) -> list[str]:
        """Every file in the folder, however deep, by its path from here."""
        with self._explained():
            return [path.removeprefix(f"{self._path}/") for path in self._system.find(self._path)]

    def state(self) -> str:
        """Differs once any file in the folder has been written, added or deleted."""
        with self._explained():
            return repr(sorted(self._system.find(self._path, detail=True).items()))

    def read_all(self) -> dict[str, bytes]:
        return {name: self.read(name) for name in self.names()}

    def write_frame(self, name: str, frame: pd.DataFrame) -> None:
        self.write(f"{name}.parquet", as_parquet(frame))

    def read_frame(self, name: str) -> pd.DataFrame:
        content = io.BytesIO(self.read(f"{name}.parquet"))
        try:
            return pd.read_parquet(content, page_checksum_verification=True)
        except (ArrowException, OSError, ValueError):
            raise damaged(f"{name}.parquet") from None

    def frame_names(self) -> list[str]:
        return [name.removesuffix(".parquet") for name in self.names() if name.endswith(".parquet")]

    def delete(self) -> None:
        """A cancelled job may write into the folder a moment longer, so that is tried again."""
        with self._explained(), suppress(FileNotFoundError):
            for left in reversed(range(DELETION_ATTEMPTS)):
                try:
                    self._system.rm(self._path, recursive=True)
                    return
                except OSError as error:
                    if error.errno != errno.ENOTEMPTY or not left:
                        raise

    @contextmanager
    def deleted_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with suppress(Unavailable):
                self.delete()
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except disk.NoRoom:
            raise
        except Exception as error:  # each file system has its own kinds
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise disk.NoRoom(
                    f"The disk that holds {self._path} is too full. Free some space."
                ) from error
            if isinstance(error, FileNotFoundError):
                raise Unavailable(
                    f"The model store lacks a file: {error}. If a model's files are lost, promote "
                    "or train another. Else see that commands and workers all reach the same "
                    "KNOCKON_MODEL_URL."
                ) from error
            raise Unavailable(
                f"The model store failed: {error}. Commands and workers must all reach the same "
                "KNOCKON_MODEL_URL."
            ) from error


def _new_names(file: Path) -> list[Path]:
    """A file that is about to be written, and the folders that will gain an entry for it."""
    missing = [folder for folder in file.parents if not folder.exists()]
    return [file, *file.parents[: len(missing) + 1]]


def models_of(files: Folder, portfolio: Portfolio) -> Folder:
    """Holds a folder for each of the portfolio's models, by model id."""
    return files / portfolio.owner


def analyses_of(files: Folder, portfolio: Portfolio) -> Folder:
    """Holds a folder of tables for each of the portfolio's analyses that has them."""
    return models_of(files, portfolio) / "analyses"
