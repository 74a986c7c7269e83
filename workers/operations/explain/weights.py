"""The job that shows what a model with learned weights relies on, and which labels it doubts."""

from typing import Any

from knockon.modelling.fewshot.weights import learned_weights, weighing_member, weights_page
from knockon.modelling.scorer import Scorer
from knockon.workers.operations.train.hosting import JobHost, pull_for
from knockon.workers.operations.train.requests import WeightsRequest
from knockon.workers.runtime.running import RunningJob


def weights(job: RunningJob) -> dict[str, Any]:
    request, host = WeightsRequest.model_validate(job.request), JobHost(job)
    scorer = Scorer.load(host.folder(request.model_id), request.device)
    model, study = weighing_member(scorer, request.model_id), scorer.saved.study
    snapshot = pull_for(job, study, study.revision)
    job.progress("Computing SHAP values")
    found = learned_weights(scorer, model, snapshot, request.by, request.rows)
    result = {"portfolio": host.portfolio.name, "model_id": request.model_id, **found.summary}
    job.files.write_frame("shap", found.shap)
    job.files.write_frame("weights", found.doubted)
    page = weights_page(result, found.shap, found.attributions, found.doubted)
    job.files.write("weights.html", page.encode())
    return result
