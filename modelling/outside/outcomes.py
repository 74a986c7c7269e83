"""Why a book has too few defaults to learn from, and whether its outcomes were merely missed."""

import re
from difflib import get_close_matches

import pandas as pd

from knockon.modelling.study import Study
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import among
from knockon.portfolio.timeline.observations import DEFAULT, labelled_types, observe
from knockon.portfolio.timeline.splits import FEWEST_FAILED_FIRMS

MOST_HINTS = 3
_FAILURE = r"default|bankrupt|insolven|liquidat|fail|distress|违约|破产|ausfall|défaut"
_OUTCOME = re.compile(
    r"((is|has)_)?(default(ed)?|bankrupt(cy)?|insolven(t|cy)|fail(ed|ure)|lab(el|le)s?)"
    r"(_(flag|ind|indicator|status|label|\d+[my]?))?"
)
_MAYBE_OUTCOME = re.compile(rf"{_FAILURE}|label|target|outcome|status|^(class|y|bad)$")


def why_no_defaults(snapshot: Snapshot, study: Study) -> str | None:
    """In a sentence or two. None if there are enough to train a model on."""
    if not labelled_types(snapshot):
        return " ".join(["The book has no labels and no default events.", *_hints(snapshot)])
    rows = observe(snapshot, horizon_months=study.horizon_months, observed_until=study.until)
    recorded = _recorded_defaults(snapshot)
    if snapshot.focus is not None:
        rows, recorded = (
            rows[among(rows["id"], snapshot.focus)],
            recorded[among(recorded, snapshot.focus)],
        )
    failed, known = rows.loc[rows["label"] == 1, "id"].nunique(), rows["label"].notna().sum()
    if failed >= FEWEST_FAILED_FIRMS:
        return None
    if failed:
        said = [
            f"The book has defaults of {_firms(failed)}, and training needs {FEWEST_FAILED_FIRMS}."
        ]
    elif known:
        said = [f"None of the book's {known:,} known outcomes is a default."]
    else:
        said = ["No outcome in the book is known yet."]
    if (unused := recorded.nunique() - failed) > 0:
        said.append(
            f"The recorded default of {_firms(unused)} cannot be learned from: either nothing is "
            f"known of the firm in the {study.horizon_months} months before it, or that horizon "
            "has not ended. If defaults were recorded past the data's last date, give that day as "
            "--observed-until."
        )
    elif len(snapshot.labels) and (events := _default_events(snapshot).nunique()):
        said.append(
            f"The default events of {_firms(events)} do not count beside a table of labels."
        )
    return " ".join([*said, *_event_hints(snapshot)])


def refuse_missed_labels(snapshot: Snapshot, study: Study) -> None:
    """Scoring such a book without them would count its failed firms as live."""
    if labelled_types(snapshot):
        return
    for column in _flags(snapshot):
        if _OUTCOME.fullmatch(column) and column not in study.exclude:
            raise InputError(
                f"The book has no labels, but its column `{column}` looks like them. If it is the "
                f"outcome, load the data with `--label {column}`. If not, give `--model reference`."
            )


def _recorded_defaults(snapshot: Snapshot) -> pd.Series:
    labels = snapshot.labels
    return labels["id"][labels["label"] == 1] if len(labels) else _default_events(snapshot)


def _default_events(snapshot: Snapshot) -> pd.Series:
    return snapshot.events["id"][snapshot.events["type"] == DEFAULT]


def _flags(snapshot: Snapshot) -> list[str]:
    """The columns with two values that are named somewhat like an outcome."""
    return [
        column
        for table in ("entities", "statements")
        for column in snapshot.features(table)
        if (_MAYBE_OUTCOME.search(column) or _OUTCOME.fullmatch(column))
        and getattr(snapshot, table)[column].nunique() == 2
    ]


def _hints(snapshot: Snapshot) -> list[str]:
    columns = " or ".join(f"`{name}`" for name in _flags(snapshot)[:MOST_HINTS])
    of_columns = f"If the column {columns} is the outcome, name it with --label."
    return [of_columns] * bool(columns) + _event_hints(snapshot)


def _event_hints(snapshot: Snapshot) -> list[str]:
    types = sorted(set(snapshot.events["type"].dropna().unique()) - {DEFAULT})
    mistyped = get_close_matches(DEFAULT, types, cutoff=0.75)
    alike = [name for name in types if name in mistyped or re.search(_FAILURE, name)]
    named = " or ".join(f"`{name}`" for name in alike[:MOST_HINTS])
    return [f"If events of type {named} are defaults, give them the type `{DEFAULT}`."] * bool(
        named
    )


def _firms(count: int) -> str:
    return f"{count:,} firm{'s' * (count != 1)}"
