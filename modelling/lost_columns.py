"""What a model relies on and later data has lost. It would score the loss as gaps, in silence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
import pandas as pd
from scipy.stats import binom

from knockon.evaluation.drift import DRIFTED, Baseline, Histogram
from knockon.portfolio.errors import InputError
from knockon.portfolio.periods import MONTHS, months_of
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind, has_type
from knockon.portfolio.timeline.asof import latest_statements
from knockon.tabular.features import Encoder
from knockon.tabular.features.links import OTHER
from knockon.tabular.features.sources import Source, sources_of
from knockon.tabular.features.spelling import codes_of

MATTERS = 0.01
"""Losses are refused once they hold this share of the differences between the model's scores."""
FEW_ROWS = 0.05
"""A loss in a smaller share of the current rows is slight."""
EMPTIED = 0.25
"""A column is emptied in rows that fill it less than this share as often as training did."""
ALIKE_NAMES = 0.5

_KINDS = {Kind.NUMBER: "numbers", Kind.DATE: "dates", Kind.CATEGORY: "words", Kind.TEXT: "text"}


@dataclass(frozen=True)
class Loss:
    name: str
    what: str
    """Ends a sentence that starts with the name."""
    weight: float
    rows: float = 1
    """The share of the current rows that it touches."""
    new_name: str | None = None
    remains: bool = False
    """Whether a new model would still learn from it, unless it is excluded."""

    def __str__(self) -> str:
        renamed = f" (it may now be `{self.new_name}`)" if self.new_name else ""
        return f"`{self.name}` {self.what}{renamed}"


def check_columns(
    encoder: Encoder,
    snapshot: Snapshot,
    types: Sequence[str],
    baseline: Baseline,
    importance: Mapping[str, float] | None = None,
) -> list[str]:
    """Raise InputError for losses that matter, else return a sentence for each slight one.

    `types` are the entity types that the model scores, and `importance` is by feature. Without
    it, every feature matters.
    """
    importance = importance or {feature.name: 1.0 for feature in encoder.features}
    if not encoder.by_months and len(np.unique(months_of(snapshot.statements))) > 1:
        raise InputError(
            f"This model learned flows as they were reported, whatever their `{MONTHS}`, and the "
            "statements cover periods of different lengths. Train a new model."
        )
    snapshot = encoder.with_flags_as_numbers(snapshot)
    sources, losses = sources_of(encoder), list(_lost_types(encoder, snapshot, importance))
    for table in dict.fromkeys(source.table for source in sources):
        own = [source for source in sources if source.table == table]
        losses += _Table(encoder, snapshot, table, types, own, baseline).losses(importance)
    losses.sort(key=lambda loss: -loss.weight)
    if sum(loss.weight for loss in losses if loss.rows >= FEW_ROWS) >= MATTERS:
        raise InputError(_refusal(losses))
    return [
        f"{loss}. "
        + ("The model makes little use of it." if loss.weight < MATTERS else "Check their PDs.")
        for loss in losses
    ]


def _refusal(losses: list[Loss]) -> str:
    maps = " ".join(f"--map {loss.name}={loss.new_name}" for loss in losses if loss.new_name)
    excluded = " ".join(f"--exclude {loss.name}" for loss in losses if loss.remains)
    renaming = f", with `{maps}` if they were renamed (after each `=`, the file's whole header)"
    return (
        "The data has lost what the model relies on, so its PDs would be wrong: "
        f"{'; '.join(map(str, losses))}. Load the data again as the model learned it"
        f"{maps and renaming}. "
        f"Or train a new model{excluded and f' with `{excluded}`'}."
    )


def _lost_types(
    encoder: Encoder, snapshot: Snapshot, importance: Mapping[str, float]
) -> Iterator[Loss]:
    """A part of the portfolio, or its past, may well have no relation or event of some type."""

    def weight(*parts: str) -> float:
        return sum(share for name, share in importance.items() if any(p in name for p in parts))

    if snapshot.focus is not None or snapshot.moment is not None:
        return
    relations, events = snapshot.relations, snapshot.events
    overall = ("network.",) if relations.empty else ()
    for kind in encoder.relations.types:
        measures = relations.loc[relations["type"] == kind.name, kind.measure]
        if measures.empty and kind.name != OTHER:
            yield Loss(kind.name, "relations are gone", weight(f".{kind.name}.", *overall))
        elif kind.typical and measures.isna().all():
            what = f"is gone from the {kind.name} relations"
            yield Loss(kind.measure, what, weight(f"amount.{kind.name}.", "network.tir"))
    for name in sorted(set(encoder.events.types).difference(events["type"].unique())):
        yield Loss(
            name, "events are gone", weight("events." if events.empty else f"events.{name}.")
        )


