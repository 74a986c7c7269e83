"""The job that teaches a saved model a few confirmed cases, as a new version beside the old."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, roc_auc_score

from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.metrics import best_f1_threshold, measure
from knockon.evaluation.reports.review_report import render_adaptation
from knockon.graphstore import portfolios
from knockon.graphstore.results import audit
from knockon.graphstore.results.models import model_record, new_model_id
from knockon.modelling.catalogue import spec_of
from knockon.modelling.dataset import pull_firms
from knockon.modelling.ensemble import weighted
from knockon.modelling.explain.reasons import Reasons
from knockon.modelling.scorer import REASONS, Member, SavedModel, Scorer, inside
from knockon.modelling.tasks.firm_rows import described
from knockon.modelling.tasks.firm_table import score_table
from knockon.modelling.tasks.transaction_dataset import pull_transactions
from knockon.modelling.tasks.transaction_table import transaction_table
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.days import result_day
from knockon.tabular.contract import Examples
from knockon.tabular.panel import Panel
from knockon.workers.operations.governance.registry import REPORT, of_transactions
from knockon.workers.operations.score import transaction_scoring as transaction_scoring
from knockon.workers.operations.score.partitions import rows_to_score, with_trained_split
from knockon.workers.operations.train.episode_requests import AdaptRequest, Case
from knockon.workers.operations.train.publishing import publish_model
from knockon.workers.runtime.files import Folder, models_of
from knockon.workers.runtime.running import RunningJob

FOLDS = 5
ALARM_SHARE = 0.01
"""A case counts as flagged if no more than this share of the sound test rows outrank it."""
INHERITED = (
    *("target", "portfolio", "synthetic", "versions", "horizon_months", "selection", "excluded"),
    *("accepted_leaks", "hindsight", "split", "scale", "seed", "base_rate", "reviews_per_day"),
)

Flags = NDArray[np.bool_]


def adapt(job: RunningJob) -> dict[str, Any]:
    request = AdaptRequest.model_validate(job.request)
    portfolio = portfolios.find(job.store, job.portfolio)
    parent = model_record(job.store, portfolio, request.model_id)
    models = models_of(job.cluster.files, portfolio)
    source, transactions = models / parent["model_id"], of_transactions(parent)
    saved = SavedModel.read(source)
    learners = _learners(saved, parent)
    study = saved.study.at(portfolio.revision)
    if transactions:
        snapshot = pull_transactions(job, study, study.revision)
        before = transaction_scoring.load_scorer(source, request.device)
        transaction_scoring.lost_columns(before, snapshot)
        rows = transaction_scoring.rows_to_score(snapshot, saved.scores(source))
    else:
        snapshot = pull_firms(job, study, study.revision)
        before = Scorer.load(source, request.device).among(job, snapshot)
        before.check_columns(snapshot)
        rows = _firm_rows(snapshot, saved, source)

    before = replace(before, saved=saved.model_copy(update={"domain": before.domain}))
    job.progress(f"Adapting {parent['model_id']}")
    lesson = Lesson.of(before, learners, snapshot, rows, request.cases, transactions)
    after, rows = lesson.learned(lesson.is_case), lesson.rows
    log_odds = after.log_odds(lesson.panel)
    of_rated, rated = after.rate(lesson.panel)
    name = next(iter(after.saved.members.values())).model
    known_until = lesson.rows["moment"].max() if transactions else result_day(snapshot)
    record: dict[str, Any] = {key: parent[key] for key in INHERITED if key in parent} | {
        "model": name,
        "model_id": new_model_id(job.store, portfolio, name),
        "adapted_from": parent["model_id"],
        "revision": study.revision,
        "fingerprint": snapshot.fingerprint(),
        "as_of": parent["as_of"] and known_until and known_until.date().isoformat(),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "by": request.by,
        "settings": {member: parent["settings"][member] for member in learners},
        "cases": [case.model_dump(mode="json") for case in request.cases],
        "adaptation": lesson.outcome(log_odds),
        **lesson.figures(log_odds),
    }

    files = inside("features", saved.files(source, "features"))
    if transactions:
        table = transaction_table(rows, rated["pd"].to_numpy(), parent["reviews_per_day"])
    else:
        reasons = Reasons.fit(lesson.panel, log_odds, (rows["split"] == "train").to_numpy())
        files |= inside(REASONS, reasons.save())
        record["reasons_agreement"] = reasons.agreement
        told = reasons.of(lesson.panel, of_rated, rows["industry"])
        table = score_table(rows, rated.join(told), audit.overridden_grades(job.store, portfolio))
    for member, model in after.members.items():
        files |= inside(member, model.save())
    files[REPORT] = render_adaptation(record).encode()
    manifest = after.saved.model_copy(update={"study": study})
    return publish_model(job, portfolio, record, manifest, files, table, request.promotion)


def _learners(saved: SavedModel, record: dict[str, Any]) -> list[str]:
    """The members that can adapt."""
    members = saved.members.items()
    learners = [name for name, member in members if spec_of(member.model).adapts]
    if not learners:
        raise InputError(
            f"{record['model_id']} cannot adapt: it is made of {', '.join(saved.members)}. "
            "Train one that can, with `knockon train --model maml` or `--model protonet`."
        )
    if "validated_as" in record:
        raise InputError(
            f"{record['model_id']} was refitted on every label, so no rows are left to judge an "
            f"adaptation by. Adapt {record['validated_as']} instead."
        )
    return learners


def _firm_rows(snapshot: Snapshot, saved: SavedModel, folder: Folder) -> pd.DataFrame:
    """Today's rows, with the split that they had in training, and the label if they lack one."""
    then = saved.scores(folder)
    rows = with_trained_split(rows_to_score(snapshot, saved), then)
    rows = rows.merge(then[["id", "date", "label"]], "left", ["id", "date"], suffixes=("", "_then"))
    rows["label"] = rows["label"].fillna(rows.pop("label_then").astype(float))
    return described(snapshot, rows, saved.study)


