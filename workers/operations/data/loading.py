"""Loading a user's tables: in the caller's process, or as a job if they were uploaded."""

import base64
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd

from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import loading
from knockon.graphstore.facts.loading import Loaded, Mode
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.writer import Writer
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import InvalidInput, Reading, Stored, Summary, read_tables
from knockon.portfolio.files.sources import Source
from knockon.portfolio.tables import Tables
from knockon.workers.operations.data.options import LoadOptions
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Order, Progress, unwatched
from knockon.workers.runtime.running import RunningJob

MOST_PROBLEMS_LISTED = 10_000
LONGEST_FILE_NAME_BYTES = 255


def mode_of(*, replace: bool, append: bool = False) -> Mode:
    return Mode.APPEND if append else Mode.REPLACE if replace else Mode.MATCH


def what_is_stored(store: Store, name: str | None) -> Stored:
    """What input that is added to a portfolio is checked against."""
    snapshot = pull(store, name, tables=["entities"])
    revision = portfolios.revision(store, portfolios.find(store, name), snapshot.revision)
    ids = pd.Index(snapshot.entities["id"])
    return Stored(ids, revision.kinds, revision.money, revision.filled)


@dataclass(frozen=True, eq=False)
class Load:
    """Input that was read for a portfolio and found sound. Nothing is stored until `apply`."""

    portfolio: str
    reading: Reading
    options: LoadOptions

    @classmethod
    def read(cls, store: Store | None, name: str, source: Source, options: LoadOptions) -> Self:
        """Without a `store`, there is no portfolio yet that the input could be read against."""
        portfolios.check_name(name)
        stored = what_is_stored(store, name) if store and options.append else None
        return cls(name, read_tables(source, options.reading(), stored), options)

    @classmethod
    def of(cls, name: str, tables: Tables, *, replace: bool = False) -> Self:
        """Tables that Knockon has made itself."""
        return cls(name, Reading(tables, Summary({})), LoadOptions(replace=replace))

    @property
    def tables(self) -> Tables:
        return self.reading.tables

    def apply(
        self,
        store: Store,
        progress: Progress = unwatched,
        *,
        by: str | None = None,
        asked: int | None = None,
        conclude: Callable[[Writer, Loaded], None] = lambda writer, loaded: None,
    ) -> Loaded:
        """Store it, unless it is a dry run. `by` is by default whoever runs this process."""
        options = self.options
        return loading.load(
            store,
            self.portfolio,
            self.tables,
            mode_of(replace=options.replace, append=options.append),
            dry_run=options.dry_run,
            progress=lambda stage: progress(stage, None, None),
            asked=asked,
            conclude=conclude,
        )

    def result(self, loaded: Loaded) -> dict[str, Any]:
        read = self.reading.summary.to_dict()
        return {**asdict(loaded), "dry_run": self.options.dry_run, "read": read}


def upload(name: str, files: Mapping[str, bytes], options: LoadOptions) -> Order:
    """Several files are read as a folder would be. A portfolio's uploads load in their order."""
    portfolios.check_name(name)
    inputs = {_stored_name(file): content for file, content in files.items()}
    return Order("load", name, options, QUICK_QUEUE, inputs, series=f"load {name}")


def check_file_name(name: str) -> None:
    plain = name.strip(". ") and not re.search(r"[\x00-\x1f/\\]", name)
    if not plain or len(name.encode()) > LONGEST_FILE_NAME_BYTES:
        raise InputError(f"{name[:60]!r} cannot be a file's name. Rename the file.")


def _stored_name(name: str) -> str:
    """In base 32, since a model store may read characters such as * and ? as patterns."""
    check_file_name(name)
    return "/".join(textwrap.wrap(base64.b32hexencode(name.encode()).decode(), 200))


def _own_name(stored: str) -> str:
    return base64.b32hexdecode(stored.replace("/", "")).decode()


def load(job: RunningJob) -> dict[str, Any]:
    options = LoadOptions.model_validate(job.request)
    job.progress("Reading the files")
    with TemporaryDirectory() as folder:
        paths = []
        for name in job.inputs.names():
            paths.append(Path(folder, _own_name(name)))
            paths[-1].write_bytes(job.inputs.read(name))
        try:
            source = Path(folder) if len(paths) > 1 else paths[0]
            read = Load.read(job.store, job.portfolio, source, options)
        except InvalidInput as error:
            problems = islice(chain.from_iterable(error.faults), MOST_PROBLEMS_LISTED)
            table = pd.DataFrame(map(asdict, problems)).astype({"row": "Int64"})
            job.files.write_frame("problems", table)
            raise
    loaded = read.apply(
        job.store,
        job.progress,
        asked=job.record.submitted,
        conclude=lambda writer, loaded: job.conclude(writer, read.result(loaded)),
    )
    return read.result(loaded)
