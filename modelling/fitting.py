"""Training and calibrating one model with one seed."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.evaluation.calibration import Calibrator
from knockon.modelling.bag import for_fold
from knockon.modelling.catalogue import model_class, spec_of
from knockon.modelling.dataset import Dataset
from knockon.modelling.study import Recipe, Study
from knockon.tabular.contract import NO_CHECKPOINT, Checkpoint, Examples, Files, Model, Step
from knockon.tabular.panel import Panel

AS_IT_IS = Calibrator(slope=1, intercept=0)


class Progress(Protocol):
    def __call__(self, stage: str, done: int | None = None, total: int | None = None) -> None: ...


class FitRequest(BaseModel):
    study: Study
    recipe: Recipe
    budget_seconds: int | None = None
    """From when it is asked for. The model stops then, and is skipped if it has not begun."""
    embed: bool = False
    fold: int | None = None
    """For one model of a bag. It is not calibrated, and scores only the rows that are its own."""

    def is_late(self, asked: float) -> bool:
        """`asked` is by `time.monotonic`."""
        return time.monotonic() - asked > (self.budget_seconds or math.inf)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trained model as plain data, so that another process may have trained it."""

    model: str
    settings: dict[str, Any]
    device: str
    seconds: float
    history: list[dict[str, float]]
    cut_short: bool
    calibrator: Calibrator
    log_odds: NDArray[np.float64]
    """Calibrated, for each of the dataset's rows."""
    files: Callable[[], Files]
    spread: NDArray[np.float64] | None = None
    """The standard deviation of each row's log-odds, if the model knows it."""
    embeddings: np.ndarray | None = None
    folds: int = 0
    """How many models it holds, if it is a bag."""


def fit_and_calibrate(
    model: Model,
    panel: Panel,
    labels: np.ndarray,
    train: np.ndarray,
    valid: np.ndarray,
    **options: Any,
) -> tuple[Calibrator, NDArray[np.float64]]:
    """Fit `model`. Gives its calibrator, and the calibrated log-odds of all of `panel.rows`.

    `labels` go with those rows, and `train` and `valid` are masks or positions among them.
    `options` go to `Model.fit`.
    """
    _learn(model, panel, labels, train, valid, **options)
    raw = _finite(model, panel)
    calibrator = Calibrator.fit(raw[valid], labels[valid])
    return calibrator, calibrator.log_odds(raw)


def _learn(
    model: Model, panel: Panel, labels: np.ndarray, *parts: np.ndarray, **options: Any
) -> None:
    train, valid = (Examples(panel.rows[i], labels[i].astype(np.int8)) for i in parts)
    model.fit(panel, train, valid, **options)


def _finite(model: Model, panel: Panel) -> NDArray[np.float64]:
    raw = model.predict(panel)
    if not np.isfinite(raw).all():
        raise ArithmeticError(f"{type(model).__name__} gave scores that are not finite")
    return raw


def fit(
    request: FitRequest,
    dataset: Dataset,
    asked: float,
    progress: Progress,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Fitted:
    recipe, panel, history, cut_short = request.recipe, dataset.panel, [], False

    def monitor(step: Step) -> bool:
        nonlocal cut_short
        progress(f"Training {recipe.model}", step.done, step.total)
        history.append(asdict(step))
        cut_short = request.is_late(asked)
        return not cut_short

    spec, device = spec_of(recipe.model), device_for([recipe.model], recipe.device)
    model = model_class(recipe.model)(recipe.settings, seed=recipe.seed, device=device)
    progress(f"Training {recipe.model}")
    started, labels = time.monotonic(), dataset.rows["label"].to_numpy()
    watched = {"monitor": monitor, "checkpoint": checkpoint}
    if (fold := request.fold) is None:
        parts = dataset.part("train"), dataset.part("valid")
        calibrator, log_odds = fit_and_calibrate(model, panel, labels, *parts, **watched)
        spread = spread_of(recipe.model, model, panel, calibrator)
    else:
        _learn(model, panel, labels, *dataset.around_fold(fold), **watched)
        its_own = partial(for_fold, fold, dataset.folded_panel)
        calibrator, log_odds = AS_IT_IS, its_own(partial(_finite, model))
        spread = its_own(model.uncertainty) if spec.uncertainty else None
    if spec.precedents:
        model.identify(panel, dataset.rows)
    return Fitted(
        model=recipe.model,
        settings=model.settings.model_dump(mode="json"),
        device=device,
        history=history,
        cut_short=cut_short,
        calibrator=calibrator,
        log_odds=log_odds,
        files=model.save,
        spread=spread,
        embeddings=model.embed(panel) if request.embed and spec.embeddings else None,
        seconds=time.monotonic() - started,
    )


def spread_of(
    name: str, model: Model, panel: Panel, calibrator: Calibrator
) -> NDArray[np.float64] | None:
    """The standard deviation of each row's calibrated log-odds, if the model has one."""
    if spec_of(name).uncertainty:
        return calibrator.slope * model.uncertainty(panel)
    return None


def device_for(models: list[str], wanted: str) -> str:
    """The device that these models use here. Without a torch model, torch is not imported."""
    if not any(spec_of(model).needs_torch for model in models):
        return "cpu"
    from knockon.tabular.device import resolve_device

    return resolve_device(wanted)
