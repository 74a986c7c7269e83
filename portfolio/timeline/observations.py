"""Which firms are scored on which dates, and the outcome that each of those rows is judged by.

An observation is a row of:

- `id` and `date`: the firm and the period. `date` is NaT in undated data.
- `moment`: the day that the row is as of. It sees every fact known on that day.
- `label`: 1 if the firm defaults in (moment, moment + horizon], 0 if not, NaN if unknown.
- `split`: the part that the user assigned it to, if any.
- `trusted`: 1 if the user is sure of the label.
- `label_dated`: False where the label came without a date, so that time cannot order it.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.sources.marks import added_parents
from knockon.portfolio.standing import PERFORMING, standing
from knockon.portfolio.tables import (
    ENTITY_TYPES,
    TRUSTED,
    TYPE_SEPARATOR,
    Kind,
    among,
    conform,
    for_each,
    has_type,
)
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.portfolio.timeline.asof import PUBLICATION_LAG, moments_of, usable_from
from knockon.portfolio.timeline.days import TIME_ZONES, in_bulk, record_end, result_day

DEFAULT, EXIT = "default", "exit"
STALE_MONTHS = 24
"""A firm that has stopped filing is observed for this long after its last statement's date."""
LONGEST_HORIZON_MONTHS = 120
QUARTER = pd.DateOffset(months=3)
GRACE = pd.Timedelta(days=90)

_COLUMNS = {
    "id": Kind.TEXT,
    "date": Kind.DATE,
    "moment": Kind.DATE,
    "label": Kind.NUMBER,
    "split": Kind.CATEGORY,
    TRUSTED: Kind.NUMBER,
}


def labelled_types(snapshot: Snapshot) -> tuple[str, ...]:
    """The types that have labels, or else defaults. An entity counts under its first type."""
    events = snapshot.events
    judged = snapshot.labels if len(snapshot.labels) else events[events["type"] == DEFAULT]
    found = snapshot.entities.loc[among(snapshot.entities["id"], judged["id"]), "type"]
    first = {types.split(TYPE_SEPARATOR)[0] for types in found.unique()}
    return tuple(entity_type for entity_type in ENTITY_TYPES if entity_type in first)


def observe(
    snapshot: Snapshot,
    *,
    horizon_months: int = HORIZON_MONTHS,
    observed_until: pd.Timestamp | None = None,
    types: Sequence[str] | None = None,
) -> pd.DataFrame:
    """The rows to score, each firm's in order of time: at least one for every entity of `types`.

    `types` defaults to those that are labelled. `observed_until` is the last day on which a
    default would have been recorded; it defaults to the record's end.
    """
    if not 1 <= horizon_months <= LONGEST_HORIZON_MONTHS:
        raise InputError(
            f"The horizon must be at least one month and at most {LONGEST_HORIZON_MONTHS}, "
            f"not {horizon_months}."
        )
    if observed_until is not None and observed_until > pd.Timestamp.today() + TIME_ZONES:
        raise InputError(
            f"Defaults cannot have been recorded up to {observed_until:%Y-%m-%d}, which is still "
            "to come. Give --observed-until a day that has passed."
        )
    firms = _firms(snapshot, types)
    end = pd.Timestamp(record_end(snapshot) if observed_until is None else observed_until)
    horizon = pd.DateOffset(months=horizon_months)
    filed = _filings(snapshot, firms)
    if len(snapshot.labels):
        rows = _with_labels(snapshot, filed, snapshot.labels, horizon)
        if observed_until is not None:
            rows.loc[rows["label_dated"] & (rows["moment"] + horizon > end), "label"] = np.nan
    elif (defaults := _first_events(snapshot, DEFAULT)).empty:
        rows = _beside(filed, _silent_years(snapshot, filed, end))
    elif defaults.isna().all():
        labels = pd.DataFrame({"id": firms, "label": among(firms, defaults.index)})
        rows = _with_labels(snapshot, filed, conform(labels, _COLUMNS), horizon)
    else:
        yearly = [_silent_years(snapshot, filed, end), _unfiled_years(snapshot, firms, filed, end)]
        rows = _with_outcomes(_beside(filed, pd.concat(yearly)), defaults, horizon, end)

    rows = rows[among(rows["id"], firms)]
    rows.loc[_has_ended(snapshot, rows) | _is_unwatched(snapshot, rows), "label"] = np.nan
    rows = pd.concat([rows, _last_resort(snapshot, firms[~among(firms, rows["id"])], rows, end)])
    return rows.sort_values(["id", "moment", "date"], ignore_index=True)


