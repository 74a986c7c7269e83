"""The few-shot models as scikit-learn classifiers. They need no services."""

# ruff: noqa: N803, N806 (scikit-learn calls the table X)

from collections.abc import Mapping
from copy import copy
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import train_test_split
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from knockon.modelling.catalogue import model_class
from knockon.modelling.fitting import fit_and_calibrate
from knockon.portfolio.errors import InputError
from knockon.portfolio.files.names import to_name
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import INPUT_PREFIX, Kind, Tables
from knockon.tabular.contract import Examples
from knockon.tabular.device import resolve_device
from knockon.tabular.features import Encoder
from knockon.tabular.panel import Panel

FEWEST_OF_CLASS = 5
NEVER_FEATURES = ("id", "name")

Table: TypeAlias = pd.DataFrame | ArrayLike


class UnusableData(InputError, ValueError):
    """Also a `ValueError`, which is what scikit-learn's callers expect."""


class _Classifier(ClassifierMixin, BaseEstimator):
    """A model of the catalogue on one table, with a row for each firm.

    Columns may be numbers, categories, dates or durations, and may have gaps. Items with standard
    names give the standard ratios. The greater of the two classes is the failing one.

    `settings` are the model's own, such as {"preset": "paper"}. A stratified
    `validation_fraction` of the rows is held out, to stop training and to calibrate.
    """

    _model_name: ClassVar[str]

    def __init__(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        validation_fraction: float = 0.2,
        random_state: int | np.random.RandomState | None = 0,
        device: str = "cpu",
    ) -> None:
        self.settings = settings
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.device = device

    def fit(self, X: Table, y: ArrayLike) -> Self:
        self._fit(X, y)
        return self

    def decision_function(self, X: Table) -> NDArray[np.float64]:
        """The calibrated log-odds of failure."""
        panel = self._panel(X)
        return self.calibrator_.log_odds(self.model_.predict(panel))

    def predict_proba(self, X: Table) -> NDArray[np.float64]:
        return expit(self.decision_function(X)[:, None] * [-1, 1])

    def predict(self, X: Table) -> np.ndarray:
        """The likelier class. Where failures are rare, set a threshold on `predict_proba`."""
        failing = self.decision_function(X) > 0
        return self.classes_[failing.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags

    def _fit(self, X: Table, y: ArrayLike, trusted: ArrayLike | None = None) -> Panel:
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        device = resolve_device(self.device)
        model: Any = model_class(self._model_name)(self.settings, seed=seed, device=device)
        frame = self._frame(X, reset=True)
        check_classification_targets(y := column_or_1d(y, warn=True))
        self.classes_ = np.unique(y)
        labels = self._labels(y, frame)
        train, valid = self._divided(labels, seed)
        self._kinds = {name: _kind(column) for name, column in frame.items()}
        snapshot, rows = self._snapshot(frame)
        self.encoder_ = Encoder.fit(snapshot, rows.assign(label=labels).iloc[train])
        panel = self.encoder_.transform(snapshot, rows)
        sure = None if trusted is None else np.asarray(trusted, bool)
        self.calibrator_, _ = fit_and_calibrate(model, panel, labels, train, valid, trusted=sure)
        self.model_ = model
        return panel

    def _divided(self, labels: NDArray[np.int8], seed: int) -> list[NDArray[np.int64]]:
        """Training and validation rows, with at least two of each class in both."""
        counts = np.bincount(labels)
        if len(counts) != 2 or counts.min() < FEWEST_OF_CLASS:
            raise UnusableData(
                "Only binary classification is supported. It takes at least"
                f" {FEWEST_OF_CLASS} rows of each class, and the classes have {counts.tolist()}."
            )
        if not 0 < self.validation_fraction < 1:
            raise UnusableData(f"validation_fraction={self.validation_fraction} is not in (0, 1).")
        sizes = np.clip(np.round(counts * self.validation_fraction), 2, counts - 2).astype(int)
        parts = [
            train_test_split(np.flatnonzero(labels == label), test_size=size, random_state=seed)
            for label, size in enumerate(sizes)
        ]
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    def _labels(self, y: ArrayLike, frame: pd.DataFrame) -> NDArray[np.int8]:
        labels = pd.Index(self.classes_).get_indexer(column_or_1d(y))
        if len(labels) != len(frame) or (labels < 0).any():
            raise UnusableData(f"Each of the {len(frame)} rows needs one of {self.classes_}.")
        return labels.astype(np.int8)

    def _frame(self, X: Table, *, reset: bool = False) -> pd.DataFrame:
        """The table under the column names that the encoder knows."""
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if not len(frame := pd.DataFrame(X).infer_objects()):
            raise UnusableData("The table has no rows.")
        if reset:
            names = pd.Series([to_name(str(name)) for name in frame.columns])
            names = names.mask(names == "type", INPUT_PREFIX + names)
            self._names = list(names.mask(names.duplicated(), names + "#" + names.index.map(str)))
        frame = frame.set_axis(self._names, axis="columns").reset_index(drop=True)
        frame = pd.DataFrame({name: _plain_time(column) for name, column in frame.items()})
        return frame.drop(columns=list(NEVER_FEATURES), errors="ignore")

    def _snapshot(self, frame: pd.DataFrame) -> tuple[Snapshot, pd.DataFrame]:
        ids = [f"{row:012}" for row in range(len(frame))]
        entities = frame.assign(id=ids, type="enterprise")
        sectors = dict.fromkeys(("region", "industry"), Kind.CATEGORY)
        tables = Tables.of({"entities": entities}, {"entities": self._kinds | sectors})
        return Snapshot.from_tables(tables), pd.DataFrame({"id": ids, "moment": pd.NaT})

    def _panel(self, X: Table) -> Panel:
        check_is_fitted(self, "model_")
        return self.encoder_.transform(*self._snapshot(self._frame(X)))


class _Adaptable(_Classifier):
    def adapt(self, X: Table, y: ArrayLike) -> Self:
        """A new classifier that has also learned these few cases. This one stays as it is."""
        panel, adapted = self._panel(X), copy(self)
        cases = Examples(panel.rows, self._labels(y, self._frame(X)))
        adapted.model_ = self.model_.adapt(panel, cases)
        return adapted


class ProtoNetClassifier(_Adaptable):
    """`protonet`: nearness to the prototypes of a support set, in a learned embedding."""

    _model_name = "protonet"

    def fit(self, X: Table, y: ArrayLike) -> Self:
        self._identify(self._fit(X, y), X)
        return self

    def adapt(self, X: Table, y: ArrayLike) -> Self:
        adapted = super().adapt(X, y)
        adapted._identify(self._panel(X), X)
        return adapted

    def precedents(self, X: Table, count: int = 5) -> pd.DataFrame:
        """Each row's nearest support cases. A case's `id` is its index label, as text."""
        panel = self._panel(X)
        found = self.model_.precedents(panel, count).drop(columns="date")
        return found.assign(label=self.classes_[found["label"]])

    def _identify(self, panel: Panel, X: Table) -> None:
        ids = [str(label) for label in _index(X, panel)]
        self.model_.identify(panel, pd.DataFrame({"id": ids, "date": pd.NaT}))


class MamlClassifier(_Adaptable):
    """`maml`: a network that is trained to learn a new pattern from a few cases."""

    _model_name = "maml"


class AMetaWClassifier(_Classifier):
    """`ametaw`. After `fit`, `weights_` has each row's learned weight, NaN if it was held out."""

    _model_name = "ametaw"

    def fit(self, X: Table, y: ArrayLike, trusted: ArrayLike | None = None) -> Self:
        """`trusted` marks the rows whose labels are sure, by which the others are weighed."""
        if trusted is not None:
            check_consistent_length(y, trusted)
        panel = self._fit(X, y, trusted)
        self.weights_ = self.model_.weights(panel)
        return self

    def shap_values(self, X: Table) -> pd.DataFrame:
        """A column for each feature, and `base`. Each row adds up to its calibrated log-odds."""
        panel = self._panel(X)
        found, line = self.model_.attributions(panel), self.calibrator_
        values = (line.slope * found.values).set_axis(_index(X, panel))
        return values.assign(base=line.slope * found.base + line.intercept)


def _index(X: Table, panel: Panel) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(panel.rows))


def _plain_time(column: pd.Series) -> pd.Series:
    """Times with a zone as UTC, and durations as days."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_convert(None)
    return column / pd.Timedelta(days=1) if pd.api.types.is_timedelta64_dtype(column) else column


def _kind(column: pd.Series) -> Kind:
    if pd.api.types.is_datetime64_dtype(column):
        return Kind.TIMESTAMP
    return Kind.NUMBER if pd.api.types.is_numeric_dtype(column) else Kind.CATEGORY
