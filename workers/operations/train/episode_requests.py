"""What the few-shot jobs are asked to do."""

from pydantic import BaseModel

from knockon.modelling.fewshot.episodes import EpisodeProtocol
from knockon.modelling.study import Recipe, Study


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
