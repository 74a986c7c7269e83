"""What a model of your own is made of.

Subclass `Model`, describe it in a `ModelSpec`, and name that in your package's pyproject.toml:

    [project.entry-points."knockon.models"]
    forest = "my_package:SPEC"
"""

from knockon.modelling.catalogue import ModelSpec
from knockon.tabular.contract import (
    NO_CHECKPOINT,
    Attributions,
    Checkpoint,
    Examples,
    Files,
    Model,
    Monitor,
    Settings,
    Step,
    require_both_outcomes,
    unwatched,
)
from knockon.tabular.panel import Edges, Feature, Group, Panel, Reach

__all__ = [
    "NO_CHECKPOINT",
    "Attributions",
    "Checkpoint",
    "Edges",
    "Examples",
    "Feature",
    "Files",
    "Group",
    "Model",
    "ModelSpec",
    "Monitor",
    "Panel",
    "Reach",
    "Settings",
    "Step",
    "require_both_outcomes",
    "unwatched",
]
