"""The jobs that compare models on few-shot episodes. They publish nothing."""

from typing import Any

from knockon.modelling.catalogue import AUTO, BASELINE
from knockon.modelling.exclusions import visible
from knockon.modelling.fewshot.episode_page import episode_page
from knockon.modelling.fewshot.episodes import over_seeds
from knockon.modelling.fewshot.trial import Trial
from knockon.modelling.screening import screened
from knockon.modelling.study import Recipe
from knockon.modelling.tasks.firms import observations
from knockon.portfolio.errors import InputError
from knockon.workers.operations.train.hosting import JobHost, pull_for
from knockon.workers.operations.train.requests import EpisodesRequest
from knockon.workers.runtime.running import RunningJob


def evaluate(job: RunningJob) -> dict[str, Any]:
    request = EpisodesRequest.model_validate(job.request)
    if any(recipe.model == AUTO for recipe in request.recipes.values()):
        raise InputError(f"Episodes compare single models, so {AUTO} cannot be one of them.")
    recipes = {**request.recipes}
    recipes.setdefault(BASELINE, Recipe(model=BASELINE))
    study = request.study
    study = screened(pull_for(job, study, study.revision), study, JobHost(job))[0].study
    request = request.model_copy(update={"study": study, "recipes": recipes})
    each = [request.model_copy(update={"seeds": [seed]}) for seed in request.seeds]
    finished = job.fan_out("episodes-of-seed", each, [job.queue] * len(each))

    job.progress("Comparing")
    frames = [done.files.read_frame("scores") for done in finished]
    table, scores = over_seeds(frames, request.seeds, request.protocol.episodes)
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
    trial = Trial(visible(snapshot, study), observations(snapshot, study), request.protocol, seed)
    scores, embedded = trial.run(request.recipes, job.progress)
    job.files.write_frame("scores", scores)
    files = {name: f"embedded-{index}" for index, name in enumerate(embedded)}
    for name, file in files.items():
        job.files.write_frame(file, embedded[name])
    return files
