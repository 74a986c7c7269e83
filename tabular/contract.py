"""The contract that every model keeps: fit, predict, save, load."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from knockon.portfolio.errors import InputError
from knockon.tabular.panel import FULL_REACH, Panel, Reach, States

LAST_SEED = 2**32 - 1

Files = dict[str, bytes]
"""A saved model, by file name: JSON, safetensors or a booster's own format. Never a pickle."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled states of a panel."""

    states: States
    labels: NDArray[np.int8]
    trusted: NDArray[np.bool_] | None = None
    """Whose labels are sure. None if the data marks no label so, among these or any others."""

    @property
    def log_odds(self) -> float:
        """Of failure."""
        return math.log(self.labels.sum() / (self.labels == 0).sum())


def require_both_outcomes(train: Examples, valid: Examples, fewest_to_train: int = 1) -> None:
    for split, examples, fewest in (("training", train, fewest_to_train), ("validation", valid, 1)):
        survivors, failures = np.bincount(examples.labels, minlength=2)
        if min(survivors, failures) < fewest:
            raise InputError(
                f"The {split} labels need both failures and survivors, at least {fewest} of each."
                f" They have {failures} and {survivors}. Label more firms."
            )


@dataclass(frozen=True)
class Step:
    """One epoch, or one batch of boosting rounds."""

    done: int
    total: int
    train_loss: float
    valid_auc: float


Monitor = Callable[[Step], bool]
"""Told of each step. When it returns False, time is up: the model keeps its best state so far."""


def unwatched(step: Step) -> bool:
    return True


class Checkpoint:
    """Where one run of training keeps its state, to resume from. This one keeps nothing."""

    def load(self) -> bytes | None:
        """The state last saved, if any."""
        return None

    def due(self) -> bool:
        """Whether it is time to save. It is asked after each epoch."""
        return False

    def save(self, state: bytes) -> None:
        """Keep `state` in place of the last."""


NO_CHECKPOINT = Checkpoint()


@dataclass(frozen=True, eq=False)
class Attributions:
    """`base` plus a row of `values`, which has a column for each feature, is that row's score."""

    base: float
    values: pd.DataFrame
    features: pd.DataFrame


class Settings(BaseModel):
    """A model's settings. Each model declares its own, with defaults and allowed values."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Model(ABC):
    """A default model. The constructor records settings; all work happens in `fit`.

    On a CPU, the same panel and seed give the same scores. A state's score depends only on
    the states that its edges lead back to, never on what else is in the panel.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    first_release: ClassVar[dict[str, Any]] = {}
    """What a model of 0.1.0 had for the settings that its files and its record lack."""

    def __init__(
        self, settings: Mapping[str, Any] | None = None, *, seed: int = 0, device: str = "cpu"
    ) -> None:
        """`settings` may name one of the model's `presets` under "preset", and override it."""
        chosen = dict(settings or {})
        preset = chosen.pop("preset", None)
        if preset is not None and preset not in self.presets:
            known = ", ".join(self.presets) or "none"
            raise InputError(f"There is no preset {preset!r}. This model has: {known}.")
        try:
            self.settings: Any = self.settings_type(**{**self.presets.get(preset, {}), **chosen})
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(map(str, problem["loc"]))
            known = ", ".join(self.settings_type.model_fields)
            raise InputError(
                f"Setting {name}={problem['input']!r}: {problem['msg']}. The settings are {known}."
            ) from None
        if not 0 <= seed <= LAST_SEED:
            raise InputError(f"The seed must be from 0 to {LAST_SEED}, not {seed}.")
        self.seed = seed
        self.device = device

    @abstractmethod
    def fit(
        self,
        panel: Panel,
        train: Examples,
        valid: Examples,
        monitor: Monitor = unwatched,
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> None:
        """Learn from `train`. `valid` serves only to stop and to choose.

        A network resumes from `checkpoint`, which must belong to these same arguments, and first
        tells `monitor` of the earlier steps again. Trees and linear models start afresh.
        """

    @abstractmethod
    def predict(self, panel: Panel) -> NDArray[np.float64]:
        """Uncalibrated log-odds of default for each of `panel.rows`."""

    @property
    def reach(self) -> Reach:
        """How much of a panel the fitted model reads. The less, the quicker it scores."""
        return FULL_REACH

    @abstractmethod
    def save(self) -> Files: ...

    @classmethod
    @abstractmethod
    def load(cls, files: Files, device: str = "cpu") -> Self: ...

    # What only some models can do. A model's `ModelSpec` says which of these it has.

    @classmethod
    def recognises(cls, panel: Panel) -> NDArray[np.bool_]:
        """Whether each of `panel.rows` has the features that it was pretrained on."""
        return np.ones(len(panel.rows), bool)

    def embed(self, panel: Panel) -> NDArray[np.float32]:
        """A vector for each of `panel.rows`."""
        raise self._lacks("embed")

    def uncertainty(self, panel: Panel) -> NDArray[np.float64]:
        """The standard deviation of the log-odds of each of `panel.rows`."""
        raise self._lacks("uncertainty")

    def adapt(self, panel: Panel, examples: Examples) -> Self:
        """A new model that has also learned these few cases. This one stays as it is."""
        raise self._lacks("adapt")

    def identify(self, panel: Panel, observations: pd.DataFrame) -> None:
        """Name the cases just learned, from the `id` and `date` of each of `panel.rows`."""
        raise self._lacks("identify")

    def precedents(self, panel: Panel) -> pd.DataFrame:
        """The nearest cases of each of `panel.rows`: row, rank, id, date, label and distance."""
        raise self._lacks("precedents")

    def episode(self, panel: Panel, support: Examples, queries: States) -> NDArray[np.float64]:
        """The log-odds of these states at even prior odds, judged by `support` alone."""
        raise self._lacks("episode")

    def weights(self, panel: Panel) -> NDArray[np.float64]:
        """The weight that training gave each of `panel.rows`. NaN unless it was trained on."""
        raise self._lacks("weights")

    def attributions(self, panel: Panel) -> Attributions:
        """SHAP values of `predict` for each of `panel.rows`."""
        raise self._lacks("attributions")

    def _lacks(self, method: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no `{method}`: see its ModelSpec.")


class Run(NamedTuple):
    """Who watches a run of training, and where it keeps its state."""

    monitor: Monitor
    checkpoint: Checkpoint


class Learner(Model):
    """A model whose `fit` first refuses labels that lack failures or survivors."""

    fewest_to_train: ClassVar[int] = 1

    def fit(
        self,
        panel: Panel,
        train: Examples,
        valid: Examples,
        monitor: Monitor = unwatched,
        checkpoint: Checkpoint = NO_CHECKPOINT,
    ) -> None:
        require_both_outcomes(train, valid, self.fewest_to_train)
        self._learn(panel, train, valid, Run(monitor, checkpoint))

    @abstractmethod
    def _learn(self, panel: Panel, train: Examples, valid: Examples, run: Run) -> None: ...
