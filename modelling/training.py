"""From a snapshot to a trained model, with its scores, its record and its files."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from knockon.evaluation.drift import Baseline
from knockon.evaluation.metrics import best_f1_threshold, measure
from knockon.evaluation.rating import Rating, anchor_for, fit_later_years
from knockon.modelling.catalogue import model_class
from knockon.modelling.dataset import Dataset, features_of
from knockon.modelling.ensemble import Ensemble, fit_again, fit_all
from knockon.modelling.explain.inputs import columns_read
from knockon.modelling.explain.reasons import Reasons
from knockon.modelling.files import (
    FEATURES,
    FOLDS,
    REASONS,
    REPORT,
    MemoryFolder,
    ModelFolder,
    as_parquet,
    inside,
)
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.origin import marked
from knockon.modelling.record import Figures, ModelRecord
from knockon.modelling.scorer import Member, SavedModel, Scorer, with_reasons
from knockon.modelling.screening import screened
from knockon.modelling.study import Policy, Recipe, Study
from knockon.modelling.tasks import dataset_of, task_of
from knockon.modelling.tasks.task import Release
from knockon.modelling.trust import split_description, trust_notices
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.contract import Files
from knockon.tabular.sampling import MOST_OF_A_CLASS

LIBRARIES = (
    "knockon",
    "catboost",
    "dgl",
    "lightgbm",
    "numpy",
    "pandas",
    "scikit-learn",
    "tabm",
    "torch",
)


@dataclass(frozen=True, eq=False)
class Trained:
    """A new model. `table` is its `scores.csv`."""

    record: ModelRecord
    table: pd.DataFrame
    saved: SavedModel
    files: Files
    report: Callable[[], bytes]
    watched: pd.DataFrame | None = None
    embeddings: pd.DataFrame | None = None
    """The `id`, `date` and `vector` of each firm's newest row."""

    def folder(self) -> MemoryFolder:
        """All the files to keep, from which `Scorer.load` reads it again."""
        return self.saved.sealed(self.files | {REPORT: self.report()}, self.table)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer.load(self.saved.sealed(self.files, self.table))


def train(
    snapshot: Snapshot,
    recipe: Recipe | None = None,
    study: Study | None = None,
    policy: Policy | None = None,
    *,
    by: str = "",
    host: Host = IN_PROCESS,
) -> Trained:
    """Check for leaks, fit, calibrate, blend, grade, find reasons and judge."""
    recipe, study, started = recipe or Recipe(), study or Study(), time.monotonic()
    study, task = study.at(snapshot.revision).for_training(recipe.model), task_of(study)
    study = study.for_recipes([recipe])
    dataset, leaks = screened(snapshot, study, host)
    out_of_time = _without_the_test_period(snapshot, dataset, host)
    del snapshot  # the models need its memory
    (ensemble,) = fit_all(dataset, [recipe], host, embed=task.embeds)
    challengers = {}
    for name in task.challengers:
        # On its own, a quick model runs here, and no other worker has to pull the graph for it.
        simple = recipe.model_copy(update={"model": name, "settings": {}, "monotone": None})
        challengers[name] = fit_all(dataset, [simple], host)[0]

    release = release_of(dataset, ensemble, policy or Policy(), host)
    fields = provenance(release, recipe, by, host) | {
        "seconds": time.monotonic() - started,
        "leaks": [asdict(leak) for leak in leaks],
        "monotone": ensemble.monotone,
        **task.figures(release, challengers),
    }
    notices = trust_notices(dataset, ensemble)
    if (most := np.bincount(dataset.labels("learned")).max()) > MOST_OF_A_CLASS:
        notices += [
            f"{most:,} training rows have the same label. Trees and linear models learn from a "
            f"weighted sample of at most {MOST_OF_A_CLASS:,} of them. Every row is scored."
        ]
    if notices:
        fields["notices"] = notices
    if out_of_time:
        (earlier,) = fit_all(out_of_time, [recipe], host)
        anchor = anchor_for(release.policy.base_rate, out_of_time.labels("calibration"))
        pds, rated = expit(earlier.log_odds + anchor), release.table["pd"].notna().to_numpy()
        fields["test"] = out_of_time.measured(pds, rated)["test"]
    return _trained(release, fields, lambda: task.report(fields, release).encode())


def _without_the_test_period(snapshot: Snapshot, dataset: Dataset, host: Host) -> Dataset | None:
    """Where a model learns from a test period, another that does not gives the figures on it."""
    if dataset.study.cross_validated and dataset.split.method == "time":
        study = dataset.study.model_copy(update={"cross_validated": False})
        return dataset_of(snapshot, study, host)
    return None


