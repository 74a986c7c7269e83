"""Checks and times the torch models and the imputer on a device against the CPU.

The data is the synthetic economy, so this shows mechanics and speed, and never accuracy.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from knockon.evaluation.calibration import Calibrator
from knockon.gnn.imputation import Imputation, impute
from knockon.gnn.imputation.imputer import ALL_COLUMNS
from knockon.gnn.imputation.training import ROUNDS
from knockon.modelling.catalogue import ModelSpec, model_class, spec_of, specs
from knockon.modelling.dataset import Dataset
from knockon.modelling.scoring import REPRODUCED_WITHIN
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.economy import generate
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.contract import Checkpoint, Examples, Model, Step
from knockon.tabular.panel import Panel

IMPUTER = "imputer"
FEW_DEFAULTS, SAMPLED = "few defaults", "sampled"
FEW = 10
"""So few defaults that a model which ships with weights starts from them."""
OUTPUTS_WITHIN = 1e-3
"""The share of their largest value by which outputs other than PDs may differ."""
AUC_WITHIN, RMSE_WITHIN = 0.05, 0.15
"""How much worse a device may learn. It draws other random numbers, so its model is another."""


class Case(NamedTuple):
    model: str
    variant: str = ""


class Pair(NamedTuple):
    cpu: float
    device: float


@dataclass
class Outcome:
    """What a case measured, as far as it got. It has passed if it has no `faults`."""

    case: Case
    faults: list[str] = field(default_factory=list)
    seconds: dict[str, Pair] = field(default_factory=dict)
    figures: dict[str, Pair] = field(default_factory=dict)
    pd_difference: float | None = None

    def require(self, holds: object, fault: str) -> None:
        if not holds:
            self.faults.append(fault)

    def summary(self) -> dict[str, Any]:
        """A `ratio` above one means that the device is faster."""
        return {
            **self.case._asdict(),
            "passed": not self.faults,
            "faults": self.faults,
            "pd_difference": self.pd_difference,
            **{name: pair._asdict() for name, pair in self.figures.items()},
            **{
                f"{work}_seconds": pair._asdict() | {"ratio": pair.cpu / pair.device}
                for work, pair in self.seconds.items()
            },
        }


def checkable() -> list[str]:
    return [*(name for name, spec in specs().items() if spec.needs_torch), IMPUTER]


def cases_of(name: str) -> list[Case]:
    """One for each way in which it trains."""
    if name == IMPUTER:
        return [Case(name)]
    settings = model_class(name).settings_type.model_fields
    ways = {"": True, FEW_DEFAULTS: spec_of(name).adapts, SAMPLED: "batching" in settings}
    return [Case(name, variant) for variant, applies in ways.items() if applies]


class DeviceCheck:
    """`device` is as `resolve_device` gives it. With "cpu", the CPU is compared with itself."""

    def __init__(self, device: str, firms: int, epochs: int, models: Sequence[str] = ()) -> None:
        known = checkable()
        if unknown := [name for name in models if name not in known]:
            raise InputError(f"{unknown[0]!r} is no torch model. Choose from {', '.join(known)}.")
        self.models = list(dict.fromkeys(models)) or known
        self._device, self._epochs = device, epochs
        self._snapshot = Snapshot.from_tables(generate(firms))

    def outcomes(self, name: str) -> Iterator[Outcome]:
        """An error is that case's fault, and the other cases still run."""
        try:
            cases = cases_of(name)
        except Exception as error:
            yield Outcome(Case(name), [_described(error)])
            return
        for case in cases:
            outcome = Outcome(case)
            try:
                was_used = _watch_memory(self._device)
                (self._check_imputer if name == IMPUTER else self._check_model)(outcome)
                outcome.require(was_used(), f"It never computed on {self._device}.")
            except Exception as error:
                outcome.faults.append(_described(error))
            yield outcome

    @cached_property
    def _dataset(self) -> Dataset:
        return dataset_of(self._snapshot, Study().for_models(set(self.models) - {IMPUTER}))

    def _check_model(self, outcome: Outcome) -> None:
        dataset, spec = self._dataset, spec_of(outcome.case.model)
        panel, devices = dataset.panel, ("cpu", self._device)
        # The first use of a device also loads its code. The second of these resumes the first.
        for device in dict.fromkeys(devices):
            checkpoint = _InMemory()
            for epochs in (1, 2):
                self._fit(outcome.case, device, epochs, checkpoint)
        fits, outcome.seconds["fit"] = _timed(
            [partial(self._fit, outcome.case, d, self._epochs, Checkpoint()) for d in devices]
        )
        models, steps = zip(*fits, strict=True)
        outcome.figures["steps"] = Pair(*steps)
        scores, outcome.seconds["predict"] = _timed([partial(m.predict, panel) for m in models])

        unseen = dataset.part("valid") | dataset.part("test")
        labels = dataset.rows["label"].to_numpy()[unseen]
        auc = outcome.figures["auc"] = Pair(*(roc_auc_score(labels, s[unseen]) for s in scores))
        outcome.require(
            auc.device >= auc.cpu - AUC_WITHIN,
            f"It learns to an AUC of {auc.device:.3f}, against {auc.cpu:.3f} on the CPU.",
        )

        differences, cases = [], _few_of(dataset.examples("valid"), FEW)
        for model, raw, other in zip(models, scores, reversed(devices), strict=True):
            moved = type(model).load(model.save(), other)
            journey = f"Saved on {model.device} and loaded on {other}"
            calibrator = Calibrator.fit(raw[dataset.part("valid")], dataset.labels("valid"))
            before, after = (expit(calibrator.log_odds(s)) for s in (raw, moved.predict(panel)))
            differences.append(difference := np.abs(after / before - 1).max())
            outcome.require(
                difference <= REPRODUCED_WITHIN,
                f"{journey}, a PD differs by {difference:.2g} of itself. "
                f"The limit is {REPRODUCED_WITHIN:g}.",
            )
            for name, output in _other_outputs(spec, panel, cases).items():
                before, after = output(model), output(moved)
                outcome.require(
                    np.abs(after - before).max() <= OUTPUTS_WITHIN * np.abs(before).max(),
                    f"{journey}, its {name} differ by up to {np.abs(after - before).max():.2g}.",
                )
        outcome.pd_difference = float(np.max(differences))

    def _fit(
        self, case: Case, device: str, epochs: int, checkpoint: Checkpoint
    ) -> tuple[Model, int]:
        """The model, and how many steps it reported."""
        dataset, steps = self._dataset, []

        def monitor(step: Step) -> bool:
            steps.append(step)
            return len(steps) < epochs

        kind, train = model_class(case.model), dataset.examples("train")
        settings: dict[str, Any] = {"batching": "sampled"} if case.variant == SAMPLED else {}
        if case.variant == FEW_DEFAULTS:
            train = _few_of(train, 50 * FEW)
        elif "pretrained" in kind.settings_type.model_fields:
            settings["pretrained"] = False  # so that it trains, however small the economy
        model = kind(settings, device=device)
        model.fit(dataset.panel, train, dataset.examples("valid"), monitor, checkpoint)
        return model, len(steps)

    def _check_imputer(self, outcome: Outcome) -> None:
        """It saves no model, so each device fills the gaps and measures its own error."""

        def filled(device: str, rounds: int) -> Imputation:
            def monitor(step: Step) -> bool:
                return (step.done - 1) % ROUNDS + 1 < rounds  # each table has so many

            return impute(self._snapshot, device=device, monitor=monitor)

        devices = ("cpu", self._device)
        for device in dict.fromkeys(devices):
            filled(device, 1)
        runs, outcome.seconds["fit"] = _timed([partial(filled, d, self._epochs) for d in devices])
        on_cpu, cells = (run.cells for run in runs)
        keys = ["table", "id", "date", "column"]
        outcome.require(cells[keys].equals(on_cpu[keys]), "It fills other cells than on the CPU.")
        inside = cells["value"].between(cells["low"], cells["high"])
        outcome.require(inside.all(), "A value is blank, or outside its interval.")
        rmse = outcome.figures["rmse"] = Pair(*(_overall_rmse(run.errors) for run in runs))
        outcome.require(
            rmse.device <= rmse.cpu * (1 + RMSE_WITHIN),
            f"Its error of rank is {rmse.device:.3f}, against {rmse.cpu:.3f} on the CPU.",
        )


