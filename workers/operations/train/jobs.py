"""The jobs that make a model and publish it with its scores, and those that compare models."""

from contextlib import suppress
from typing import Any

import pandas as pd

from knockon.graphstore.portfolios import find
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.results.findings import add_analysis, add_watch_list
from knockon.graphstore.results.publication import Publication
from knockon.graphstore.results.scores import add_scores, add_transaction_scores
from knockon.modelling import adapting, comparing, training
from knockon.modelling.files import REPORT
from knockon.modelling.outside.borrowing import borrow
from knockon.modelling.outside.reference import StandIn, why_reference
from knockon.modelling.scorer import SavedModel, Scorer
from knockon.modelling.study import FIRMS, Comparison, Policy
from knockon.modelling.training import Trained
from knockon.portfolio.errors import InputError, KnockonError
from knockon.workers.operations.score.options import ScoreOptions
from knockon.workers.operations.table import SCORE
from knockon.workers.operations.train.hosting import JobHost, pull_for
from knockon.workers.operations.train.orders import labelled_in_store, target_of
from knockon.workers.operations.train.requests import (
    AdaptRequest,
    ModelFrom,
    RefitRequest,
    TrainRequest,
)
from knockon.workers.operations.train.sources import source_of
from knockon.workers.runtime.running import RunningJob


def train(job: RunningJob) -> dict[str, Any]:
    request, host = TrainRequest.model_validate(job.request), JobHost(job)
    trained = _copied(host, request, request.source) if request.source else _new(host, request)
    return _publish(host, trained, request.promotion)


def _new(host: JobHost, request: TrainRequest) -> Trained:
    study, recipe, by = request.study, request.recipe, request.by
    pulled = [pull_for(host.job, study, study.revision)]  # popped, so that training can free it
    if why := why_reference(pulled[0], recipe, study):
        return StandIn.of(pulled.pop(), study, request, why).trained(by=by, host=host)
    return training.train(pulled.pop(), recipe, study, request, by=by, host=host)


def _copied(host: JobHost, request: TrainRequest, wanted: ModelFrom) -> Trained:
    source, study = source_of(host.job.cluster, wanted, host.portfolio.name), request.study
    own, snapshot = source.record.policy, pull_for(host.job, study, study.revision)
    policy = Policy(base_rate=request.base_rate or own.base_rate, scale=wanted.scale or own.scale)
    device = request.recipe.device
    return borrow(
        snapshot, source, policy, study.selection, device=device, by=request.by, host=host
    )


def refit(job: RunningJob) -> dict[str, Any]:
    request, host = RefitRequest.model_validate(job.request), JobHost(job)
    parent = host.record(host.record(request.model_id).validated_as or request.model_id)
    folder = host.folder(parent.model_id)
    study = SavedModel.read(folder).study
    until = request.observed_until or study.observed_until
    trained = training.refit(
        pull_for(job, study.model_copy(update={"observed_until": until}), request.revision),
        parent,
        folder,
        observed_until=until,
        device=request.device,
        by=request.by,
        host=host,
    )
    return _publish(host, trained, request.promotion)


def adapt(job: RunningJob) -> dict[str, Any]:
    request, host = AdaptRequest.model_validate(job.request), JobHost(job)
    parent = host.record(request.model_id)
    scorer = Scorer.load(host.folder(parent.model_id), request.device)
    snapshot = pull_for(job, scorer.saved.study, host.portfolio.revision)
    trained = adapting.adapt(snapshot, parent, scorer, request.cases, by=request.by, host=host)
    return _publish(host, trained, request.promotion)


def evaluate(job: RunningJob) -> dict[str, Any]:
    asked, left_out = _comparison(host := JobHost(job))
    table, result = comparing.compare(pull_for(job, asked.study, asked.study.revision), asked, host)
    job.files.write_frame("comparison", table)
    return result | {"left_out": left_out}


def walk_forward(job: RunningJob) -> dict[str, Any]:
    asked, left_out = _comparison(host := JobHost(job))
    snapshot = pull_for(job, asked.study, asked.study.revision)
    table, result = comparing.walk_forward(snapshot, asked, host)
    job.files.write_frame("comparison", table)
    return result | ({"left_out": left_out} if asked.study.transactions else {})


def _comparison(host: JobHost) -> tuple[Comparison, list[str]]:
    """Where the portfolio's models score transactions, those of firms are left out, and named."""
    asked, store = Comparison.model_validate(host.job.request), host.job.store
    if target_of(store, host.portfolio, labelled_in_store(store, host.portfolio)) == FIRMS:
        return asked, []
    recipes = {name: recipe for name, recipe in asked.recipes.items() if recipe.suits_transactions}
    if asked.baseline not in recipes:
        raise InputError(f"{asked.baseline} is a model of firms, and these are transactions.")
    study = asked.study.model_copy(update={"transactions": True})
    left_out = [name for name in asked.recipes if name not in recipes]
    return asked.model_copy(update={"study": study, "recipes": recipes}), left_out


def _publish(host: JobHost, trained: Trained, promotion: Decision | None) -> dict[str, Any]:
    job, record = host.job, trained.record.as_json()
    model_id, revision = trained.record.model_id, trained.record.revision
    job.progress("Saving the model")
    files = trained.folder()
    job.model_folder(host.portfolio, model_id).write_all(files)
    job.files.write(REPORT, files[REPORT])
    job.files.write_frame("scores", trained.table)
    job.progress("Writing scores to Neo4j")

    def write(publication: Publication) -> dict[str, Any]:
        add = add_transaction_scores if trained.saved.study.transactions else add_scores
        active = add(publication, record, trained.table, revision, promotion)
        if active and trained.watched is not None:
            summary = {"model_id": model_id, "watched": len(trained.watched)}
            day = pd.Timestamp(trained.record.as_of) if trained.record.as_of else None
            add_watch_list(publication, trained.watched, summary, revision, day)
        if trained.embeddings is not None:
            add_analysis(
                publication,
                "embedding",
                revision=revision,
                as_of=None,
                summary={"model": model_id, **(record["clustering"] or {})},
                findings={"Embedding": trained.embeddings},
                keep_earlier=False,
            )
        return record

    job.publish(host.portfolio, write)
    # If data was loaded while the now active model trained, its new firms have no PD yet.
    with suppress(KnockonError):
        head = find(job.store, job.portfolio)
        if head.active_model == model_id and head.revision > revision:
            job.cluster.submit(SCORE.order(job.cluster, head.name, ScoreOptions()))
    return record
