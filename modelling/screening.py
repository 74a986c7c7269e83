"""The leak checks that come before every training run, with that for facts known in hindsight."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.evaluation.leaks import Cohorts, Flags, Leak, feature_leaks, row_leaks
from knockon.modelling.dataset import Dataset, features_of
from knockon.modelling.exclusions import SECTORS, excludable, sources, visible
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.study import Hindsight, Study
from knockon.modelling.tasks import dataset_of, task_of
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import DEFAULT, EXIT_EVENT
from knockon.portfolio.tables import Kind, among
from knockon.tabular.panel import Panel

MOST_ROWS = 200_000
MOST_LISTED = 12

KEEPS_ITS_PAST = 0.05
"""A type of relation of which this share had ended during the history is a record of it."""
MOST_VALUES = 12
FEWEST_COPIES = 20


def screened(
    snapshot: Snapshot, study: Study, host: Host = IN_PROCESS
) -> tuple[Dataset, list[Leak]]:
    """The dataset after all the checks, whose own study leaves out what betrays survival."""
    snapshot = task_of(study).with_outcomes(snapshot, study)
    host.progress("Checking for leaks")
    study, accepted = (study, []) if study.transactions else without_hindsight(snapshot, study)
    try:
        dataset = dataset_of(snapshot, study, host)
    except InputError as refusal:
        causes = [fact["message"] for fact in study.left_out()]
        raise InputError(" ".join([str(refusal), *causes])) from refusal
    return dataset, [*accepted, *screen(dataset)]


def without_hindsight(snapshot: Snapshot, study: Study) -> tuple[Study, list[Leak]]:
    """The study that leaves out what betrays survival, and the leaks that it accepts.

    What an earlier check left out stays out, for as long as the portfolio has it.
    """
    gone = {fact.name for fact in study.hindsight}.difference(excludable(snapshot))
    earlier = {(f.table, f.name): f for f in study.hindsight if f.name not in gone}
    rows = task_of(study).split(snapshot, study.model_copy(update={"refit": False})).observations
    if study.refit:
        rows = rows.assign(split=rows["split"].mask(rows["label"].notna(), "train"))
    found = find_hindsight(visible(snapshot, study), rows)
    accepted = [fact for fact in found if fact.name in study.accepted_leaks]
    facts = ({(f.table, f.name): f for f in found if f not in accepted} | earlier).values()
    dated = {*snapshot.features("statements"), *snapshot.features("events")}
    hidden = [fact.name for fact in facts if fact.table != "entities" or fact.name not in dated]
    exclude = [name for name in dict.fromkeys([*study.exclude, *hidden]) if name not in gone]
    return (
        study.model_copy(update={"exclude": tuple(exclude), "hindsight": tuple(facts)}),
        [Leak("survival", fact.finding) for fact in accepted],
    )


def screen(dataset: Dataset) -> list[Leak]:
    """The signs of a leak, for the report. One that is beyond doubt stops the run."""
    known = dataset.part("train") | dataset.part("valid")
    failed = (dataset.rows["label"] == 1).to_numpy()
    known &= failed | (np.arange(len(known)) % (known.sum() // MOST_ROWS + 1) == 0)
    leaks = feature_leaks(_features_and_categories(dataset.panel, known), failed[known])
    for leak in leaks:
        if leak.stops and leak.feature and not _accepted(leak.feature, dataset.study):
            source = sources(leak.feature)[0]
            raise InputError(
                f"{leak.message} That is too good to be true: it was probably recorded after the "
                f"outcome. Leave it out with --exclude {source}, or, if it really is known "
                f"beforehand, go on with --accept-leak {source}."
            )
    return [*leaks[:MOST_LISTED], *row_leaks(dataset.rows, _contents(dataset.panel))]


def _accepted(feature: str, study: Study) -> bool:
    return not {feature, *sources(feature)}.isdisjoint(study.accepted_leaks)


def _features_and_categories(
    panel: Panel, rows: NDArray[np.bool_]
) -> Iterator[tuple[str, np.ndarray]]:
    """A category counts as one feature, since several of its values may each mean failure."""
    codes: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(rows.sum()))
    for index, (name, values) in enumerate(features_of(panel, rows), 1):
        yield name, values
        if category := re.match(r"((?:entities|statements)\.\w+)=", name):
            codes[category[1]] += index * values
    yield from codes.items()


def _contents(panel: Panel) -> NDArray[np.uint64]:
    """A hash of each row's features."""
    hashed = np.zeros(len(panel.rows), np.uint64)
    for column in range(len(panel.features)):
        hashed = pd.util.hash_array(hashed) ^ pd.util.hash_array(panel.values[panel.rows, column])
    return hashed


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
