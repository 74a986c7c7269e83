"""Knockon from Python: models, their governance, explanations and contagion.

Each function takes its options from `workers.operations.table`. `portfolio` may be left out where
there is only one.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from knockon.contagion.result import Result
from knockon.library import documented, warn
from knockon.modelling.files import REPORT
from knockon.portfolio.plain import json_ready
from knockon.services.connect import acting_person, model_store, open_cluster, open_store
from knockon.sources import Source, read_for
from knockon.workers.operations import table
from knockon.workers.operations.contagion.orders import result_of
from knockon.workers.operations.data import similar as similarity
from knockon.workers.operations.governance import registry
from knockon.workers.runtime.cluster import Finished

OneTable: TypeAlias = pd.DataFrame | str | PathLike[str]


@dataclass(frozen=True, eq=False)
class Trained:
    """What `knockon run` writes: `scores.csv`, `metrics.json`, and `report.html` as text."""

    model_id: str
    scores: pd.DataFrame = field(repr=False)
    metrics: dict[str, Any] = field(repr=False)
    report: str = field(repr=False)


@documented(table.RUN)
def run(source: Source, portfolio: str, **options: Any) -> Trained:
    """A model that is no better than chance stays inactive, with a warning."""
    from knockon.workers.operations.train.main_job import MainJob

    chosen = table.RUN.options.of(**options)
    main_job = MainJob.checked(read_for(portfolio, source, chosen), chosen)
    with open_cluster() as cluster, cluster.run(main_job.load(cluster)[1]) as job:
        return _trained(job)


@documented(table.TRAIN)
def train(portfolio: str | None = None, **options: Any) -> Trained:
    with _finished(table.TRAIN, portfolio, **options) as job:
        return _trained(job)


@documented(table.REFIT)
def refit(model: str, portfolio: str | None = None, **options: Any) -> Trained:
    with _finished(table.REFIT, portfolio, model=model, **options) as job:
        return _trained(job)


@documented(table.ADAPT)
def adapt(labels: OneTable, portfolio: str | None = None, **options: Any) -> Trained:
    """`metrics["adaptation"]` compares the new version with the old."""
    with _finished(table.ADAPT, portfolio, labels=_whole(labels), **options) as job:
        return _trained(job)


@documented(table.EVALUATE)
def evaluate(portfolio: str | None = None, **options: Any) -> Result:
    """Gives the table `comparison`."""
    with _finished(table.EVALUATE, portfolio, **options) as job:
        warn(fact["message"] for fact in job.result["hindsight"])
        return Result({"comparison": job.table("comparison")}, job.result)


@documented(table.IMPUTE)
def impute(portfolio: str | None = None, **options: Any) -> Result:
    """Gives the table `cells`."""
    with _finished(table.IMPUTE, portfolio, **options) as job:
        return Result({"cells": job.table("cells")}, job.result)


@documented(table.SCORE)
def score(portfolio: str | None = None, **options: Any) -> pd.DataFrame:
    """Gives the table of `scores.csv`."""
    with _finished(table.SCORE, portfolio, **options) as job:
        return _scores(job)


@documented(table.SCORE_APPLICANT)
def score_applicant(
    entity: Mapping[str, Any], portfolio: str | None = None, **options: Any
) -> dict[str, Any]:
    """Its other tables are DataFrames or lists of rows. Gives what `explain` gives."""
    rows = json_ready({"entity": entity, **options})
    with _finished(table.SCORE_APPLICANT, portfolio, **rows) as job:
        warn([job.result["unvalidated"]])
        return job.result


@documented(table.SCORE_TRANSACTIONS)
def score_transactions(
    transactions: pd.DataFrame, portfolio: str | None = None, **options: Any
) -> pd.DataFrame:
    """Gives each one's `id`, `pd` and `above_threshold`."""
    rows = json_ready(transactions)
    with _finished(table.SCORE_TRANSACTIONS, portfolio, transactions=rows, **options) as job:
        return pd.DataFrame(job.result["scores"])


