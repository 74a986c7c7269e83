"""A portfolio, indexed for one model, so that work on any one firm costs only its surroundings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from knockon.gnn.temporal.edges import METHOD
from knockon.gnn.temporal.peers import PeerIndex
from knockon.modelling.exclusions import as_compared, visible
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.scorer import Scorer
from knockon.modelling.study import Study
from knockon.modelling.tasks.transaction_encoder import TransactionEncoder
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.features import keys
from knockon.tabular.features.index import FactIndex
from knockon.tabular.features.surroundings import Tallies

Arrays = Mapping[str, Any]
Derived = Callable[[str, Callable[[], Arrays]], Arrays]
"""Gives the arrays that were kept for a snapshot under some name, or else builds them."""


def _built(name: str, build: Callable[[], Arrays]) -> Arrays:
    return build()


@dataclass(frozen=True, eq=False)
class Book:
    snapshot: Snapshot
    """As the model sees it."""
    index: FactIndex
    tallies: Tallies
    peers: PeerIndex | None
    study: Study
    view: str
    """All that these depend on, beside the portfolio's facts."""

    @classmethod
    def of(
        cls, scorer: Scorer, snapshot: Snapshot, host: Host = IN_PROCESS, derived: Derived = _built
    ) -> Self:
        encoder, study = scorer.encoder, scorer.study
        if isinstance(encoder, TransactionEncoder):
            encoder = encoder.firm or encoder
        layout = (encoder.relations, encoder.by_months)
        view = repr((layout, study.at(0), snapshot.focus is None))
        seen = visible(snapshot, study)
        flagged = encoder.with_flags_as_numbers(seen)
        arrays = derived(f"index {view}", lambda: FactIndex.of(flagged, *layout).arrays())
        index = FactIndex.of_arrays(arrays, flagged, *layout)

        def peers() -> Arrays:
            edges = scorer.task.similarity_edges(snapshot, study, host)
            return vars(PeerIndex.of(index, edges, study.horizon_months))

        has_peers = study.peers != "never"
        similar = PeerIndex(**derived(f"peers {METHOD} {view}", peers)) if has_peers else None
        return cls(seen, index, Tallies(index.links), similar, study, view)

    def for_newcomer(self, firm: Snapshot, derived: Derived = _built) -> Self:
        """With the peers of a firm that it lacks, which is `alone` and as the model sees it."""
        if not self.peers:
            return self
        from knockon.gnn.temporal.newcomers import peers_of, yardstick_of

        study, table = self.study, self.study.compared
        yardstick = derived(
            f"yardstick {self.view}", lambda: yardstick_of(as_compared(self.snapshot, study), table)
        )
        found, figures = peers_of(as_compared(firm, study), yardstick, table, study.nearest_peers)
        reports = keys.pack(np.array(len(self.snapshot.entities)), keys.day_of(found))
        return replace(self, peers=self.peers.between(self.index, reports, found, figures))


def alone(snapshot: Snapshot, firm: str) -> Snapshot:
    """The firm's own entity, statements and events."""
    frames = {table: rows[:0] for table, rows in snapshot.frames()}
    for table in ("entities", "statements", "events"):
        rows = getattr(snapshot, table)
        frames[table] = rows[rows["id"] == firm].reset_index(drop=True)
    return replace(snapshot, focus=None, **frames)
