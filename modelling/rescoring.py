"""Which rows keep the ratings of an earlier scoring, since no change to the facts reaches them.

Only what the model gave is kept. Standing, exposure, overrides, drift and the totals are worked out
anew each time, so a new day, policy or override needs no care here.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from knockon.modelling.scoring import Part, Scoring
from knockon.tabular.features import keys
from knockon.tabular.features.changes import Changes, reached
from knockon.tabular.features.states import keys_of


@dataclass(frozen=True, eq=False)
class Ratings:
    """What a model gave all the firms of one revision."""

    rows: pd.DataFrame
    """The `id` and `moment` of the rows by which `whole` is indexed."""
    whole: Part
    basis: str

    @classmethod
    def of(cls, scoring: Scoring, whole: Part) -> Self:
        return cls(scoring.rows[["id", "moment"]], whole, _basis(scoring))

    def kept_in(self, scoring: Scoring, difference: Callable[[], Changes]) -> Part | None:
        """Those that still hold in a scoring by the same model, under their places in its rows."""
        if self.basis != _basis(scoring):
            return None
        scorer, snapshot, rows, changes = (
            scoring.scorer,
            scoring.snapshot,
            scoring.rows,
            difference(),
        )
        # A change anywhere can alter who is a peer, or who is part of a subgraph.
        if changes and (scorer.similar is not None or scorer.saved.study.selection):
            return None
        now = keys_of(snapshot, rows)
        then = keys.pack(
            snapshot.positions(self.rows["id"]), keys.days(self.rows["moment"], keys.UNDATED)
        )
        is_current, was_current = scorer.task.current(rows), self.whole.bins.index.to_numpy()
        rated, binned = _places(now, then), _places(now, then[was_current])
        holds = (rated >= 0) & (~is_current | (binned >= 0))
        if changes:
            holds &= ~reached(scorer.index, changes, now, scorer.reach)
        return Part(
            self.whole.rated.take(rated[holds]).set_axis(rows.index[holds]),
            self.whole.bins.take(binned[holds & is_current]).set_axis(
                rows.index[holds & is_current]
            ),
        )


def _basis(scoring: Scoring) -> str:
    """What any rating may depend on, beyond the facts within its reach."""
    scorer, snapshot = scoring.scorer, scoring.snapshot
    kinds = scorer.encoder.with_flags_as_numbers(snapshot).kinds
    return json.dumps([kinds, scorer.replays(snapshot, scoring.rows)], sort_keys=True)


def _places(wanted: keys.Ints, held: keys.Ints) -> keys.Ints:
    """Where each wanted key is among those held, or -1."""
    order = np.argsort(held, kind="stable")
    found = keys.take(order, np.searchsorted(held[order], wanted, "right") - 1, -1)
    return np.where((found >= 0) & (keys.take(held, found, -1) == wanted), found, -1)
