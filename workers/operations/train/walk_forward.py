"""The job that retrains year by year, as a risk team would have, and judges each year."""

from typing import Any

import pandas as pd
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from knockon.evaluation.early_warning import RISKIEST, WARNING_SHARE, caught, lead_months
from knockon.modelling.dataset import pull_firms
from knockon.modelling.ensemble import fit_all
from knockon.modelling.peers import for_models
from knockon.modelling.screening import screened
from knockon.modelling.tasks.firm_rows import observations
from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.splits import testable_years
from knockon.workers.operations.train.requests import EvaluateRequest
from knockon.workers.runtime.running import RunningJob

ALL = "all"


def walk_forward(job: RunningJob) -> dict[str, Any]:
    request = EvaluateRequest.model_validate(job.request)
    snapshot = pull_firms(job, request.study, request.study.revision)
    rows = observations(snapshot, request.study)
    years = testable_years(rows, request.periods, horizon_months=request.study.horizon_months)
    if not years:
        raise InputError(
            "No year can be tested. A walk forward needs dated labels, and enough defaults and "
            "survivors whose outcome was known before the year began."
        )
    runs = request.runs()
    recipes = list(runs.values())
    tested: dict[tuple[str, int], list[pd.DataFrame]] = {run: [] for run in runs}
    study = for_models(request.study, (recipe.model for recipe in recipes))
    for year in years:
        study, dataset, _ = screened(job, study.model_copy(update={"test_year": year}), snapshot)
        test = dataset.part("test")
        known = dataset.rows.loc[test, ["id", "moment", "label", "default_day"]]
        for run, ensemble in zip(runs, fit_all(job, study, dataset, recipes), strict=True):
            tested[run].append(known.assign(period=str(year), pd=ensemble.pds[test]))
    figures = [
        by_period(pd.concat(parts)).assign(model=name) for (name, _), parts in tested.items()
    ]
    table = pd.concat(figures).groupby(["model", "period"], sort=False, as_index=False).mean()
    job.files.write_frame("comparison", table.astype({"rows": int, "defaults": int}))
    return {
        "portfolio": job.portfolio,
        "revision": request.study.revision,
        "as_of": dataset.as_of and dataset.as_of.date().isoformat(),
        "years": years,
        "seeds": request.seeds,
        "hindsight": study.left_out(),
        "warning_share": WARNING_SHARE,
    }


def by_period(rows: pd.DataFrame) -> pd.DataFrame:
    """Each period's figures, and their mean over all, in which a period counts by its defaults."""
    table = pd.DataFrame({period: _figures(part) for period, part in rows.groupby("period")}).T
    overall = table.mul(table["defaults"], axis="index").sum() / table["defaults"].sum()
    table.loc[ALL] = overall.to_dict() | _level(rows)
    leads = lead_months(rows)
    months = pd.concat([leads, leads.assign(period=ALL)]).groupby("period")["months"]
    return table.assign(lead_months=months.median()).reset_index(names="period")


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
