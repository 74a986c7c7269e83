"""The rows that a study trains on and scores."""

import pandas as pd

from graphstore.errors import InputError
from graphstore.snapshot import Snapshot
from graphstore.timeline.observations import DEFAULT, EXIT, observe
from graphstore.timeline.splits import Split, split
from workers.training.requests import Study


def labelled_rows(snapshot: Snapshot, study: Study) -> Split:
    """The observations with their labels and split. Refuses data that no model can learn from."""
    until = study.observed_until and pd.Timestamp(study.observed_until)
    rows = observe(snapshot, horizon_months=study.horizon_months, observed_until=until)
    return split(in_focus(snapshot, rows), horizon_months=study.horizon_months)


def in_focus(snapshot: Snapshot, rows: pd.DataFrame) -> pd.DataFrame:
    """In a subgraph, counterparties lend their features but are neither trained on nor scored."""
    if snapshot.focus is not None:
        rows = rows[rows["id"].isin(snapshot.focus)].reset_index(drop=True)
    if rows.empty:
        raise InputError("There is no firm to score: none is of a type that has labels.")
    return rows


def described(snapshot: Snapshot, rows: pd.DataFrame) -> pd.DataFrame:
    """Rows with the firm's `name`, and `latest` on the newest row of each firm still alive."""
    events = snapshot.events
    gone = rows["id"].isin(events.loc[events["type"].isin([DEFAULT, EXIT]), "id"])
    return rows.assign(
        name=snapshot.entities["name"].array.take(snapshot.positions(rows["id"])),
        latest=~rows["id"].duplicated(keep="last") & ~gone,
    )
