"""Which counterparties and relations matter to a score: each is removed, and the firm rescored."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from knockon.modelling.explain.case import Case, day_of, text_of
from knockon.modelling.explain.reasons.neighbours import FAILURES
from knockon.modelling.explain.reasons.wording import parties
from knockon.portfolio.errors import InputError
from knockon.portfolio.exposure import debts
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import DEFAULT, default_spells, standing
from knockon.portfolio.timeline.asof import in_force
from knockon.tabular.aggregates import WEIGHT_RANGE

MOST_CHECKS, FEWEST_CHECKS = 20, 3
WORK = 400_000
"""The states and edges that all removals of counterparties may go through."""
LEAST_CHANGE = 0.02
"""A removal matters if it moves the PD by this share of itself."""


class CounterpartySearch:
    """The counterparties that the model hears from at the case's moment."""

    def __init__(self, case: Case) -> None:
        self._case = case
        own = case.ties
        outgoing = own["source"] == case.firm
        self._ties = own.assign(
            party=own["target"].where(outgoing, own["source"]),
            channel=own["type"] + np.where(outgoing, ".out", ".in"),
        )
        self.suspects = _suspects(case)
        current = in_force(self._ties, None if pd.isna(case.moment) else case.moment)
        seen = ~current["type"].isin(case.scorer.saved.study.exclude)
        self._current = current[seen & current["party"].isin(self.suspects)]

    @property
    def affordable(self) -> int:
        """How many removals to try. The larger the neighbourhood, the more each one costs."""
        size = len(self._case.panel.entity) + len(self._case.panel.edges.source)
        return int(np.clip(WORK // size, FEWEST_CHECKS, MOST_CHECKS))

    def without(self, ids: Sequence[str]) -> Case:
        """The case without any relation, past or present, between the firm and these parties."""
        if strangers := sorted(set(ids) - set(self._ties["party"])):
            raise InputError(f"{self._case.firm!r} has no relation with {strangers[0]!r}.")
        return self._case.without(self._ties["party"].isin(ids).to_numpy())

    def checked(self) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """The counterparties that were checked and matter, from the one that adds most risk, and
        the same for each kind of relation as a whole, such as all of the firm's customers.
        """
        suspects = self.suspects[: self.affordable]
        counts = self._current.groupby("channel")["party"].nunique().nlargest(self.affordable)
        removals = [("party", each) for each in suspects]
        removals += [("channel", each) for each in counts.index]
        pds = self._case.pds_without(
            (self._ties[column] == value).to_numpy() for column, value in removals
        )
        counterparties = [
            self._described(party) | effect
            for party, effect in self._mattering(suspects, pds[: len(suspects)])
        ]
        relations = [
            {"relation": parties(channel)[1], "counterparties": int(counts[channel])} | effect
            for channel, effect in self._mattering(counts.index, pds[len(suspects) :])
        ]
        return counterparties, relations

    def cut(self) -> bool:
        return max(len(self.suspects), self._current["channel"].nunique()) > self.affordable

    def _mattering(
        self, removed: Iterable[str], pds: Sequence[float]
    ) -> list[tuple[str, dict[str, float]]]:
        actual = self._case.probability
        return [
            (name, {"pd_without": without, "adds": actual - without})
            for name, without in sorted(zip(removed, pds, strict=True), key=lambda each: each[1])
            if abs(actual - without) >= LEAST_CHANGE * actual
        ]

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
    standings = standing(snapshot).set_axis(snapshot.entities["id"])
    has_failed = any(standings.get(party["id"]) == DEFAULT for party in parties)
    since = in_default(snapshot) if has_failed else pd.Series()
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
    by_id = suspicion.groupby(case.ids(states)).sum()
    ranked = by_id.sort_values(ascending=False, kind="stable").index
    return ranked.drop(case.firm, errors="ignore").tolist()
