"""One seed of the episode protocol: every model meets the same partitions and episodes."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from knockon.modelling.catalogue import ModelSpec, model_class, spec_of
from knockon.modelling.fewshot.episodes import (
    Episode,
    EpisodeProtocol,
    aucs,
    by_lifetime,
    episodes,
    partitioned,
)
from knockon.modelling.fitting import Progress, device_for
from knockon.modelling.host import IN_PROCESS
from knockon.modelling.study import Recipe
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.contract import Examples, Model, Monitor, Step, unwatched
from knockon.tabular.features import Encoder
from knockon.tabular.models.neural.design import Design

VALID_EPISODES = 20
EMBEDDED_PER_CLASS = 250

Scores = NDArray[np.float64]
"""[episodes, queries] with the survivors first. A positive score predicts failure."""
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


class Trial:
    def __init__(
        self, snapshot: Snapshot, observations: pd.DataFrame, protocol: EpisodeProtocol, seed: int
    ) -> None:
        rows = partitioned(observations, seed)
        self.rows = by_lifetime(rows) if protocol.ever_failed else rows
        self._protocol, self._seed = protocol, seed
        sizes = protocol.shots, protocol.queries
        self._episodes = [*episodes(self.rows, protocol.on, protocol.episodes, *sizes, seed)]
        self._choosing = [*episodes(self.rows, "valid", VALID_EPISODES, *sizes, seed + 1)]
        encoder = Encoder.fit(snapshot, self.rows[self.rows["split"] == "train"])
        self._panel = panel = encoder.transform(snapshot, self.rows)
        self._design = Design.fit(panel.values[self._part("train").states])

    def within(self, pools: pd.Series) -> Self:
        """The same trial, but each episode is of one pool. `pools` has that of each of `rows`."""
        protocol, narrowed = self._protocol, copy(self)
        sizes = protocol.episodes // pools.nunique(), protocol.shots, protocol.queries
        each = (
            self.rows.assign(split=self.rows["split"].where(pools == p)) for p in pools.unique()
        )
        narrowed._episodes = [
            episode for rows in each for episode in episodes(rows, protocol.on, *sizes, self._seed)
        ]
        return narrowed

    def run(
        self, recipes: Mapping[str, Recipe], progress: Progress = IN_PROCESS.progress
    ) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
        """A column of scores for each recipe and support learner, and any `embedded` rows."""
        scores, embedded = {}, {}
        for name, recipe in recipes.items():

            def monitor(step: Step, name: str = name) -> bool:
                progress(f"Training {name} with seed {self._seed}", step.done, step.total)
                return True

            model, spec = self.fitted(recipe, monitor), spec_of(recipe.model)
            scores[name] = self.scores(model, spec).ravel()
            if spec.episodes and spec.embeddings:
                embedded[name] = self.embedded(model)
        for name, choices in SUPPORT_LEARNERS.items():
            progress(f"Fitting {name} to each support set of seed {self._seed}")
            scores[f"{name} (support only)"] = self.scores_from_support(choices).ravel()
        return pd.DataFrame(scores), embedded

    def fitted(self, recipe: Recipe, monitor: Monitor = unwatched) -> Model:
        """Trained on all the training firms. Episodes are balanced, so it is not calibrated."""
        settings, device = recipe.settings, device_for([recipe.model], recipe.device)
        if spec_of(recipe.model).episodes:
            settings = self._protocol.model_dump(include={"shots", "queries"}) | settings
        model = model_class(recipe.model)(settings, seed=self._seed, device=device)
        model.fit(self._panel, self._part("train"), self._part("valid"), monitor)
        return model

    def scores(self, model: Model, spec: ModelSpec) -> Scores:
        """A model that cannot read the support sets is corrected to even odds."""
        panel = self._panel
        queries = panel.rows[np.array([episode.queries for episode in self._episodes])]
        if spec.episodes:
            supports = (self._examples(episode.support) for episode in self._episodes)
            pairs = zip(supports, queries, strict=True)
            return np.array([model.episode(panel, support, asked) for support, asked in pairs])
        log_odds = model.predict(replace(panel, rows=queries.ravel())).reshape(queries.shape)
        return log_odds - logit(self._part("train").labels.mean())

    def scores_from_support(self, choices: Choices) -> Scores:
        """Of the choice that does best on validation episodes, fitted anew in each episode."""
        best = max(
            choices(self._protocol.shots),
            key=lambda choice: aucs(self._refitted(choice, self._choosing)).mean(),
        )
        return self._refitted(best, self._episodes)

    def embedded(self, model: Model) -> pd.DataFrame:
        """A `label`, a `score` and the coordinates, for a balanced sample of the judged rows."""
        judged = self.rows[self.rows["split"] == self._protocol.on].sample(frac=1, random_state=0)
        sample = self._examples(judged.groupby("label").head(EMBEDDED_PER_CLASS).index.to_numpy())
        panel = replace(self._panel, rows=sample.states)
        score = model.predict(panel) - logit(self._part("train").labels.mean())
        points = pd.DataFrame(model.embed(panel)).rename(columns=str)
        return points.assign(label=sample.labels, score=score)

    def _refitted(self, learner: BaseEstimator, among: list[Episode]) -> Scores:
        positions = np.array([[*episode.support, *episode.queries] for episode in among])
        rows = self._design.rows(self._panel.values[self._panel.rows[positions.ravel()]])
        labels = np.repeat([0, 1], self._protocol.shots)
        return np.array(
            [
                margins(clone(learner).fit(each[: len(labels)], labels), each[len(labels) :])
                for each in np.split(rows, len(among))
            ]
        )

    def _part(self, name: str) -> Examples:
        return self._examples(np.flatnonzero(self.rows["split"] == name))

    def _examples(self, positions: NDArray[np.int64]) -> Examples:
        labels = self.rows["label"].to_numpy()[positions].astype(np.int8)
        return Examples(self._panel.rows[positions], labels)


def margins(fitted: BaseEstimator, rows: NDArray[np.float32]) -> NDArray[np.float64]:
    """Scores that are positive where the learner predicts failure."""
    if isinstance(fitted, SVC):
        return fitted.decision_function(rows)
    return fitted.predict_proba(rows)[:, 1] - 0.5
