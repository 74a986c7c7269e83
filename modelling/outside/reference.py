"""Scoring a book that has too few defaults to learn from, with the model that ships fitted."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.drift import Baseline
from knockon.evaluation.rating import Rating
from knockon.modelling.catalogue import AUTO
from knockon.modelling.dataset import features_of
from knockon.modelling.exclusions import kept_features
from knockon.modelling.files import FEATURES, inside
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.origin import Origin
from knockon.modelling.outside.adopting import adopted, unused
from knockon.modelling.outside.outcomes import refuse_missed_labels, why_no_defaults
from knockon.modelling.outside.scorer import REFERENCE
from knockon.modelling.record import Figures
from knockon.modelling.scorer import Member, SavedModel
from knockon.modelling.scoring import Scoring
from knockon.modelling.study import Policy, Recipe, Study
from knockon.modelling.tasks import task_of
from knockon.modelling.training import Trained
from knockon.portfolio import unrated
from knockon.portfolio.errors import InputError
from knockon.portfolio.plain import json_ready
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import ENTITY_TYPES
from knockon.portfolio.timeline import HORIZON_MONTHS
from knockon.tabular.contract import Files
from knockon.tabular.models.reference import ITEMS_ADVICE, Reference, reference_encoder
from knockon.tabular.models.reference.terms import ratios_of

_AS_IT_IS = Calibrator(slope=1, intercept=0)


def why_reference(snapshot: Snapshot, recipe: Recipe, study: Study) -> str | None:
    """None if a model is to be trained. Refuses what only a trained one could do."""
    if study.transactions:
        return None
    snapshot = task_of(study).with_outcomes(snapshot, study)
    if not (why := why_no_defaults(snapshot, study)):
        return None
    if recipe.model != REFERENCE:
        refuse_missed_labels(snapshot, study)
    for option, given in {
        f"--model {recipe.model}": recipe.model not in (AUTO, REFERENCE),
        "--horizon": study.horizon_months != HORIZON_MONTHS,
        "--crisis": study.crisis,
        "--set": recipe.settings,
        "--no-monotone": recipe.monotone is False,
    }.items():
        if given:
            raise InputError(
                f"There is nothing to train on. {why} Add defaults, or leave out {option}: the "
                f"reference model gives PDs over {HORIZON_MONTHS} months without any."
            )
    return why


@dataclass(frozen=True, eq=False)
class StandIn:
    """The reference model, found fit to score a book in place of one that is trained on it."""

    snapshot: Snapshot
    policy: Policy
    saved: SavedModel
    files: Files
    figures: Figures

    @classmethod
    def of(cls, snapshot: Snapshot, study: Study, policy: Policy, why: str) -> Self:
        """Refuses a book in which it can rate nobody."""
        study, model = study.at(snapshot.revision), Reference()
        encoder, origin = reference_encoder(), Origin(default_rate=model.default_rate)
        encoder.features = kept_features(snapshot, study, encoder.features)
        files = inside(FEATURES, encoder.save()) | inside(REFERENCE, model.save())
        saved = SavedModel(
            study=study,
            types=ENTITY_TYPES,
            members={REFERENCE: Member(model=REFERENCE, weight=1, calibrator=_AS_IT_IS)},
            calibrator=_AS_IT_IS,
            rating=Rating(anchor=origin.anchor(policy.base_rate), scale=policy.scale),
            baseline=Baseline.of([], []),
            origin=origin,
        )
        scorer = unused(saved, files)
        rows = Scoring.of(scorer, snapshot).rows
        rated = scorer.rate(panel := scorer.panel(snapshot, rows))[1]
        if not (has_pd := rated["pd"].notna().to_numpy()).any():
            raise InputError(_nobody_to_rate(why, rated[unrated.UNRATED], snapshot))
        current = has_pd & scorer.task.current(rows)
        current = current if current.any() else has_pd
        baseline = Baseline.of(rated["pd"][current], features_of(panel, current))
        figures = {
            "model": REFERENCE,
            "settings": {REFERENCE: {}},
            "seed": 0,
            "stands_in": True,
            "why_untrained": f"{why} So the reference model scores it.",
            "ratios": _ratios(model, ratios_of(panel, panel.rows[current], model.prior.terms)),
            "learned_from": [source.model_dump() for source in model.prior.sources],
        }
        return cls(
            snapshot, policy, saved.model_copy(update={"baseline": baseline}), files, figures
        )

    def trained(self, *, by: str = "", host: Host = IN_PROCESS) -> Trained:
        scorer = unused(self.saved, self.files)
        return adopted(
            scorer, self.files, self.snapshot, self.policy, self.figures, by=by, host=host
        )


def _ratios(model: Reference, values: NDArray[np.float64]) -> list[Figures]:
    """Each ratio's median in the book, and among the firms that the model learned from."""
    book = pd.DataFrame(values, columns=model.prior.terms)
    typical = [curve.median for curve in model.prior.curves.values()]
    medians = pd.DataFrame({"median": book.median(), "typical": typical})
    # Growth is encoded as (new - old) / (new + old), and told as a share of the old.
    growth = medians.index.str.startswith("growth.")
    medians[growth] = 2 * medians[growth] / (1 - medians[growth])
    return json_ready(medians.rename_axis("ratio").reset_index())


def _nobody_to_rate(why: str, causes: pd.Series, snapshot: Snapshot) -> str:
    opening = f"There is nothing to train on. {why} The reference model needs no defaults, but"
    if not causes.eq(unrated.FEW_ITEMS).any():
        return f"{opening} it rates no entity here. The commonest cause: {causes.mode()[0]}."
    labelling = "Or add a labels table (id, label), or events of type 'default'."
    if len(snapshot.transactions):
        labelling += " A model of transactions needs their `label`."
    return (
        f"{opening} no firm gives enough items. In `statements` or as columns of `entities`, give "
        f"{ITEMS_ADVICE}. If they are there under other names, say so, as with `--map "
        f"total_assets=HEADER`. {labelling}"
    )
