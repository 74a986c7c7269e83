"""Which firms a model can rate: those of which it knows something, and whose like it has seen."""

import math
import re
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.evaluation.drift import Baseline
from knockon.evaluation.rating import Rating
from knockon.modelling.misread import misread
from knockon.portfolio import unrated
from knockon.tabular.panel import Feature, Group, Panel, States

RARE = 0.01
"""What fewer than this share of the training rows were like, the model has not learned."""
FEWEST_FIGURES = 0.1
"""A firm needs this share of the figures that the sparser training rows gave."""
FAR = 10
"""A figure is far outside if it misses the training range by this many times its width."""
BARE_WITH_FIGURES, BARE_WITHOUT = 0.5, 0.05
"""If this share of the training rows had nothing but a sector, such firms are rated. Where a
model reads only events, relations or categories, having none of them is itself evidence."""

_FIGURE = re.compile(r"(entities|statements)\.(?!date\.|altman_z)[^/]+")
_SIGN = re.compile(
    r"(entities|statements)\.(?!(type|industry|region)=).+|events\..*count|degree\..+", re.DOTALL
)

Flags = NDArray[np.bool_]
LogOdds = NDArray[np.float64]


class Domain(BaseModel):
    """What the training rows were like. By default, every row is rated."""

    rates_bare: bool = True
    fewest_figures: int = 0
    limits: dict[str, tuple[float, float]] = {}
    """For each figure, the values beyond which it is far outside."""
    relations: list[str] = []
    """The degrees that nearly all training rows had."""
    misreads: tuple[str, ...] = ()
    """The causes for which the reference model rates no firm, as far as they hold for this one."""

    @classmethod
    def fit(cls, panel: Panel, train: States) -> Self:
        count, signs = _evidence(panel, train)
        limits, relations = {}, []
        for index, feature in enumerate(panel.features):
            values = panel.values[train, index]
            if _is_figure(feature) and not feature.name.endswith(".years_ago"):
                low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
                if low < high:
                    limits[feature.name] = (low - FAR * (high - low), high + FAR * (high - low))
            elif feature.name.startswith("degree.") and (values == 0).mean() < RARE:
                relations.append(feature.name)
        bare = ((count == 0) & ~signs).mean()
        return cls(
            rates_bare=bare >= (BARE_WITH_FIGURES if count.any() else BARE_WITHOUT),
            fewest_figures=math.ceil(FEWEST_FIGURES * np.quantile(count, RARE, method="lower")),
            limits=limits,
            relations=relations,
        )

    @classmethod
    def estimated(cls, features: Sequence[Feature], baseline: Baseline) -> Self:
        """For a model of 0.1.0, which kept only the deciles and gaps of its training rows."""
        seen = baseline.features
        figures = {feature.name for feature in features if _is_figure(feature)}
        counts = [histogram.counts for name, histogram in seen.items() if name in figures]
        gaps = np.array([each[-1] / sum(each) for each in counts])
        return cls(
            rates_bare=not (gaps < BARE_WITH_FIGURES).any(),
            fewest_figures=math.ceil(FEWEST_FIGURES * (gaps < RARE).sum()),
            relations=[
                name for name in seen if name.startswith("degree.") and seen[name].edges[0] > 1
            ],
        )

    def within(self, baseline: Baseline) -> Self:
        """For another book, in which a figure counts as far outside once it leaves the range."""
        spans = {name: baseline.features[name].span for name in self.limits}
        limits = {name: span or self.limits[name] for name, span in spans.items()}
        return self.model_copy(update={"limits": limits})

    def resting_on_reference(self, panel: Panel, defaults: Flags) -> Self:
        """It rates no more than the reference model, but for kinds with one of these `defaults`."""
        unlearned = (cause for cause, rows in misread(panel).items() if not rows[defaults].any())
        return self.model_copy(update={"misreads": tuple(unlearned)})

    def causes(self, panel: Panel) -> pd.Series:
        """Why each of the panel's rows is unrated. Missing where it is rated."""
        count, signs = _evidence(panel, panel.rows)
        far, unrelated = np.zeros(len(count), int), np.zeros(len(count), bool)
        for index, feature in enumerate(panel.features):
            if feature.name in self.limits:
                values, (low, high) = panel.values[panel.rows, index], self.limits[feature.name]
                far += (values < low) | (values > high)
            elif feature.name in self.relations:
                unrelated |= panel.values[panel.rows, index] == 0
        of_reference = misread(panel) if self.misreads else {}
        holds = {cause: of_reference[cause] for cause in self.misreads} | {
            unrated.NO_EVIDENCE: (count == 0) & ~signs & (not self.rates_bare),
            unrated.FEW_FIGURES: count < self.fewest_figures,
            unrated.UNLIKE_FIGURES: 2 * far > count,
            unrated.UNLIKE_RELATIONS: (count == 0) & unrelated,
        }
        return first_cause(holds)

    def rate(
        self, rating: Rating, panel: Panel, log_odds: LogOdds, spread: LogOdds | None
    ) -> tuple[LogOdds, pd.DataFrame]:
        """The log-odds and their table, which for an `unrated` row has only the cause."""
        rated, causes = rating.table(log_odds, spread), self.causes(panel)
        kept = rated.mask(causes.notna(), axis=0)
        grade = kept["grade"].mask(causes.notna(), unrated.UNRATED)
        table = kept.assign(grade=grade, **{unrated.UNRATED: causes})
        return np.where(causes.isna(), log_odds, np.nan), table


def first_cause(holds: dict[str, Flags]) -> pd.Series:
    """For each row, the first of these causes that holds for it, if any."""
    first = np.select(list(holds.values()), range(len(holds)), -1)
    return pd.Series(pd.array(list(holds), dtype="str").take(first, allow_fill=True))


def _is_figure(feature: Feature) -> bool:
    """A number that the firm reported, and not one worked out from those."""
    return feature.group is Group.INTERNAL and bool(_FIGURE.fullmatch(feature.name))


def _evidence(panel: Panel, states: States) -> tuple[NDArray[np.int64], Flags]:
    """How many figures each state gives, and whether more than its sector is known besides."""
    figures = {feature.name for feature in panel.features if _is_figure(feature)}
    count, signs = np.zeros(len(states), np.int64), np.zeros(len(states), bool)
    for index, feature in enumerate(panel.features):
        if feature.name in figures:
            count += ~np.isnan(panel.values[states, index])
        elif feature.name.partition("=")[0] in figures:  # a special code
            count += panel.values[states, index] > 0
        elif feature.group is not Group.INTERNAL and _SIGN.fullmatch(feature.name):
            signs |= panel.values[states, index] > 0
    return count, signs
