"""A wider outcome than default: the debt crisis of the AMetaW paper."""

from dataclasses import replace

import pandas as pd

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import conform, for_each
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.portfolio.timeline.asof import usable_from
from knockon.portfolio.timeline.days import days_of, record_end
from knockon.portfolio.timeline.observations import DEFAULT, labelled_types, observe

CRISIS_EVENTS = (
    DEFAULT,
    "bankruptcy",
    "delisting",
    "special_treatment",
    "debt_lawsuit",
    "debt_restructuring",
    "restructuring",
)


def with_crises(
    snapshot: Snapshot,
    horizon_months: int = HORIZON_MONTHS,
    observed_until: pd.Timestamp | None = None,
) -> Snapshot:
    """The snapshot in which a crisis counts as a default.

    A crisis is an event of one of the `CRISIS_EVENTS` types, or a statement whose liabilities
    exceed its assets. It becomes a `default` event on the day that it became known. No row is
    labelled from then on and undated defaults are never features, so no model sees the
    ingredients of its own label. A row's label is 1 if it was 1 before, or if a crisis begins
    within its horizon: for a statement that is its `date`, however late it is published.
    """
    events, insolvent = snapshot.events, _insolvent(snapshot.statements)
    events = events.assign(type=events["type"].mask(events["type"].isin(CRISIS_EVENTS), DEFAULT))
    known = usable_from(insolvent).groupby(insolvent["id"]).min().rename("date").reset_index()
    added = conform(known.assign(type=DEFAULT), snapshot.kinds["events"])
    events_and_added = pd.concat([events, added], ignore_index=True)
    marked = replace(snapshot, events=events_and_added, days=days_of(snapshot), recorded=snapshot)
    if not labelled_types(marked):
        return marked  # One firm's neighbourhood often has no outcome at all.

    crises = pd.concat([events.loc[events["type"] == DEFAULT], insolvent])[["id", "date"]]
    onsets = crises.groupby("id")["date"].min()
    rows = observe(marked, horizon_months=horizon_months, observed_until=observed_until)
    rows = rows[rows["label"].notna()]
    dated, closes = rows["label_dated"], rows["moment"] + pd.DateOffset(months=horizon_months)
    in_time = for_each(rows, onsets) <= closes
    failing = in_time.where(dated, rows["id"].isin(onsets.index))
    labels = rows.assign(label=rows["label"].mask(failing, 1), date=rows["date"].where(dated))
    unfinished = dated & (closes > pd.Timestamp(observed_until or record_end(snapshot)))
    return replace(marked, labels=conform(labels[~unfinished], snapshot.kinds["labels"]))


def _insolvent(statements: pd.DataFrame) -> pd.DataFrame:
    """Where a statement has no liabilities and assets to compare, its equity decides."""
    items = statements.select_dtypes("number").reindex(
        columns=["total_assets", "total_liabilities", "equity"]
    )
    equity = (items["total_assets"] - items["total_liabilities"]).fillna(items["equity"])
    return statements[equity < 0]
