"""Up to four reasons for every score, whatever the model.

A surrogate learns the model's log-odds from a firm's features and its neighbours' condition, and
shares each score out among them. The shares are added up by topic. Each topic that raises the risk
is told by one of its features: the one that raises it most, among those whose value also goes with
more risk than the peers' value does, and for which there are `Grounds`. Everything is fixed at
`fit`, so that a row's reasons depend on nothing but what its score depends on.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import isnan
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from knockon.modelling.explain.reasons.evidence import Evidence
from knockon.modelling.explain.reasons.grounds import Grounds, form_of
from knockon.modelling.explain.reasons.neighbours import (
    OWN,
    NeighbourRisk,
    channel_of,
    neighbour_names,
)
from knockon.modelling.explain.reasons.norms import Gradient, PeerNorms, trend
from knockon.modelling.explain.reasons.phrasebook import wordings
from knockon.modelling.explain.reasons.surrogate import OwnShares, Shares, Surrogate
from knockon.tabular.contract import Files
from knockon.tabular.panel import Floats, Panel, States
from knockon.tabular.sampling import evenly_spaced
from knockon.tabular.spool import spooled_text

FILE = "reasons.json"
MOST_REASONS = 4
REASON_COLUMNS = [f"reason_{rank + 1}" for rank in range(MOST_REASONS)]
MOST_CHANGES = 2
LEAST_EFFECT = 0.05
"""In log-odds: a topic must raise the odds by about 5%."""
LEAST_DIFFERENCE = 0.1
"""A value within this share of the peers' value is not worth quoting against it."""
LEAST_MOVEMENT = 0.25
"""Nor is a change that lies within this share of its interquartile range from theirs."""
MOST_ROWS = 20_000
TREES = 150
HELD_OUT = 10
"""One firm in so many is kept from the surrogate, to measure its agreement with the model."""
SAME_THING = 0.85
"""Topics are merged if their leading features have this rank correlation."""
MOST_CORRELATED_ROWS = 2000
GAPS = "missing data"
BATCH_ROWS = 20_000


@dataclass(frozen=True)
class Reason:
    text: str
    topic: str
    feature: str
    effect: float
    """The topic's share of the log-odds, by the surrogate."""
    columns: list[int]
    """The panel's columns that belong to the topic."""
    channels: list[str]
    """The channels whose neighbours belong to it."""


class _Saved(BaseModel, ser_json_inf_nan="constants"):
    names: list[str]
    topics: list[str]
    peers: PeerNorms
    gradients: list[Gradient]
    trees: str
    agreement: float | None
    surroundings: NeighbourRisk
    evidence: Evidence | None = None
    """None if there were no labels, or 0.1.0 saved the model."""


class _Picks(NamedTuple):
    """[rows, ranks], the strongest topic first. A column of -1 is no reason."""

    columns: NDArray[np.int64]
    effects: Floats


