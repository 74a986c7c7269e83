"""Finding the relations, events and entity columns that describe today, beside dated labels."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from knockon.evaluation.leaks import Flags
from knockon.evaluation.survival import Cohorts
from knockon.modelling.exclusions import SECTORS
from knockon.modelling.study import Hindsight
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import DEFAULT, EXIT_EVENT
from knockon.portfolio.tables import Kind, among

KEEPS_ITS_PAST = 0.05
"""A type of relation of which this share had ended during the history is a record of it."""
MOST_VALUES = 12
FEWEST_COPIES = 20


class _Mark(NamedTuple):
    """Rows that a fact sets apart, and the words for them."""

    words: str
    rows: Flags
    of_value: bool = False


def find_hindsight(snapshot: Snapshot, observations: pd.DataFrame) -> list[Hindsight]:
    """The facts that tell which firms lasted, judged on the training and validation rows."""
    if not (observations["label_dated"] & observations["date"].notna()).any():
        return []
    cohorts = Cohorts(observations)
    if cohorts.rows.empty:
        return []
    facts, found = _facts(snapshot, cohorts.rows), _latest_figures(snapshot, cohorts.rows)
    for (table, name), marks in facts.items():
        for mark in marks():
            if seen := cohorts.betrayal(mark.rows, len(facts), of_value=mark.of_value):
                found[table, name] = (
                    f"of {seen.gone:,} firms that {seen.outcome}, {seen.marked:,} {mark.words}, "
                    f"where chance would give {seen.expected:,.0f}"
                )
                break
    return [Hindsight(table=table, name=name, sign=sign) for (table, name), sign in found.items()]


def _facts(
    snapshot: Snapshot, rows: pd.DataFrame
) -> dict[tuple[str, str], Callable[[], Iterator[_Mark]]]:
    """By table and name, all that has no date, or that shows no past."""
    facts: dict[tuple[str, str], Callable[[], Iterator[_Mark]]] = {}
    for name, relations in snapshot.relations.groupby("type"):
        recorded = (relations["end"] <= rows["moment"].max()).mean() >= KEEPS_ITS_PAST
        suspect = (
            relations[relations[["start", "end"]].isna().all(axis=1)] if recorded else relations
        )
        if len(suspect) > KEEPS_ITS_PAST * len(relations):
            facts["relations", name] = partial(_of_relations, suspect, rows)
    events = snapshot.events
    undated = events[events["date"].isna() & ~events["type"].isin([DEFAULT, EXIT_EVENT])]
    for name, ids in undated.groupby("type")["id"]:
        facts["events", name] = partial(_of_events, ids, rows)
    firms = snapshot.positions(rows["id"])
    kinds = snapshot.features("entities") | dict.fromkeys(SECTORS, Kind.TEXT)
    for name, kind in kinds.items():
        if (column := snapshot.entities[name]).notna().any():
            facts["entities", name] = partial(_of_column, column, kind, firms, rows["moment"])
    return facts


def _of_relations(relations: pd.DataFrame, rows: pd.DataFrame) -> Iterator[_Mark]:
    choices = {"had such a relation": relations}
    if relations["amount"].notna().any():
        choices["had one with an amount"] = relations[relations["amount"] > 0]
    for words, chosen in choices.items():
        start = chosen["start"].fillna(rows["moment"].min())
        for side in ("target", "source"):
            since = start.groupby(chosen[side]).min().reindex(rows["id"])
            yield _Mark(words, since.to_numpy() <= rows["moment"].to_numpy())


def _of_events(ids: pd.Series, rows: pd.DataFrame) -> Iterator[_Mark]:
    yield _Mark("have such an event", among(rows["id"], ids))


def _of_column(
    column: pd.Series, kind: Kind, firms: np.ndarray, moments: pd.Series
) -> Iterator[_Mark]:
    values = column.take(firms)
    # A model sees a date only once it has passed.
    dated = kind in (Kind.DATE, Kind.TIMESTAMP)
    given = values.to_numpy() <= moments.to_numpy() if dated else values.notna().to_numpy()
    yield _Mark("have a value", given)
    if kind is Kind.NUMBER:
        yield _Mark("have a value other than 0", given & (values != 0).to_numpy(), of_value=True)
    if kind is Kind.CATEGORY or (kind is Kind.NUMBER and values.nunique() <= MOST_VALUES):
        for value in values.value_counts().index[:MOST_VALUES]:
            yield _Mark(f"have the value {value}", (values == value).to_numpy(), of_value=True)


def _latest_figures(snapshot: Snapshot, rows: pd.DataFrame) -> dict[tuple[str, str], str]:
    """Entity columns that repeat each firm's last statement, which its earlier rows would see."""
    columns, items = (
        [name for name, kind in snapshot.features(table).items() if kind is Kind.NUMBER]
        for table in ("entities", "statements")
    )
    if not columns or not items:
        return {}
    statements = snapshot.statements
    sample = rows["id"].drop_duplicates()
    sample = sample.iloc[:: len(sample) // 1000 + 1]
    filed = statements[statements["id"].isin(sample)].sort_values(["id", "date", "available"])
    first, last = (filed.drop_duplicates("id", keep=end) for end in ("first", "last"))
    latest = last[items].to_numpy()
    moved = np.isfinite(latest) & (latest != 0) & (latest != first[items].to_numpy())
    found = {}
    for name in columns:
        values = snapshot.entities[name].to_numpy()[snapshot.positions(last["id"])][:, None]
        compared = moved & np.isfinite(values)
        copies = (compared & np.isclose(values, latest, rtol=1e-4, atol=0)).sum(axis=0)
        if (copied := (copies >= FEWEST_COPIES) & (copies > 0.8 * compared.sum(axis=0))).any():
            item = items[copied.argmax()]
            found["entities", name] = f"it repeats the {item} of each firm's last statement"
    return found
