"""From a recipe to calibrated PDs. A single model is an ensemble of one, and `auto` of several.

Weights for averaging models' calibrated log-odds, chosen so as not to overfit validation data.

Greedy selection with replacement (Caruana et al. 2004) is averaged over bootstrap samples, then
shrunk toward equal weights among the models that are not clearly worse than the best. The fewer
defaults there are to judge by, the more it is shrunk.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from knockon.evaluation.calibration import Calibrator
from knockon.gnn.temporal.peers import PeerPanel
from knockon.modelling.catalogue import AUTO, BASELINE, auto_candidates, spec_of
from knockon.modelling.dataset import Dataset
from knockon.modelling.fitting import FitRequest, Fitted
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.study import Recipe

BAGS = 30
PICKS = 10
MOST_ROWS = 20_000
"""Of each class, in one bootstrap sample."""
CLEARLY_WORSE = 1.0
"""Standard errors by which a model's loss exceeds the best model's, on the same rows."""
PRIOR_DEFAULTS = 30
"""With this many rows of the rarer class, the data and the equal weights count the same."""
SMALLEST_WEIGHT = 0.03
"""A model with less is left out, as not worth keeping and running."""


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


def blend(
    valid_log_odds: Mapping[str, NDArray[np.float64]], labels: NDArray[np.number]
) -> tuple[dict[str, float], Calibrator]:
    """The weights of the calibrated models worth keeping, and the calibrator of their sum."""
    if len(valid_log_odds) == 1:
        return dict.fromkeys(valid_log_odds, 1.0), Calibrator(slope=1, intercept=0)
    weights = blend_weights(valid_log_odds, labels)
    calibrator = Calibrator.fit(weighted(valid_log_odds, weights), labels)
    return {name: weight for name, weight in weights.items() if weight > 0}, calibrator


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


def blend_weights(
    valid_log_odds: Mapping[str, NDArray[np.floating]], labels: NDArray[np.number]
) -> dict[str, float]:
    """A weight for each model. They are at least zero, and add up to one."""
    names, failed = sorted(valid_log_odds), np.asarray(labels) == 1
    # The log loss of a row is log(1 + exp(error)), and a blend's error is the blend of errors.
    errors = np.array([valid_log_odds[name] for name in names]) * np.where(failed, -1, 1)
    rarer = min(failed.sum(), (~failed).sum())
    trust = rarer / (rarer + PRIOR_DEFAULTS)
    contenders = _contenders(np.logaddexp(0, errors))
    weights = trust * _bagged(errors, failed) + (1 - trust) * contenders / contenders.sum()
    weights[weights < min(SMALLEST_WEIGHT, weights.max())] = 0
    return {name: float(weights[names.index(name)] / weights.sum()) for name in valid_log_odds}


def _contenders(losses: np.ndarray) -> NDArray[np.bool_]:
    excess = losses - losses[losses.mean(axis=1).argmin()]
    return excess.mean(axis=1) <= CLEARLY_WORSE * excess.std(axis=1) / np.sqrt(losses.shape[1])


def _bagged(errors: np.ndarray, failed: NDArray[np.bool_]) -> NDArray[np.float64]:
    random = np.random.default_rng(0)
    classes = [rows for rows in (np.flatnonzero(failed), np.flatnonzero(~failed)) if len(rows)]
    sizes = [min(len(rows), MOST_ROWS) for rows in classes]
    stands_for = np.repeat(np.divide([len(rows) for rows in classes], sizes), sizes)
    picks = np.zeros(len(errors))
    for _ in range(BAGS):
        sample = errors[:, np.concatenate([*map(random.choice, classes, sizes)])]
        total = np.zeros(sample.shape[1])
        for count in range(1, PICKS + 1):
            best = (np.logaddexp(0, (total + sample) / count) @ stands_for).argmin()
            total += sample[best]
            picks[best] += 1
    return picks / picks.sum()
