"""What differs between scoring firms and scoring transactions. All else is shared."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.evaluation.drift import Baseline
from knockon.evaluation.rating import Rating
from knockon.modelling.catalogue import specs
from knockon.modelling.dataset import Dataset, panel_of
from knockon.modelling.domain import Domain
from knockon.modelling.ensemble import Ensemble
from knockon.modelling.exclusions import visible
from knockon.modelling.explain.reasons import Reasons
from knockon.modelling.host import Host
from knockon.modelling.lost_columns import check_columns
from knockon.modelling.record import Figures
from knockon.modelling.study import Case, Policy, Study
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.splits import Split, has_few_defaults
from knockon.tabular.features import Encoder
from knockon.tabular.panel import Panel


@dataclass(frozen=True, eq=False)
class Release:
    """An ensemble that has rated its dataset, and is yet to be judged."""

    dataset: Dataset
    ensemble: Ensemble
    policy: Policy
    rating: Rating
    domain: Domain
    reasons: Reasons
    baseline: Baseline
    table: pd.DataFrame


class Task(ABC):
    noun: ClassVar[str]
    tables: ClassVar[Sequence[str]]
    """Those of a portfolio that it reads."""
    encoder_type: ClassVar[type[Encoder]]
    periods_name: ClassVar[str]
    challengers: ClassVar[tuple[str, ...]] = ()
    """Simple models that are trained too, for the `figures` to compare with."""
    embeds: ClassVar[bool] = False

    def dataset(self, snapshot: Snapshot, study: Study, host: Host) -> Dataset:
        divided = self.split(snapshot, study)
        rows, seen = divided.observations, visible(snapshot, study)
        train = rows[(rows["split"] == "train") & ~rows.get("fresh", np.False_)]
        few = study.bagged and not study.refit and has_few_defaults(rows)
        if study.cross_validated is None:
            study = study.model_copy(update={"cross_validated": few and divided.method != "given"})
        pooled = rows[rows["split"].isin(study.pooled_splits)]
        host.progress("Building features")
        if blind := few or train.empty:
            # Every pooled row is to judge the bag, so no label may choose a feature.
            train = pooled.assign(label=0)
        encoder = self.encoder(snapshot, seen, study, train)
        fewest = min(
            spec.fewest_defaults for spec in specs().values() if spec.needs_peers and spec.auto
        )
        study = self.with_peers(seen, study, encoder)
        in_vain = study.peers == "if suited" and pooled["label"].sum() < fewest
        similar = None if in_vain else self.similarity_edges(snapshot, study, host)
        return Dataset(
            study=study,
            rows=self.described(snapshot, rows, study),
            split=divided,
            types=(),
            encoder=encoder,
            panel=panel_of(encoder, seen, rows, similar, study.horizon_months),
            portfolio=snapshot.portfolio,
            synthetic=snapshot.synthetic,
            fingerprint=snapshot.fingerprint(),
            as_of=self.day(snapshot, rows),
            labels_chose_words=bool(encoder.text.idf) and not blind,
        )

    # Rows

    def with_outcomes(self, snapshot: Snapshot, study: Study) -> Snapshot:
        """The snapshot in which what the study predicts has the label 1. Safe to repeat."""
        return snapshot

    def described(self, snapshot: Snapshot, rows: pd.DataFrame, study: Study) -> pd.DataFrame:
        """The rows with what the `table` and the reports say of them."""
        return rows

    @abstractmethod
    def day(self, snapshot: Snapshot, rows: pd.DataFrame) -> pd.Timestamp | None:
        """The day that results on these rows are of."""

    @abstractmethod
    def rows_to_score(
        self, snapshot: Snapshot, study: Study, types: tuple[str, ...], trained: pd.DataFrame
    ) -> pd.DataFrame:
        """The snapshot's rows, each with the `split` that it has in a model's `trained` scores."""

    def rows_as_trained(self, snapshot: Snapshot, trained: pd.DataFrame) -> pd.DataFrame:
        """The rows of those scores, as the encoder needs them."""
        return trained

    @abstractmethod
    def current(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        """The described rows whose drift from the training rows matters."""

    @abstractmethod
    def row_of(self, case: Case, rows: pd.DataFrame) -> int:
        """Which of the described rows with its id a case speaks of."""

    # Split

    @abstractmethod
    def split(self, snapshot: Snapshot, study: Study) -> Split:
        """The rows with their labels and split. Refuses data that no model can learn from."""

    @abstractmethod
    def periods(self, snapshot: Snapshot, study: Study, most: int) -> Sequence[int | str]:
        """The latest that a walk forward can test on, oldest first. Refuses if there is none."""

    # Encoder

    @abstractmethod
    def encoder(
        self, snapshot: Snapshot, seen: Snapshot, study: Study, train: pd.DataFrame
    ) -> Encoder:
        """Fitted to the `train` rows of what the study may see of the snapshot."""

    def with_peers(self, seen: Snapshot, study: Study, encoder: Encoder) -> Study:
        """The study, with what it left to the data about its similarity edges settled."""
        return study

    def similarity_edges(self, snapshot: Snapshot, study: Study, host: Host) -> pd.DataFrame | None:
        """None if the study does without."""
        return None

    def domain(self, dataset: Dataset, ensemble: Ensemble) -> Domain:
        """Which rows a model of this dataset can rate."""
        return Domain()

    def unvalidated(self, dataset: Dataset, policy: Policy) -> str | None:
        """What every output must say, if the dataset cannot settle the level of the scores."""
        return None

    def worded(self, panel: Panel) -> Panel:
        """The panel with its features under the names from which reasons are worded."""
        return panel

    def check_columns(
        self,
        encoder: Encoder,
        seen: Snapshot,
        baseline: Baseline,
        types: tuple[str, ...],
        reasons: Reasons | None,
    ) -> list[str]:
        """Refuse data that has lost columns which a model relies on. Warn of slighter losses."""
        importance = reasons.importance if reasons else None
        return check_columns(encoder, seen, types, baseline, importance)

    # Table and figures

    @abstractmethod
    def table(
        self, rows: pd.DataFrame, rated: pd.DataFrame, policy: Policy, overrides: pd.Series
    ) -> pd.DataFrame:
        """`scores.csv`, from described rows, their PDs and reasons, and analysts' grades by id."""

    @abstractmethod
    def figures(self, release: Release, challengers: Mapping[str, Ensemble]) -> Figures:
        """The task's own part of a new model's record."""

    @abstractmethod
    def refit_figures(self, release: Release, out_of_fold: NDArray[np.float64]) -> Figures:
        """The same for a refit, given the PDs of its fresh rows before any base rate."""

    @abstractmethod
    def report(self, record: Figures, release: Release) -> str: ...

    def watch_list(self, release: Release) -> pd.DataFrame | None:
        return None
