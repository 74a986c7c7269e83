"""The job that trains and calibrates one model with one seed."""

import math
import time
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.evaluation.calibration import Calibrator
from knockon.modelling.catalogue import model_class, spec_of, uses_torch
from knockon.tabular.contract import Model, Step
from knockon.tabular.panel import Panel
from knockon.workers.operations.train.prepared import prepare
from knockon.workers.operations.train.requests import FitRequest
from knockon.workers.runtime.cluster import Finished
from knockon.workers.runtime.files import Folder
from knockon.workers.runtime.running import RunningJob


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a `fit` job handed back."""

    model: str
    settings: dict[str, Any]
    device: str
    seconds: float
    history: list[dict[str, float]]
    cut_short: bool
    embedded: bool
    calibrator: Calibrator
    log_odds: NDArray[np.float64]
    """Calibrated, for each of the dataset's rows."""
    spread: NDArray[np.float64] | None
    """The standard deviation of each of those, if the model knows it."""
    files: Folder

    @classmethod
    def of(cls, finished: Finished) -> "Fitted | None":
        """None if the model was skipped."""
        if not finished.result:
            return None
        fields = dict(finished.result)
        fields["calibrator"] = Calibrator(**fields["calibrator"])
        rows = finished.table("predictions")
        return cls(
            **fields,
            log_odds=rows["log_odds"].to_numpy(),
            spread=rows["spread"].to_numpy() if rows["spread"].notna().all() else None,
            files=finished.files,
        )


def fit(job: RunningJob) -> dict[str, Any]:
    request = FitRequest.model_validate(job.request)
    recipe, history = request.recipe, []
    cut_short, asked = False, time.monotonic() - job.seconds_waited()

    def out_of_time() -> bool:
        return time.monotonic() - asked > (request.budget_seconds or math.inf)

    def monitor(step: Step) -> bool:
        nonlocal cut_short
        job.progress(f"Training {recipe.model}", step.done, step.total)
        history.append(asdict(step))
        cut_short = out_of_time()
        return not cut_short

    if out_of_time():
        return {}
    spec, device = spec_of(recipe.model), device_for([recipe.model], recipe.device)
    model = model_class(recipe.model)(recipe.settings, seed=recipe.seed, device=device)
    dataset = prepare(job, request.study)
    job.progress(f"Training {recipe.model}")
    started = time.monotonic()
    train, valid = (dataset.examples(part, request.fold) for part in ("train", "valid"))
    model.fit(dataset.panel, train, valid, monitor, job.checkpoint())
    if spec.precedents:
        model.identify(dataset.panel, dataset.rows)
    job.progress(f"Scoring with {recipe.model}")
    raw = model.predict(dataset.panel)
    if not np.isfinite(raw).all():
        raise ArithmeticError(f"{recipe.model} gave scores that are not finite")
    calibrator = Calibrator.fit(raw[dataset.part("valid", request.fold)], valid.labels)
    (job.files / "model").write_all(model.save())
    spread = spread_of(recipe.model, model, dataset.panel, calibrator)
    predictions = pd.DataFrame({"log_odds": calibrator.log_odds(raw), "spread": spread})
    job.files.write_frame("predictions", predictions)
    vectors = model.embed(dataset.panel) if request.embed and spec.embeddings else None
    if vectors is not None:
        job.files.write_frame("embeddings", pd.DataFrame(vectors).rename(columns=str))
    return {
        "model": recipe.model,
        "settings": model.settings.model_dump(mode="json"),
        "device": device,
        "seconds": time.monotonic() - started,
        "history": history,
        "cut_short": cut_short,
        "embedded": vectors is not None,
        "calibrator": calibrator.model_dump(),
    }


def spread_of(
    name: str, model: Model, panel: Panel, calibrator: Calibrator
) -> NDArray[np.float64] | None:
    """The standard deviation of each row's calibrated log-odds, if the model has one."""
    if spec_of(name).uncertainty:
        return calibrator.slope * model.uncertainty(panel)
    return None


def device_for(models: list[str], wanted: str) -> str:
    """The device that these models use here. Without a torch model, torch is not imported."""
    if not any(map(uses_torch, models)):
        return "cpu"
    from knockon.tabular.device import resolve_device

    return resolve_device(wanted)
