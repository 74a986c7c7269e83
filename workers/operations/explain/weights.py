"""The job that shows what an `ametaw` model relies on, and which labels it doubts."""

from typing import Any

import numpy as np
import pandas as pd

from knockon.graphstore import portfolios
from knockon.modelling.fewshot.weights_page import OVERALL, weights_page
from knockon.modelling.scorer import Scorer
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.asof import usable_from
from knockon.tabular.models.neural.ametaw import AMetaW
from knockon.workers.operations.train.episode_requests import WeightsRequest
from knockon.workers.operations.train.hosting import pull_for
from knockon.workers.runtime.files import models_of
from knockon.workers.runtime.running import RunningJob

MOST_GROUPS = 12
OTHER, MISSING = "(other)", "(missing)"


def weights(job: RunningJob) -> dict[str, Any]:
    request = WeightsRequest.model_validate(job.request)
    portfolio = portfolios.find(job.store, job.portfolio)
    folder = models_of(job.cluster.files, portfolio) / request.model_id
    scorer = Scorer.load(folder, request.device)
    model = next((each for each in scorer.members.values() if isinstance(each, AMetaW)), None)
    if model is None:
        raise InputError(
            f"{request.model_id} has no learned weights. Train one with --model ametaw."
        )
    study = scorer.saved.study
    snapshot = pull_for(job, study, study.revision)
    rows = scorer.saved.scores(folder).query("split == 'train'").reset_index(drop=True)
    by = request.by or ("region" if snapshot.entities["region"].notna().any() else None)
    rows["group"] = groups_of(snapshot, rows, by) if by else OVERALL
    rows["weight"] = model.weights(scorer.panel(snapshot, rows))
    rows = rows.dropna(subset="weight")

    job.progress("Computing SHAP values")
    sample = sampled(rows, request.rows)
    found = model.attributions(scorer.panel(snapshot, sample))
    table = weighted_shap(found.values, sample["weight"], sample["group"])
    names = snapshot.entities.set_index("id")["name"]
    doubted = by_trust(rows).join(names, on="id")
    doubted = doubted[["id", "name", "date", "label", "pd", "weight", "relative_weight"]]
    result = {
        "portfolio": portfolio.name,
        "model_id": request.model_id,
        "by": by,
        "training_rows": len(rows),
        "explained_rows": len(sample),
    }
    job.files.write_frame("shap", table)
    job.files.write_frame("weights", doubted)
    job.files.write("weights.html", weights_page(result, table, found, doubted).encode())
    return result


def groups_of(snapshot: Snapshot, rows: pd.DataFrame, by: str) -> pd.Series:
    """Each row's value of a column, as text. Many numbers become quartiles, and dates years."""
    statements = snapshot.statements.assign(available=usable_from(snapshot.statements))
    first_filed = statements.sort_values("available").drop_duplicates(["id", "date"])
    sources = [
        rows[["label", "date"]],
        rows[["id"]].merge(snapshot.entities, how="left"),
        rows[["id", "date"]].merge(first_filed, how="left"),
    ]
    columns = {
        name: column
        for source in reversed(sources)
        for name, column in source.items()
        if column.notna().any()
    }
    if by not in columns:
        raise InputError(
            f"There is no {by!r} to group by. There are: {', '.join(sorted(columns))}."
        )
    values = columns[by]
    if pd.api.types.is_datetime64_any_dtype(values):
        values = values.dt.year
    if pd.api.types.is_numeric_dtype(values):
        if values.nunique() > MOST_GROUPS:
            quartiles = values.groupby(values.rank(method="min", pct=True) * 4 // (1 + 1e-9))
            low, high = (_shown(quartiles.transform(end)) for end in ("min", "max"))
            values = low + " to " + high
        else:
            values = _shown(values)
    values = values.fillna(MISSING)
    return values.where(values.isin(values.value_counts().index[:MOST_GROUPS]), OTHER)


def _shown(numbers: pd.Series) -> pd.Series:
    return numbers.map("{:.4g}".format, na_action="ignore").astype("str")


def sampled(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """About so many rows, as many of each `group`, with the `weight` that each stands for.

    A row's chance is in proportion to its weight, so the failures are not missed.
    """
    if len(rows) <= most:
        return rows.reset_index(drop=True)
    groups = rows.groupby("group")["weight"]
    chance = (most / groups.ngroups * rows["weight"] / groups.transform("sum")).clip(upper=1)
    drawn = np.random.default_rng(0).random(len(rows)) < chance
    return rows.assign(weight=rows["weight"] / chance)[drawn].reset_index(drop=True)


def weighted_shap(values: pd.DataFrame, weight: pd.Series, group: pd.Series) -> pd.DataFrame:
    """Eq. 9-10: each feature's weighted mean SHAP value, `signed` and `absolute`, by `group`."""
    members = {OVERALL: values.index, **values.groupby(group).groups}
    tables = [
        pd.DataFrame(
            {
                "group": name,
                "feature": values.columns,
                "signed": np.average(values.loc[rows], 0, weight[rows]),
                "absolute": np.average(values.loc[rows].abs(), 0, weight[rows]),
                "rows": len(rows),
            }
        ).sort_values("absolute", ascending=False, kind="stable")
        for name, rows in members.items()
        if weight[rows].sum() > 0
    ]
    return pd.concat(tables, ignore_index=True)


def by_trust(rows: pd.DataFrame) -> pd.DataFrame:
    """The least trusted first: by weight relative to the row's class, then by how far PD is off."""
    relative = rows["weight"] / rows.groupby("label")["weight"].transform("mean")
    agreement = -(rows["pd"].rank(pct=True) - rows["label"]).abs()
    return rows.assign(relative_weight=relative).iloc[np.lexsort((agreement, relative))]