def refit(
    snapshot: Snapshot,
    parent: ModelRecord,
    folder: ModelFolder,
    *,
    observed_until: date | None = None,
    device: str = "auto",
    by: str = "",
    host: Host = IN_PROCESS,
) -> Trained:
    """Train a validated model again, on every label that has matured, for live use.

    Each member becomes a bag. Its level is set out of fold, on the rows that had no part in
    choosing the features, which are also the most recent.
    """
    if parent.adapted_from or parent.validated_as:
        raise InputError(f"{parent.model_id} has no validation of its own, so it is not refitted.")
    saved = SavedModel.read(folder)
    until = observed_until or saved.study.observed_until
    changes = {"observed_until": until, "refit": True, "bagged": True, "cross_validated": False}
    study = saved.study.at(snapshot.revision).model_copy(update=changes)
    recipes = {
        name: Recipe(
            model=member.model,
            settings=model_class(member.model).first_release | parent.settings[name],
            seed=parent.seed,
            device=device,
        )
        for name, member in saved.members.items()
    }
    dataset, _ = screened(snapshot, study.for_recipes(recipes.values()), host)
    del snapshot

    weights = {name: member.weight for name, member in saved.members.items()}
    ensemble = fit_again(dataset, recipes, weights, host)
    release = release_of(dataset, ensemble, parent.policy, host)
    pds, labels = ensemble.pds[dataset.part("calibration")], dataset.labels("calibration")
    threshold = best_f1_threshold(labels, pds)
    fields = provenance(release, Recipe(model=parent.model, seed=parent.seed), by, host) | {
        "validated_as": parent.model_id,
        "threshold": float(release.rating.pds(logit(threshold))),
        "valid": measure(labels, pds, threshold=threshold, groups=dataset.firms("calibration")),
        "test": None,
        **task_of(study).refit_figures(release, pds),
    }
    return _trained(release, fields, lambda: folder.read(REPORT))


def release_of(
    dataset: Dataset, ensemble: Ensemble, policy: Policy, host: Host = IN_PROCESS
) -> Release:
    host.progress("Measuring")
    study, panel, rows = dataset.study, dataset.panel, dataset.rows
    task, learned = task_of(study), dataset.part("learned")
    yearly = study.horizon_months == 12 and not study.transactions
    rating = Rating(
        anchor=anchor_for(policy.base_rate, dataset.labels("calibration")),
        scale=policy.scale,
        later_years=fit_later_years(rows, ensemble.log_odds) if yearly else (),
    )
    domain = task.domain(dataset, ensemble)
    reasons = Reasons.fit(
        task.worded(panel),
        ensemble.log_odds,
        learned,
        rows["label"],
        outcome="fraud" if study.transactions else "default",
        reads=columns_read(ensemble, panel),
    )
    log_odds, rated = domain.rate(rating, panel, ensemble.log_odds, ensemble.spread)
    rated = with_reasons(reasons, panel, rows, log_odds, rated)
    table = task.table(rows, rated, policy, host.overridden_grades())
    baseline = Baseline.of(rated["pd"][learned].dropna(), features_of(panel, learned))
    return Release(dataset, ensemble, policy, rating, domain, reasons, baseline, table)


def provenance(release: Release, recipe: Recipe, by: str, host: Host = IN_PROCESS) -> Figures:
    """The start of a model's record: what it takes to make it again."""
    dataset, study, fits = release.dataset, release.dataset.study, release.ensemble.fitted
    return {
        **identity(recipe.model, by, dataset.as_of, host),
        "portfolio": dataset.portfolio,
        "revision": study.revision,
        "fingerprint": dataset.fingerprint,
        "synthetic": dataset.synthetic,
        "versions": versions(),
        "device": max(fit.device for fit in fits.values()),
        "horizon_months": study.horizon_months,
        "crisis": study.crisis,
        "selection": str(study.selection) or None,
        "excluded": list(study.exclude),
        "accepted_leaks": list(study.accepted_leaks),
        "split": {
            "method": dataset.split.method,
            "description": split_description(dataset, release.ensemble),
        },
        "reasons_agreement": release.reasons.agreement,
        "scale": release.rating.scale,
        "settings": {name: fit.settings for name, fit in fits.items()},
        "folds": max(fit.folds for fit in fits.values()),
        "seed": recipe.seed,
        "base_rate": release.policy.base_rate,
        "calibrated_to": float(dataset.labels("calibration").mean()),
        "unvalidated": task_of(study).unvalidated(dataset, release.policy),
    }


def identity(model: str, by: str, as_of: pd.Timestamp | None, host: Host) -> Figures:
    """A new model's id, who made it and when, and the day of its scores."""
    return {
        "model": model,
        "model_id": host.new_model_id(model),
        "as_of": as_of and as_of.date().isoformat(),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "by": by,
    }


def versions() -> dict[str, str]:
    """Of the libraries that are installed here, which DGL need not be."""
    found = {}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def _trained(release: Release, fields: Figures, report: Callable[[], bytes]) -> Trained:
    dataset, ensemble, table = release.dataset, release.ensemble, release.table
    files = inside(FEATURES, dataset.encoder.save()) | inside(REASONS, release.reasons.save())
    members, embeddings = {}, None
    for name, weight in ensemble.weights.items():
        fit = ensemble.fitted[name]
        members[name] = Member(
            model=fit.model, weight=weight, calibrator=fit.calibrator, folds=fit.folds
        )
        files |= inside(name, fit.files())
    if any(member.folds for member in members.values()):
        files |= inside(FOLDS, {"firms.parquet": as_parquet(dataset.lots)})
    saved = SavedModel(
        study=dataset.study,
        types=dataset.types,
        members=members,
        calibrator=ensemble.calibrator,
        rating=release.rating,
        baseline=release.baseline,
        domain=release.domain,
        few_defaults=bool(fields["unvalidated"]),
    )
    table = marked(table) if saved.few_defaults else table
    if ensemble.embeddings is not None:
        newest = ~table["id"].duplicated(keep="last").to_numpy()
        vectors = list(ensemble.embeddings[newest])
        embeddings = table.loc[newest, ["id", "date"]].assign(vector=vectors)
    watched = task_of(dataset.study).watch_list(release)
    return Trained(ModelRecord.new(fields), table, saved, files, report, watched, embeddings)