def current(
    snapshot: Snapshot, moment: pd.Timestamp, types: Sequence[str] | None = None
) -> pd.DataFrame:
    """An unlabelled row, dated and as of `moment`, for each entity that is performing then.

    `snapshot` is as of that moment. Where firms file, one that has never done so counts once a
    dated relation or event shows that it exists.
    """
    firms = _firms(snapshot, types)
    rows = _shaped(pd.DataFrame({"id": firms, "date": moment, "moment": moment}))
    alive = standing(snapshot)[firms.index].isin(PERFORMING).to_numpy()
    if len(filed := _filings(snapshot, firms)):
        seen = for_each(rows, _first_seen(snapshot)).notna().to_numpy()
        alive = alive & (among(rows["id"], filed["id"]) | seen)
    return rows[alive].sort_values("id", ignore_index=True)


def default_days(snapshot: Snapshot, rows: pd.DataFrame, horizon_months: int) -> pd.Series:
    """The day on which each row's firm defaulted, or NaT.

    Where only a dated label tells of the default, it is put half way through that label's horizon.
    """
    failing = rows[(rows["label"] == 1) & rows["label_dated"]].groupby("id")["moment"].min()
    by_label = for_each(rows, failing) + pd.DateOffset(days=horizon_months * 365 // 24)
    return for_each(rows, _first_events(snapshot, DEFAULT)).fillna(by_label)


def _firms(snapshot: Snapshot, types: Sequence[str] | None) -> pd.Series:
    types = labelled_types(snapshot) if types is None else types
    if not types:
        only = " The transactions are not enough: default models score firms."
        raise InputError(
            "There is nothing to train on: no firm has a label or a default event."
            f"{only if len(snapshot.transactions) else ''}"
            " Add a labels table (id, label), or events of type 'default'."
        )
    entities = snapshot.entities
    return entities.loc[np.any([has_type(entities, name) for name in types], axis=0), "id"]


def _shaped(rows: pd.DataFrame, *, label_dated: bool = True) -> pd.DataFrame:
    return conform(rows, _COLUMNS).assign(label_dated=label_dated)


def _first_events(snapshot: Snapshot, *types: str) -> pd.Series:
    """The date of each firm's first event of these types, by id. NaT if it has only undated."""
    events = snapshot.events
    return events[events["type"].isin(types)].groupby("id")["date"].min()


def _has_ended(snapshot: Snapshot, rows: pd.DataFrame) -> pd.Series:
    return for_each(rows, _first_events(snapshot, DEFAULT, EXIT)) <= rows["moment"]


def _is_unwatched(snapshot: Snapshot, rows: pd.DataFrame) -> np.ndarray:
    """Nobody records the defaults of a parent that a register added, so it is no survivor."""
    parents = added_parents(snapshot.entities)
    return among(rows["id"], parents[~among(parents, snapshot.labels["id"])])


def _filings(snapshot: Snapshot, firms: pd.Series) -> pd.DataFrame:
    """A row for each statement date, as of its first publication. Sorted by id and date."""
    statements = snapshot.statements[["id", "date", "available"]]
    statements = statements[among(statements["id"], firms)]
    versions = statements[["id", "date"]].assign(moment=usable_from(statements))
    return versions.groupby(["id", "date"], as_index=False)["moment"].min()


def _beside(filed: pd.DataFrame, yearly: pd.DataFrame) -> pd.DataFrame:
    """Both kinds of row. Where a statement came late, the row that missed it is a day earlier."""
    rows = _shaped(pd.concat([filed, yearly]))
    rows.loc[rows.duplicated(["id", "date"]), "date"] -= pd.Timedelta(days=1)
    return rows


def _due(dates: pd.Series) -> pd.Series:
    """When statements of these dates are due: after a quarter, and at least the usual lag."""
    return (dates + QUARTER).clip(lower=dates + PUBLICATION_LAG)


def _silent_years(snapshot: Snapshot, filed: pd.DataFrame, end: pd.Timestamp) -> pd.DataFrame:
    """A row on each anniversary of a statement that no newer one had followed by then.

    It is as of the day that the next was due. A firm that was late last time may be as late
    again, and by some `GRACE` more, since its day of publication varies.
    """
    was_late = filed["moment"] > _due(filed["date"])
    lag = filed["moment"] - filed["date"] + GRACE
    newest_first = filed.iloc[::-1]
    published = newest_first.groupby("id")["moment"].cummin()
    followed = published.groupby(newest_first["id"]).shift().reindex(filed.index)
    years = []
    for months in range(12, STALE_MONTHS + 1, 12):
        date = filed["date"] + pd.DateOffset(months=months)
        rows = filed.assign(date=date, moment=_due(date).mask(was_late, date + lag))
        years.append(rows[~(followed <= rows["moment"]) & (rows["moment"] <= end)])
    # A firm that skips a year and then files late would be due twice on one date.
    rows = pd.concat(years, ignore_index=True).drop_duplicates(["id", "date"])
    return rows[~_has_ended(snapshot, rows)]


def _unfiled_years(
    snapshot: Snapshot, firms: pd.Series, filed: pd.DataFrame, end: pd.Timestamp
) -> pd.DataFrame:
    """A row at each year end for firms that have filed nothing so far.

    Where others file, such a firm is observed once a dated relation or event shows that it
    exists. Where nobody does, all are observed from the year of the first default.
    """
    rows = firms.to_frame()
    if len(filed):
        usual = in_bulk(filed["id"], filed["date"])
        first_year = (usual if len(usual) else filed["date"]).min().year
        seen = for_each(rows, _first_seen(snapshot))
    else:
        first_year, seen = (_first_usual_default(snapshot) - PUBLICATION_LAG).year - 1, None
    first_filing = for_each(rows, filed.groupby("id")["moment"].min())
    years = [filed.iloc[:0]]
    for year in range(first_year, end.year):
        date = pd.Timestamp(year, 12, 31)
        moment = date + QUARTER
        due = ~(first_filing <= moment) & (moment <= end)
        if seen is not None:
            due &= seen <= moment
        years.append(rows[due].assign(date=date, moment=moment))
    rows = pd.concat(years, ignore_index=True)
    return rows[~_has_ended(snapshot, rows)]


def _first_usual_default(snapshot: Snapshot) -> pd.Timestamp:
    """A lone default long before the others does not show that all were being recorded then."""
    days = _first_events(snapshot, DEFAULT).dropna().sort_values()
    followed = days.shift(-1) <= days + pd.DateOffset(months=STALE_MONTHS)
    return (days[followed] if followed.any() else days).iloc[0]


def _first_seen(snapshot: Snapshot) -> pd.Series:
    relations, events = snapshot.relations, snapshot.events
    sightings = [
        (relations, "source", "start"),
        (relations, "target", "start"),
        (events, "id", "date"),
    ]
    firms, days = (
        pd.concat([rows[names[side]] for rows, *names in sightings], ignore_index=True)
        for side in (0, 1)
    )
    return days.groupby(firms, sort=False).min()


def _with_outcomes(
    rows: pd.DataFrame, defaults: pd.Series, horizon: pd.DateOffset, end: pd.Timestamp
) -> pd.DataFrame:
    """Label by default events. A firm whose default has no date cannot be labelled on any."""
    closes = rows["moment"] + horizon
    known = (closes <= end) & ~among(rows["id"], defaults.index[defaults.isna()])
    return rows.assign(label=(for_each(rows, defaults) <= closes).astype(float).where(known))


def _with_labels(
    snapshot: Snapshot, filed: pd.DataFrame, labels: pd.DataFrame, horizon: pd.DateOffset
) -> pd.DataFrame:
    if snapshot.kinds["labels"].get(TRUSTED) is not Kind.NUMBER:
        labels = labels.drop(columns=TRUSTED, errors="ignore")
    dated, undated = labels[labels["date"].notna()], labels[labels["date"].isna()]
    placed = _placed(snapshot, filed, undated, horizon)
    survivors = placed[~among(placed["id"], filed["id"]) & (placed["label"] == 0)]
    rows = [
        _shaped(dated.assign(moment=moments_of(dated, snapshot.statements))),
        _shaped(_matched(placed, filed), label_dated=False),
        _shaped(pd.concat([filed, survivors[["id", "date", "moment"]]])),
    ]
    return pd.concat(rows).drop_duplicates(["id", "date"], ignore_index=True)


def _placed(
    snapshot: Snapshot, filed: pd.DataFrame, labels: pd.DataFrame, horizon: pd.DateOffset
) -> pd.DataFrame:
    """Undated labels, each put on its firm's last statement before any default or exit.

    Judging all firms at the end of the record instead would show the failed ones by their
    silence. Without such a statement, a label is as of one horizon before the firm's default
    or exit, and failing that, as of the end of the record.
    """
    filed = filed[among(filed["id"], labels["id"])]
    last = filed[~_has_ended(snapshot, filed)].drop_duplicates("id", keep="last").set_index("id")
    otherwise = for_each(labels, _first_events(snapshot, DEFAULT, EXIT)) - horizon
    if (end := result_day(snapshot)) is not None:
        otherwise = otherwise.fillna(end)
    return labels.assign(
        date=for_each(labels, last["date"]).fillna(otherwise),
        moment=for_each(labels, last["moment"]).fillna(otherwise),
    )


def _matched(placed: pd.DataFrame, filed: pd.DataFrame) -> pd.DataFrame:
    """Survivors moved back to the dates of the failures, each to one drawn by a hash of its id.

    Left at the end of the record, they would stand out by their age and their many events.
    """
    failures = np.sort(placed.loc[placed["label"] == 1, "date"].dropna().to_numpy())
    if not len(failures):
        return placed
    share = pd.util.hash_array(placed["id"].to_numpy(), hash_key="knockon-matching") / 2.0**64
    drawn = placed.assign(date=failures[(share * len(failures)).astype(int) % len(failures)])
    moved = drawn[(placed["label"] == 0) & (drawn["date"] < placed["date"])].sort_values("date")
    nearest = pd.merge_asof(
        moved[["id", "date"]],
        filed.assign(filed=filed["date"]).astype({"date": moved["date"].dtype}).sort_values("date"),
        on="date",
        by="id",
        direction="nearest",
    ).set_axis(moved.index)
    moved["moment"] = nearest["moment"].fillna(moved["date"])
    moved["date"] = nearest["filed"].fillna(moved["date"])
    return pd.concat([placed.drop(index=moved.index), moved])


def _last_resort(
    snapshot: Snapshot, firms: pd.Series, rows: pd.DataFrame, end: pd.Timestamp
) -> pd.DataFrame:
    """An unlabelled row on the newest date, for firms that would otherwise get no score."""
    rows = rows[~(rows["date"] > end)]
    date, moment = rows["date"].max(), rows["moment"].max()
    if pd.isna(date):
        date = moment = result_day(snapshot)
    return _shaped(pd.DataFrame({"id": firms, "date": date, "moment": moment}))
