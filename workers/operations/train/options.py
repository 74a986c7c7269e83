"""What a user can say about training models and comparing them."""

import datetime
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from knockon.modelling.catalogue import AUTO, BUDGET_SECONDS, MODELS, check_model_name
from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.workers.operations.data.options import REPLACE, TablesFormat
from knockon.workers.operations.options import DEVICE, MODEL, SEED, Options, Subgraph, Table, option

MODEL_NAME: str = option(AUTO, f"{AUTO} (a blend), a plugin's, or one of {', '.join(MODELS)}.")
PROMOTE: bool = option(False, "Make this the active model.")
OBSERVED_UNTIL: datetime.date | None = option(
    None, "The day up to which all defaults are recorded."
)

_transactions = partial(option, panel="Transactions")
_episodes = partial(option, panel="Few-shot episodes")


class StudyOptions(Subgraph, frozen=True):
    """What is predicted, and from which rows and columns."""

    horizon: int = option(HORIZON_MONTHS, "Months within which a default counts.", ge=1, le=120)
    observed_until: datetime.date | None = OBSERVED_UNTIL
    crisis: bool = option(False, "Predict any debt crisis, and not only default.")
    exclude: tuple[str, ...] = option(
        (), "A column, or a type of event or relation, that no model may see.", metavar="NAME"
    )
    accepted_leaks: tuple[str, ...] = option(
        (), "Go on although this column gives the label.", "--accept-leak", metavar="NAME"
    )


class FitOptions(StudyOptions, frozen=True):
    settings: dict[str, Any] = option(
        {}, "A setting of the model, such as preset=paper.", "--set", metavar="NAME=VALUE"
    )
    monotone: bool | None = option(
        None,
        "Respect the known signs, so that worse accounts never lower a PD. By default `auto` does "
        "where that costs nothing.",
        "--monotone/--no-monotone",
    )
    device: str = DEVICE
    budget: int = option(
        BUDGET_SECONDS, "Seconds that `auto` may spend on its candidates.", ge=1, le=10**7
    )


_OF_TRAINING = {*FitOptions.model_fields, "seed", "reviews"} - {*Subgraph.model_fields, "device"}


class TrainOptions(FitOptions, frozen=True):
    """Train a model on a stored portfolio. The active model stays, unless you promote this one."""

    model: str = MODEL_NAME
    model_from: str | None = option(
        None,
        "Train nothing, and copy this portfolio's active model, or the one that --model names.",
        metavar="PORTFOLIO",
    )
    seed: int = SEED
    promote: bool = PROMOTE
    base_rate: float | None = option(
        None,
        "The long-run default rate, if the data is a sample or has no defaults: 0.02 or 2%.",
        metavar="RATE",
        gt=0,
        lt=1,
    )
    scale: dict[str, Annotated[float, Field(ge=0, le=1)]] | None = option(
        None, "Your master scale: each `grade` with its highest `pd`."
    )
    target: Literal["firms", "transactions"] | None = _transactions(
        None, "What to score, where both have labels."
    )
    reviews: int | None = _transactions(
        None, "How many transactions your team reviews a day. By default 100.", ge=1, le=10**9
    )

    def model_post_init(self, context: Any) -> None:
        if self.model_from is None:
            check_model_name(self.model)
        elif idle := sorted(self.model_dump(include=_OF_TRAINING, exclude_defaults=True)):
            raise InputError(f"--model-from trains nothing, so leave out {idle[0]!r}.")
        super().model_post_init(context)

    @field_validator("base_rate", mode="before")
    @classmethod
    def _as_typed(cls, rate: Any) -> Any:
        if not isinstance(rate, str):
            return rate
        number, per_cent, _ = rate.replace(",", ".").partition("%")
        with suppress(ValueError):
            if 0 < (share := float(number) / (100 if per_cent else 1)) < 1:
                return share
        raise InputError(f"--base-rate is between 0 and 1, such as 0.02 or 2%, not {rate!r}.")

    @field_validator("scale")
    @classmethod
    def _in_order(cls, scale: dict[str, float] | None) -> dict[str, float] | None:
        import pandas as pd

        from knockon.evaluation.grades import scale_of

        if scale is None:
            return None
        rows = pd.DataFrame(scale.items(), columns=["grade", "pd"])
        return scale_of(rows.astype({"grade": "str"}))


class RunOptions(TrainOptions, TablesFormat, frozen=True):
    """Load tables, train the active model in the worker, and write PDs, metrics and a report."""

    replace: bool = REPLACE
    promote: bool = option(
        False, "Make it the active model even if it is no better than chance, or untrained."
    )


class EvaluateOptions(FitOptions, frozen=True):
    """Compare models over several seeds on one split. The graph's PDs stay as they are."""

    models: tuple[str, ...] = option(
        (),
        "Models, with commas or repeated. MODEL:PRESET names a preset. By default "
        "logistic, gbdt and hgnn-ebp.",
        "--models",
        "--model",
    )
    seeds: int | None = option(
        None, "How many seeds, counted from 0: 5, or 1 in a walk forward.", ge=1, le=100
    )
    baseline: str | None = option(None, "The model to test against: gbdt, else the first.")
    on: Literal["valid", "test"] = option(
        "test", "Use valid for as long as you are still choosing."
    )
    walk_forward: bool = option(False, "Retrain for each period, such as a year, and test on it.")
    periods: int = option(5, "How many periods to walk through.", ge=1, le=50)
    episodes: bool = _episodes(False, "Compare on balanced episodes.")
    shots: int = _episodes(20, "Support rows of each class.", ge=1, le=200)
    queries: int = _episodes(25, "Query rows of each class.", ge=1, le=200)
    ever_failed: bool = _episodes(False, "Count every row of a firm that ever fails as a failure.")

    def model_post_init(self, context: Any) -> None:
        if self.episodes and self.walk_forward:
            raise InputError("Choose one of --episodes and --walk-forward.")
        changed = self.model_dump(exclude_defaults=True).keys()
        if not self.episodes and changed & {"shots", "queries", "ever_failed"}:
            raise InputError("--shots, --queries and --ever-failed belong to --episodes.")


class RefitOptions(Options, frozen=True):
    """Train a validated model again on all the labels that have matured, for live use."""

    model: str = MODEL
    promote: bool = PROMOTE
    observed_until: datetime.date | None = OBSERVED_UNTIL
    device: str = DEVICE


class ConfirmedCase(Options, frozen=True):
    id: str = Field(description="A firm's or a transaction's.")
    label: int = Field(description="1 if it is bad, and 0 if it is sound.")
    date: datetime.date | None = Field(
        None, description="Of the firm's statement that it is about."
    )


class AdaptOptions(Options, frozen=True):
    """Make a new version of a maml or protonet model from a few confirmed cases."""

    labels: Table[ConfirmedCase] = option(
        ..., "The confirmed cases: `id`, `label` (1 or 0), and for firms maybe `date`."
    )
    model: str | None = option(
        None, "The model to start from, by id or name. By default, the active one."
    )
    promote: bool = PROMOTE
    device: str = DEVICE
