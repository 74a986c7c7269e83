"""What the few-shot jobs are asked to do."""

from datetime import date

from pydantic import BaseModel

from knockon.graphstore.results.audit import Decision
from knockon.workers.operations.train.requests import Recipe, Study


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


class Case(BaseModel):
    id: str
    label: int
    day: date | None = None


class AdaptRequest(BaseModel):
    model_id: str
    cases: list[Case]
    device: str = "auto"
    by: str
    promotion: Decision | None = None
