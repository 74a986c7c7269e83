"""What the training jobs are asked to do."""

from datetime import date
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel

from knockon.evaluation.grades import MASTER_SCALE
from knockon.graphstore.results.audit import Decision
from knockon.modelling.catalogue import AUTO, BUDGET_SECONDS
from knockon.portfolio.selection import Selection
from knockon.portfolio.timeline import HORIZON_MONTHS


class Hindsight(BaseModel, frozen=True):
    """A type of relation or event, or an entity column, that tells which firms lasted."""

    table: str
    name: str
    sign: str

    @property
    def finding(self) -> str:
        what = {"relations": "relation", "events": "event"}.get(self.table, "entity column")
        return f"The {what} {self.name} describes today, not the time of the labels: {self.sign}."


class Study(BaseModel, frozen=True):
    """Fixes the rows, their labels and their split, whatever is loaded while a job runs."""

    revision: int = 0
    transactions: bool = False
    """The rows are transactions, and not firms."""
    selection: Selection = Selection()
    horizon_months: int = HORIZON_MONTHS
    observed_until: date | None = None
    crisis: bool = False
    """Any debt crisis counts as a default."""
    exclude: tuple[str, ...] = ()
    """Columns, and types of events or relations, that no model sees."""
    accepted_leaks: tuple[str, ...] = ()
    hindsight: tuple[Hindsight, ...] = ()
    """What the leak checks left out. It is in `exclude` too, unless another table has its name."""
    peers: Literal["never", "if suited", "always"] = "never"
    test_year: int | None = None
    """Test on this year, and learn from the outcomes that were known when it began."""
    refit: bool = False
    """Learn from every label. Validation is then by folds."""

    @property
    def until(self) -> pd.Timestamp | None:
        return self.observed_until and pd.Timestamp(self.observed_until)

    def left_out(self) -> list[dict[str, str]]:
        """The `hindsight`, as a record or a job's result tells it."""
        return [
            {
                "table": fact.table,
                "name": fact.name,
                "message": f"{fact.finding} It is left out of the model, and stays in the "
                f"portfolio. If it was known beforehand, keep it with --accept-leak {fact.name}.",
            }
            for fact in self.hindsight
        ]

    def at(self, revision: int) -> Self:
        return self.model_copy(update={"revision": revision})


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
    base_rate: float | None = None
    scale: dict[str, float] = dict(MASTER_SCALE)
    by: str
    promotion: Decision | None = None
    """Without one, the model becomes the active one only if there is none, and it is sound."""


class RefitRequest(BaseModel):
    model_id: str
    revision: int
    observed_until: date | None = None
    device: str = "auto"
    by: str
    promotion: Decision | None = None


class FitRequest(BaseModel):
    study: Study
    recipe: Recipe
    budget_seconds: int | None = None
    """From when it is asked for. The model stops then, and is skipped if it has not begun."""
    embed: bool = False
    fold: int | None = None


class ScoreRequest(BaseModel):
    model_id: str
    selection: Selection = Selection()
    as_of: date | None = None
    device: str = "auto"
    partitions: int | None = None
    """By default, as many as the rows are worth and the workers can use."""
    promotion: Decision | None = None


class PartitionRequest(BaseModel):
    scoring: ScoreRequest
    revision: int
    part: int
    parts: int


class EvaluateRequest(BaseModel):
    study: Study
    recipes: dict[str, Recipe]
    seeds: list[int]
    baseline: str
    on: str = "test"
    periods: int = 5
    """In a walk forward, how many of the latest years are tested."""

    def runs(self) -> dict[tuple[str, int], Recipe]:
        """Each recipe under each seed, by its name and that seed."""
        return {
            (name, seed): recipe.model_copy(update={"seed": seed})
            for seed in self.seeds
            for name, recipe in self.recipes.items()
        }
