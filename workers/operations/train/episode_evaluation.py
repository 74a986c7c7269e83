"""The jobs that compare models on few-shot episodes. They publish nothing."""

from typing import Any

import numpy as np
import pandas as pd

from knockon.modelling.catalogue import AUTO
from knockon.modelling.exclusions import visible
from knockon.modelling.fewshot.episode_page import episode_page
from knockon.modelling.fewshot.figures import comparison, figures
from knockon.modelling.fewshot.trial import SUPPORT_LEARNERS, Trial
from knockon.modelling.fitting import device_for
from knockon.modelling.screening import screened
from knockon.modelling.study import Recipe
from knockon.modelling.tasks.firms import observations
from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Step
from knockon.tabular.models.neural.protonet import ProtoNet
from knockon.workers.operations.train.episode_requests import EpisodesRequest
from knockon.workers.operations.train.hosting import JobHost, pull_for
from knockon.workers.runtime.running import RunningJob

SUPPORT_ONLY = " (support only)"


def evaluate(job: RunningJob) -> dict[str, Any]:
    request = EpisodesRequest.model_validate(job.request)
    if any(recipe.model == AUTO for recipe in request.recipes.values()):
        raise InputError(f"Episodes compare single models, so {AUTO} cannot be one of them.")
    recipes = {**request.recipes}
    recipes.setdefault("gbdt", Recipe(model="gbdt"))
    study = request.study
    study = screened(pull_for(job, study, study.revision), study, JobHost(job))[0].study
    request = request.model_copy(update={"study": study, "recipes": recipes})
    each = [request.model_copy(update={"seeds": [seed]}) for seed in request.seeds]
    finished = job.fan_out("episodes-of-seed", each, [job.queue] * len(each))

    job.progress("Comparing")
    frames = [done.files.read_frame("scores") for done in finished]
    scores = {
        model: np.array([frame[model] for frame in frames]).reshape(
            len(frames), request.protocol.episodes, -1
        )
        for model in frames[0]
    }
    table = comparison(
        pd.DataFrame(
            {"model": model, "seed": seed, **figures(values)}
            for model, by_seed in scores.items()
            for seed, values in zip(request.seeds, by_seed, strict=True)
        )
    )
    result = {
        "portfolio": job.portfolio,
        "revision": request.study.revision,
        "seeds": request.seeds,
        "hindsight": study.left_out(),
        **request.protocol.model_dump(),
    }
    first = finished[0]
    embedded = {name: first.files.read_frame(file) for name, file in first.result.items()}
    job.files.write_frame("comparison", table)
    job.files.write("episodes.html", episode_page(result, table, scores, embedded).encode())
    return result


def evaluate_seed(job: RunningJob) -> dict[str, Any]:
    """Writes a column of scores for each model, and returns the files of their embeddings."""
    request = EpisodesRequest.model_validate(job.request)
    study, (seed,) = request.study, request.seeds
    snapshot = pull_for(job, study, study.revision)
    seen = visible(snapshot, study)
    trial = Trial(seen, observations(snapshot, study), request.protocol, seed)
    scores, embedded = {}, {}
    for index, (name, recipe) in enumerate(request.recipes.items()):

        def monitor(step: Step, name: str = name) -> bool:
            job.progress(f"Training {name} with seed {seed}", step.done, step.total)
            return True

        model = trial.fitted(recipe, device_for([recipe.model], recipe.device), monitor)
        scores[name] = trial.scores(model).ravel()
        if isinstance(model, ProtoNet):
            embedded[name] = f"embedded-{index}"
            job.files.write_frame(embedded[name], trial.embedded(model))
    for name, choices in SUPPORT_LEARNERS.items():
        job.progress(f"Fitting {name} to each support set of seed {seed}")
        scores[name + SUPPORT_ONLY] = trial.scores_from_support(choices).ravel()
    job.files.write_frame("scores", pd.DataFrame(scores))
    return embedded
