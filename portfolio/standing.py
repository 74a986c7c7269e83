"""Whether a firm is live, in default, cured, exited or stale. Everything asks here.

A firm's standing follows from its own events, labels and statements, and from the record's end.
Negative equity is a symptom, and no part of it.
"""

import pandas as pd

from knockon.portfolio.snapshot import Snapshot, once_each
from knockon.portfolio.tables import among, for_each
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.portfolio.timeline.asof import moments_of, usable_from
from knockon.portfolio.timeline.days import TIME_ZONES, record_end

LIVE, DEFAULT, CURED, EXITED, STALE = "live", "default", "cured", "exited", "stale"
PERFORMING = (LIVE, CURED)
"""The standings in which a firm has a PD to go by."""

DEFAULT_EVENTS = ("default", "bankruptcy")
CURE_EVENT, EXIT_EVENT = "cure", "exit"
PROBATION = pd.DateOffset(months=12)
"""A default or an exit is over once the firm has a statement dated this long after it."""
STALE_AFTER = pd.DateOffset(months=27)
"""From a firm's last statement: by then, two yearly ones have fallen due and not come."""


def standing(snapshot: Snapshot) -> pd.Series:
    """The standing of each of `snapshot.entities`, by all that the snapshot holds."""
    snapshot = snapshot.recorded or snapshot
    ids, defaults, exits = snapshot.entities["id"], default_spells(snapshot), _exits(snapshot)
    return pd.Series(LIVE, index=ids.index, dtype="str", name="standing").case_when(
        [
            (among(ids, defaults["id"][defaults["end"].isna()]), DEFAULT),
            (among(ids, exits["id"][exits["end"].isna()]), EXITED),
            (among(ids, _stale(snapshot)), STALE),
            (among(ids, defaults["id"]), CURED),
        ]
    )


def was_in_default(snapshot: Snapshot, rows: pd.DataFrame) -> pd.Series:
    """Whether each row's firm (`id`) is known to have been in default at its `moment`."""
    spells = default_spells(snapshot.recorded or snapshot)
    met = rows[["id", "moment"]].reset_index(names="row").merge(spells, on="id")
    within = (met["start"] <= met["moment"]) & ~(met["end"] <= met["moment"])
    return pd.Series(rows.index.isin(met["row"][within]), index=rows.index)


@once_each
def default_spells(snapshot: Snapshot) -> pd.DataFrame:
    """Each default's `id`, `start` (missing if it has no date) and `end` (missing if it lasts).

    One that is known from a label came between `earliest` and `start`.
    """
    events = _events(snapshot, *DEFAULT_EVENTS)
    events = events.assign(earliest=events["start"])
    labelled = _labelled_defaults(snapshot)
    by_event = for_each(labelled, events.groupby("id")["start"].max())
    dated_by_event = by_event.notna() & ~(by_event < labelled["earliest"])
    spells = pd.concat([events, labelled[~dated_by_event]], ignore_index=True)

    cures = _events(snapshot, CURE_EVENT).rename(columns={"start": "cure"})
    met = spells.reset_index(names="spell").merge(cures, on="id")
    met = met[met["earliest"].isna() | (met["cure"] > met["earliest"])]
    cured = met["cure"].fillna(snapshot.loaded).groupby(met["spell"]).min().reindex(spells.index)
    end = pd.concat([cured, _filed_again(snapshot, spells)], axis="columns").min(axis="columns")
    return spells[["id", "earliest", "start"]].assign(end=end.astype("datetime64[s]"))


def defaults_reported(snapshot: Snapshot, horizon_months: int) -> pd.DataFrame:
    """The `id` and `start` of each dated default event, and of each label of 1 once it matures.

    Unlike a spell's start, these days are safe in a model's inputs: no later fact moves one.
    """
    snapshot = snapshot.recorded or snapshot
    failing, earliest = _failing(snapshot)
    matured = failing[["id"]].assign(start=earliest + pd.DateOffset(months=horizon_months))
    return pd.concat([_events(snapshot, *DEFAULT_EVENTS), matured]).dropna(subset="start")


def changing_with_time(snapshot: Snapshot) -> pd.Series:
    """The ids of the firms whose standing may differ if the same facts are loaded later."""
    events, (failing, earliest) = snapshot.events, _failing(snapshot)
    running = earliest + pd.DateOffset(months=HORIZON_MONTHS) >= snapshot.loaded
    return pd.concat([events["id"][events["date"] >= snapshot.loaded], failing["id"][running]])


def final_grades(standings: pd.Series, grades: pd.Series, overrides: pd.Series) -> pd.Series:
    """The grade to act on: `default`, else an analyst's override, else the model's."""
    graded = overrides.astype("str").where(grades.notna()).fillna(grades)
    return graded.mask(standings == DEFAULT, DEFAULT)


def _events(snapshot: Snapshot, *types: str) -> pd.DataFrame:
    events = snapshot.events
    to_come = events["date"] > (snapshot.moment or snapshot.loaded + TIME_ZONES)
    events = events.loc[events["type"].isin(types) & ~to_come, ["id", "date"]]
    return events.rename(columns={"date": "start"}).reset_index(drop=True)


def _labelled_defaults(snapshot: Snapshot) -> pd.DataFrame:
    """Labels of 1 that have matured. The default came between `earliest` and `start`.

    A label whose horizon is still running at the load counts too: nobody could have given it,
    had the firm not defaulted yet.
    """
    failing, earliest = _failing(snapshot)
    closes = earliest + pd.DateOffset(months=HORIZON_MONTHS)
    running = (closes > snapshot.loaded) & (snapshot.moment is None)
    counts = running | ~(closes > pd.Timestamp(record_end(snapshot)))
    spells = {
        "id": failing["id"],
        "start": closes.mask(running, snapshot.loaded),
        "earliest": earliest.mask(earliest > snapshot.loaded, failing["date"]),
    }
    return pd.DataFrame(spells)[counts]


def _failing(snapshot: Snapshot) -> tuple[pd.DataFrame, pd.Series]:
    """The labels of 1, and the moment that each is as of."""
    failing = snapshot.labels[snapshot.labels["label"] == 1]
    filed = snapshot.statements[among(snapshot.statements["id"], failing["id"])]
    return failing, moments_of(failing, filed)


def _exits(snapshot: Snapshot) -> pd.DataFrame:
    exits = _events(snapshot, EXIT_EVENT)
    return exits.assign(end=_filed_again(snapshot, exits))


def _filed_again(snapshot: Snapshot, spells: pd.DataFrame) -> pd.Series:
    """When the first statement dated a `PROBATION` after each spell's start became known."""
    filed = snapshot.statements[among(snapshot.statements["id"], spells["id"])]
    filed = filed[["id", "date"]].assign(known=usable_from(filed))
    met = spells[["id", "start"]].reset_index(names="spell").merge(filed, on="id")
    late_enough = met[met["date"] >= met["start"] + PROBATION]
    return late_enough.groupby("spell")["known"].min().reindex(spells.index)


def _stale(snapshot: Snapshot) -> pd.Index:
    """A firm that files nothing is dated by its labels, and without those it is never stale."""
    filed, labels = snapshot.statements, snapshot.labels
    dated = [filed[["id", "date"]], labels.loc[~among(labels["id"], filed["id"]), ["id", "date"]]]
    last = pd.concat(dated).groupby("id", sort=False)["date"].max()
    return last.index[last + STALE_AFTER <= pd.Timestamp(record_end(snapshot))]
