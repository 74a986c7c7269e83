"""What a model reads, how much each input counts and which way, and how complete the data is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from knockon.modelling.ensemble import Ensemble
from knockon.modelling.explain.points import SCORECARD, card_of
from knockon.modelling.explain.reasons import Reasons
from knockon.modelling.explain.reasons.grounds import known_sign
from knockon.modelling.explain.reasons.titles import title
from knockon.tabular.features.signs import Sign, constraints
from knockon.tabular.panel import Panel

MOST_INPUTS = 20
LEAST_IMPORTANCE = 0.001
CLEAR_DIRECTION = 0.4
"""The `norms.trend` from which an input counts as working one way."""
_WORDS = {Sign.RAISES: "raises", Sign.LOWERS: "lowers", Sign.UNKNOWN: None}


def columns_read(ensemble: Ensemble, panel: Panel) -> set[int]:
    """The panel's columns on which the ensemble's scores can depend."""
    names, read = [feature.name for feature in panel.features], set()
    for fit in (ensemble.fitted[name] for name in ensemble.weights):
        if fit.model == SCORECARD:
            for each in card_of(fit).characteristics:
                read |= {each.column, *each.codes.values()}
        else:
            read |= set(constraints(names) if fit.settings.get("monotone") else range(len(names)))
    return read


def inputs(reasons: Reasons, panel: Panel, rows: NDArray[np.bool_]) -> list[dict[str, Any]]:
    """The weightiest features. A higher value `raises` or `lowers` the PD of these rows of the
    panel, by its `direction` in the model and by its `known_sign`. None is neither.
    """
    directions = reasons.directions(panel, panel.rows[rows])
    ranked = sorted(reasons.importance.items(), key=lambda entry: -entry[1])[:MOST_INPUTS]
    return [
        {
            "feature": name,
            "title": title(name),
            "importance": importance,
            "direction": _WORDS[_sign(directions[name])],
            "known_sign": _WORDS[known_sign(name)],
        }
        for name, importance in ranked
        if importance >= LEAST_IMPORTANCE
    ]


def _sign(trend: float) -> Sign:
    return Sign(int(np.sign(trend))) if abs(trend) >= CLEAR_DIRECTION else Sign.UNKNOWN
