"""Jobs about figures that are not to be stored, such as an applicant's.

Anyone who may read the graph can read a job's record. So the record of a private job holds neither
its request nor its answer, nor an error, which may quote them. They pass through the job's folder.
The request is deleted as the job ends, and the answer `KEPT_SECONDS` later.
"""

import json
from dataclasses import replace
from typing import Any

from knockon.graphstore.jobs.records import Job, State
from knockon.workers.catalogue import PRIVATE_JOBS
from knockon.workers.runtime.files import Folder

KEPT_SECONDS = 3_600
REQUEST = "request.json"
WITHHELD = "The job failed. Only its submitter is told why."
_OUTCOME = "outcome.json"


def is_private(kind: str) -> bool:
    return kind in PRIVATE_JOBS


def keep(results: Folder, **outcome: Any) -> None:
    """Leave the job's `result` or `error` for its submitter."""
    results.write(_OUTCOME, json.dumps(outcome).encode())


def disclosed(job: Job, results: Folder) -> Job:
    """The job with its own result or error."""
    has_outcome = job.state is State.DONE or job.error == WITHHELD
    if is_private(job.kind) and has_outcome and results.has(_OUTCOME):
        return replace(job, **json.loads(results.read(_OUTCOME)))
    return job
