"""The few-shot paper's protocol: partitions that share no firm, episodes, and their figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.portfolio.errors import InputError

VALID_TENTHS, TEST_TENTHS = (7, 8), (9, 0, 1, 2, 3, 4, 5, 6)
MOST_DRAWS = 200

FIGURES = ["precision", "recall", "accuracy", "f1", "auc"]
TESTED = ["auc", "f1"]


class EpisodeProtocol(BaseModel, frozen=True):
    """The defaults are the paper's."""

    shots: int = 20
    queries: int = 25
    episodes: int = 100
    on: str = "test"
    ever_failed: bool = False
    """Every row of a firm that ever fails counts as a failure."""


@dataclass(frozen=True, eq=False)
class Episode:
    """Positions among the rows, survivors first. No firm is in both sets."""

    support: NDArray[np.int64]
    queries: NDArray[np.int64]


def by_lifetime(rows: pd.DataFrame) -> pd.DataFrame:
    """The paper's label: every row of a firm that ever fails is a failure."""
    return rows.assign(label=rows.groupby("id")["label"].transform("max"))


def partitioned(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The labelled rows, with whole firms split 7:2:1, those that fail and the others apart.

    The validation firms are the same under every seed, so no firm that settings were chosen on
    is ever tested. The test firms are another tenth under each of eight seeds.
    """
    rows = rows[rows["label"].notna()].reset_index(drop=True)
    firm, failed = _firms(rows)
    tenth = (10 * _places(failed, np.random.default_rng(0))).astype(int)[firm]
    held_out = [np.isin(tenth, VALID_TENTHS), tenth == TEST_TENTHS[seed % len(TEST_TENTHS)]]
    return rows.assign(split=np.select(held_out, ["valid", "test"], "train"))


def episodes(
    rows: pd.DataFrame, part: str, count: int, shots: int, queries: int, seed: int
) -> Iterator[Episode]:
    """Episodes within one partition, with `shots` and `queries` rows of each class."""
    inside = np.flatnonzero(rows["split"] == part)
    firm, failed = _firms(rows.iloc[inside])
    labels, random = rows["label"].to_numpy()[inside], np.random.default_rng(seed)

    def drawn(side: NDArray[np.bool_], size: int) -> NDArray[np.int64]:
        pools = [inside[side & (labels == label)] for label in (0, 1)]
        return np.concatenate([random.permutation(pool)[:size] for pool in pools])

    def episode() -> Episode:
        for _ in range(MOST_DRAWS):
            supports = (_places(failed, random) < shots / (shots + queries))[firm]
            found = Episode(drawn(supports, shots), drawn(~supports, queries))
            if (len(found.support), len(found.queries)) == (2 * shots, 2 * queries):
                return found
        raise InputError(
            f"An episode needs {shots} support and {queries} query rows of each class, from"
            f" different firms. The {part} firms have {labels.sum():.0f} failing rows of"
            f" {len(labels)}. Lower --shots or --queries."
        )

    return (episode() for _ in range(count))


def _firms(rows: pd.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each row's firm as a number, and whether each firm fails."""
    firm, _ = pd.factorize(rows["id"], sort=True)
    return firm, np.bincount(firm, rows["label"]) > 0


def _places(failed: NDArray[np.bool_], random: np.random.Generator) -> NDArray[np.float64]:
    """A random place between 0 and 1 for each firm, evenly spread within each class."""
    places = np.empty(len(failed))
    for members in (failed, ~failed):
        places[members] = (random.permutation(members.sum()) + 0.5) / members.sum()
    return places


def aucs(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of each episode. `scores` is [episodes, queries], the first half of them survivors."""
    survivors, failures = np.hsplit(scores, 2)
    return (1 + np.sign(failures[:, :, None] - survivors[:, None]).mean(axis=(1, 2))) / 2


def figures(scores: NDArray[np.float64]) -> dict[str, float]:
    """Means over the episodes. One that flags nobody has a precision of zero."""
    false_alarms, recall = (part.mean(axis=1) for part in np.hsplit(scores > 0, 2))
    flagged = false_alarms + recall
    each = {
        "precision": recall / np.where(flagged > 0, flagged, 1),
        "recall": recall,
        "accuracy": (recall + 1 - false_alarms) / 2,
        "f1": 2 * recall / (flagged + 1),
        "auc": aucs(scores),
    }
    return {name: float(values.mean()) for name, values in each.items()}


def comparison(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each `model` of the runs, which also have a `seed` and the figures.

    Each is set against the first model by a two-sided paired t-test over the seeds.
    """
    by_model = runs.groupby("model", sort=False)
    table = by_model[FIGURES].mean().join(by_model[TESTED].std().add_suffix("_sd"))
    for figure in TESTED:
        values = runs.pivot(index="seed", columns="model", values=figure)
        gaps = values.sub(values[table.index[0]], axis="index")
        table[f"{figure}_difference"] = gaps.mean()
        statistic = (gaps.mean() / gaps.sem()).abs().reindex(table.index)
        table[f"{figure}_p"] = 2 * scipy.stats.t.sf(statistic, len(gaps) - 1)
    return table.reset_index()


def over_seeds(
    frames: Sequence[pd.DataFrame], seeds: Sequence[int], episodes: int
) -> tuple[pd.DataFrame, dict[str, NDArray[np.float64]]]:
    """From each seed's scores, their `comparison`, and each model's [seeds, episodes, queries]."""
    scores = {
        model: np.array([frame[model] for frame in frames]).reshape(len(frames), episodes, -1)
        for model in frames[0]
    }
    runs = pd.DataFrame(
        {"model": model, "seed": seed, **figures(values)}
        for model, by_seed in scores.items()
        for seed, values in zip(seeds, by_seed, strict=True)
    )
    return comparison(runs), scores
