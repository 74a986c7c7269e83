"""A trained model in the model store: its encoder, its members and their calibration."""

import hashlib
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from evaluation.calibration import Calibrator
from graphstore.errors import KnockonError
from graphstore.snapshot import Snapshot
from tabular.contract import Files
from tabular.features import Encoder
from workers.catalogue import model_class
from workers.files import Folder
from workers.training.dataset import Dataset
from workers.training.ensemble import Ensemble, weighted
from workers.training.fitting import device_for
from workers.training.requests import Study

MANIFEST = "manifest.json"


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
    checksums: dict[str, str]

    @classmethod
    def write(cls, folder: Folder, study: Study, dataset: Dataset, ensemble: Ensemble) -> None:
        files, members = _inside("features", dataset.encoder.save()), {}
        for name, weight in ensemble.weights.items():
            fit = ensemble.fitted[name]
            members[name] = Member(model=fit.model, weight=weight, calibrator=fit.calibrator)
            files |= _inside(name, (fit.files / "model").read_all())
        saved = cls(
            study=study,
            types=dataset.types,
            members=members,
            calibrator=ensemble.calibrator,
            checksums={path: _checksum(content) for path, content in files.items()},
        )
        folder.write_all(files | {MANIFEST: saved.model_dump_json(indent=1).encode()})
        folder.write_frame("split", dataset.rows[["id", "date", "split"]].dropna(subset="split"))

    @classmethod
    def read(cls, folder: Folder) -> Self:
        return cls.model_validate_json(folder.read(MANIFEST))

    def predict(
        self, folder: Folder, snapshot: Snapshot, rows: pd.DataFrame, device: str
    ) -> NDArray[np.float64]:
        """The calibrated PD of each row."""
        panel = Encoder.load(self._files(folder, "features")).transform(snapshot, rows)
        log_odds = {}
        for name, member in self.members.items():
            where = device_for([member.model], device)
            model = model_class(member.model).load(self._files(folder, name), where)
            log_odds[name] = member.calibrator.log_odds(model.predict(panel))
        weights = {name: member.weight for name, member in self.members.items()}
        return self.calibrator.probability(weighted(log_odds, weights))

    def _files(self, folder: Folder, part: str) -> Files:
        files = {}
        for path, checksum in self.checksums.items():
            if path.startswith(f"{part}/"):
                content = files[path.removeprefix(f"{part}/")] = folder.read(path)
                if _checksum(content) != checksum:
                    raise KnockonError(
                        f"The model file {path} is damaged. Restore a backup, or train again."
                    )
        return files


def _inside(part: str, files: Files) -> Files:
    return {f"{part}/{name}": content for name, content in files.items()}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
