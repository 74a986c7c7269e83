"""What the jobs that train, compare and score are asked to do."""

from datetime import date

from pydantic import BaseModel

from knockon.graphstore.results.audit import Decision
from knockon.modelling.fewshot.episodes import EpisodeProtocol
from knockon.modelling.study import Case, Policy, Recipe, Study
from knockon.portfolio.selection import Selection


class ModelFrom(BaseModel):
    """Another portfolio's model, by default its active one, and a `scale` in place of its own."""

    portfolio: str
    model: str | None = None
    scale: dict[str, float] | None = None


class TrainRequest(Policy):
    study: Study
    recipe: Recipe
    by: str
    promotion: Decision | None = None
    """Without one, the model becomes the active one only if there is none, and it is sound."""
    source: ModelFrom | None = None
    """The model to copy, instead of training one."""


class RefitRequest(BaseModel):
    model_id: str
    revision: int
    observed_until: date | None = None
    device: str = "auto"
    by: str
    promotion: Decision | None = None


class AdaptRequest(BaseModel):
    model_id: str
    cases: list[Case]
    device: str = "auto"
    by: str
    promotion: Decision | None = None


class ScoreRequest(BaseModel):
    model_id: str
    selection: Selection = Selection()
    as_of: date | None = None
    device: str = "auto"
    partitions: int | None = None
    """By default, as many as the rows are worth and the workers can use."""
    full: bool = False
    promotion: Decision | None = None


class PartitionRequest(BaseModel):
    scoring: ScoreRequest
    revision: int
    rows: str
    """The frame, among the job's shared files, that holds them. It is named after its content."""


class EpisodesRequest(BaseModel):
    study: Study
    recipes: dict[str, Recipe]
    """The others are tested against the first."""
    seeds: list[int]
    protocol: EpisodeProtocol = EpisodeProtocol()


class WeightsRequest(BaseModel):
    model_id: str
    by: str | None = None
    """By default the region, where firms have one."""
    rows: int
    device: str = "auto"
