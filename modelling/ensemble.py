"""From a recipe to calibrated PDs. A single model is an ensemble of one, and `auto` of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from knockon.evaluation.calibration import Calibrator
from knockon.gnn.temporal.peers import PeerPanel
from knockon.modelling.blending import blend, mixed_spread, weighted
from knockon.modelling.catalogue import AUTO, BASELINE, auto_candidates, spec_of
from knockon.modelling.dataset import Dataset
from knockon.modelling.fitting import FitRequest, Fitted
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.study import Recipe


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
    def embeddings(self) -> np.ndarray | None:
        vectors = (fit.embeddings for fit in self.fitted.values())
        return next((each for each in vectors if each is not None), None)

    @property
    def _of_members(self) -> dict[str, NDArray[np.float64]]:
        return {name: self.fitted[name].log_odds for name in self.weights}


def candidates(recipe: Recipe, dataset: Dataset) -> dict[str, Recipe]:
    """The models that suit the data, the quick and dependable ones first."""
    if recipe.model != AUTO:
        return {recipe.model: recipe}
    suited = auto_candidates(
        transactions=dataset.study.transactions,
        relations=len(dataset.panel.edges.source) > 0,
        peers=isinstance(dataset.panel, PeerPanel),
    )
    return {
        name: recipe.model_copy(update={"model": each.model, "settings": dict(each.settings)})
        for name, each in suited.items()
    }


def fit_all(
    dataset: Dataset, recipes: Sequence[Recipe], host: Host = IN_PROCESS, *, embed: bool = False
) -> list[Ensemble]:
    """Train and blend each recipe's candidates. One that recipes share is trained once.

    The budgets of the `auto` recipes are pooled. They never cut the baseline short, so that there
    is always a sound model. With `embed`, the last candidate that can also gives embeddings.
    """
    plans = [candidates(recipe, dataset) for recipe in recipes]
    budget = sum(r.budget_seconds for r in recipes if r.model == AUTO)
    requests: dict[str, FitRequest] = {}
    for recipe, plan in zip(recipes, plans, strict=True):
        embedders = [name for name, each in plan.items() if spec_of(each.model).embeddings]
        for name, candidate in plan.items():
            request = requests.setdefault(
                candidate.model_dump_json(),
                FitRequest(study=dataset.study, recipe=candidate, budget_seconds=budget),
            )
            request.embed = embed and name in embedders[-1:]
            if name in (recipe.model, BASELINE):
                request.budget_seconds = None
    fits = dict(zip(requests, host.fit_each(dataset, list(requests.values())), strict=True))
    return [
        _blended({name: fits[each.model_dump_json()] for name, each in plan.items()}, dataset)
        for plan in plans
    ]


def _blended(fits: Mapping[str, Fitted | None], dataset: Dataset) -> Ensemble:
    valid = dataset.part("valid")
    log_odds = {name: fit.log_odds[valid] for name, fit in fits.items() if fit}
    return Ensemble(fits, *blend(log_odds, dataset.labels("valid")))
