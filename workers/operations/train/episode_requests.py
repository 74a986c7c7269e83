"""What the few-shot jobs are asked to do."""

from pydantic import BaseModel

from knockon.modelling.study import Recipe, Study


class Protocol(BaseModel, frozen=True):
    """The defaults are the paper's."""

    shots: int = 20
    queries: int = 25
    episodes: int = 100
    on: str = "test"
    ever_failed: bool = False
    """Every row of a firm that ever fails counts as a failure."""


class EpisodesRequest(BaseModel):
    study: Study
    recipes: dict[str, Recipe]
    """The others are tested against the first."""
    seeds: list[int]
    protocol: Protocol = Protocol()


class WeightsRequest(BaseModel):
    model_id: str
    by: str | None = None
    """By default the region, where firms have one."""
    rows: int
    device: str = "auto"
