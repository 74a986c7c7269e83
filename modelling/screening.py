"""The leak checks that come before every training run."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.evaluation.leaks import Leak, feature_leaks, row_leaks
from knockon.modelling.dataset import Dataset, features_of
from knockon.modelling.exclusions import excludable, sources, visible
from knockon.modelling.hindsight import find_hindsight
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of, task_of
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.panel import Panel

MOST_ROWS = 200_000
MOST_LISTED = 12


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
