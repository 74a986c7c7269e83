"""One firm at one moment, which the real model scores again under any change."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.modelling.catalogue import spec_of
from knockon.modelling.exclusions import visible
from knockon.modelling.explain.book import Book, alone
from knockon.modelling.explain.reasons import Reason
from knockon.modelling.explain.stacking import stacks
from knockon.modelling.misread import with_financial
from knockon.modelling.scorer import Scorer
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.features import Encoder, keys
from knockon.tabular.features.surroundings import OwnFacts, Subject, Surroundings
from knockon.tabular.panel import HOPS, Group, Panel

ROUNDING = 1e-5
"""In log-odds. A row may score so much otherwise for being scored beside others."""


@dataclass(frozen=True, eq=False)
class Case:
    scorer: Scorer
    snapshot: Snapshot
    """With a `book`, it need hold no more than the firm, its relations and their other parties."""
    firm: str
    moment: pd.Timestamp  # NaT in undated data
    rescoring: Callable[[], None] = lambda: None
    """Called before each run of the model, so that a job can report, or be cancelled."""
    book: Book | None = None
    """All other firms. By default, those of the snapshot."""
    _actual: "Case | None" = field(default=None, kw_only=True)
    _dropped: NDArray[np.bool_] | None = field(default=None, kw_only=True)

    @cached_property
    def panel(self) -> Panel:
        panel = self._panel(self._dropped)
        if self.scorer.domain.misreads:
            alone = replace(panel, entity=np.zeros_like(panel.entity))
            panel = replace(panel, financial=with_financial(alone, self._alone).financial)
        return panel

    @cached_property
    def rating(self) -> tuple[NDArray[np.float64], pd.DataFrame]:
        """What `Scorer.rate` gives."""
        self.rescoring()
        return self.scorer.rate(self.panel)

    @cached_property
    def log_odds(self) -> NDArray[np.float64]:
        """Even of a firm that is unrated."""
        log_odds = self.rating[0]
        return self.scorer.log_odds(self.panel) if np.isnan(log_odds[0]) else log_odds

    @property
    def probability(self) -> float:
        return float(self.scorer.saved.rating.pds(self.log_odds)[0])

    @cached_property
    def entity(self) -> pd.Series:
        entities = self.snapshot.entities
        return entities[entities["id"] == self.firm].iloc[0]

    @cached_property
    def ties(self) -> pd.DataFrame:
        """The firm's relations of all times."""
        relations = self.snapshot.relations
        return relations[(relations["source"] == self.firm) | (relations["target"] == self.firm)]

    @property
    def incoming(self) -> NDArray[np.int64]:
        """The rows of the panel's edges that run into the firm."""
        return np.flatnonzero(self.panel.edges.target == self.panel.rows[0])

    def ids(self, states: NDArray[np.int64]) -> np.ndarray:
        """Of some of the panel's states, which are not the firm's."""
        entities = self._origin._book.index.snapshot.entities
        return entities["id"].take(self.panel.entity[states]).to_numpy()

    def changed(self, **tables: pd.DataFrame) -> Self:
        """The case with other values in the firm's row of `entities`, or in its `statements`."""
        return replace(self, snapshot=replace(self.snapshot, **tables), _actual=self._origin)

    def without(self, ties: NDArray[np.bool_]) -> Self:
        """The case as if the marked `ties` had never been."""
        return replace(self, _dropped=ties, _actual=self._origin) if ties.any() else self

    def pds_without(self, each: Iterable[NDArray[np.bool_]]) -> list[float]:
        """The PD of `without` for each of these marks."""
        return self._pds(map(self._panel, each))

    def reasons(self) -> list[Reason]:
        return next(
            self.scorer.reasons.in_detail(self.panel, self.log_odds, [self.entity["industry"]])
        )

    def checked(self, reasons: Sequence[Reason]) -> tuple[list[dict[str, Any]], dict[str, float]]:
        """Each reason with the PD if the firm were like its peers in that respect alone, and the
        split of the PD into own and network risk.

        A reason has no such PD where it is that the firm lacks some kind of neighbour.
        """
        changes = [self._change_of(reason) for reason in reasons] + [self._ordinary_network()]
        pds = iter(self._pds(self._as_peers(*change) for change in changes if change))
        *instead, own = (change and next(pds) for change in changes)
        own = self.probability if own is None else own
        checked = [
            {
                "text": reason.text,
                "feature": reason.feature,
                "pd_as_peers": as_peers,
                "confirmed": None if as_peers is None else as_peers < self.probability,
            }
            for reason, as_peers in zip(reasons, instead, strict=True)
        ]
        return checked, {"own": own, "network": self.probability - own}

    def precedents(self) -> list[dict[str, Any]]:
        """The nearest labelled cases, from any member of the model that reasons from cases."""
        return [
            {"id": text_of(case.id), "date": day_of(case.date)}
            | {"failed": bool(case.label), "distance": float(case.distance)}
            for name, member in self.scorer.members.items()
            if spec_of(self.scorer.saved.members[name].model).precedents
            for case in member.precedents(self.panel).itertuples()
        ]

    def _change_of(self, reason: Reason) -> tuple[list[int], NDArray[np.int32]] | None:
        panel, edges = self.panel, self.panel.edges
        channels = [panel.relations.index(channel) for channel in reason.channels]
        sources = edges.source[self.incoming[np.isin(edges.relation[self.incoming], channels)]]
        return (reason.columns, panel.entity[sources]) if reason.columns or channels else None

    def _ordinary_network(self) -> tuple[list[int], NDArray[np.int32]] | None:
        """Own risk is the PD among ordinary firms, with as many relations as the peers have.

        Firms that merely resemble this one stay as they are: they say more of it, not of its ties.
        """
        panel = self.panel
        related = panel.entity == panel.entity[panel.rows[0]]
        for _ in range(HOPS):
            related[panel.edges.source[related[panel.edges.target]]] = True
        return (panel.columns(Group.NETWORK), panel.entity[related]) if panel.relations else None

    def _as_peers(self, columns: list[int], entities: NDArray[np.int32]) -> Panel:
        """With the peers' values in these columns, and ordinary firms as these entities."""
        panel = self.panel
        others = np.isin(panel.entity, entities) & (panel.entity != panel.entity[panel.rows[0]])
        return self.scorer.reasons.as_peers(
            panel, columns, np.flatnonzero(others), self.entity["industry"]
        )

    def _pds(self, panels: Iterable[Panel]) -> list[float]:
        """Of some variants of the panel, from as few runs of the model as memory allows."""
        scored = [np.empty(0)]
        for stack in stacks(self.panel, panels):
            self.rescoring()
            scored.append(self.scorer.log_odds(stack))
        log_odds = np.concatenate(scored)
        pds = self.scorer.saved.rating.pds(log_odds)
        return np.where(abs(log_odds - self.log_odds) < ROUNDING, self.probability, pds).tolist()

    def _panel(self, dropped: NDArray[np.bool_] | None) -> Panel:
        origin = self._origin
        surroundings, peers = origin._surroundings, origin._book.peers
        facts = origin._facts if self.snapshot is origin.snapshot else self._facts
        kept = origin._is_seen if dropped is None else ~dropped
        listeners = surroundings.history[0 if self.scorer.reach.history else -1 :]
        others = peers.heard_by(listeners) if peers else listeners[:0]
        panel = surroundings.panel(facts, kept[origin._is_seen], others)
        if peers:
            panel = peers.joined(panel, listeners)
        if origin._lot is None:
            return panel
        return replace(panel, lots=np.resize(origin._lot, len(panel.entity)))

    @property
    def _origin(self) -> "Case":
        """The case of which this one is a counterfactual, or itself."""
        return self._actual or self

    @cached_property
    def _book(self) -> Book:
        return self.book or Book.of(self.scorer, self.snapshot)

    @cached_property
    def _row(self) -> pd.DataFrame:
        return pd.DataFrame({"id": [self.firm], "moment": pd.to_datetime([self.moment])})

    @cached_property
    def _lot(self) -> NDArray[np.int8] | None:
        return self.scorer.lots_of(self._row)

    @cached_property
    def _encoder(self) -> Encoder:
        return self.scorer.encoder_for(self.snapshot, self._row)

    @cached_property
    def _is_seen(self) -> NDArray[np.bool_]:
        return ~self.ties["type"].isin(self.scorer.saved.study.exclude).to_numpy()

    @cached_property
    def _alone(self) -> Snapshot:
        return alone(self.snapshot, self.firm)

    @cached_property
    def _facts(self) -> OwnFacts:
        origin, seen = self._origin, visible(self._alone, self.scorer.saved.study)
        encoder, whole = origin._encoder, origin._book.index.snapshot
        return OwnFacts(encoder, encoder.with_flags_as_numbers(seen, whole))

    @cached_property
    def _surroundings(self) -> Surroundings:
        (day,) = keys.days(self._row["moment"], keys.UNDATED)
        subject = Subject(self.firm, day, self._facts, self.ties[self._is_seen])
        book = self._book
        return Surroundings(self._encoder, book.index, book.tallies, subject, self.scorer.reaches)


def text_of(value: Any) -> str | None:
    return None if pd.isna(value) else str(value)


def day_of(moment: Any) -> str | None:
    return None if pd.isna(moment) else moment.date().isoformat()
