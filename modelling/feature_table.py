"""The firms' rows and features, for a user to look at."""

import pandas as pd

from knockon.modelling.exclusions import visible
from knockon.modelling.screening import without_hindsight
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of, task_of
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.observations import labelled_types, observe
from knockon.tabular.panel import Panel

FIRM_TYPES = ("enterprise", "supplier")


def featured(snapshot: Snapshot, study: Study) -> tuple[pd.DataFrame, Panel, list[str]]:
    """The rows and the panel that training would use, and notices of what it would leave out.

    A book with too few defaults to train on has features all the same, from all its rows.
    """
    task = task_of(study)
    try:
        task.split(snapshot, study)
    except InputError:
        types = labelled_types(snapshot) or FIRM_TYPES
        rows = observe(snapshot, horizon_months=study.horizon_months, types=types)
        if rows.empty:
            raise
        seen = visible(snapshot, study)
        return rows, task.encoder(snapshot, seen, study, rows).transform(seen, rows), []
    study, _ = without_hindsight(snapshot, study)
    dataset = dataset_of(snapshot, study)
    return dataset.rows, dataset.panel, [f"{f.finding} It is left out." for f in study.hindsight]


def feature_table(rows: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    names = [feature.name for feature in panel.features]
    first = rows[["id", "date", "moment", "label", "split"]].rename(columns={"moment": "as_of"})
    return first.join(pd.DataFrame(panel.values[panel.rows], rows.index, names))
