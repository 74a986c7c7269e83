"""What modelling is asked for: which rows, which model, and how its scores are to be read."""

from collections.abc import Collection, Iterable
from datetime import date
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel

from knockon.evaluation.grades import MASTER_SCALE
from knockon.modelling.catalogue import AUTO, BUDGET_SECONDS, model_class, spec_of
from knockon.portfolio.selection import Selection
from knockon.portfolio.tables import SPLITS
from knockon.portfolio.timeline import HORIZON_MONTHS

FIRMS, TRANSACTIONS = "firms", "transactions"
REVIEWS_PER_DAY = 100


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
    peers_if_unrelated: bool = False
    """Where the training rows have no relations, similarity edges stand in for them."""
    compared: Literal["statements", "entities"] = "statements"
    """The table on whose numbers firms are found to be similar."""
    compared_columns: tuple[str, ...] | None = None
    """Those that it had in training. A later one chooses no peer. None in a model of 0.1.0."""
    nearest_peers: bool = True
    """The peers by plain distance are found too, for `no-correction` and for models of 0.1.0."""
    test_period: int | str | None = None
    """One of `Task.periods`: test on it, and learn from the outcomes known when it began."""
    refit: bool = False
    """Learn from every label. Validation is then by folds."""
    bagged: bool = False
    """The model is made of bags, which learn from the validation rows too."""
    cross_validated: bool | None = None
    """It learns from the test rows as well. None leaves that to the number of defaults."""

    @property
    def pooled_splits(self) -> tuple[str, ...]:
        """Those that are dealt into a bag's folds."""
        return SPLITS if self.cross_validated else ("train", "valid")

    @property
    def learned_splits(self) -> tuple[str, ...]:
        return self.pooled_splits if self.bagged else ("train",)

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

    def for_training(self, model: str) -> Self:
        """As `training.train` runs it: `auto` and a pretrained model of firms are bagged."""
        bagged = (model == AUTO or spec_of(model).pretrained) and not self.transactions
        return self.for_models([model]).model_copy(update={"bagged": bagged})

    def for_models(self, models: Iterable[str]) -> Self:
        """With similarity edges if one of these models reads them."""
        names = set(models)
        specs = [spec_of(name) for name in names - {AUTO}]
        needed = any(spec.needs_peers for spec in specs)
        peers = "always" if needed else "if suited" if AUTO in names else "never"
        changes = {
            "peers": "never" if self.transactions else peers,
            "peers_if_unrelated": any(spec.takes_peers for spec in specs),
            "nearest_peers": False,
        }
        return self.model_copy(update=changes)

    def for_recipes(self, recipes: Collection["Recipe"]) -> Self:
        """The same, but as the settings `peers` and `correction` ask, of models that have them."""
        names, hearing = [], []
        for recipe in recipes:
            spec = None if recipe.model == AUTO else spec_of(recipe.model)
            if spec and (spec.needs_peers or spec.takes_peers):
                settings = dict(model_class(recipe.model)(recipe.settings).settings)
                if settings.get("peers") is False:
                    continue
                hearing.append(settings)
            names.append(recipe.model)
        study = self.for_models(names)
        changes = {
            "peers": "always" if any(each.get("peers") for each in hearing) else study.peers,
            "nearest_peers": any(each.get("correction") is False for each in hearing),
        }
        return study.model_copy(update=changes)


class Recipe(BaseModel, frozen=True):
    """A model of the catalogue, or `auto`, and how to train it."""

    model: str = AUTO
    settings: dict[str, Any] = {}
    seed: int = 0
    device: str = "auto"
    budget_seconds: int = BUDGET_SECONDS
    monotone: bool | None = None
    """Respect the known signs. With None, `auto` does so where that costs nothing."""

    @property
    def suits_transactions(self) -> bool:
        return self.model == AUTO or spec_of(self.model).transactions


class Policy(BaseModel):
    """How a user turns a model's odds into PDs, grades and reviews."""

    base_rate: float | None = None
    scale: dict[str, float] = dict(MASTER_SCALE)
    reviews_per_day: int = REVIEWS_PER_DAY


class Comparison(BaseModel):
    """Recipes by name, each to be trained with each seed."""

    study: Study
    recipes: dict[str, Recipe]
    seeds: list[int]
    baseline: str
    on: str = "test"
    periods: int = 5
    """In a walk forward, how many of the latest are tested."""


class Case(BaseModel):
    """A confirmed outcome, to which a model is adapted."""

    id: str
    label: int
    day: date | None = None
