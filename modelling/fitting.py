"""Training and calibrating one model with one seed."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.evaluation.calibration import Calibrator
from knockon.modelling.bag import Bag
from knockon.modelling.blending import calibration
from knockon.modelling.catalogue import model_class, spec_of
from knockon.modelling.dataset import Dataset
from knockon.modelling.study import Recipe, Study
from knockon.tabular.contract import (
    LAST_SEED,
    NO_CHECKPOINT,
    Checkpoint,
    Examples,
    Files,
    Model,
    Step,
)
from knockon.tabular.panel import Panel

AS_IT_IS = Calibrator(slope=1, intercept=0)
SEED_STEP = 1009
"""Between the seeds of a bag's models."""


class Progress(Protocol):
    def __call__(self, stage: str, done: int | None = None, total: int | None = None) -> None: ...


class FitRequest(BaseModel):
    study: Study
    recipe: Recipe
    budget_seconds: int | None = None
    """From when it is asked for. The model stops then, and is skipped if it has not begun."""
    embed: bool = False
    bagged: bool = False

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
    `options` go to `Model.fit`, but for `trusted`, a mask of the rows whose labels are sure.
    """
    _learn(model, panel, labels, train, valid, **options)
    raw = _finite(model, panel)
    calibrator = Calibrator.fit(raw[valid], labels[valid])
    return calibrator, calibrator.log_odds(raw)


def _learn(
    model: Model,
    panel: Panel,
    labels: np.ndarray,
    *parts: np.ndarray,
    trusted: NDArray[np.bool_] | None = None,
    **options: Any,
) -> None:
    train, valid = (
        Examples(panel.rows[i], labels[i].astype(np.int8), None if trusted is None else trusted[i])
        for i in parts
    )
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
    checkpoint: Callable[[str], Checkpoint] = lambda _: NO_CHECKPOINT,
) -> Fitted:
    """`checkpoint` gives one for each name."""
    recipe, history, cut_short = request.recipe, [], False
    spec, device = spec_of(recipe.model), device_for([recipe.model], recipe.device)
    started, labels = time.monotonic(), dataset.rows["label"].to_numpy()
    panel = dataset.folded_panel if request.bagged else dataset.panel
    folds = dataset.folds(spec.folds) if request.bagged else []

    def learned(parts: Sequence[np.ndarray], fold: int = 0) -> Model:
        stage = f"Training {recipe.model}" + f", fold {fold + 1} of {len(folds)}" * bool(folds)

        def monitor(step: Step) -> bool:
            nonlocal cut_short
            progress(stage, step.done, step.total)
            history.extend([] if fold else [asdict(step)])
            cut_short = request.is_late(asked)
            return not cut_short

        seed = (recipe.seed + fold * SEED_STEP) % (LAST_SEED + 1)
        model = model_class(recipe.model)(recipe.settings, seed=seed, device=device)
        progress(stage)
        kept = checkpoint(f".{fold}" * bool(fold))
        _learn(
            model,
            dataset.panel,
            labels,
            *parts,
            trusted=dataset.trusted,
            monitor=monitor,
            checkpoint=kept,
        )
        return model

    if folds:
        model: Model = Bag([learned(parts, fold) for fold, parts in enumerate(folds)])
        raw = _finite(model, panel)
        calibrator = calibration(raw[dataset.part("unseen")], dataset.labels("unseen"))
    else:
        model = learned([dataset.part("train"), dataset.part("valid")])
        raw = _finite(model, panel)
        calibrator = Calibrator.fit(raw[dataset.part("valid")], dataset.labels("valid"))
    if spec.precedents:
        model.identify(panel, dataset.rows)
    return Fitted(
        model=recipe.model,
        settings=model.settings.model_dump(mode="json"),
        device=device,
        history=history,
        cut_short=cut_short,
        calibrator=calibrator,
        log_odds=calibrator.log_odds(raw),
        files=model.save,
        spread=spread_of(recipe.model, model, panel, calibrator),
        folds=len(folds),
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
