"""Keeping from a model the columns, events and relations that its study excludes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from knockon.modelling.study import Study
from knockon.portfolio.errors import InputError
from knockon.portfolio.periods import MONTHS
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import LAYOUTS, Kind
from knockon.tabular.features.numbers import columns_of
from knockon.tabular.features.spelling import as_flags
from knockon.tabular.panel import Feature

SECTORS = ("region", "industry")
_FEATURE_TABLES = ("entities", "statements", "events")
_TYPED_TABLES = ("events", "relations")


def excludable(snapshot: Snapshot) -> list[str]:
    columns = [name for table in _FEATURE_TABLES for name in snapshot.features(table)]
    types = [name for table in _TYPED_TABLES for name in getattr(snapshot, table)["type"].unique()]
    return sorted({*columns, *types, *SECTORS, "text"} - {MONTHS})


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
        blankable = {*rows.columns} - {*LAYOUTS[table].columns} | {*SECTORS, "text"}
        of_table = [fact.name for fact in study.hindsight if fact.table == table == "entities"]
        hidden = blankable.intersection(rows.columns, [*study.exclude, *of_table])
        frames[table] = rows.assign(**{name: rows[name].iloc[:0] for name in hidden})
    return replace(snapshot, **frames)


def filled_numbers(snapshot: Snapshot, table: str) -> tuple[str, ...]:
    columns = columns_of(snapshot, table, Kind.NUMBER)
    return tuple(name for name, column in columns.items() if column.notna().any())


def as_compared(snapshot: Snapshot, study: Study) -> Snapshot:
    """What is `visible`, with the numbers that chose peers in training, and no others."""
    seen, table = visible(snapshot, study), study.compared
    if study.compared_columns is None:
        return seen
    later = columns_of(seen, table, Kind.NUMBER).keys() - {*study.compared_columns}
    rows = getattr(seen, table).drop(columns=list(later))
    kinds = {name: kind for name, kind in seen.kinds[table].items() if name not in later}
    for name, column in columns_of(seen, table, Kind.CATEGORY).items():
        if name in study.compared_columns and (flags := as_flags(column)) is not None:
            rows[name], kinds[name] = flags, Kind.NUMBER
    return replace(seen, kinds={**seen.kinds, table: kinds}, **{table: rows})
