"""A saved model: its encoder, its members, their calibration and its scale."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import or_
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.drift import Baseline
from knockon.evaluation.rating import Rating
from knockon.modelling.bag import Bag, with_folds
from knockon.modelling.catalogue import model_class, spec_of
from knockon.modelling.dataset import panel_of
from knockon.modelling.domain import Domain
from knockon.modelling.ensemble import mixed_spread, weighted
from knockon.modelling.exclusions import visible
from knockon.modelling.explain.reasons import REASON_COLUMNS, Reasons
from knockon.modelling.files import (
    FEATURES,
    FOLDS,
    MANIFEST,
    REASONS,
    SCORES,
    SEAL,
    MemoryFolder,
    ModelFolder,
    as_parquet,
    checksum,
    damaged,
)
from knockon.modelling.fitting import device_for, spread_of
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.misread import with_financial
from knockon.modelling.origin import Origin
from knockon.modelling.study import Study
from knockon.modelling.tasks import task_of
from knockon.modelling.tasks.task import Task
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import places
from knockon.portfolio.timeline.folds import lot_of
from knockon.tabular.contract import Files, Model
from knockon.tabular.features import Encoder
from knockon.tabular.features.index import FactIndex
from knockon.tabular.panel import FULL_REACH, Panel, Reach

REASONS_REACH = Reach(1, history=False)
"""Reasons speak of a firm's counterparties, whatever the model reads."""

FEW_ROWS = 64
_SCORES_FILE = f"{SCORES}.parquet"


class Member(BaseModel):
    model: str
    weight: float
    calibrator: Calibrator
    folds: int = 0
    """How many models its bag holds, if it is one."""

    def load(self, files: Files, device: str) -> Model:
        kind, device = model_class(self.model), device_for([self.model], device)
        return Bag.of(kind, self.folds, files, device) if self.folds else kind.load(files, device)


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
    origin: Origin | None = None
    """Set if it learned outside the portfolio that holds it."""
    few_defaults: bool = False
    """Whether it learned from too few of the portfolio's own to trust its level."""
    checksums: dict[str, str] = {}

    def sealed(self, files: Files, table: pd.DataFrame) -> MemoryFolder:
        """The model's folder: these files, its scores, and this manifest with their checksums."""
        kept = table[["id"]].assign(date=table.get("date", pd.NaT))
        kept = kept.join(table[["label", "split", "pd"]]).assign(moment=table.get("as_of", pd.NaT))
        files = files | {_SCORES_FILE: as_parquet(kept)}
        checksums = {path: checksum(content) for path, content in files.items()}
        manifest = self.model_copy(update={"checksums": checksums}).model_dump_json().encode()
        return MemoryFolder(files | {MANIFEST: manifest, SEAL: checksum(manifest).encode()})

    @classmethod
    def read(cls, folder: ModelFolder) -> Self:
        manifest = folder.read(MANIFEST)
        if folder.has(SEAL) and folder.read(SEAL) != checksum(manifest).encode():
            raise damaged(f"{MANIFEST} or {SEAL}")
        return cls.model_validate_json(manifest)

    def files(self, folder: ModelFolder, part: str) -> Files:
        """The files of one part, such as a member."""
        paths = [path for path in self.checksums if path.startswith(f"{part}/")]
        return {path.removeprefix(f"{part}/"): self._whole(folder, path) for path in paths}

    def parts(self, folder: ModelFolder) -> Files:
        """The files of all parts, by path. They hold neither the scores nor the report."""
        return {path: self._whole(folder, path) for path in self.checksums if "/" in path}

    def scores(self, folder: ModelFolder) -> pd.DataFrame:
        """The `SCORES` that it gave when it was trained."""
        return pd.read_parquet(io.BytesIO(self._whole(folder, _SCORES_FILE)))

    def _whole(self, folder: ModelFolder, path: str) -> bytes:
        content = folder.read(path)
        if path in self.checksums and checksum(content) != self.checksums[path]:
            raise damaged(path)
        return content