def _place(case: Case, rows: pd.DataFrame, transactions: bool) -> int:
    """The row that a case speaks of: that of its date, else its firm's last before any default."""
    rows = rows[rows["id"] == case.id]
    if rows.empty:
        what = "transaction" if transactions else "firm"
        raise InputError(f"{case.id!r} is not a {what} that this model scores. Load it first.")
    if transactions:
        return rows.index[0]
    if case.day is None:
        found = rows[~(rows["moment"] >= rows["default_day"])]
    else:
        found = rows[~(rows["date"] > pd.Timestamp(case.day))]
    if found.empty:
        raise InputError(f"Nothing was known of {case.id!r} before {case.day or 'its default'}.")
    return found.index[-1]


@dataclass(frozen=True, eq=False)
class Lesson:
    """A model, the cases to teach it, and the rows that judge the result.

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
        transactions: bool,
    ) -> Self:
        named = rows["id"].isin([case.id for case in cases])
        theirs = rows[named]
        places = pd.Index([_place(case, theirs, transactions) for case in cases])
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
            model = models[name] = cast(Any, self.before.members[name]).adapt(self.panel, examples)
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
                yield _row(f"{len(labels):,} test rows", name, of(labels, old), of(labels, new))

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
                yield _row(title, "share of sound rows outranked", *ranks.mean(axis=1))
                flagged = (ranks >= 1 - ALARM_SHARE).mean(axis=1)
                yield _row(title, f"share flagged at {ALARM_SHARE:.0%} false alarms", *flagged)

    def _outranked(self, scorer: Scorer, cases: Flags, sound: Flags) -> NDArray[np.float64]:
        others = np.sort(scorer.log_odds(self._panel_of(sound)))
        return np.searchsorted(others, scorer.log_odds(self._panel_of(cases))) / len(others)

    def _part(self, name: str) -> Flags:
        return (self.rows["split"] == name).to_numpy()

    def _labels(self, rows: Flags) -> NDArray[np.int8]:
        return self.rows["label"].to_numpy()[rows].astype(np.int8)

    def _panel_of(self, rows: Flags) -> Panel:
        return replace(self.panel, rows=self.panel.rows[rows])


def _row(rows: str, figure: str, before: float, after: float) -> dict[str, Any]:
    return {"rows": rows, "figure": figure, "before": float(before), "after": float(after)}
