"""Comparing models over seeds: on one split, or retrained period by period as a team would have."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from knockon.evaluation import metrics
from knockon.evaluation.early_warning import RISKIEST, WARNING_SHARE, caught, lead_months
from knockon.modelling.dataset import Dataset
from knockon.modelling.ensemble import fit_all
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.screening import screened
from knockon.modelling.study import Comparison
from knockon.modelling.tasks import task_of
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot

ALL = "all"


def compare(
    snapshot: Snapshot, asked: Comparison, host: Host = IN_PROCESS
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A row of figures for each model, and what they were measured on."""
    dataset, _ = screened(snapshot, asked.study.for_recipes(asked.recipes.values()), host)
    del snapshot  # the models need its memory
    if not dataset.part(asked.on).any():
        asked = asked.model_copy(update={"on": "valid"})
    labels = dataset.labels(asked.on)
    if len(set(labels)) < 2:
        raise InputError(f"The {asked.on} rows hold one class only, so they cannot rank models.")
    pds: dict[str, list[Any]] = {name: [] for name in asked.recipes}
    for (name, _), risks in _runs(dataset, asked, asked.on, host):
        pds[name].append(risks)
    host.progress("Comparing")
    table = metrics.compare(labels, pds, asked.baseline, groups=dataset.firms(asked.on))
    return table, _basis(dataset, asked) | {
        "on": asked.on,
        "rows": len(labels),
        "defaults": int(labels.sum()),
        "baseline": asked.baseline,
        "split": dataset.split.description,
    }


def walk_forward(
    snapshot: Snapshot, asked: Comparison, host: Host = IN_PROCESS
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A row of figures for each model and period, and what they were measured on."""
    study, task = asked.study.for_recipes(asked.recipes.values()), task_of(asked.study)
    snapshot = task.with_outcomes(snapshot, study)
    periods = task.periods(snapshot, study, asked.periods)
    tested: dict[tuple[str, int], list[pd.DataFrame]] = {}
    for period in periods:
        dataset, _ = screened(snapshot, study.model_copy(update={"test_period": period}), host)
        study = dataset.study
        known = dataset.rows.filter(["id", "moment", "label", "default_day"])[dataset.part("test")]
        for run, pds in _runs(dataset, asked, "test", host):
            tested.setdefault(run, []).append(known.assign(period=str(period), pd=pds))
    figures = [
        by_period(pd.concat(parts)).assign(model=name) for (name, _), parts in tested.items()
    ]
    table = pd.concat(figures).groupby(["model", "period"], sort=False, as_index=False).mean()
    basis = _basis(dataset, asked) | {task.periods_name: periods, "warning_share": WARNING_SHARE}
    return table.astype({"rows": int, "defaults": int}), basis


def _runs(
    dataset: Dataset, asked: Comparison, part: str, host: Host
) -> Iterator[tuple[tuple[str, int], NDArray[np.float64]]]:
    """Each recipe's name with each seed, and the PDs that it gives the rows of `part`."""
    runs = {
        (name, seed): recipe.model_copy(update={"seed": seed})
        for seed in asked.seeds
        for name, recipe in asked.recipes.items()
    }
    for run, ensemble in zip(runs, fit_all(dataset, list(runs.values()), host), strict=True):
        yield run, ensemble.pds[dataset.part(part)]


def _basis(dataset: Dataset, asked: Comparison) -> dict[str, Any]:
    return {
        "portfolio": dataset.portfolio,
        "revision": dataset.study.revision,
        "as_of": dataset.as_of and dataset.as_of.date().isoformat(),
        "seeds": asked.seeds,
        "hindsight": dataset.study.left_out(),
    }


def by_period(rows: pd.DataFrame) -> pd.DataFrame:
    """Each period's figures, and their mean over all, in which a period counts by its defaults."""
    table = pd.DataFrame({period: _figures(part) for period, part in rows.groupby("period")}).T
    overall = table.mul(table["defaults"], axis="index").sum() / table["defaults"].sum()
    table.loc[ALL] = overall.to_dict() | _level(rows)
    if "default_day" in rows:
        leads = lead_months(rows)
        months = pd.concat([leads, leads.assign(period=ALL)]).groupby("period")["months"]
        table["lead_months"] = months.median()
    return table.reset_index(names="period")


def _figures(rows: pd.DataFrame) -> dict[str, float]:
    labels, pds = rows["label"], rows["pd"]
    ranking = {
        "auc": roc_auc_score(labels, pds),
        "average_precision": average_precision_score(labels, pds),
    }
    captured = {f"caught_in_{share:.0%}": caught(labels, pds, share) for share in RISKIEST}
    return _level(rows) | ranking | captured


def _level(rows: pd.DataFrame) -> dict[str, float]:
    return {
        "rows": len(rows),
        "defaults": rows["label"].sum(),
        "default_rate": rows["label"].mean(),
        "mean_pd": rows["pd"].mean(),
        "brier": brier_score_loss(rows["label"], rows["pd"]),
    }