@dataclass(frozen=True, eq=False)
class Scorer:
    """A saved model, loaded."""

    saved: SavedModel
    encoder: Encoder
    members: Mapping[str, Model]
    reason_files: Files = field(default_factory=dict)
    """Empty for a model of transactions that 0.1.0 saved."""
    similar: pd.DataFrame | None = None
    folder: ModelFolder = field(default_factory=MemoryFolder)
    bound: Snapshot | None = None
    """The snapshot of firms that it is `among`."""

    @classmethod
    def load(cls, folder: ModelFolder, device: str = "cpu") -> "Scorer":
        scorer = cls.of_inputs(folder)
        members = {
            name: member.load(scorer.saved.files(folder, name), device)
            for name, member in scorer.saved.members.items()
        }
        return replace(scorer, members=members)

    @classmethod
    def of_inputs(cls, folder: ModelFolder) -> "Scorer":
        """Without its members: it can check data, and not score it."""
        from knockon.modelling.outside.scorer import ReferenceScorer

        saved = SavedModel.read(folder)
        encoder = task_of(saved.study).encoder_type.load(saved.files(folder, FEATURES))
        kind = ReferenceScorer if saved.origin and not saved.origin.portfolio else Scorer
        return kind(saved, encoder, {}, saved.files(folder, REASONS), folder=folder)

    @property
    def task(self) -> Task:
        return task_of(self.saved.study)

    @property
    def has_reasons(self) -> bool:
        return bool(self.reason_files)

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
        study, members = self.saved.study, self.saved.members.values()
        if study.peers != "if suited":
            return study
        read = any(spec_of(each.model).needs_peers for each in members)
        return study.model_copy(update={"peers": "always" if read else "never"})

    @property
    def reaches(self) -> list[Reach]:
        """What a row's reasons and each member depend on, beside the peers in `similar`."""
        return [REASONS_REACH, *([each.reach for each in self.members.values()] or [FULL_REACH])]

    @property
    def reach(self) -> Reach:
        return reduce(or_, self.reaches)

    def among(self, snapshot: Snapshot, host: Host = IN_PROCESS) -> Self:
        """The scorer with this snapshot's similarity edges, if it reads any, and its `index`."""
        similar = self.task.similarity_edges(snapshot, self.study, host)
        return replace(self, similar=similar, bound=None if self.study.transactions else snapshot)

    @cached_property
    def index(self) -> FactIndex:
        """Made once, after which a `panel` of the `bound` snapshot costs only what it holds."""
        assert self.bound is not None
        return self.encoder.index(visible(self.bound, self.saved.study))

    def trained_scores(self) -> pd.DataFrame:
        return self.saved.scores(self.folder)

    def panel(
        self,
        snapshot: Snapshot,
        rows: pd.DataFrame,
        reach: Reach | None = None,
        index: FactIndex | None = None,
    ) -> Panel:
        """By default, it holds what the model and its reasons read."""
        encoder = self.encoder_for(snapshot, rows)
        if snapshot is self.bound:
            index, seen = self.index, self.index.snapshot
        else:
            seen = visible(snapshot, self.saved.study)
        reach, months = reach or self.reach, self.saved.study.horizon_months
        panel = panel_of(encoder, seen, rows, self.similar, months, reach, index)
        if self.domain.misreads:
            panel = with_financial(panel, snapshot)
        return panel if self._folds is None else with_folds(panel, rows, self._lots(rows))

    def encoder_for(self, snapshot: Snapshot, rows: pd.DataFrame) -> Encoder:
        return self.encoder.taken_literally() if self.replays(snapshot, rows) else self.encoder

    def lots_of(self, rows: pd.DataFrame) -> NDArray[np.int8] | None:
        """What `Panel.lots` holds for these rows."""
        return None if self._folds is None else lot_of(rows, self._lots(rows))

    def check_columns(self, snapshot: Snapshot) -> list[str]:
        """Refuse data that has lost columns which the model relies on. Warn of slighter losses."""
        is_its_own = snapshot.revision and snapshot.revision == self.saved.study.revision
        return [] if is_its_own else self.check_inputs(snapshot)

    def check_inputs(self, snapshot: Snapshot) -> list[str]:
        """The same, whatever the snapshot's revision."""
        saved = self.saved
        if saved.origin:
            saved.origin.check_unit(snapshot.money.unit)
        seen, reasons = visible(snapshot, saved.study), self.reasons if self.reason_files else None
        return self.task.check_columns(self.encoder, seen, saved.baseline, saved.types, reasons)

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
                self.saved.members[name].model,
                model,
                _read_by(model, panel),
                self.saved.members[name].calibrator,
            )
            for name, model in self.members.items()
        }
        spread = mixed_spread(each, spreads, self._weights, self.saved.calibrator)
        return self.domain.rate(self.saved.rating, panel, self._blended(each), spread)

    def replays(self, snapshot: Snapshot, rows: pd.DataFrame) -> bool:
        """Whether a model of 0.1.0, which told spellings apart, meets the data it first scored."""
        saved = self.saved
        if saved.domain or saved.origin or not saved.checksums:
            return False
        if snapshot.revision != saved.study.revision:
            return False
        return bool((places(rows["id"], self._trained_ids) >= 0).all())

    @cached_property
    def _trained_ids(self) -> pd.Index:
        return pd.Index(self.trained_scores()["id"].unique())

    def _lots(self, rows: pd.DataFrame) -> pd.DataFrame:
        assert self._folds is not None
        return self._folds.reindex(rows["id"].unique()).reset_index(names="id")

    @cached_property
    def _folds(self) -> pd.DataFrame | None:
        content = self.saved.files(self.folder, FOLDS).get("firms.parquet")
        return pd.read_parquet(io.BytesIO(content)).set_index("id") if content else None

    @property
    def _weights(self) -> dict[str, float]:
        return {name: member.weight for name, member in self.saved.members.items()}

    def _of_members(self, panel: Panel) -> dict[str, NDArray[np.float64]]:
        return {
            name: self.saved.members[name].calibrator.log_odds(
                model.predict(_read_by(model, panel))
            )
            for name, model in self.members.items()
        }

    def _blended(self, each: Mapping[str, NDArray[np.float64]]) -> NDArray[np.float64]:
        return self.saved.calibrator.log_odds(weighted(each, self._weights))


def _read_by(model: Model, panel: Panel) -> Panel:
    """Around a few firms, most of a blend's panel is there for the member that looks farthest."""
    return panel.within(model.reach) if 0 < len(panel.rows) <= FEW_ROWS else panel


def with_reasons(
    reasons: Reasons | None,
    panel: Panel,
    rows: pd.DataFrame,
    log_odds: NDArray[np.float64],
    rated: pd.DataFrame,
) -> pd.DataFrame:
    """What `rate` gave for these rows, with the `REASON_COLUMNS`."""
    blank = pd.Series(index=rated.index, dtype="str")
    if reasons is None:
        return rated.assign(**dict.fromkeys(REASON_COLUMNS, blank))
    return rated.join(reasons.of(panel, log_odds, rows.get("industry", blank)))
