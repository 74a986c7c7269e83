"""Scoring a portfolio with a copy of another's model. The copy needs nothing of its source."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from knockon.evaluation.drift import Histogram
from knockon.modelling.exclusions import visible
from knockon.modelling.files import FOLDS, ModelFolder
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.lost_columns import MATTERS, current_rows
from knockon.modelling.origin import Origin
from knockon.modelling.outside.adopting import adopted, unused
from knockon.modelling.record import ModelRecord
from knockon.modelling.scorer import Scorer
from knockon.modelling.study import Policy
from knockon.modelling.training import Trained
from knockon.portfolio.errors import InputError
from knockon.portfolio.money import AMOUNTS, Unit
from knockon.portfolio.selection import Selection
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind, has_type
from knockon.tabular.features.sources import sources_of

OTHER_SCALE = 20
"""Values this many times larger or smaller than in training are on another scale."""
FEWEST_VALUES = 20
"""With fewer, a column that is not money shows no scale."""


class Column(NamedTuple):
    """A number that the model reads, with its share of the differences between its scores."""

    name: str
    weight: float
    is_money: bool
    is_unlike: bool


@dataclass(frozen=True, eq=False)
class Source:
    """A model in its own portfolio, whose amounts were in `unit` when it was trained."""

    record: ModelRecord
    folder: ModelFolder
    unit: Unit

    def __str__(self) -> str:
        return f"{self.record.model_id} of {self.record.portfolio}"

    @cached_property
    def scorer(self) -> Scorer:
        """Without its members, which a check does not need."""
        return Scorer.of_inputs(self.folder)

    def check(self, snapshot: Snapshot) -> tuple[Origin, list[str]]:
        """Refuses a book that the model would misread. Gives a copy's origin, and any doubts."""
        scorer, saved = self.scorer, self.scorer.saved
        if saved.study.transactions:
            raise InputError(f"{self} scores transactions. Only a model of firms can be copied.")
        if saved.origin:
            advice = saved.origin.portfolio and f"--model-from {saved.origin.portfolio}"
            raise InputError(
                f"{self} is itself {'a copy of ' if advice else ''}{saved.origin}. "
                f"Use `{advice or '--model reference'}` instead."
            )
        if not any(has_type(snapshot.entities, name).any() for name in saved.types):
            raise InputError(
                f"{self} scores only entities of type {' or '.join(saved.types)}, and this book "
                "has none. Give its firms that `type`."
            )
        read = {source.table for source in sources_of(scorer.encoder)}
        if "statements" in read and snapshot.statements.empty:
            raise InputError(
                f"{self} learned from dated statements, and this book has none. Give its figures "
                "as `statements` with a `date`, or use the reference model, which reads both kinds."
            )
        scorer.check_inputs(snapshot)
        columns, unit = list(self._columns(visible(snapshot, saved.study))), snapshot.money.unit
        reads_money = sum(column.weight for column in columns if column.is_money) >= MATTERS
        origin = Origin(
            default_rate=self._default_rate(),
            portfolio=self.record.portfolio,
            model_id=self.record.model_id,
            unit=self.unit if reads_money else Unit(),
            synthetic=self.record.synthetic,
        )
        origin.check_unit(unit)
        unit_is_known = bool(unit.currency) and unit == self.unit
        unlike = [c for c in columns if c.is_unlike and not (c.is_money and unit_is_known)]
        if sum(column.weight for column in unlike) >= MATTERS:
            raise InputError(self._refusal(unlike))
        doubt = (
            f"{self} reads amounts, and the two portfolios do not both state their currency and "
            "unit. The PDs hold only if those are the same."
        )
        return origin, [doubt] if reads_money and not unit_is_known else []

    def _default_rate(self) -> float:
        """Older records do not state the rate that they were calibrated to."""
        if rate := getattr(self.record, "calibrated_to", None):
            return float(rate)
        if (base_rate := self.record.base_rate) is not None:
            return float(expit(logit(base_rate) - self.scorer.saved.rating.anchor))
        calibrated_on = self.record.valid or {}
        return calibrated_on["defaults"] / calibrated_on["n"]

    def _columns(self, seen: Snapshot) -> Iterator[Column]:
        scorer, saved = self.scorer, self.scorer.saved
        importance = scorer.reasons.importance
        rows = {
            table: current_rows(seen, table, saved.types) for table in ("entities", "statements")
        }
        for source in sources_of(scorer.encoder):
            trained = saved.baseline.features.get(f"{source.table}.{source.column}")
            if trained and source.kind is Kind.NUMBER and source.table in rows:
                values = rows[source.table].get(source.column, pd.Series(dtype="float64"))
                is_money = source.column in AMOUNTS[source.table]
                weight = sum(importance.get(name, 0) for name in source.features)
                unlike = _is_unlike(pd.to_numeric(values, "coerce").dropna(), trained, is_money)
                yield Column(source.column, weight, is_money, unlike)
        for kind in scorer.encoder.relations.types:
            if kind.typical and kind.measure in AMOUNTS["relations"]:
                amounts = seen.relations.loc[seen.relations["type"] == kind.name, kind.measure]
                weight = sum(w for name, w in importance.items() if f".{kind.name}." in name)
                unlike = _on_other_scale(amounts[amounts > 0].median(), kind.typical)
                yield Column(f"{kind.name} {kind.measure}", weight, True, unlike)

    def _refusal(self, unlike: list[Column]) -> str:
        heaviest = sorted(unlike, key=lambda column: -column.weight)[:5]
        stating = (
            " If the units are the same, load both portfolios with that `--unit`, such as "
            f"`--unit 'EUR thousands'`, and train again in {self.record.portfolio}."
        )
        return (
            f"This book's values are far larger or smaller than those that {self} learned from, "
            f"as if in another unit: {', '.join(f'`{column.name}`' for column in heaviest)}. Its "
            "PDs would be wrong. Load them as the model learned them, or use the reference model, "
            f"which reads only ratios.{stating * any(column.is_money for column in unlike)}"
        )


