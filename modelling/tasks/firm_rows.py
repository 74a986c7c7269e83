"""The rows that a study trains on and scores."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.exposure import positions
from knockon.portfolio.periods import MONTHS
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import PERFORMING, was_in_default
from knockon.portfolio.tables import LAYOUTS, for_each
from knockon.portfolio.timeline import splits
from knockon.portfolio.timeline.crisis import with_crises
from knockon.portfolio.timeline.observations import default_days, observe
from knockon.portfolio.timeline.splits import Split
from knockon.tabular.panel import Feature
from knockon.workers.operations.train.requests import Study

_FEATURE_TABLES = ("entities", "statements", "events")
_TYPED_TABLES = ("events", "relations")
_SECTORS = ("region", "industry")


def with_outcomes(snapshot: Snapshot, study: Study) -> Snapshot:
    """The snapshot in which what the study predicts is a default."""
    return with_crises(snapshot, study.horizon_months, study.until) if study.crisis else snapshot


def observations(snapshot: Snapshot, study: Study) -> pd.DataFrame:
    rows = observe(snapshot, horizon_months=study.horizon_months, observed_until=study.until)
    return in_focus(snapshot, rows)


def labelled_rows(snapshot: Snapshot, study: Study) -> Split:
    """The observations with their labels and split. Refuses data that no model can learn from."""
    rows = observations(snapshot, study)
    if study.test_year is not None:
        return splits.up_to_year(rows, study.test_year, horizon_months=study.horizon_months)
    divided = splits.split(rows, horizon_months=study.horizon_months)
    return splits.into_folds(divided.observations) if study.refit else divided


def in_focus(snapshot: Snapshot, rows: pd.DataFrame) -> pd.DataFrame:
    """In a subgraph, counterparties lend their features but are neither trained on nor scored."""
    if snapshot.focus is not None:
        rows = rows[rows["id"].isin(snapshot.focus)].reset_index(drop=True)
    if rows.empty:
        raise InputError("There is no firm to score: none is of a type that has labels.")
    return rows


def excludable(snapshot: Snapshot) -> list[str]:
    columns = [name for table in _FEATURE_TABLES for name in snapshot.features(table)]
    types = [name for table in _TYPED_TABLES for name in getattr(snapshot, table)["type"].unique()]
    return sorted({*columns, *types, *_SECTORS, "text"} - {MONTHS})


def sources(feature: str) -> list[str]:
    """The columns or types in a name such as `ratio.ebit/revenue` or `entities.status=closed`."""
    return re.split(r"[.=~]", feature)[1].split("/")


def kept_features(
    snapshot: Snapshot, study: Study, features: Sequence[Feature]
) -> tuple[Feature, ...]:
    """Without those that are excluded by a name that only Knockon gives, such as `altman_z`."""
    known = excludable(snapshot)
    derived = set(study.exclude).difference(known)
    if unknown := derived.difference(*(sources(feature.name) for feature in features)):
        raise InputError(f"There is no {min(unknown)!r} to exclude. There are: {', '.join(known)}.")
    return tuple(feature for feature in features if derived.isdisjoint(sources(feature.name)))


def visible(snapshot: Snapshot, study: Study) -> Snapshot:
    """The snapshot as the study's models see it: without what it excludes."""
    if not study.exclude and not study.hindsight:
        return snapshot
    frames = {}
    for table in {*_FEATURE_TABLES, *_TYPED_TABLES}:
        rows = getattr(snapshot, table)
        if table in _TYPED_TABLES:
            rows = rows[~rows["type"].isin(study.exclude)].reset_index(drop=True)
        blankable = {*rows.columns} - {*LAYOUTS[table].columns} | {*_SECTORS, "text"}
        of_table = [fact.name for fact in study.hindsight if fact.table == table == "entities"]
        hidden = blankable.intersection(rows.columns, [*study.exclude, *of_table])
        frames[table] = rows.assign(**{name: rows[name].iloc[:0] for name in hidden})
    return replace(snapshot, **frames)


def described(snapshot: Snapshot, rows: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Rows with what reports say of them.

    Each firm's newest row has its position: `standing`, `exposure` and `loss_if_default`. That row
    is `latest` if the firm is performing. `in_default` marks rows from within a default.
    """
    newest = ~rows["id"].duplicated(keep="last")
    position = for_each(rows[newest], positions(snapshot).set_index("id")).reindex(rows.index)
    latest = position["standing"].isin(PERFORMING)
    firms = snapshot.entities[["name", *_SECTORS]].take(snapshot.positions(rows["id"]))
    return rows.join([firms.set_axis(rows.index), position]).assign(
        latest=latest,
        default_day=default_days(snapshot, rows, study.horizon_months),
        in_default=was_in_default(snapshot, rows) & ~latest,
    )
