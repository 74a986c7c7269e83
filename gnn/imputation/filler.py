"""Fills one table, and checks itself on reported cells that it sets aside."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from knockon.gnn.imputation.evidence import Evidence, Numbers, RankScale
from knockon.gnn.imputation.formulas import find_estimates, offers_of
from knockon.gnn.imputation.rows import Indices
from knockon.gnn.imputation.sums import Sums
from knockon.gnn.imputation.training import COVERAGE, Reconstructor, predict, train
from knockon.tabular.contract import Checkpoint, Monitor

HELD_OUT_SHARE = 0.1
HELD_OUT_CELLS = 16_000
"""About the most cells to set aside, over all columns."""
FEWEST_TO_CALIBRATE = 10
FEWEST_TO_CALIBRATE_ALONE = 100


class Cells(NamedTuple):
    """Positions in a table, sorted by row."""

    row: Indices
    column: Indices

    def where(self, chosen: NDArray[np.bool_]) -> "Cells":
        return Cells(self.row[chosen], self.column[chosen])


@dataclass(frozen=True, eq=False)
class Filler:
    network: Reconstructor
    evidence: Evidence
    sums: Sums
    scales: list[RankScale]
    stretch: Numbers  # [columns] what the network's intervals must be multiplied by
    device: str

    def fill(self, values: Numbers, cells: Cells) -> pd.DataFrame:
        """`value`, `low` and `high` for these cells, from everything but their own values."""
        centre, below, above = predict(self.network, self.evidence, *cells, self.device)
        stretch = self.stretch[cells.column]
        filled = np.column_stack([centre, centre - stretch * below, centre + stretch * above])
        for column, scale in enumerate(self.scales):
            filled[cells.column == column] = scale.nearest(filled[cells.column == column])
        exact = self.sums.solve(values, *cells)
        margin, solved = self.sums.margin(exact, cells.column), ~np.isnan(exact)
        filled[solved] = np.column_stack([exact, exact - margin, exact + margin])[solved]
        return pd.DataFrame(filled, columns=["value", "low", "high"])


def fill_gaps(
    values: Numbers,
    evidence: Evidence,
    gaps: Cells,
    seed: int,
    device: str,
    monitor: Monitor,
    checkpoint: Checkpoint,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The gaps' `value`, `low` and `high`, and the outcome of each cell that was checked.

    Held-out cells are blank everywhere during training, also as a past, a neighbour or an operand.
    Half choose when to stop and calibrate the intervals. The other half only measure the error. For
    calibrating and measuring, each is hidden alone, so that it has as much evidence as a gap has.
    """
    rng = np.random.default_rng(seed)
    scales = [RankScale(column) for column in values.T]
    held = _hold_out(values, rng)
    truth, scores = values[held], evidence.scores[held]
    tunes = rng.random(len(truth)) < 0.5
    tuning, ranks = held.where(tunes), ndtr(scores[tunes])

    values[held] = evidence.scores[held] = np.nan
    sums, estimates = Sums(values, rng), find_estimates(values, evidence.scores, rng)
    values[held] = truth
    evidence.offers = offers_of(estimates, values)
    check = partial(_squared_error, evidence, tuning, ranks, device)
    network = train(evidence, check, seed, device, monitor, checkpoint)
    evidence.scores[held] = scores

    unsolved = np.isnan(sums.solve(values, *tuning))
    outputs = predict(network, evidence, *tuning.where(unsolved), device)
    stretch = _stretch(outputs, ranks[unsolved], tuning.column[unsolved], len(scales))
    filler = Filler(network, evidence, sums, scales, stretch, device)
    checked = filler.fill(values, held.where(~tunes))
    checked = checked.assign(column=held.column[~tunes], truth=truth[~tunes])
    return filler.fill(values, gaps), _outcomes(checked, values, scales)


def _hold_out(values: Numbers, rng: np.random.Generator) -> Cells:
    held = np.zeros(values.shape, bool)
    most = max(HELD_OUT_CELLS // values.shape[1], 50)
    for column in range(values.shape[1]):
        reported = np.flatnonzero(~np.isnan(values[:, column]))
        count = min(int(HELD_OUT_SHARE * len(reported)), most)
        held[rng.choice(reported, count, replace=False), column] = True
    return Cells(*np.nonzero(held))


def _squared_error(
    evidence: Evidence, cells: Cells, ranks: Numbers, device: str, network: Reconstructor
) -> float:
    return float(np.sum((predict(network, evidence, *cells, device)[0] - ranks) ** 2))


def _stretch(outputs: Numbers, ranks: Numbers, column: Indices, columns: int) -> Numbers:
    """Split conformal factors: by column where it has enough cells, else over all columns.

    With too few cells altogether they are infinite, and an interval spans every reported value.
    """
    centre, below, above = outputs
    needed = np.maximum((centre - ranks) / below, (ranks - centre) / above)

    def quantile(factors: Numbers) -> float:
        return np.sort(factors)[int(np.ceil(COVERAGE * (len(factors) + 1))) - 1]

    stretch = np.full(columns, quantile(needed) if len(needed) >= FEWEST_TO_CALIBRATE else np.inf)
    for alone in np.flatnonzero(np.bincount(column) >= FEWEST_TO_CALIBRATE_ALONE):
        stretch[alone] = quantile(needed[column == alone])
    return stretch


def _outcomes(checked: pd.DataFrame, values: Numbers, scales: list[RankScale]) -> pd.DataFrame:
    """For each checked cell: its error of rank, the median's, and whether its interval held."""
    miss, median_miss = np.empty((2, len(checked)))
    for column, cells in checked.groupby("column"):
        ranks = scales[column].ranks
        truth = ranks(cells["truth"].to_numpy())
        miss[cells.index] = ranks(cells["value"].to_numpy()) - truth
        median_miss[cells.index] = ranks(np.nanmedian(values[:, column])) - truth
    covered = checked["truth"].between(checked["low"], checked["high"])
    return checked[["column"]].assign(miss=miss, median_miss=median_miss, covered=covered)
