"""What a user can say about training and scoring, alike in a command, over HTTP and in Python."""

from datetime import date
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field, field_validator

from knockon.evaluation.grades import MASTER_SCALE, scale_of
from knockon.modelling.catalogue import AUTO, BUDGET_SECONDS
from knockon.modelling.study import Recipe, Study
from knockon.portfolio.files.names import to_name
from knockon.portfolio.selection import MOST_HOPS, Selection
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.workers.catalogue import MOST_PARTITIONS
from knockon.workers.operations.options import Options, Seed

Device = Annotated[str, Field(description="auto, cpu, cuda or cuda:N.")]


class Subgraph(Options, frozen=True):
    regions: tuple[str, ...] = ()
    industries: tuple[str, ...] = ()
    around: str | None = Field(None, description="Only firms within `hops` relations of this one.")
    hops: int = Field(2, ge=1, le=MOST_HOPS)

    @property
    def selection(self) -> Selection:
        return Selection(**self.model_dump(include=set(Subgraph.model_fields)))


class StudyOptions(Subgraph, frozen=True):
    horizon: int = Field(HORIZON_MONTHS, ge=1, le=120, description="In months.")
    observed_until: date | None = Field(None, description="All defaults are recorded up to this.")
    crisis: bool = Field(False, description="Predict any debt crisis, and not only default.")
    exclude: tuple[str, ...] = Field((), description="Columns and types that no model may see.")
    accepted_leaks: tuple[str, ...] = Field((), description="Columns that may give the label.")

    @property
    def study(self) -> Study:
        def names(given: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(to_name(name) for item in given for name in item.split(","))

        return Study(
            horizon_months=self.horizon,
            observed_until=self.observed_until,
            crisis=self.crisis,
            exclude=names(self.exclude),
            accepted_leaks=names(self.accepted_leaks),
            selection=self.selection,
        )


class TrainOptions(StudyOptions, frozen=True):
    model: str = AUTO
    settings: dict[str, Any] = Field({}, description="The model's own settings.")
    seed: Seed = 0
    device: Device = "auto"
    budget: int = Field(BUDGET_SECONDS, ge=1, le=10**7, description="Seconds for `auto`.")
    base_rate: float | None = Field(None, gt=0, lt=1, description="The long-run default rate.")
    scale: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        dict(MASTER_SCALE), description="Each grade's highest PD."
    )
    promote: bool = Field(False, description="Make it active. A first sound model is anyway.")
    target: Literal["firms", "transactions"] | None = None
    reviews: int | None = Field(None, ge=1, le=10**9, description="Transactions reviewed a day.")

    @field_validator("scale")
    @classmethod
    def _in_order(cls, scale: dict[str, float]) -> dict[str, float]:
        return scale_of(
            pd.DataFrame(scale.items(), columns=["grade", "pd"]).astype({"grade": "str"})
        )

    @property
    def recipe(self) -> Recipe:
        return Recipe(
            model=self.model,
            settings=self.settings,
            seed=self.seed,
            device=self.device,
            budget_seconds=self.budget,
        )


class ScoreOptions(Subgraph, frozen=True):
    model: str | None = Field(None, description="An id or a name. By default, the active one.")
    as_of: date | None = Field(None, description="Scores of a chosen day are not stored.")
    device: Device = "auto"
    partitions: int | None = Field(None, ge=1, le=MOST_PARTITIONS)
