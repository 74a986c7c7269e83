"""Running an operation's job from a command, and where its files go."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from knockon.cli.terminal import live_progress
from knockon.services.connect import open_cluster
from knockon.workers.operations.table import Chosen, JobOperation

if TYPE_CHECKING:
    from knockon.workers.runtime.cluster import Finished


@contextmanager
def finished(
    operation: JobOperation[Chosen], portfolio: str | None, options: Chosen
) -> "Iterator[Finished]":
    """The job's files last until the block ends."""
    with (
        open_cluster() as cluster,
        live_progress() as progress,
        cluster.run(operation.order(cluster, portfolio, options), progress) as job,
    ):
        yield job


def make_folder(folder: Path) -> Path:
    """Made before the work starts, so that a bad path costs no training run."""
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def csv_path(out: Path, name_in_folder: str) -> Path:
    path = out if out.suffix.lower() == ".csv" else out / name_in_folder
    make_folder(path.parent)
    return path
