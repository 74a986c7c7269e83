"""Learners that see an episode's support set and nothing else."""

from collections.abc import Callable

import numpy as np
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

Choices = Callable[[int], list[BaseEstimator]]
"""From the number of shots to the settings that validation episodes choose among."""

SUPPORT_LEARNERS: dict[str, Choices] = {
    "logistic": lambda shots: [LogisticRegression(C=cost) for cost in (0.001, 0.03, 1)],
    "svm": lambda shots: [SVC(C=cost) for cost in (0.3, 1, 3)],
    "knn": lambda shots: [
        KNeighborsClassifier(max(1, shots // part), weights="distance") for part in (1, 2, 4)
    ],
    "lightgbm": lambda shots: [
        LGBMClassifier(
            n_estimators=50,
            num_leaves=leaves,
            min_child_samples=max(1, shots // 5),
            min_data_in_bin=1,
            colsample_bytree=0.3,
            extra_trees=True,
            n_jobs=1,
            verbosity=-1,
        )
        for leaves in (2, 6)
    ],
}


def margins(fitted: BaseEstimator, rows: NDArray[np.float32]) -> NDArray[np.float64]:
    """Scores that are positive where the learner predicts failure."""
    if isinstance(fitted, SVC):
        return fitted.decision_function(rows)
    return fitted.predict_proba(rows)[:, 1] - 0.5
