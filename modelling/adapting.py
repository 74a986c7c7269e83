"""Adapting a saved model to a few confirmed cases, as a new version beside the old."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, roc_auc_score

from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.metrics import best_f1_threshold, measure
from knockon.evaluation.reports.report import render_adaptation
from knockon.modelling.catalogue import spec_of
from knockon.modelling.ensemble import weighted
from knockon.modelling.explain.reasons import Reasons
from knockon.modelling.files import FEATURES, REASONS, inside
from knockon.modelling.host import IN_PROCESS, Host
from knockon.modelling.origin import marked
from knockon.modelling.record import ModelRecord
from knockon.modelling.scorer import Member, SavedModel, Scorer, with_reasons
from knockon.modelling.study import Case
from knockon.modelling.tasks.task import Task
from knockon.modelling.training import Trained, identity
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.tabular.contract import Examples
from knockon.tabular.panel import Panel

FOLDS = 5
ALARM_SHARE = 0.01
"""A case counts as flagged if no more than this share of the sound test rows outrank it."""

Flags = NDArray[np.bool_]


def adapt(
    snapshot: Snapshot,
    parent: ModelRecord,
    before: Scorer,
    cases: list[Case],
    *,
    by: str = "",
    host: Host = IN_PROCESS,
) -> Trained:
    """`parent` is the record of the model `before`."""
    task, study = before.task, before.saved.study.at(snapshot.revision)
    learners, snapshot = learners_of(before.saved, parent), task.with_outcomes(snapshot, study)
    before.check_columns(snapshot)
    before = before.among(snapshot, host)
    before = replace(before, saved=before.saved.model_copy(update={"domain": before.domain}))
    host.progress(f"Adapting {parent.model_id}")
    adaptation = Adaptation.of(before, learners, snapshot, _rows(before, snapshot), cases)
    after, panel, rows = adaptation.learned(adaptation.is_case), adaptation.panel, adaptation.rows
    log_odds = after.log_odds(panel)
    learned, outcome = rows["split"] == "train", "fraud" if study.transactions else "default"
    reasons = Reasons.fit(task.worded(panel), log_odds, learned, rows["label"], outcome=outcome)
    rated = with_reasons(reasons, panel, rows, *after.rate(panel))
    table = task.table(rows, rated, parent.policy, host.overridden_grades())
    table = marked(table) if parent.unvalidated else table

    model = after.saved.members[learners[0]].model
    fields = parent.lineage() | {
        **identity(model, by, task.day(snapshot, rows) if parent.as_of else None, host),
        "adapted_from": parent.model_id,
        "crisis": study.crisis,  # the adaptations of 0.1.0 did not record it
        "revision": study.revision,
        "fingerprint": snapshot.fingerprint(),
        "settings": {member: parent.settings[member] for member in learners},
        "reasons_agreement": reasons.agreement,
        "cases": [case.model_dump(mode="json") for case in cases],
        "adaptation": adaptation.outcome(log_odds),
        **adaptation.figures(log_odds),
    }
    files = inside(FEATURES, before.saved.files(before.folder, FEATURES))
    files |= inside(REASONS, reasons.save())
    for name, member in after.members.items():
        files |= inside(name, member.save())
    record, saved = ModelRecord.new(fields), after.saved.model_copy(update={"study": study})
    return Trained(record, table, saved, files, lambda: render_adaptation(fields).encode())


def learners_of(saved: SavedModel, record: ModelRecord) -> list[str]:
    """The members that can adapt."""
    learners = [name for name, member in saved.members.items() if spec_of(member.model).adapts]
    if not learners:
        raise InputError(
            f"{record.model_id} cannot adapt: it is made of {', '.join(saved.members)}. "
            "Train one that can, with `knockon train --model maml` or `--model protonet`."
        )
    if saved.origin:
        raise InputError(
            f"{record.model_id} is a copy of {saved.origin}, and this book has no rows to "
            "calibrate an adaptation on. Load the cases as labels, and train a model."
        )
    if record.validated_as:
        raise InputError(
            f"{record.model_id} was refitted on every label, so no rows are left to judge an "
            f"adaptation by. Adapt {record.validated_as} instead."
        )
    return learners


def _rows(scorer: Scorer, snapshot: Snapshot) -> pd.DataFrame:
    """Today's rows, with the split that they had in training, and the label if they lack one."""
    saved, then = scorer.saved, scorer.trained_scores()
    rows = scorer.task.rows_to_score(snapshot, saved.study, saved.types, then)
    rows = rows.merge(then[["id", "date", "label"]], "left", ["id", "date"], suffixes=("", "_then"))
    rows["label"] = rows["label"].fillna(rows.pop("label_then").astype(float))
    return scorer.task.described(snapshot, rows, saved.study)


