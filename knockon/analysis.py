"""Knockon from Python: the main job, explanations and contagion. Each runs on a worker.

Options have the names of the commands' own, with underscores. `portfolio` may be left out where
there is only one.
"""

import getpass
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from knockon.contagion.result import Result
from knockon.library import Source, warn
from knockon.modelling.files import REPORT
from knockon.portfolio.files import read_tables
from knockon.services.connect import open_cluster
from knockon.workers.operations.contagion import orders as contagion
from knockon.workers.operations.contagion import requests
from knockon.workers.operations.data.loading import LoadOptions
from knockon.workers.operations.explain.requests import ExplainRequest, explaining
from knockon.workers.operations.train import orders
from knockon.workers.operations.train.main_job import MainJob
from knockon.workers.operations.train.options import ScoreOptions, TrainOptions
from knockon.workers.runtime.cluster import Cluster, Order


@dataclass(frozen=True, eq=False)
class Trained:
    """What `knockon run` writes: `scores.csv`, `metrics.json`, and `report.html` as text."""

    model_id: str
    scores: pd.DataFrame = field(repr=False)
    metrics: dict[str, Any] = field(repr=False)
    report: str = field(repr=False)


def run(source: Source, portfolio: str, **options: Any) -> Trained:
    """The main job: make the portfolio equal to `source`, train on it, and activate the model.

    A model that is no better than chance stays inactive, with a warning.
    `options` are those of `train`, and those of `load` but for `append` and `dry_run`.
    """
    of_loading = options.keys() & LoadOptions.model_fields.keys() - {"append", "dry_run"}
    how = LoadOptions.of(**{name: options.pop(name) for name in of_loading})
    training = TrainOptions.of(**options)
    job = MainJob.checked(read_tables(source, how.reading()).tables, training, getpass.getuser())
    with open_cluster() as cluster:
        return _trained(cluster, job.load(cluster, portfolio, how.mode)[1])


def train(portfolio: str | None = None, **options: Any) -> Trained:
    """Train on a stored portfolio. The active model stays, unless `promote` is true."""
    chosen = TrainOptions.of(**options)
    with open_cluster() as cluster:
        return _trained(cluster, orders.training(cluster, portfolio, chosen, getpass.getuser()))


def _trained(cluster: Cluster, order: Order) -> Trained:
    with cluster.run(order) as job:
        left_out = [fact["message"] for fact in job.result.get("hindsight", [])]
        warn([*left_out, job.result.get("chance_warning")])
        report = job.files.read(REPORT).decode()
        return Trained(job.result["model_id"], job.table("scores"), job.result, report)


def score(portfolio: str | None = None, **options: Any) -> pd.DataFrame:
    """Score the portfolio as it is now with a saved model, by default the active one."""
    chosen = ScoreOptions.of(**options)
    with open_cluster() as cluster, cluster.run(orders.scoring(cluster, portfolio, chosen)) as job:
        warn(job.result["notices"])
        return job.table("scores")


def explain(firm: str, portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    """A firm's `pd`, `reasons` and `counterparties`, and the outcome of any `what_if`."""
    request = ExplainRequest.of(firm=firm, **options)
    with open_cluster() as cluster, cluster.run(explaining(cluster, portfolio, request)) as job:
        return job.result


def paths(firm: str, portfolio: str | None = None, **options: Any) -> Result:
    """The strongest routes by which distress reaches a firm, or leaves it."""
    return _analysed(contagion.paths, portfolio, requests.PathsRequest.of(id=firm, **options))


def groups(portfolio: str | None = None, **options: Any) -> Result:
    """Connected clients, lenders' exposures to them, and guarantee circles."""
    return _analysed(contagion.groups, portfolio, requests.GroupsRequest.of(**options))


def stress(shock: pd.DataFrame, portfolio: str | None = None, **options: Any) -> Result:
    """Spread a shock, given as `id`, or `region` and `industry`, with `loss` or `share`.

    A row with an `id` may say instead that the firm `fails`.
    """
    return _analysed(contagion.stress, portfolio, requests.StressRequest.of(**options), shock)


def systemic(portfolio: str | None = None, **options: Any) -> Result:
    """Rank firms by the loss that their lone failure would cause."""
    return _analysed(contagion.systemic, portfolio, requests.SystemicRequest.of(**options))


def simulate(
    portfolio: str | None = None, *, pds: pd.DataFrame | None = None, **options: Any
) -> Result:
    """Each lender's loss distribution, from the stored PDs or from a table of `id` and `pd`."""
    return _analysed(contagion.simulate, portfolio, requests.SimulateRequest.of(**options), pds)


def _analysed(order: Callable[..., Order], *arguments: object) -> Result:
    with open_cluster() as cluster:
        return contagion.analyse(cluster, order(cluster, *arguments))
