"""The reference model as a portfolio keeps it: whom it rates, and the reasons that it gives."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import cast

import numpy as np
import pandas as pd

from knockon.modelling.domain import Domain, Flags, first_cause
from knockon.modelling.exclusions import visible
from knockon.modelling.explain.reasons import Reasons
from knockon.modelling.lost_columns import EMPTIED, current_rows
from knockon.modelling.scorer import Scorer
from knockon.portfolio import unrated
from knockon.portfolio.financial import is_financial, is_named_like_one
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import ENTITY_TYPES, Kind
from knockon.tabular.features.ratios import ratios
from knockon.tabular.models.reference import Reference, too_few_items
from knockon.tabular.models.reference.terms import ratios_of
from knockon.tabular.panel import Panel

REFERENCE = "reference"
ROUNDING = 1.01
_CHECKED = (
    "ratio.total_liabilities/total_assets",
    "ratio.current_liabilities/total_assets",
    "ratio.working_capital/total_assets",
)


@dataclass(frozen=True, eq=False, kw_only=True)
class SectorPanel(Panel):
    financial: Flags  # [states]


class ReferenceDomain(Domain):
    def causes(self, panel: Panel) -> pd.Series:
        liabilities, current, working_capital = ratios_of(panel, panel.rows, _CHECKED).T
        impossible = (liabilities < 0) | (current < 0) | (working_capital + current > ROUNDING)
        return first_cause(
            {
                unrated.PERSON: panel.entity_type[panel.rows] == ENTITY_TYPES.index("person"),
                unrated.FINANCIAL: cast(SectorPanel, panel).financial[panel.rows],
                unrated.FEW_ITEMS: too_few_items(panel),
                unrated.IMPOSSIBLE_ITEMS: impossible,
            }
        )


class ReferenceScorer(Scorer):
    """Nothing in it is learned from the book. Its baseline is the book's first scoring."""

    @property
    def model(self) -> Reference:
        return cast(Reference, self.members[REFERENCE])

    @property
    def has_reasons(self) -> bool:
        return True

    @cached_property
    def reasons(self) -> Reasons:
        names = [feature.name for feature in self.encoder.features]
        return Reasons.exact(
            names, self.model.typical, partial(self.model.contributions, names=names)
        )

    @cached_property
    def domain(self) -> Domain:
        return ReferenceDomain()

    def panel(self, snapshot: Snapshot, rows: pd.DataFrame) -> Panel:
        """Banks and insurers divide neither assets nor debts by term, which bears out a name."""
        panel = super().panel(snapshot, rows)
        financial = is_financial(snapshot).to_numpy()[panel.entity]
        undivided = panel.rows[np.isnan(ratios_of(panel, panel.rows, _CHECKED[1:])).all(axis=1)]
        named = is_named_like_one(snapshot.entities.take(panel.entity[undivided]))
        financial[undivided] |= named.to_numpy()
        return SectorPanel(**vars(panel), financial=financial)

    def check_inputs(self, snapshot: Snapshot) -> list[str]:
        """It copes with gaps, so it refuses none. It tells of the ratios that the book has lost."""
        then: dict[str, float] = {}
        for name, histogram in self.saved.baseline.features.items():
            family, _, ratio = name.partition(".")
            if family in ("ratio", "entities"):
                filled = 1 - histogram.counts[-1] / sum(histogram.counts)
                then[ratio] = then.get(ratio, 0) + filled
        now = _ratios_filled(visible(snapshot, self.saved.study))
        lost = [
            name for name, was in then.items() if was > 0.5 and now.get(name, 0) < EMPTIED * was
        ]
        notice = (
            "Most firms had these ratios at first, and their PDs now do without: "
            f"{', '.join(lost)}. Check that no column was renamed or left out."
        )
        return [notice] if lost else []


def _ratios_filled(snapshot: Snapshot) -> dict[str, float]:
    """The share of the current rows with any figure for which each ratio can be worked out."""
    shares: dict[str, float] = {}
    for table in ("entities", "statements"):
        numbers = [name for name, kind in snapshot.features(table).items() if kind is Kind.NUMBER]
        rows = current_rows(snapshot, table, ())[numbers].dropna(how="all")
        for name, values in ratios({name: rows[name].to_numpy() for name in numbers}):
            shares[name] = shares.get(name, 0) + np.isfinite(values).sum() / max(len(rows), 1)
    return shares
