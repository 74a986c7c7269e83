"""Which models `auto` tries on a dataset, and in what order."""

from collections.abc import Mapping
from typing import Any

from knockon.gnn.temporal.peers import PeerPanel
from knockon.modelling.catalogue import (
    AUTO,
    BASELINE,
    OWN_FEATURES,
    ModelSpec,
    check_monotone,
    model_class,
    specs,
)
from knockon.modelling.dataset import Dataset
from knockon.modelling.study import FIRMS, TRANSACTIONS, Recipe
from knockon.tabular.features.signs import sign_of

MONOTONE = {"monotone": True}


def candidates(recipe: Recipe, dataset: Dataset) -> dict[str, Recipe]:
    """By name, the quick and dependable ones first. A single model is its own candidate."""

    def of(model: str, settings: Mapping[str, Any]) -> Recipe:
        return recipe.model_copy(update={"model": model, "settings": settings, "monotone": None})

    as_asked = MONOTONE if recipe.monotone else {}
    if recipe.model != AUTO:
        if recipe.monotone:
            check_monotone(recipe.model)
        return {recipe.model: of(recipe.model, recipe.settings | as_asked)}

    firms, panel = not dataset.study.transactions, dataset.panel
    may_be_monotone = recipe.monotone is None and any(sign_of(f.name) for f in panel.features)
    found = {}
    for name, spec in sorted(specs().items(), key=lambda each: (each[0] != BASELINE, each[1].turn)):
        if _suits(name, spec, dataset) and (spec.monotone or not recipe.monotone):
            settings = {**(spec.in_a_bag if firms else {}), **as_asked}
            found[name] = of(name, settings)
            if name == BASELINE and firms and may_be_monotone:
                found[f"{name}-monotone"] = of(name, settings | MONOTONE)
            if name == BASELINE and firms and panel.relations:
                found[OWN_FEATURES] = of(name, settings | {"network": False})
    return found


def _suits(name: str, spec: ModelSpec, dataset: Dataset) -> bool:
    transactions, panel = dataset.study.transactions, dataset.panel
    return (
        (TRANSACTIONS if transactions else FIRMS) in spec.auto
        and (len(panel.edges.source) > 0 or not spec.needs_relations)
        and (isinstance(panel, PeerPanel) or not spec.needs_peers)
        and (transactions or dataset.labels("pooled").sum() >= spec.fewest_defaults)
        and (
            not spec.pretrained
            or model_class(name).recognises(panel)[dataset.part("pooled")].mean() > 0.5
        )
    )