class _Table:
    """The rows of one table that today's scores are made from, and the columns that are read."""

    def __init__(
        self,
        encoder: Encoder,
        snapshot: Snapshot,
        name: str,
        types: Sequence[str],
        sources: list[Source],
        baseline: Baseline,
    ) -> None:
        self._name, self._sources, self._seen = name, sources, baseline.features
        self._whole, self._kinds = getattr(snapshot, name), snapshot.kinds[name]
        self._values = {**encoder.categories.values, "events": encoder.events.details}[name]
        read = [source.column for source in sources]
        self._new = [column for column in snapshot.features(name) if column not in read]
        rows = current_rows(snapshot, name, types)
        # A row that has only a sector has lost nothing: it is a counterparty, or unrated.
        given = rows[list(snapshot.features(name))].notna().any(axis=1)
        self._rows = rows[given] if given.any() else rows
        # Statements arrive in batches, and one batch can lack what the others have.
        self._batch = np.zeros(len(self._rows), np.int64)
        if name == "statements":
            self._batch = self._rows["date"].dt.to_period("Q").factorize()[0]

    def losses(self, importance: Mapping[str, float]) -> Iterator[Loss]:
        found = {source: self._fault(source) for source in self._sources}
        likeness = {
            (source, column): self._likeness(source, column, certain=fault is not None)
            for source, fault in found.items()
            for column in self._new
        }
        renamed: dict[Source, str] = {}
        for source, column in sorted(likeness, key=lambda pair: -likeness[pair]):
            if likeness[source, column] and column not in renamed.values():
                renamed.setdefault(source, column)
        for source, fault in found.items():
            if not fault and source in renamed:
                fault = self._blank(self._rows[renamed[source]].notna() & ~self._usable(source))
            if fault:
                weight = sum(importance.get(name, 0) for name in source.features)
                new_name = _shown(renamed.get(source, ""))
                remains = fault[0].startswith("is blank")
                yield Loss(_shown(source.column), fault[0], weight, fault[1], new_name, remains)

    def _fault(self, source: Source) -> tuple[str, float] | None:
        """What happened to the column, and in what share of the rows."""
        if source.column not in self._whole or self._whole[source.column].isna().all():
            return "is gone", 1
        kind = self._kind(source.column)
        if kind is not source.kind and source.kind is not Kind.CATEGORY:
            return f"now holds {_KINDS[kind]}, not {_KINDS[source.kind]}", 1
        size, usual = np.bincount(self._batch), self._filled(source)
        count = np.bincount(self._batch, self._usable(source))
        by_chance = binom.cdf(count, size, min(usual, 0.9)) > 0.005
        emptied = pd.Series(
            ((count < EMPTIED * usual * size) & ~by_chance)[self._batch], self._rows.index
        )
        if not emptied.any():
            return None
        if self._rows.loc[emptied, source.column].notna().mean() > 0.5:
            return "has other values than the model learned", emptied.mean()
        return self._blank(emptied)

    def _blank(self, rows: pd.Series) -> tuple[str, float]:
        return f"is blank in {rows.sum():,} of the {len(rows):,} current rows", rows.mean()

    def _kind(self, column: str) -> Kind:
        return Kind.DATE if self._kinds[column] is Kind.TIMESTAMP else self._kinds[column]

    def _usable(self, source: Source, column: str | None = None) -> pd.Series:
        """Which rows of the source's column, or of another in its place, the model can read."""
        cells = self._rows.get(column or source.column, pd.Series(np.nan, self._rows.index))
        if source.kind is Kind.CATEGORY:
            return pd.Series(codes_of(cells, self._values.get(source.column, [])) >= 0, cells.index)
        return cells.notna()

    def _filled(self, source: Source) -> float:
        """The share of training rows that had a usable value, or 0 where that was not kept."""
        if self._name == "events" or source.kind is Kind.TEXT:
            return 0
        if source.kind is Kind.CATEGORY:
            return sum(_share_of_ones(self._seen[name]) for name in source.features)
        counts = self._seen[source.features[0]].counts
        return 1 - counts[-1] / sum(counts)

    def _likeness(self, source: Source, column: str, certain: bool) -> float:
        """How much a new column looks like the source, by name and by values. 0 if it does not.

        Unless the source is `certain` to be lost, the two must never be filled in the same row.
        """
        given = self._rows[column].notna()
        standing_in = given & ~self._usable(source)
        if not standing_in.any() or not (certain or standing_in.equals(given)):
            return 0
        by_name = SequenceMatcher(None, _shown(source.column), _shown(column)).ratio()
        by_values, seen = 0.0, self._seen.get(f"{source.table}.{source.column}")
        if source.kind is Kind.CATEGORY:
            by_values = self._usable(source, column)[standing_in].mean()
        elif self._kind(column) is not source.kind:
            return 0
        elif seen and source.kind is Kind.NUMBER:
            reported = Histogram(edges=seen.edges, counts=[*seen.counts[:-1], 0])
            by_values = np.exp(-reported.psi(self._rows.loc[standing_in, column]))
        likely = by_name >= ALIKE_NAMES or by_values >= np.exp(-DRIFTED)
        return by_name + by_values if likely else 0


def current_rows(snapshot: Snapshot, table: str, types: Sequence[str]) -> pd.DataFrame:
    """The rows of the scored types. Of statements, each firm's newest, if of the last year."""
    rows, entities = getattr(snapshot, table), snapshot.entities
    if table == "statements":
        rows = latest_statements(snapshot).reset_index()
        rows = rows[rows["date"] > rows["date"].max() - pd.DateOffset(years=1)]
    if not types:
        return rows
    scored = np.any([has_type(entities, name) for name in types], axis=0)
    return rows[scored[snapshot.positions(rows["id"])]]


def _share_of_ones(indicator: Histogram) -> float:
    zeros = indicator.counts[int(np.searchsorted(indicator.edges, 0))]
    return 1 - (zeros + indicator.counts[-1]) / sum(indicator.counts)


def _shown(column: str) -> str:
    """The columns of transactions are read as an entity's, under the name of their table."""
    return column.removeprefix("transactions.")