def borrow(
    snapshot: Snapshot,
    source: Source,
    policy: Policy | None = None,
    selection: Selection = Selection(),  # noqa: B008
    *,
    device: str = "cpu",
    by: str = "",
    host: Host = IN_PROCESS,
) -> Trained:
    """By default, the copy keeps its source's base rate and scale."""
    origin, doubts = source.check(snapshot)
    parent, saved = source.record, source.scorer.saved
    policy = policy or parent.policy
    rating = {"anchor": origin.anchor(policy.base_rate), "scale": policy.scale}
    study = {"revision": snapshot.revision, "selection": selection, "observed_until": None}
    copy = saved.model_copy(
        update={
            "origin": origin,
            "study": saved.study.model_copy(update=study),
            "rating": saved.rating.model_copy(update=rating),
            "domain": source.scorer.domain.within(saved.baseline),
        }
    )
    # Its folds are of the source's firms, whose ids mean nothing here.
    parts = saved.parts(source.folder).items()
    files = {path: content for path, content in parts if not path.startswith(f"{FOLDS}/")}
    judged = getattr(parent, getattr(parent, "judged_on", "valid"))
    own = parent.model_dump(include={"model", "settings", "seed"}) | {
        "at_origin": {key: (judged or {}).get(key) for key in ("auc", "n", "defaults")},
        "chance_warning": parent.chance_warning,
        "why_untrained": f"Copied from {origin}.",
        "notices": doubts,
    }
    scorer = unused(copy, files, device)
    return adopted(scorer, files, snapshot, policy, own, device=device, by=by, host=host)


def _is_unlike(values: pd.Series, trained: Histogram, is_money: bool) -> bool:
    """Money is, if the middle firm lies outside the middle 80% of the training rows."""
    if not len(values) or not trained.edges:
        return False
    low, high = trained.edges[0], trained.edges[-1]
    if is_money and low > 0:
        return not low <= values.median() <= high
    size = np.abs(values.quantile([0.1, 0.9])).max()
    return len(values) >= FEWEST_VALUES and _on_other_scale(size, max(abs(low), abs(high)))


def _on_other_scale(size: float, trained: float) -> bool:
    return bool(size > 0 and trained > 1e-30 and not 1 / OTHER_SCALE < size / trained < OTHER_SCALE)
