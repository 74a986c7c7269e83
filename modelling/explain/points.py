"""A scorecard as a table of points, from which a firm's PD can be worked out by hand."""

from collections.abc import Mapping
from itertools import pairwise
from math import log
from typing import Any

import numpy as np
from scipy.special import expit, logit

from knockon.evaluation.rating import Rating
from knockon.modelling.ensemble import Ensemble
from knockon.modelling.explain.reasons.titles import title
from knockon.modelling.fitting import Fitted
from knockon.tabular.models.binning import Characteristic
from knockon.tabular.models.scorecard import Card
from knockon.tabular.panel import Panel

SCORECARD = "scorecard"
EVEN_ODDS, TO_HALVE = 500, 20
"""The score at a PD of 50%, and the points that halve the odds of default."""
_PER_LOG_ODDS = -TO_HALVE / log(2)


def card_of(fit: Fitted) -> Card:
    """A fitted scorecard's card, or the mean of a bag's."""
    return Card.mean([Card.model_validate_json(content) for content in fit.files().values()])


def points_table(
    ensemble: Ensemble, rating: Rating, panel: Panel, example: Mapping[str, int]
) -> dict[str, Any] | None:
    """None unless the ensemble is one scorecard. Calibration and any base rate are in the points.

    `example` has the id and the state of a firm whose points are added up, or is empty.
    """
    fit, *others = (ensemble.fitted[name] for name in ensemble.weights)
    if others or fit.model != SCORECARD:
        return None
    card, inner, outer = card_of(fit), fit.calibrator, ensemble.calibrator
    level = outer.slope * (inner.slope * card.base + inner.intercept) + outer.intercept
    base = EVEN_ODDS + _PER_LOG_ODDS * (level + rating.anchor)
    factor = _PER_LOG_ODDS * outer.slope * inner.slope
    scaled = [each.times(factor) for each in card.characteristics if any(each.points)]
    return {
        "cards": len(fit.files()),
        "even_odds": EVEN_ODDS,
        "to_halve": TO_HALVE,
        "base": base,
        "characteristics": [
            {"feature": each.feature, "title": title(each.feature), "bins": _bins(each)}
            for each in scaled
        ],
        "grades": {
            grade: EVEN_ODDS + _PER_LOG_ODDS * float(logit(highest))
            for grade, highest in rating.scale.items()
            if highest < 1
        },
        "example": next((_added_up(base, scaled, panel, *firm) for firm in example.items()), None),
    }


def _bins(characteristic: Characteristic) -> list[dict[str, Any]]:
    edges = [_exactly(edge) for edge in characteristic.edges]
    ranges = ["any value"]
    if edges:
        between = (f"over {low}, up to {high}" for low, high in pairwise(edges))
        ranges = [f"up to {edges[0]}", *between, f"over {edges[-1]}"]
    names = [*ranges, "missing", *(f"code {code}" for code in characteristic.codes)]
    if _is_indicator(characteristic):
        names = ["no", "yes"]
    return [
        {"bin": name, "points": points}
        for name, points in zip(names, characteristic.points, strict=False)
    ]


def _is_indicator(characteristic: Characteristic) -> bool:
    name = characteristic.feature
    return "=" in name and not name.startswith("events.") and characteristic.edges == [0]


def _added_up(
    base: float, characteristics: list[Characteristic], panel: Panel, firm: str, state: int
) -> dict[str, Any]:
    states = np.array([state])
    score = base + sum(float(each.of(panel, states)[0]) for each in characteristics)
    return {
        "id": firm,
        "bins": [int(each.bins(panel, states)[0]) for each in characteristics],
        "score": score,
        "pd": float(expit((score - EVEN_ODDS) / _PER_LOG_ODDS)),
    }


def _exactly(edge: float) -> str:
    """The fewest digits that give this edge."""
    digits = float(np.format_float_positional(np.float32(edge)))
    return f"{digits:z,.15g}".replace("-", "−")
