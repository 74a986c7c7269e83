"""The job that sets an approved override."""

from typing import Any

from knockon.graphstore.portfolios import find
from knockon.graphstore.results import overrides
from knockon.graphstore.results.publication import Publication
from knockon.workers.operations.governance.orders import OverrideRequest
from knockon.workers.operations.governance.registry import check_override
from knockon.workers.runtime.running import RunningJob


def override(job: RunningJob) -> dict[str, Any]:
    request = OverrideRequest.model_validate(job.request)
    wanted = request.override

    def write(publication: Publication) -> dict[str, Any]:
        own = check_override(job.store, publication.portfolio, wanted)
        overrides.override(publication, wanted.firm, wanted.grade, request.decision)
        return {"id": wanted.firm, "final_grade": wanted.grade or own, "model_grade": own}

    return job.publish(find(job.store, job.portfolio), write)
