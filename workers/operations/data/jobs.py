"""The jobs that change a portfolio's facts: loading uploaded files, and undoing a load."""

from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from knockon.graphstore import portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import undoing
from knockon.graphstore.results.models import model_record
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import InvalidInput
from knockon.portfolio.files.previews import SheetPreview
from knockon.workers.operations.data.loading import Load
from knockon.workers.operations.data.options import LoadOptions
from knockon.workers.operations.data.orders import UndoRequest, UploadRequest, own_name
from knockon.workers.runtime.running import RunningJob

MOST_PROBLEMS_LISTED = 10_000


def load(job: RunningJob) -> dict[str, Any]:
    """A dry run also leaves the `sheets` as they are read, and gives its `outlook`."""
    options = UploadRequest.model_validate(job.request)
    job.progress("Reading the files")
    with TemporaryDirectory() as folder:
        pending = _read(job, _unpacked(job, Path(folder)), options)
    loaded = pending.apply(
        job.store,
        job.progress,
        by=options.by,
        asked=job.record.submitted,
        conclude=lambda writer, loaded: job.conclude(writer, pending.result(loaded)),
    )
    outlook = {"outlook": _outlook(job.store, pending)} if options.dry_run else {}
    return pending.result(loaded) | outlook


def _unpacked(job: RunningJob, folder: Path) -> Path:
    """The one file, or the folder that holds several."""
    paths = {name: folder / own_name(name) for name in job.inputs.names()}
    for name, path in paths.items():
        path.write_bytes(job.inputs.read(name))
    return folder if len(paths) > 1 else path


def _read(job: RunningJob, source: Path, options: LoadOptions) -> Load:
    sheets: dict[str, SheetPreview] = {}
    watch = (lambda sheet: sheets.update({sheet.origin: sheet})) if options.dry_run else None
    try:
        return Load.read(job.store, job.portfolio, source, options, watch)
    except InvalidInput as error:
        problems = islice(chain.from_iterable(error.faults), MOST_PROBLEMS_LISTED)
        table = pd.DataFrame(map(asdict, problems)).astype({"row": "Int64"})
        job.files.write_frame("problems", table)
        raise
    finally:
        if sheets:
            job.files.write_frame("sheets", pd.DataFrame(map(asdict, sheets.values())))


def _outlook(store: Store, pending: Load) -> dict[str, str | None]:
    """What comes `next`: to `score` again, to `train`, the `reference` model, or `nothing`."""
    from knockon.workers.operations.train.main_job import MainJob  # a load needs no model library
    from knockon.workers.operations.train.options import RunOptions

    head = portfolios.head(store, pending.portfolio)
    active = model_record(store, head, None) if head and head.active_model else None
    if active and not active.get("stands_in"):
        return {"next": "score", "why": None}
    try:
        whole = Load.of(pending.portfolio, pending.outcome(store))
        why = MainJob.checked(whole, RunOptions()).why_untrained
    except InputError as error:
        return {"next": "nothing", "why": str(error)}
    return {"next": "train" if why is None else "score" if active else "reference", "why": why}


def undo(job: RunningJob) -> dict[str, Any]:
    request = UndoRequest.model_validate(job.request)
    undone = undoing.undo(
        job.store,
        job.portfolio,
        request.revision,
        request.decision,
        progress=job.progress,
        asked=job.record.submitted,
        conclude=lambda writer, undone: job.conclude(writer, asdict(undone)),
    )
    return asdict(undone)