def _row_of(case: Case, rows: pd.DataFrame, task: Task) -> int:
    if (own := rows[rows["id"] == case.id]).empty:
        raise InputError(f"{case.id!r} is not a {task.noun} that this model scores. Load it first.")
    return task.row_of(case, own)


@dataclass(frozen=True, eq=False)
class Adaptation:
    """A model, the cases that it is to learn, and the rows that judge the result.

    In `rows`, the cases count as training rows, and their firms have left the other splits.
    """

    before: Scorer
    learners: list[str]
    panel: Panel
    rows: pd.DataFrame
    is_case: Flags
    is_new: Flags
    """The cases that the model has not learned before."""

    @classmethod
    def of(
        cls,
        before: Scorer,
        learners: list[str],
        snapshot: Snapshot,
        rows: pd.DataFrame,
        cases: list[Case],
    ) -> Self:
        named = rows["id"].isin([case.id for case in cases])
        theirs = rows[named]
        places = pd.Index([_row_of(case, theirs, before.task) for case in cases])
        if places.has_duplicates:
            raise InputError(f"{rows.at[places[places.duplicated()][0], 'id']!r} is given twice.")
        is_case, trained = rows.index.isin(places), rows["split"] == "train"
        judging = ~named & rows["label"].notna()
        rows = rows.assign(split=rows["split"].where(trained | judging).mask(is_case, "train"))
        rows.loc[places, "label"] = [case.label for case in cases]
        if rows.loc[rows["split"] == "valid", "label"].nunique() < 2:
            raise InputError(
                "Apart from these cases, too few of the model's validation rows are left to "
                "calibrate it on. Train a new model."
            )
        panel = before.panel(snapshot, rows)
        return cls(before, learners, panel, rows, is_case, is_case & ~trained.to_numpy())

    def learned(self, cases: Flags) -> Scorer:
        """The members that can adapt, having learned these rows, calibrated and blended again."""
        saved, valid = self.before.saved, self._part("valid")
        examples = Examples(self.panel.rows[cases], self._labels(cases))
        total = sum(saved.members[name].weight for name in self.learners)
        models, members, each = {}, {}, {}
        for name in self.learners:
            model = models[name] = self.before.members[name].adapt(self.panel, examples)
            if spec_of(self.before.saved.members[name].model).precedents:
                model.identify(self.panel, self.rows)
            raw = model.predict(self._panel_of(valid))
            members[name] = Member(
                model=saved.members[name].model,
                weight=saved.members[name].weight / total,
                calibrator=Calibrator.fit(raw, self._labels(valid)),
            )
            each[name] = members[name].calibrator.log_odds(raw)
        blend = weighted(each, {name: member.weight for name, member in members.items()})
        changes = {"members": members, "calibrator": Calibrator.fit(blend, self._labels(valid))}
        return replace(self.before, saved=saved.model_copy(update=changes), members=models)

    def figures(self, log_odds: NDArray[np.float64]) -> dict[str, Any]:
        """What every model's record holds."""
        pds, valid = expit(log_odds), self._part("valid")
        threshold = best_f1_threshold(self._labels(valid), pds[valid])
        firms = self.panel.entity[self.panel.rows]
        return {"threshold": float(self.before.saved.rating.pds(logit(threshold)))} | {
            name: measure(self._labels(rows), pds[rows], threshold=threshold, groups=firms[rows])
            for name, rows in (("valid", valid), ("test", self._part("test")))
        }

    def outcome(self, log_odds: NDArray[np.float64]) -> dict[str, Any]:
        """Before and after, on rows that neither version learned from."""
        comparison = [*self._on_cases(), *self._on_test_rows(log_odds)]
        notes = []
        if dropped := [name for name in self.before.members if name not in self.learners]:
            notes.append(f"The new version leaves out what cannot adapt: {', '.join(dropped)}.")
        if known := (self.is_case & ~self.is_new).sum():
            notes.append(
                f"The model had already learned {known} of the cases: those judge nothing."
            )
        if not any(row["rows"].endswith("cases") for row in comparison):
            notes.append("There are too few new cases or test rows to tell whether this helped.")
        return {
            "cases": int(self.is_case.sum()),
            "bad_cases": int(self._labels(self.is_case).sum()),
            "comparison": comparison,
            "notes": notes,
        }

    def _on_test_rows(self, log_odds: NDArray[np.float64]) -> Iterator[dict[str, Any]]:
        labels = self._labels(test := self._part("test"))
        if len(set(labels)) == 2:
            old, new = self.before.log_odds(self._panel_of(test)), log_odds[test]
            for name, of in (
                ("AUC", roc_auc_score),
                ("average precision", average_precision_score),
            ):
                yield _compared(
                    f"{len(labels):,} test rows", name, of(labels, old), of(labels, new)
                )

    def _on_cases(self) -> Iterator[dict[str, Any]]:
        """Each new case is ranked by a version that learned the other folds of the cases."""
        sound = self._part("test") & (self.rows["label"] == 0).to_numpy()
        fold = np.full(len(self.rows), -1)
        fold[self.is_case] = pd.factorize(self.rows["id"][self.is_case])[0] % FOLDS
        if fold.max() < 1 or not sound.any() or not self.is_new.any():
            return
        old, new = np.zeros((2, len(self.rows)))
        old[self.is_new] = self._outranked(self.before, self.is_new, sound)
        for number in np.unique(fold[self.is_new]):
            held_out = self.is_new & (fold == number)
            without = self.learned(self.is_case & (fold != number))
            new[held_out] = self._outranked(without, held_out, sound)
        for label, kind in ((1, "bad"), (0, "sound")):
            if (cases := self.is_new & (self.rows["label"] == label).to_numpy()).any():
                title, ranks = f"{cases.sum()} {kind} cases", np.array([old[cases], new[cases]])
                yield _compared(title, "share of sound rows outranked", *ranks.mean(axis=1))
                flagged = (ranks >= 1 - ALARM_SHARE).mean(axis=1)
                yield _compared(title, f"share flagged at {ALARM_SHARE:.0%} false alarms", *flagged)

    def _outranked(self, scorer: Scorer, cases: Flags, sound: Flags) -> NDArray[np.float64]:
        others = np.sort(scorer.log_odds(self._panel_of(sound)))
        return np.searchsorted(others, scorer.log_odds(self._panel_of(cases))) / len(others)

    def _part(self, name: str) -> Flags:
        return (self.rows["split"] == name).to_numpy()

    def _labels(self, rows: Flags) -> NDArray[np.int8]:
        return self.rows["label"].to_numpy()[rows].astype(np.int8)

    def _panel_of(self, rows: Flags) -> Panel:
        return replace(self.panel, rows=self.panel.rows[rows])


def _compared(rows: str, figure: str, before: float, after: float) -> dict[str, Any]:
    return {"rows": rows, "figure": figure, "before": float(before), "after": float(after)}
