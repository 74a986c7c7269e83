"""Imputation error against KNN and MICE, and what relations add on the synthetic economy.

    python -m benchmarks.imputation --polish polish.csv.gz --us-listed us-listed/ --economy 5000

Errors are in ranks from 0 to 1. KNN and MICE work on rank-scaled columns. KNN takes quadratic
time, so in a large table it fills a sample of rows from all donors, and every method is scored
on that sample.
"""

import argparse
import time
import warnings
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from benchmarks.harness import Steps, timed
from knockon.gnn.imputation import impute
from knockon.gnn.imputation.evidence import RankScale
from knockon.portfolio.economy import generate
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables

MOST_ROWS_SCORED_WHOLE = 30_000
SAMPLED_CELLS = 8000


class Trial:
    """One table with some of its reported cells masked."""

    def __init__(
        self, snapshot: Snapshot, table: str, mechanism: str, rate: float, seed: int
    ) -> None:
        rng, self.seed = np.random.default_rng(seed), seed
        frame, self.table = getattr(snapshot, table), table
        self.columns = list(snapshot.features(table))
        self.keys = frame[["id", "date"] if table == "statements" else ["id"]]
        self.truth = frame[self.columns].to_numpy()
        self.scales = [RankScale(column) for column in self.truth.T]
        self.ranks = self.ranked(self.truth)
        self.mask = MECHANISMS[mechanism](self.ranks, rate, rng) & ~np.isnan(self.truth)
        masked = frame.assign(**frame[self.columns].mask(self.mask))
        self.snapshot = replace(snapshot, **{table: masked})
        self.sample = rng.permutation(len(frame))
        if len(frame) > MOST_ROWS_SCORED_WHOLE:
            self.sample = self.sample[: round(SAMPLED_CELLS / self.mask.sum(axis=1).mean())]

    def ranked(self, values: np.ndarray) -> np.ndarray:
        pairs = zip(self.scales, values.T, strict=True)
        return np.column_stack([scale.ranks(column) for scale, column in pairs])

    def error(self, sample_ranks: np.ndarray) -> dict[str, float]:
        miss = (sample_ranks - self.ranks[self.sample])[self.mask[self.sample]]
        return {"rmse": round(np.mean(miss**2) ** 0.5, 4), "mae": round(np.abs(miss).mean(), 4)}

    def knockon(self, *, use_relations: bool = True) -> dict[str, float]:
        work = partial(impute, self.snapshot, seed=self.seed, use_relations=use_relations)
        seconds, imputation = timed(work, time.process_time)
        keys = list(self.keys)

        def wide(name: str) -> np.ndarray:
            filled = imputation.cells.pivot(index=keys, columns="column", values=name)
            return (
                self.keys.iloc[self.sample]
                .join(filled, on=keys)
                .reindex(columns=self.columns)
                .to_numpy()
            )

        truth = self.truth[self.sample]
        covered = ((wide("low") <= truth) & (truth <= wide("high")))[self.mask[self.sample]]
        figures = {
            "coverage": round(covered.mean(), 3),
            "own_rmse": round(imputation.errors["rmse"][0], 4),
            "cpu_seconds": round(seconds),
        }
        return self.error(self.ranked(wide("value"))) | figures

    def baselines(self) -> dict[str, dict[str, float]]:
        seen = np.where(self.mask, np.nan, self.ranks)
        knn = KNNImputer(n_neighbors=10, weights="distance")
        mice = IterativeImputer(min_value=0, max_value=1, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return {
                name: self.error(imputer.fit(seen).transform(seen[self.sample]))
                for name, imputer in (("knn", knn), ("mice", mice))
            }


def completely_at_random(ranks: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    return rng.random(ranks.shape) < rate


def at_random(ranks: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """A fifth of the columns are never masked, and a logistic model of them masks each other one.

    `rate` is the share of all cells.
    """
    drivers, others = np.split(rng.permutation(ranks.shape[1]), [ranks.shape[1] // 5])
    push = np.nan_to_num(ranks[:, drivers] - 0.5) @ rng.normal(size=(len(drivers), len(others)))
    push /= push.std(axis=0)
    share = rate * ranks.shape[1] / len(others)
    level = brentq(lambda level: expit(push + level).mean() - share, -10, 10)
    mask = np.zeros(ranks.shape, bool)
    mask[:, others] = rng.random(push.shape) < expit(push + level)
    return mask


MECHANISMS = {"MCAR": completely_at_random, "MAR": at_random}


def against_baselines(
    snapshot: Snapshot, table: str, mechanism: str, rate: float, seed: int
) -> Any:
    trial = Trial(snapshot, table, mechanism, rate, seed)
    ours, baselines = trial.knockon(), trial.baselines()
    best = min(figures["rmse"] for figures in baselines.values())
    return {"knockon": ours, **baselines, "rmse_under_best": round(1 - ours["rmse"] / best, 3)}


def with_and_without_relations(firms: int, table: str, seed: int) -> Any:
    """The other table's gaps are closed first, so that only this one is trained on."""
    economy = Snapshot.from_tables(generate(firms, seed=seed))
    other = "entities" if table == "statements" else "statements"
    frame = getattr(economy, other)
    closed = frame.fillna(frame[list(economy.features(other))].median())
    trial = Trial(replace(economy, **{other: closed}), table, "MCAR", 0.2, seed)
    return {"with": trial.knockon(), "without": trial.knockon(use_relations=False)}


def read_polish(path: Path) -> tuple[Snapshot, str]:
    ratios = pd.read_csv(path).drop(columns="bankrupt")
    entities = ratios.assign(id=ratios.index.astype(str), type="enterprise")
    return Snapshot.from_tables(Tables.of({"entities": entities})), "entities"


def read_us_listed(folder: Path) -> tuple[Snapshot, str]:
    frames = {
        "entities": pd.read_csv(folder / "entities.csv"),
        "statements": pd.read_csv(folder / "statements.csv.gz"),
    }
    return Snapshot.from_tables(Tables.of(frames)), "statements"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--polish", type=Path)
    parser.add_argument("--us-listed", type=Path)
    parser.add_argument("--economy", type=int, metavar="FIRMS")
    parser.add_argument("--seed", type=int, default=1, help="for the masks and the training")
    options, steps = parser.parse_args(), Steps("imputation")
    for name, path, read in (
        ("polish", options.polish, read_polish),
        ("us-listed", options.us_listed, read_us_listed),
    ):
        if path is not None:
            data = read(path)
            for mechanism, rate in product(MECHANISMS, (0.1, 0.2, 0.3)):
                step = partial(against_baselines, *data, mechanism, rate, options.seed)
                steps.run(f"{name} {mechanism} {rate:.0%}, seed {options.seed}", step)
    if options.economy is not None:
        for table in ("entities", "statements"):
            step = partial(with_and_without_relations, options.economy, table, options.seed)
            steps.run(f"{table} of {options.economy} firms, seed {options.seed}", step)


if __name__ == "__main__":
    main()
