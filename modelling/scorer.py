"""A trained model in the model store: its encoder, its members, their calibration and its scale."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.drift import Baseline
from knockon.evaluation.rating import Rating
from knockon.modelling.catalogue import model_class
from knockon.modelling.dataset import Dataset
from knockon.modelling.domain import Domain
from knockon.modelling.ensemble import Ensemble, mixed_spread, weighted
from knockon.modelling.explain.reasons import Reasons
from knockon.modelling.fitting import device_for, spread_of
from knockon.modelling.lost_columns import check_columns
from knockon.modelling.peers import for_models, panel_of, similarity_edges
from knockon.modelling.tasks.firm_rows import visible
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.unrated import UNRATED
from knockon.tabular.contract import Files, Model
from knockon.tabular.features import Encoder
from knockon.tabular.panel import Panel
from knockon.workers.operations.governance.registry import SCORES
from knockon.workers.operations.train.requests import Study
from knockon.workers.runtime.files import Folder, as_parquet, damaged
from knockon.workers.runtime.running import RunningJob

MANIFEST = "manifest.json"
SEAL = "manifest.sha256"
REASONS = "reasons"
_SCORES_FILE = f"{SCORES}.parquet"


class Member(BaseModel):
    model: str
    weight: float
    calibrator: Calibrator


class SavedModel(BaseModel):
    """The manifest of a model's folder. Each member's files are in a folder of its name."""

    study: Study
    types: tuple[str, ...]
    members: dict[str, Member]
    calibrator: Calibrator
    rating: Rating
    baseline: Baseline
    domain: Domain | None = None
    """None if 0.1.0 saved the model."""
    checksums: dict[str, str] = {}

    @classmethod
    def of(
        cls, study: Study, dataset: Dataset, ensemble: Ensemble, rating: Rating, baseline: Baseline
    ) -> tuple[Self, Files]:
        """The manifest of what was just trained, and its files."""
        files, members = inside("features", dataset.encoder.save()), {}
        for name, weight in ensemble.weights.items():
            fit = ensemble.fitted[name]
            members[name] = Member(model=fit.model, weight=weight, calibrator=fit.calibrator)
            files |= inside(name, (fit.files / "model").read_all())
        saved = cls(
            study=study,
            types=dataset.types,
            members=members,
            calibrator=ensemble.calibrator,
            rating=rating,
            baseline=baseline,
            domain=domain_of(dataset),
        )
        return saved, files

    def write(self, folder: Folder, files: Files, scores: pd.DataFrame) -> None:
        kept = scores[["id", "date", "label", "split", "pd"]].assign(moment=scores["as_of"])
        files = files | {_SCORES_FILE: as_parquet(kept)}
        self.checksums = {path: _checksum(content) for path, content in files.items()}
        manifest = self.model_dump_json().encode()
        folder.write_all(files | {MANIFEST: manifest, SEAL: _checksum(manifest).encode()})

    @classmethod
    def read(cls, folder: Folder) -> Self:
        manifest = folder.read(MANIFEST)
        if folder.has(SEAL) and folder.read(SEAL) != _checksum(manifest).encode():
            raise damaged(f"{MANIFEST} or {SEAL}")
        return cls.model_validate_json(manifest)

    def files(self, folder: Folder, part: str) -> Files:
        """The files of one part, such as a member."""
        paths = [path for path in self.checksums if path.startswith(f"{part}/")]
        return {path.removeprefix(f"{part}/"): self._whole(folder, path) for path in paths}

    def scores(self, folder: Folder) -> pd.DataFrame:
        """The `SCORES` that it gave when it was trained."""
        return pd.read_parquet(io.BytesIO(self._whole(folder, _SCORES_FILE)))

    def _whole(self, folder: Folder, path: str) -> bytes:
        content = folder.read(path)
        if path in self.checksums and _checksum(content) != self.checksums[path]:
            raise damaged(path)
        return content


@dataclass(frozen=True, eq=False)
class Scorer:
    """A saved model, loaded."""

    saved: SavedModel
    encoder: Encoder
    members: Mapping[str, Model]
    reason_files: Files = field(default_factory=dict)
    """Empty for a model of transactions."""
    similar: pd.DataFrame | None = None
    folder: Folder | None = None

    @classmethod
    def load(cls, folder: Folder, device: str) -> Self:
        saved = SavedModel.read(folder)
        members = {
            name: model_class(member.model).load(
                saved.files(folder, name), device_for([member.model], device)
            )
            for name, member in saved.members.items()
        }
        encoder = Encoder.load(saved.files(folder, "features"))
        return cls(saved, encoder, members, saved.files(folder, REASONS), folder=folder)

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons.load(self.reason_files)

    @cached_property
    def domain(self) -> Domain:
        if self.saved.domain or not self.saved.types:
            return self.saved.domain or Domain()
        return Domain.estimated(self.encoder.features, self.saved.baseline)

    @property
    def study(self) -> Study:
        """The saved study, with peers only if a member that got some weight reads them."""
        return for_models(self.saved.study, (each.model for each in self.saved.members.values()))

    def among(self, job: RunningJob, snapshot: Snapshot, *, keep: bool = True) -> Self:
        """The scorer with this snapshot's similarity edges, if it reads any. `keep` stores them."""
        return replace(self, similar=similarity_edges(job, snapshot, self.study, keep))

    def panel(self, snapshot: Snapshot, rows: pd.DataFrame) -> Panel:
        encoder = self.encoder.taken_literally() if self._replays(snapshot, rows) else self.encoder
        return panel_of(encoder, visible(snapshot, self.saved.study), rows, self.similar)

    def check_columns(self, snapshot: Snapshot) -> list[str]:
        """Refuse data that has lost columns which the model relies on. Warn of slighter losses."""
        saved = self.saved
        if snapshot.revision and snapshot.revision == saved.study.revision:
            return []
        seen, importance = visible(snapshot, saved.study), self.reasons.importance
        return check_columns(self.encoder, seen, saved.types, saved.baseline, importance)

    def log_odds(self, panel: Panel) -> NDArray[np.float64]:
        """Calibrated, for each of the panel's rows. `saved.rating` turns them into PDs."""
        return self._blended(self._of_members(panel))

    def rate(self, panel: Panel) -> tuple[NDArray[np.float64], pd.DataFrame]:
        """The log-odds, and the PDs, ranges and grades, or the cause of being `unrated`.

        An unrated row's log-odds are NaN, so that `reasons.of` gives it none.
        """
        each = self._of_members(panel)
        spreads = {
            name: spread_of(
                self.saved.members[name].model, model, panel, self.saved.members[name].calibrator
            )
            for name, model in self.members.items()
        }
        spread = mixed_spread(each, spreads, self._weights, self.saved.calibrator)
        log_odds = self._blended(each)
        return rate_within(self.domain, self.saved.rating, panel, log_odds, spread)

    def _replays(self, snapshot: Snapshot, rows: pd.DataFrame) -> bool:
        """Whether a model of 0.1.0, which told spellings apart, meets the data it first scored."""
        saved, folder = self.saved, self.folder
        if saved.domain or folder is None or snapshot.revision != saved.study.revision:
            return False
        return bool(rows["id"].isin(saved.scores(folder)["id"]).all())

    @property
    def _weights(self) -> dict[str, float]:
        return {name: member.weight for name, member in self.saved.members.items()}

    def _of_members(self, panel: Panel) -> dict[str, NDArray[np.float64]]:
        return {
            name: self.saved.members[name].calibrator.log_odds(model.predict(panel))
            for name, model in self.members.items()
        }

    def _blended(self, each: Mapping[str, NDArray[np.float64]]) -> NDArray[np.float64]:
        return self.saved.calibrator.log_odds(weighted(each, self._weights))


def domain_of(dataset: Dataset) -> Domain:
    """Every transaction is rated."""
    train = dataset.panel.rows[dataset.part("train")]
    return Domain.fit(dataset.panel, train) if dataset.types else Domain()


def rate_within(
    domain: Domain,
    rating: Rating,
    panel: Panel,
    log_odds: NDArray[np.float64],
    spread: NDArray[np.float64] | None,
) -> tuple[NDArray[np.float64], pd.DataFrame]:
    """The log-odds and their table, without what the model says of rows outside its domain."""
    rated = domain.withheld(rating.table(log_odds, spread), panel)
    return np.where(rated[UNRATED].isna(), log_odds, np.nan), rated


def inside(part: str, files: Files) -> Files:
    return {f"{part}/{name}": content for name, content in files.items()}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
