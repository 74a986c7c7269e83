"""From a recipe to calibrated PDs. A single model is an ensemble of one, and `auto` of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from knockon.evaluation.calibration import Calibrator
from knockon.gnn.temporal.peers import PeerPanel
from knockon.modelling.blending import blend_weights
from knockon.modelling.catalogue import AUTO, PEER_MODEL, uses_torch
from knockon.modelling.dataset import Dataset
from knockon.modelling.fitting import Fitted
from knockon.workers.operations.train.requests import FitRequest, Recipe, Study
from knockon.workers.runtime.broker import CPU_QUEUE
from knockon.workers.runtime.running import RunningJob

BASELINE = "gbdt"
OF_TRANSACTIONS = (BASELINE, "logistic", "maml")
OWN_FEATURES = "gbdt-own"
"""The candidate that sees no relation, against which the network's worth is measured."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    candidates: Mapping[str, Fitted | None]
    """None for a candidate that the time budget left no room for."""
    weights: Mapping[str, float]
    calibrator: Calibrator

    @property
    def fitted(self) -> dict[str, Fitted]:
        return {name: fit for name, fit in self.candidates.items() if fit}

    @cached_property
    def log_odds(self) -> NDArray[np.float64]:
        return self.calibrator.log_odds(weighted(self._of_members, self.weights))

    @property
    def pds(self) -> NDArray[np.float64]:
        return expit(self.log_odds)

    @property
    def spread(self) -> NDArray[np.float64] | None:
        spreads = {name: self.fitted[name].spread for name in self.weights}
        return mixed_spread(self._of_members, spreads, self.weights, self.calibrator)

    @property
    def _of_members(self) -> dict[str, NDArray[np.float64]]:
        return {name: self.fitted[name].log_odds for name in self.weights}


def candidates(recipe: Recipe, dataset: Dataset) -> dict[str, Recipe]:
    """The models that suit the data, the quick and dependable ones first."""
    if recipe.model != AUTO:
        return {recipe.model: recipe}

    def of(model: str, **settings: object) -> Recipe:
        return recipe.model_copy(update={"model": model, "settings": settings})

    if not dataset.types:
        return {model: of(model) for model in OF_TRANSACTIONS}
    chosen = {BASELINE: of("gbdt"), "logistic": of("logistic")}
    if len(dataset.panel.edges.source):
        chosen |= {OWN_FEATURES: of("gbdt", network=False), "rgcn": of("rgcn")}
    if isinstance(dataset.panel, PeerPanel):
        chosen[PEER_MODEL] = of(PEER_MODEL)
    return chosen | {"hgnn-ebp": of("hgnn-ebp")}


def fit_all(
    job: RunningJob,
    study: Study,
    dataset: Dataset,
    recipes: Sequence[Recipe],
    *,
    embed: bool = False,
) -> list[Ensemble]:
    """Train each recipe's candidates on all free workers. One that recipes share is trained once.

    The budgets of the `auto` recipes are pooled. They never cut the baseline short, so that there
    is always a sound model.
    """
    plans = [candidates(recipe, dataset) for recipe in recipes]
    budget = sum(r.budget_seconds for r in recipes if r.model == AUTO)
    requests: dict[str, FitRequest] = {}
    for recipe, plan in zip(recipes, plans, strict=True):
        for name, candidate in plan.items():
            request = requests.setdefault(
                candidate.model_dump_json(),
                FitRequest(study=study, recipe=candidate, budget_seconds=budget),
            )
            request.embed = embed and name in (recipe.model, "hgnn-ebp")
            if name in (recipe.model, BASELINE):
                request.budget_seconds = None
    fits = fit_each(job, requests)
    return [
        _blend(
            {name: fits[candidate.model_dump_json()] for name, candidate in plan.items()}, dataset
        )
        for plan in plans
    ]


def fit_each(job: RunningJob, requests: Mapping[str, FitRequest]) -> dict[str, Fitted | None]:
    queues = [job.queue if uses_torch(r.recipe.model) else CPU_QUEUE for r in requests.values()]
    finished = job.fan_out("fit", list(requests.values()), queues)
    return dict(zip(requests, map(Fitted.of, finished), strict=True))


def _blend(fits: Mapping[str, Fitted | None], dataset: Dataset) -> Ensemble:
    log_odds = {name: fit.log_odds for name, fit in fits.items() if fit}
    valid, labels = dataset.part("valid"), dataset.labels("valid")
    if len(log_odds) == 1:
        weights, calibrator = dict.fromkeys(log_odds, 1.0), Calibrator(slope=1, intercept=0)
    else:
        weights = blend_weights({name: odds[valid] for name, odds in log_odds.items()}, labels)
        calibrator = Calibrator.fit(weighted(log_odds, weights)[valid], labels)
    weights = {name: weight for name, weight in weights.items() if weight > 0}
    return Ensemble(fits, weights, calibrator)


def weighted(
    log_odds: Mapping[str, NDArray[np.float64]], weights: Mapping[str, float]
) -> NDArray[np.float64]:
    return np.sum([weight * log_odds[name] for name, weight in weights.items()], axis=0)


def mixed_spread(
    log_odds: Mapping[str, NDArray[np.float64]],
    spreads: Mapping[str, NDArray[np.float64] | None],
    weights: Mapping[str, float],
    calibrator: Calibrator,
) -> NDArray[np.float64] | None:
    """The standard deviation of a blend: what its members doubt, and how far they disagree.

    None for a lone model that knows no doubt.
    """
    doubts = {name: spread for name, spread in spreads.items() if spread is not None}
    if len(weights) == 1 and not doubts:
        return None
    mean = weighted(log_odds, weights)
    variances = {name: (log_odds[name] - mean) ** 2 + doubts.get(name, 0) ** 2 for name in weights}
    return calibrator.slope * np.sqrt(weighted(variances, weights))
