"""A model's record: how to make it again, and how well it did. Its JSON is `metrics.json`."""

from typing import Any, Literal, Self

from pydantic import BaseModel

from knockon.evaluation.reports.verdict import chance_warning
from knockon.modelling.study import Policy

Figures = dict[str, Any]


class Lineage(BaseModel):
    """What an adapted model inherits whole."""

    target: Literal["firms", "transactions"] = "firms"
    portfolio: str
    synthetic: bool
    versions: dict[str, str]
    horizon_months: int | None
    crisis: bool = False
    selection: str | None
    excluded: list[str]
    accepted_leaks: list[str]
    hindsight: list[dict[str, str]] = []
    split: dict[str, str]
    seed: int
    base_rate: float | None
    scale: dict[str, float]
    reviews_per_day: int | None = None
    unvalidated: str | None = None
    """What to tell each reader of its PDs, if it learned outside this book or from few defaults."""


class ModelRecord(Lineage, extra="allow"):
    """A key with a default is one that some records lack, and their JSON goes on lacking it.

    The figures that only reports read, which differ by task, are kept as they come.
    """

    model: str
    model_id: str
    revision: int
    fingerprint: str
    as_of: str | None
    created: str
    by: str
    settings: dict[str, dict[str, Any]]
    """Of each member."""
    validated_as: str | None = None
    """The model of which this is a refit."""
    adapted_from: str | None = None
    threshold: float | None
    valid: Figures | None
    """Both are None for a model from outside."""
    test: Figures | None
    reasons_agreement: float | None = None
    chance_warning: str | None = None

    @classmethod
    def new(cls, fields: Figures) -> Self:
        """A model from outside keeps the warning, if any, that it had where it was trained."""
        warning = None if "origin" in fields else chance_warning(fields)
        return cls(**{"chance_warning": warning, **fields})

    @property
    def policy(self) -> Policy:
        return Policy(**self.model_dump(include=set(Policy.model_fields), exclude_none=True))

    def lineage(self) -> Figures:
        return self.model_dump(include=set(Lineage.model_fields), exclude_unset=True)

    def as_json(self) -> Figures:
        return self.model_dump(exclude_unset=True)
