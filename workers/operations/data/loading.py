"""Loading a user's files: in the caller's process, or as a job if they were uploaded."""

import base64
import re
import textwrap
from collections.abc import Mapping
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import loading
from knockon.graphstore.facts.loading import Loaded, Mode
from knockon.graphstore.facts.pull import pull
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import InvalidInput, Stored, read_tables
from knockon.workers.operations.data.options import LoadOptions
from knockon.workers.runtime.broker import QUICK_QUEUE
from knockon.workers.runtime.cluster import Order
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
    stored = what_is_stored(job.store, job.portfolio) if options.append else None
    with TemporaryDirectory() as folder:
        paths = []
        for name in job.inputs.names():
            paths.append(Path(folder, _own_name(name)))
            paths[-1].write_bytes(job.inputs.read(name))
        try:
            reading = read_tables(folder if len(paths) > 1 else paths[0], options.reading(), stored)
        except InvalidInput as error:
            problems = islice(chain.from_iterable(error.faults), MOST_PROBLEMS_LISTED)
            table = pd.DataFrame(map(asdict, problems)).astype({"row": "Int64"})
            job.files.write_frame("problems", table)
            raise

    def result(loaded: Loaded) -> dict[str, Any]:
        return {**asdict(loaded), "dry_run": options.dry_run, "read": reading.summary.to_dict()}

    return result(
        loading.load(
            job.store,
            job.portfolio,
            reading.tables,
            mode_of(replace=options.replace, append=options.append),
            dry_run=options.dry_run,
            progress=job.progress,
            asked=job.record.submitted,
            conclude=lambda writer, loaded: job.conclude(writer, result(loaded)),
        )
    )
