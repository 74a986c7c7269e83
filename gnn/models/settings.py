"""The settings that all graph models have, and the training plan that follows from them."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, ValidationInfo, field_validator

from knockon.gnn.graph import EVERY_NEIGHBOUR, Graph
from knockon.tabular.contract import Examples, Settings

WHOLE_GRAPH_LIMIT = {"cpu": 400_000, "cuda": 4_000_000}
"""The most states and edges that are passed through a network at once, without sampling."""

ENSEMBLE_WORK = 100_000
"""The states and edges that all members together may go through in an epoch."""

MOST_MEMBERS = 5


class GraphSettings(Settings):
    """A setting left at None is chosen from the size of the data: see `TrainingPlan.choose`."""

    peers: bool | None = Field(None, description="Hear similar firms. None: if nobody else.")
    trees: bool = Field(False, description="Average the log-odds with those of `gbdt`.")
    width: int = Field(32, ge=1, le=1024)
    heads: int = Field(2, ge=1, le=16, validate_default=True)
    dropout: float = Field(0.2, ge=0, lt=1)
    masking: float = Field(0.05, ge=0, lt=1)
    weight_decay: float = Field(1e-3, ge=0, le=1)
    learning_rate: float | None = Field(None, gt=0, le=1)
    learning_rate_decay: float = Field(1.0, gt=0, le=1)
    averaging: bool = True
    members: int | None = Field(None, ge=1, le=32)
    epochs: int | None = Field(None, ge=1)
    patience: int | None = Field(None, ge=1)
    batching: Literal["full", "sampled"] | None = None
    batch_size: int = Field(256, ge=1)
    fanout: int = Field(8, ge=1)
    examples_per_epoch: int = Field(16_384, ge=2)

    @field_validator("heads")
    @classmethod
    def _divides_the_width(cls, heads: int, known: ValidationInfo) -> int:
        if known.data.get("width", heads) % heads:
            raise ValueError(f"heads must divide the width, {known.data['width']}")
        return heads


@dataclass(frozen=True)
class TrainingPlan:
    connected: bool  # whether any training example has a neighbour
    sampled: bool
    fanouts: list[int]  # nearest hop first
    members: int
    epochs: int
    patience: int
    learning_rate: float

    @classmethod
    def choose(cls, settings: GraphSettings, graph: Graph, train: Examples, hops: int) -> Self:
        """One step an epoch on a small graph; minibatches on a large one or without edges."""
        size = graph.size(train.states, hops)
        connected = bool(graph.in_degree[train.states].any())
        if settings.batching is None:
            sampled = size > whole_graph_limit(graph) or (
                not connected and size > 8 * settings.batch_size
            )
        else:
            sampled = settings.batching == "sampled"
        fanouts = [
            max(settings.fanout >> hop, 1) if sampled else EVERY_NEIGHBOUR for hop in range(hops)
        ]
        epochs, patience, learning_rate = (30, 5, 0.003) if sampled else (200, 20, 0.01)
        return cls(
            connected=connected,
            sampled=sampled,
            fanouts=fanouts,
            members=settings.members or min(max(ENSEMBLE_WORK // size, 1), MOST_MEMBERS),
            epochs=settings.epochs or epochs,
            patience=settings.patience or patience,
            learning_rate=settings.learning_rate or learning_rate,
        )


def whole_graph_limit(graph: Graph) -> int:
    return WHOLE_GRAPH_LIMIT[graph.device.partition(":")[0]]