@documented(table.EXPLAIN)
def explain(firm: str, portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    """Gives its `pd`, `reasons` and `counterparties`, and the outcome of any `what_if`."""
    with _finished(table.EXPLAIN, portfolio, firm=firm, **options) as job:
        warn([job.result["unvalidated"]])
        return job.result


@documented(table.SIMILAR)
def similar(firm: str, portfolio: str | None = None, **options: Any) -> Result:
    """Gives the table `peers`."""
    chosen = table.SIMILAR.options.of(firm=firm, **options)
    with open_cluster() as cluster:
        return similarity.similar(cluster, portfolio, chosen)


@documented(table.WEIGHTS)
def weights(model: str = "ametaw", portfolio: str | None = None, **options: Any) -> Result:
    """Gives the tables `shap` and `weights`."""
    with _finished(table.WEIGHTS, portfolio, model=model, **options) as job:
        return Result({name: job.table(name) for name in ("shap", "weights")}, job.result)


@documented(table.PROMOTE)
def promote(model: str, portfolio: str | None = None, **options: Any) -> pd.DataFrame:
    """Gives its scores."""
    with _finished(table.PROMOTE, portfolio, model=model, **options) as job:
        return _scores(job)


@documented(table.ROLLBACK)
def rollback(portfolio: str | None = None, **options: Any) -> pd.DataFrame:
    """Gives its scores."""
    with _finished(table.ROLLBACK, portfolio, **options) as job:
        return _scores(job)


@documented(table.VERIFY)
def verify(model: str, portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    """Raises a `KnockonError` if it does not."""
    with _finished(table.VERIFY, portfolio, model=model, **options) as job:
        registry.verified(job.result)
        return job.result


@documented(table.COMPARE)
def compare(
    first: str, second: str, portfolio: str | None = None, **options: Any
) -> dict[str, Any]:
    from knockon.workers.operations.governance import comparison

    chosen = table.COMPARE.options.of(first=first, second=second, **options)
    with open_store() as store:
        return comparison.compare(store, model_store(), portfolio, chosen)


@documented(table.OVERRIDE)
def override(firm: str, portfolio: str | None = None, **options: Any) -> dict[str, Any]:
    """Gives the audit trail's new entry."""
    chosen = table.OVERRIDE.options.of(firm=firm, **options)
    with open_store() as store:
        return registry.override(store, portfolio, chosen, acting_person(store))


@documented(table.PATHS)
def paths(firm: str, portfolio: str | None = None, **options: Any) -> Result:
    with _finished(table.PATHS, portfolio, id=firm, **options) as job:
        return _analysis(job)


@documented(table.GROUPS)
def groups(portfolio: str | None = None, **options: Any) -> Result:
    with _finished(table.GROUPS, portfolio, **options) as job:
        return _analysis(job)


@documented(table.STRESS)
def stress(shock: OneTable, portfolio: str | None = None, **options: Any) -> Result:
    with _finished(table.STRESS, portfolio, shock=_whole(shock), **options) as job:
        return _analysis(job)


@documented(table.SYSTEMIC)
def systemic(
    portfolio: str | None = None, *, pds: OneTable | None = None, **options: Any
) -> Result:
    with _finished(table.SYSTEMIC, portfolio, pds=_whole(pds), **options) as job:
        return _analysis(job)


@documented(table.SIMULATE)
def simulate(
    portfolio: str | None = None, *, pds: OneTable | None = None, **options: Any
) -> Result:
    with _finished(table.SIMULATE, portfolio, pds=_whole(pds), **options) as job:
        return _analysis(job)


def analysed(
    operation: table.JobOperation[Any], portfolio: str | None, /, **options: Any
) -> Result:
    """The result of an analysis, whose `shock` may be a file's name."""
    shock = _whole(options.pop("shock", None))
    given = options if shock is None else {**options, "shock": shock}
    with _finished(operation, portfolio, **given) as job:
        return result_of(job)


@contextmanager
def _finished(
    operation: table.JobOperation[Any], portfolio: str | None, /, **options: Any
) -> Iterator[Finished]:
    """The job's files last until the block ends."""
    chosen = operation.options.of(**options)
    with open_cluster() as cluster, cluster.run(operation.order(cluster, portfolio, chosen)) as job:
        yield job


def _whole(source: OneTable | None) -> OneTable | None:
    return Path(source) if isinstance(source, str) else source


def _trained(job: Finished) -> Trained:
    left_out = [fact["message"] for fact in job.result.get("hindsight", [])]
    cautions = [job.result.get(key) for key in ("why_untrained", "unvalidated", "chance_warning")]
    warn([*left_out, *cautions, *job.result.get("notices", [])], depth=2)
    report = job.files.read(REPORT).decode()
    return Trained(job.result["model_id"], job.table("scores"), job.result, report)


def _analysis(job: Finished) -> Result:
    result = result_of(job)
    warn([result.summary.get("unvalidated")], depth=2)
    return result


def _scores(job: Finished) -> pd.DataFrame:
    warn([job.result["unvalidated"], *job.result["notices"]], depth=2)
    return job.table("scores")
