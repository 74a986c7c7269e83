"""One firm at one moment, which the real model scores again under any change."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.modelling.catalogue import spec_of
from knockon.modelling.explain.reasons import Reason
from knockon.modelling.scorer import Scorer
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.panel import HOPS, Group, Panel


@dataclass(frozen=True, eq=False)
class Case:
    scorer: Scorer
    snapshot: Snapshot
    firm: str
    moment: pd.Timestamp  # NaT in undated data
    rescoring: Callable[[], None] = lambda: None
    """Called before each run of the model, so that a job can report, or be cancelled."""

    @cached_property
    def panel(self) -> Panel:
        row = pd.DataFrame({"id": [self.firm], "moment": pd.to_datetime([self.moment])})
        return self.scorer.panel(self.snapshot, row)

    @cached_property
    def log_odds(self) -> NDArray[np.float64]:
        return self._scored(self.panel)

    @property
    def probability(self) -> float:
        return float(self.scorer.saved.rating.pds(self.log_odds)[0])

    @cached_property
    def entity(self) -> pd.Series:
        entities = self.snapshot.entities
        return entities[entities["id"] == self.firm].iloc[0]

    @property
    def incoming(self) -> NDArray[np.int64]:
        """The rows of the panel's edges that run into the firm."""
        return np.flatnonzero(self.panel.edges.target == self.panel.rows[0])

    def changed(self, **tables: pd.DataFrame) -> Self:
        return replace(self, snapshot=replace(self.snapshot, **tables))

    def without(self, relations: pd.Series) -> Self:
        """The case as if the marked relations had never been."""
        return self.changed(relations=self.snapshot.relations[~relations].reset_index(drop=True))

    def as_peers(self, columns: list[int], entities: NDArray[np.int32]) -> float:
        """The PD with the peers' values in these columns, and ordinary firms as these entities."""
        panel = self.panel
        others = np.isin(panel.entity, entities) & (panel.entity != panel.entity[panel.rows[0]])
        changed = self.scorer.reasons.as_peers(
            panel, columns, np.flatnonzero(others), self.entity["industry"]
        )
        return float(self.scorer.saved.rating.pds(self._scored(changed))[0])

    def reasons(self) -> list[Reason]:
        return next(
            self.scorer.reasons.in_detail(self.panel, self.log_odds, [self.entity["industry"]])
        )

    def checked(self, reason: Reason) -> dict[str, Any]:
        """A reason, and the PD if the firm were like its peers in that respect alone.

        There is none where the reason is that the firm lacks some kind of neighbour.
        """
        panel, edges = self.panel, self.panel.edges
        channels = [panel.relations.index(channel) for channel in reason.channels]
        sources = edges.source[self.incoming[np.isin(edges.relation[self.incoming], channels)]]
        neighbours = panel.entity[sources]
        instead = self.as_peers(reason.columns, neighbours) if reason.columns or channels else None
        return {
            "text": reason.text,
            "feature": reason.feature,
            "pd_as_peers": instead,
            "confirmed": None if instead is None else instead < self.probability,
        }

    def split(self) -> dict[str, float]:
        """Own risk is the PD among ordinary firms, with as many relations as the peers have.

        Firms that merely resemble this one stay as they are: they say more of it, not of its ties.
        """
        panel, own = self.panel, self.probability
        if panel.relations:
            related = panel.entity == panel.entity[panel.rows[0]]
            for _ in range(HOPS):
                related[panel.edges.source[related[panel.edges.target]]] = True
            own = self.as_peers(panel.columns(Group.NETWORK), panel.entity[related])
        return {"own": own, "network": self.probability - own}

    def precedents(self) -> list[dict[str, Any]]:
        """The nearest labelled cases, from any member of the model that reasons from cases."""
        return [
            {"id": text_of(case.id), "date": day_of(case.date)}
            | {"failed": bool(case.label), "distance": float(case.distance)}
            for name, member in self.scorer.members.items()
            if spec_of(self.scorer.saved.members[name].model).precedents
            for case in member.precedents(self.panel).itertuples()
        ]

    def _scored(self, panel: Panel) -> NDArray[np.float64]:
        self.rescoring()
        return self.scorer.log_odds(panel)


def text_of(value: Any) -> str | None:
    return None if pd.isna(value) else str(value)


def day_of(moment: Any) -> str | None:
    return None if pd.isna(moment) else moment.date().isoformat()
