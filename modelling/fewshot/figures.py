"""The paper's five figures for balanced episodes, and paired tests of them over seeds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import t as student

FIGURES = ["precision", "recall", "accuracy", "f1", "auc"]
TESTED = ["auc", "f1"]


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
        table[f"{figure}_p"] = 2 * student.sf(statistic, len(gaps) - 1)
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