class Reasons:
    def __init__(self, saved: _Saved, shares: Shares, peers: str = "peers") -> None:
        self._saved, self._shares = saved, shares
        self._wordings = [replace(wording, peers=peers) for wording in wordings(saved.names)]
        self._grounds = Grounds(saved.names, self._wordings, saved.evidence)
        spreads = [gradient.spread for gradient in saved.gradients] or 0
        self._slight = LEAST_MOVEMENT * np.where([w.movement for w in self._wordings], spreads, 0)
        self._indicators = np.array([wording.indicator for wording in self._wordings])
        self._typical = np.array(saved.peers.typical, dtype=np.float32)
        self._usual = np.where(self._indicators, self._typical.round(), self._typical)
        self._topics = np.array(saved.topics)
        position = {name: index for index, name in enumerate(saved.names)}
        self._companions = np.array([position.get(w.companion or "", -1) for w in self._wordings])
        self._codes = [
            (index, position[figure])
            for index, name in enumerate(saved.names)
            if "=" in name and (figure := name.partition("=")[0]) in position
        ]

    @classmethod
    def fit(
        cls,
        panel: Panel,
        log_odds: NDArray[np.float64],
        reference: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        outcome: str = "default",
        reads: Collection[int] | None = None,
    ) -> Self:
        """`reference` marks the rows to learn from, which are also everyone's peers.

        Only their `labels` are read, and `outcome` is the word for a label of 1. If the model
        `reads` only some of the panel's columns, no other is credited with its scores.
        """
        marked = np.asarray(reference, dtype=bool)
        states, first = np.unique(panel.rows[marked], return_index=True)
        chosen = np.sort(np.random.default_rng(0).permutation(len(states))[:MOST_ROWS])
        states, target = states[chosen], log_odds[marked][first[chosen]]

        firm = np.unique(panel.entity[states], return_inverse=True)[1]
        held = firm % HELD_OUT == HELD_OUT - 1
        surroundings = NeighbourRisk.fit(panel, states[~held], target[~held])
        values = surroundings.design(panel, states)(states)
        learned = values[~held]
        if reads is not None:
            learned[:, sorted({*range(len(panel.features))} - {*reads})] = 0
        surrogate = Surrogate.fit(learned, target[~held], TREES)
        names = [feature.name for feature in panel.features]
        names += neighbour_names(surroundings.channels)
        words, evidence = wordings(names), None
        if labels is not None:
            forms = [form_of(each) for each in words[: len(panel.features)]]
            failed = np.asarray(labels, dtype=float)[marked] == 1
            evidence = Evidence.fit(panel, panel.rows[marked], failed, forms, outcome)
        return cls(
            _Saved(
                names=names,
                topics=_merged([each.topic for each in words], values, surrogate),
                peers=PeerNorms.fit(values, names, np.array([each.indicator for each in words])),
                gradients=[Gradient.fit(column, target) for column in values.T],
                trees=surrogate.text,
                agreement=_explained(surrogate, values[held], target[held]),
                surroundings=surroundings,
                evidence=evidence,
            ),
            surrogate,
        )

    @classmethod
    def exact(
        cls,
        names: Sequence[str],
        typical: Mapping[str, float],
        terms: Callable[[Floats], np.ndarray],
    ) -> Self:
        """For a model that adds up `terms`, one for each of these features, and was fitted
        elsewhere, on firms with these `typical` values. Nothing is learned from the book.
        """
        usual = [typical.get(name, np.nan) for name in names]
        saved = _Saved(
            names=list(names),
            topics=[wording.topic for wording in wordings(names)],
            peers=PeerNorms(industries=[], typical=[usual], scarce=[False] * len(names)),
            gradients=[],
            trees="",
            agreement=1,
            surroundings=NeighbourRisk(),
        )
        return cls(saved, OwnShares(terms, np.array(usual, np.float32)), peers="typically")

    @property
    def agreement(self) -> float | None:
        """The share of the variance of the model's log-odds that the surrogate reproduces (R²),
        on firms that it did not learn from. None if there are too few to tell.
        """
        return self._saved.agreement

    @property
    def importance(self) -> dict[str, float]:
        """Each feature's share of the differences between the model's scores."""
        return dict(zip(self._saved.names, self._shares.importance().tolist(), strict=True))

    def directions(self, panel: Panel, states: States) -> dict[str, float]:
        """The `trend` of each feature's share of these states' scores."""
        states = evenly_spaced(states, MOST_CORRELATED_ROWS)
        values = self._saved.surroundings.design(panel, states)(states)
        pairs = zip(values.T, self._shares.effects(values)[0].T, strict=True)
        return dict(zip(self._saved.names, (trend(*pair) for pair in pairs), strict=True))

    def save(self) -> Files:
        return {FILE: self._saved.model_dump_json().encode()}

    @classmethod
    def load(cls, files: Files) -> Self:
        saved = _Saved.model_validate_json(files[FILE])
        return cls(saved, Surrogate(saved.trees))

    def of(self, panel: Panel, log_odds: NDArray[np.float64], peers: ArrayLike) -> pd.DataFrame:
        """`REASON_COLUMNS` for each of `panel.rows`; missing where nothing more raises the risk.

        `peers` is each row's industry. A row whose log-odds are NaN is unrated, and has none.
        """
        texts = (
            self._texts(values, groups, picks.columns)
            for values, groups, picks in self._batches(panel, log_odds, peers)
        )
        batches = chain([np.empty((0, MOST_REASONS), object)], texts)
        return spooled_text(
            pd.DataFrame(each, columns=REASON_COLUMNS, dtype="str") for each in batches
        )

    def in_detail(
        self, panel: Panel, log_odds: NDArray[np.float64], peers: ArrayLike
    ) -> Iterator[list[Reason]]:
        """The same reasons as `of`, row by row, with what it takes to check them."""
        for values, groups, picks in self._batches(panel, log_odds, peers):
            texts = self._texts(values, groups, picks.columns)
            for row, *ranked in zip(values, texts, *picks, strict=True):
                yield [self._reason(row, *pick) for pick in zip(*ranked, strict=True) if pick[0]]

    def own_risk(self, panel: Panel, states: States) -> NDArray[np.float64]:
        """The share of firms that look safer than each state, by own features alone.

        NaN for a type of entity that is not scored.
        """
        return self._saved.surroundings.risk(panel, states)

    def as_peers(
        self, panel: Panel, columns: list[int], neighbours: States, industry: str | None
    ) -> Panel:
        """A panel of one row, in which the firm has its peers' values in `columns`, and those of
        `neighbours` that are firms have an ordinary firm's own features.
        """
        ordinary = np.where(self._saved.peers.scarce, np.nan, self._usual)
        (group,), values = self._saved.peers.groups(pd.Series([industry])), panel.values.copy()
        values[panel.rows[0], columns] = ordinary[group, columns]
        firms = np.isin(panel.entity_type[neighbours], self._saved.surroundings.types)
        own = [
            column
            for column in panel.columns(*OWN)
            if not self._saved.names[column].startswith("entities.type=")
        ]
        values[neighbours[firms, None], own] = ordinary[0, own]
        return replace(panel, values=values)

    def changes(self, panel: Panel, before: ArrayLike, after: ArrayLike) -> list[str]:
        """For each pair of positions in `panel.rows`, what raised the risk most from one to the
        other. Empty where nothing did.
        """
        earlier, later = (panel.rows[np.array(rows, int, ndmin=1)] for rows in (before, after))
        if not len(later):
            return []
        design = self._saved.surroundings.design(panel, np.concatenate([earlier, later]))
        old, new = design(earlier), design(later)
        effects = self._shares.effects(new)[0] - self._shares.effects(old)[0]
        picks = self._pick(new, effects, old, self._risk(old))
        return [
            ". ".join(
                self._text(
                    column, *(float(row[column]) for row in (now, beside, then)), earlier=True
                )
                for column in columns.tolist()
                if column >= 0
            )
            for now, beside, then, columns in zip(
                new, self._beside(new), old, picks.columns[:, :MOST_CHANGES], strict=True
            )
        ]

    def _batches(
        self, panel: Panel, log_odds: NDArray[np.float64], peers: ArrayLike
    ) -> Iterator[tuple[Floats, NDArray[np.int64], _Picks]]:
        design = self._saved.surroundings.design(panel, panel.rows)
        groups, usual_risk = self._saved.peers.groups(pd.Series(peers)), self._risk(self._usual)
        for start in range(0, len(panel.rows), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            values = design(panel.rows[batch])
            effects, average = self._shares.effects(values)
            # What the surrogate misses of the real score is spread over its effects.
            missed = np.nan_to_num(log_odds[batch] - average - effects.sum(axis=1))
            sizes = np.abs(effects)
            effects += sizes * (missed / sizes.sum(axis=1).clip(1e-9)).clip(-1, 1)[:, None]
            effects[np.isnan(log_odds[batch])] = 0
            group = groups[batch]
            yield values, group, self._pick(values, effects, self._usual[group], usual_risk[group])

    def _risk(self, values: Floats) -> Floats:
        """The mean log-odds of firms with such a value, one column at a time."""
        if not self._saved.gradients:
            return self._shares.effects(values)[0]
        pairs = zip(self._saved.gradients, np.asfortranarray(values).T, strict=True)
        return np.array([gradient.at(column) for gradient, column in pairs], dtype=np.float32).T

    def _pick(self, values: Floats, effects: Floats, usual: Floats, usual_risk: Floats) -> _Picks:
        effects = self._credited_to_codes(values, effects)
        gaps, margin = np.isnan(values), np.maximum(LEAST_DIFFERENCE * np.abs(usual), self._slight)
        alike = np.abs(values - usual) <= margin
        riskier = (self._risk(values) > usual_risk) & ~alike & self._grounds.allow(values, usual)
        # A category can raise the risk by not being a safer one, and is still told by its own name.
        fit_to_tell = riskier & ((effects > 0) | (self._indicators & (values == 1)))
        merit = np.where(fit_to_tell, effects, -np.inf)
        given, given_merit = np.where(gaps, 0, effects), np.where(gaps, -np.inf, merit)
        topics = [
            (np.flatnonzero(self._topics == topic), given, given_merit)
            for topic in np.unique(self._topics)
        ]
        topics.append((np.arange(values.shape[1]), effects - given, np.where(gaps, merit, -np.inf)))

        shape = (len(values), max(len(topics), MOST_REASONS))
        totals, speakers = np.zeros(shape, dtype=np.float32), np.zeros(shape, dtype=np.int64)
        for index, (columns, shares, merits) in enumerate(topics):
            merits = merits[:, columns]
            speakers[:, index] = columns[merits.argmax(axis=1)]
            totals[:, index] = shares[:, columns].sum(axis=1) * (merits.max(axis=1) > -np.inf)
        order = np.argsort(-totals, axis=1, kind="stable")[:, :MOST_REASONS]
        strongest = np.take_along_axis(totals, order, 1)
        told_by = np.take_along_axis(speakers, order, 1)
        return _Picks(np.where(strongest >= LEAST_EFFECT, told_by, -1), strongest)

    def _credited_to_codes(self, values: Floats, effects: Floats) -> Floats:
        """A special code leaves a gap in its figure. What that gap does, the code does."""
        effects = effects.copy()
        for code, figure in self._codes:
            coded = values[:, code] == 1
            effects[coded, code] += effects[coded, figure]
            effects[coded, figure] = 0
        return effects

    def _beside(self, values: Floats) -> Floats:
        """In each column the value of its companion, or NaN if training did not keep that."""
        return np.where(self._companions >= 0, values[:, self._companions], np.nan)

    def _texts(self, values: Floats, groups: np.ndarray, columns: np.ndarray) -> np.ndarray:
        row, rank = np.nonzero(columns >= 0)
        column, texts = columns[row, rank], np.full(columns.shape, None, dtype=object)
        own, companion = values[row, column], self._beside(values)[row, column]
        facts = (each.tolist() for each in (own, companion, self._typical[groups[row], column]))
        texts[row, rank] = [self._text(*fact) for fact in zip(column.tolist(), *facts, strict=True)]
        return texts

    def _text(
        self, column: int, value: float, companion: float, usual: float, *, earlier: bool = False
    ) -> str:
        wording, evidence = self._wordings[column], self._saved.evidence
        said = (wording.against_before if earlier else wording.against_peers)(
            value, companion, usual
        )
        grounds = evidence and evidence.quoted(column, gap=isnan(value))
        return f"{said}; {grounds}" if grounds else said

    def _reason(self, row: Floats, text: str, column: int, effect: float) -> Reason:
        topics, names = np.where(np.isnan(row), GAPS, self._topics), self._saved.names
        members = {int(i): channel_of(names[i]) for i in np.flatnonzero(topics == topics[column])}
        if topics[column] == GAPS:
            # No value stands for neighbours that are not there.
            members = {i: None for i in members if not members[i] and not members[column]}
        return Reason(
            text,
            str(topics[column]),
            names[column],
            float(effect),
            columns=[index for index, channel in members.items() if not channel],
            channels=sorted({channel for channel in members.values() if channel}),
        )


def _explained(surrogate: Surrogate, values: Floats, log_odds: np.ndarray) -> float | None:
    if len(log_odds) < HELD_OUT or np.ptp(log_odds) == 0:
        return None
    return float(1 - np.mean((surrogate.predict(values) - log_odds) ** 2) / log_odds.var())


def _merged(topics: list[str], values: Floats, surrogate: Surrogate) -> list[str]:
    """Each column's topic, once those that move with a more important one have joined it."""
    sample = evenly_spaced(values, MOST_CORRELATED_ROWS)
    importance = pd.Series(np.abs(surrogate.effects(sample)[0]).mean(axis=0))
    by_topic = importance.groupby(np.array(topics))
    leaders = by_topic.idxmax()[by_topic.sum().sort_values(ascending=False, kind="stable").index]
    ranks = pd.DataFrame(sample[:, leaders], columns=leaders.index).rank()
    alike = ranks.fillna(ranks.mean()).corr().abs() >= SAME_THING
    joined: dict[str, str] = {}
    for topic in leaders.index:
        joined[topic] = next((kept for kept in joined.values() if alike.at[topic, kept]), topic)
    return [joined[topic] for topic in topics]
