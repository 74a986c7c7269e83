"""From a recipe to calibrated PDs. A single model is an ensemble of one, and `auto` of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from knockon.evaluation.auc import area, has_enough
from knockon.evaluation.calibration import Calibrator
from knockon.modelling.blending import blend_weights, calibration
from knockon.modelling.candidates import candidates
from knockon.modelling.catalogue import AUTO, spec_of
from knockon.modelling.dataset import Dataset
from knockon.modelling.fitting import AS_IT_IS, FitRequest, Fitted
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.study import Recipe

NO_COST = 0.001
"""The AUC that a monotone blend may lack and still be preferred."""
NO_COST_IN_LOSS = 0.01
"""And the share by which its log loss may be higher."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    candidates: Mapping[str, Fitted | None]
    """None for a candidate that the time budget left no room for."""
    weights: Mapping[str, float]
    calibrator: Calibrator
    monotone: dict[str, Any] | None = None
    """Whether a monotone model is `used`, with its `auc` and the `free_auc` of the alternative."""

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
    def embeddings(self) -> np.ndarray | None:
        vectors = (fit.embeddings for fit in self.fitted.values())
        return next((each for each in vectors if each is not None), None)

    @property
    def _of_members(self) -> dict[str, NDArray[np.float64]]:
        return {name: self.fitted[name].log_odds for name in self.weights}


def fit_all(
    dataset: Dataset, recipes: Sequence[Recipe], host: Host = IN_PROCESS, *, embed: bool = False
) -> list[Ensemble]:
    """Train and blend each recipe's candidates. One that recipes share is trained once.

    The budgets of the `auto` recipes are pooled. They never cut a first candidate short, so that
    there is always a sound model. With `embed`, the last candidate that can also gives embeddings.
    """
    study = dataset.study
    budget = sum(r.budget_seconds for r in recipes if r.model == AUTO)
    # A bag's rivals are bags too, where no rows that are set aside can fit and judge them.
    all_in_bags = study.bagged and (
        dataset.part("cross_validation").any() or not has_enough(dataset.labels("valid"))
    )
    requests: dict[str, FitRequest] = {}
    plans: list[dict[str, str]] = []
    for recipe in recipes:
        bagged = bool(all_in_bags or study.for_training(recipe.model).bagged)
        plan = candidates(recipe, dataset)
        plans.append({name: f"{bagged} {each.model_dump_json()}" for name, each in plan.items()})
        embedders = [name for name, each in plan.items() if spec_of(each.model).embeddings]
        for turn, (name, candidate) in enumerate(plan.items()):
            new = FitRequest(study=study, recipe=candidate, budget_seconds=budget, bagged=bagged)
            request = requests.setdefault(plans[-1][name], new)
            request.embed = embed and name in embedders[-1:]
            if turn == 0:
                request.budget_seconds = None
    fits = dict(zip(requests, host.fit_each(dataset, list(requests.values())), strict=True))
    return [
        _chosen({name: fits[key] for name, key in plan.items()}, dataset, recipe)
        for recipe, plan in zip(recipes, plans, strict=True)
    ]


def fit_again(
    dataset: Dataset, recipes: Mapping[str, Recipe], weights: Mapping[str, float], host: Host
) -> Ensemble:
    """A bag of each member of an ensemble, which keeps its weight."""
    requests = [FitRequest(study=dataset.study, recipe=r, bagged=True) for r in recipes.values()]
    fits = dict(zip(recipes, host.fit_each(dataset, requests), strict=True))
    return _blended(fits, dataset, weights)


def _chosen(fits: Mapping[str, Fitted | None], dataset: Dataset, recipe: Recipe) -> Ensemble:
    """The blend of all, or of the monotone ones alone if that is as good."""
    free = _blended(fits, dataset)
    bound = {name: fit for name, fit in free.fitted.items() if fit.settings.get("monotone")}
    if not bound or recipe.monotone is False:
        return free
    part = _judging(free.fitted)
    rows, labels = dataset.part(part), dataset.labels(part)

    def figures(ensemble: Ensemble) -> tuple[float, float]:
        log_odds = ensemble.log_odds[rows]
        return area(labels, log_odds), (np.logaddexp(0, log_odds) - labels * log_odds).mean().item()

    free_auc, free_loss = figures(free)
    if len(bound) == len(free.fitted):
        return replace(free, monotone={"used": True, "auc": free_auc, "free_auc": None})
    monotone = _blended(bound, dataset)
    auc, loss = figures(monotone)
    used = bool(auc >= free_auc - NO_COST and loss <= free_loss * (1 + NO_COST_IN_LOSS))
    outcome = {"used": used, "auc": auc, "free_auc": free_auc}
    return replace(monotone if used else free, candidates=fits, monotone=outcome)


def _blended(
    fits: Mapping[str, Fitted | None], dataset: Dataset, weights: Mapping[str, float] | None = None
) -> Ensemble:
    fitted = {name: fit for name, fit in fits.items() if fit}
    part = _judging(fitted)
    if len(fitted) == 1 and part == "valid":
        return Ensemble(fits, dict.fromkeys(fitted, 1.0), AS_IT_IS)
    rows, labels = dataset.part(part), dataset.labels(part)
    log_odds = {name: fit.log_odds[rows] for name, fit in fitted.items()}
    pretrained = next((name for name, fit in fitted.items() if spec_of(fit.model).pretrained), None)
    weights = weights or blend_weights(log_odds, labels, pretrained)
    blend = weighted(log_odds, weights)
    if part == "unseen":
        stretched = sum(weight * fitted[name].calibrator.slope for name, weight in weights.items())
        calibrator = calibration(blend, labels, dataset.setting_the_level()[rows], stretched)
    else:
        calibrator = Calibrator.fit(blend, labels)
    return Ensemble(fits, {name: w for name, w in weights.items() if w > 0}, calibrator)


def _judging(fitted: Mapping[str, Fitted]) -> str:
    """The part of the dataset whose labels these models' scores do not remember."""
    return "unseen" if any(fit.folds for fit in fitted.values()) else "valid"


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
