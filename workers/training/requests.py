"""What the training jobs are asked to do."""

from datetime import date
from typing import Any

from pydantic import BaseModel

from graphstore.selection import Selection
from graphstore.timeline import HORIZON_MONTHS
from workers.catalogue import AUTO, BUDGET_SECONDS


class Study(BaseModel, frozen=True):
    """Fixes the rows, their labels and their split, whatever is loaded while a job runs."""

    revision: int
    selection: Selection = Selection()
    horizon_months: int = HORIZON_MONTHS
    observed_until: date | None = None


class Recipe(BaseModel, frozen=True):
    """A model of the catalogue, or `auto`, and how to train it."""

    model: str = AUTO
    settings: dict[str, Any] = {}
    seed: int = 0
    device: str = "auto"
    budget_seconds: int = BUDGET_SECONDS


class TrainRequest(BaseModel):
    study: Study
    recipe: Recipe


class FitRequest(BaseModel):
    study: Study
    recipe: Recipe
    deadline: float | None = None
    """In seconds since the epoch. The model stops then, and is skipped if it has not begun."""
    embed: bool = False


class ScoreRequest(BaseModel):
    model_id: str
    selection: Selection = Selection()
    as_of: date | None = None
    activate: bool = False
    device: str = "auto"


class EvaluateRequest(BaseModel):
    study: Study
    recipes: dict[str, Recipe]
    seeds: list[int]
    baseline: str
    on: str = "test"
