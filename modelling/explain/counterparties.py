"""Which counterparties and relations matter to a score: each is removed, and the firm rescored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from knockon.modelling.explain.case import Case, day_of, text_of
from knockon.modelling.explain.reasons.neighbours import FAILURES
from knockon.modelling.explain.reasons.wording import parties
from knockon.portfolio.errors import InputError
from knockon.portfolio.exposure import debts
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import default_spells, standing
from knockon.portfolio.timeline.asof import in_force
from knockon.tabular.aggregates import WEIGHT_RANGE

MOST_CHECKS, FEWEST_CHECKS = 20, 3
WORK = 5_000_000
"""The states, edges and relations that all removals of counterparties may go through."""
LEAST_CHANGE = 0.02
"""A removal matters if it moves the PD by this share of itself."""


class CounterpartySearch:
    """The counterparties that the model hears from at the case's moment."""

    def __init__(self, case: Case) -> None:
        self._case = case
        relations = case.snapshot.relations
        outgoing = relations["source"] == case.firm
        own = relations[outgoing | (relations["target"] == case.firm)]
        self._ties = own.assign(
            party=own["target"].where(outgoing, own["source"]),
            channel=own["type"] + np.where(outgoing[own.index], ".out", ".in"),
        )
        self.suspects = _suspects(case)
        current = in_force(self._ties, None if pd.isna(case.moment) else case.moment)
        seen = ~current["type"].isin(case.scorer.saved.study.exclude)
        self._current = current[seen & current["party"].isin(self.suspects)]

    @property
    def affordable(self) -> int:
        """How many removals to try. The larger the neighbourhood, the more each one costs."""
        panel, snapshot = self._case.panel, self._case.snapshot
        size = sum(map(len, (panel.entity, panel.edges.source, snapshot.relations)))
        return int(np.clip(WORK // size, FEWEST_CHECKS, MOST_CHECKS))

    def without(self, ids: Sequence[str]) -> Case:
        """The case without any relation, past or present, between the firm and these parties."""
        if strangers := sorted(set(ids) - set(self._ties["party"])):
            raise InputError(f"{self._case.firm!r} has no relation with {strangers[0]!r}.")
        return self._without(self._ties["party"].isin(ids))

    def counterparties(self) -> list[dict[str, Any]]:
        """Those that were checked and matter, from the one that adds most risk."""
        checked = [
            self._described(party) | self._effect(self.without([party]))
            for party in self.suspects[: self.affordable]
        ]
        return with_positions(self._mattering(checked), self._case.snapshot, self._case.firm)

    def relations(self) -> list[dict[str, Any]]:
        """The same for each kind of relation as a whole, such as all of the firm's customers."""
        counts = self._current.groupby("channel")["party"].nunique()
        checked = [
            {"relation": parties(channel)[1], "counterparties": int(count)}
            | self._effect(self._without(self._ties["channel"] == channel))
            for channel, count in counts.nlargest(self.affordable).items()
        ]
        return self._mattering(checked)

    def cut(self) -> bool:
        return max(len(self.suspects), self._current["channel"].nunique()) > self.affordable

    def _without(self, ties: pd.Series) -> Case:
        return self._case.without(
            ties.reindex(self._case.snapshot.relations.index, fill_value=False)
        )

    def _effect(self, reduced: Case) -> dict[str, float]:
        without = reduced.probability
        return {"pd_without": without, "adds": self._case.probability - without}

    def _mattering(self, checked: list[dict[str, Any]]) -> list[dict[str, Any]]:
        least = LEAST_CHANGE * self._case.probability
        return sorted((c for c in checked if abs(c["adds"]) >= least), key=lambda c: -c["adds"])

    def _described(self, party: str) -> dict[str, Any]:
        entities = self._case.snapshot.entities
        ties = self._current[self._current["party"] == party]
        return {
            "id": party,
            "name": text_of(entities.loc[entities["id"] == party, "name"].iloc[0]),
            "roles": [parties(channel)[0] for channel in sorted(ties["channel"].unique())],
            "amount": float(ties["amount"].sum()) if ties["amount"].notna().any() else None,
        }


def with_positions(
    parties: list[dict[str, Any]], snapshot: Snapshot, firm: str
) -> list[dict[str, Any]]:
    """Each with its `standing`, the day that it `defaulted`, and the firm's `exposure` to it."""
    if not parties:
        return []
    standings, since = standing(snapshot).set_axis(snapshot.entities["id"]), in_default(snapshot)
    claims = debts(snapshot)
    owed = claims[claims["creditor"] == firm].groupby("debtor")["amount"].sum(min_count=1).dropna()
    return [
        party
        | {
            "standing": standings.get(party["id"]),
            "defaulted": day_of(since.get(party["id"])),
            "exposure": float(owed[party["id"]]) if party["id"] in owed else None,
        }
        for party in parties
    ]


def in_default(snapshot: Snapshot) -> pd.Series:
    """By id, the day by which each firm that is in default had failed."""
    spells = default_spells(snapshot.recorded or snapshot)
    return spells[spells["end"].isna()].groupby("id")["start"].min()


def _suspects(case: Case) -> list[str]:
    """All counterparties, from the likeliest to matter: a large share of a channel, and weak."""
    panel, rows = case.panel, case.incoming
    if not len(rows):
        return []
    states = panel.edges.source[rows].astype(np.int64)
    weight = pd.Series(np.nan_to_num(panel.edges.amount[rows], nan=1).clip(*WEIGHT_RANGE))
    share = weight / weight.groupby(panel.edges.relation[rows]).transform("sum")
    failed = [feature.name for feature in panel.features].index(FAILURES["failed"])
    weakness = np.nan_to_num(case.scorer.reasons.own_risk(panel, states), nan=0.5)
    suspicion = share * (0.1 + weakness + 10 * panel.values[states, failed])
    by_id = suspicion.groupby(case.snapshot.entities["id"].to_numpy()[panel.entity[states]]).sum()
    ranked = by_id.sort_values(ascending=False, kind="stable").index
    return ranked.drop(case.firm, errors="ignore").tolist()
