"""The reference model as a portfolio keeps it: whom it rates, and the reasons that it gives."""

from functools import cached_property, partial
from typing import cast

import numpy as np

from knockon.modelling.domain import Domain
from knockon.modelling.exclusions import visible
from knockon.modelling.explain.reasons import Reasons
from knockon.modelling.lost_columns import EMPTIED, current_rows
from knockon.modelling.misread import CAUSES
from knockon.modelling.scorer import Scorer
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind
from knockon.tabular.features.ratios import ratios
from knockon.tabular.models.reference import Reference

REFERENCE = "reference"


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
        return Domain(misreads=CAUSES)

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