def _other_outputs(
    spec: ModelSpec, panel: Panel, cases: Examples
) -> dict[str, Callable[[Model], np.ndarray]]:
    """All else that this kind of model computes, for a few rows."""
    few = replace(panel, rows=cases.states)
    outputs: dict[str, tuple[bool, Callable[[Model], np.ndarray]]] = {
        "embeddings": (spec.embeddings, lambda model: model.embed(few)),
        "uncertainties": (spec.uncertainty, lambda model: model.uncertainty(few)),
        "adapted scores": (spec.adapts, lambda model: model.adapt(panel, cases).predict(few)),
        "episodes": (spec.episodes, lambda model: model.episode(panel, cases, few.rows)),
        "precedents": (spec.precedents, lambda model: model.precedents(few)["distance"].to_numpy()),
        "SHAP values": (spec.row_weights, lambda model: np.asarray(model.attributions(few).values)),
    }
    return {name: output for name, (has_it, output) in outputs.items() if has_it}


def _few_of(examples: Examples, survivors: int) -> Examples:
    """The first few failures, and so many survivors."""
    failed = examples.labels == 1
    rows = np.concatenate([np.flatnonzero(failed)[:FEW], np.flatnonzero(~failed)[:survivors]])
    return Examples(examples.states[rows], examples.labels[rows])


def _overall_rmse(errors: pd.DataFrame) -> float:
    tables = errors[(errors["column"] == ALL_COLUMNS) & (errors["checked"] > 0)]
    return math.sqrt(np.average(tables["rmse"] ** 2, weights=tables["checked"]))


def _timed(works: Sequence[Callable[[], Any]]) -> tuple[list[Any], Pair]:
    """Each one's result, and its seconds by the clock, until a GPU has caught up."""
    results, seconds = [], []
    for work in works:
        started = time.perf_counter()
        results.append(work())
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return results, Pair(*seconds)


def _watch_memory(device: str) -> Callable[[], bool]:
    """Gives a function that tells whether anything has been put on the device since."""
    if device == "cpu":
        return lambda: True
    torch.cuda.set_device(device)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    return lambda: torch.cuda.max_memory_allocated() > before


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


class _InMemory(Checkpoint):
    _state: bytes | None = None

    def load(self) -> bytes | None:
        return self._state

    def due(self) -> bool:
        return True

    def save(self, state: bytes) -> None:
        self._state = state
