"""Transactions: a row for each, labelled by whether it was fraud."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.metrics import average_precision_score

from knockon.evaluation import review
from knockon.evaluation.drift import Baseline
from knockon.evaluation.metrics import best_f1_threshold
from knockon.evaluation.reports.report import render_review
from knockon.modelling.ensemble import Ensemble
from knockon.modelling.exclusions import excludable
from knockon.modelling.explain.reasons import REASON_COLUMNS
from knockon.modelling.lost_columns import check_columns
from knockon.modelling.record import Figures
from knockon.modelling.study import TRANSACTIONS, Case, Policy, Study
from knockon.modelling.tasks.task import Release, Task
from knockon.modelling.tasks.transaction_encoder import TransactionEncoder, moments
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import LAYOUTS
from knockon.portfolio.timeline.splits import FEWEST, SHARES, Split, all_for_training
from knockon.tabular.features import Encoder
from knockon.tabular.panel import Feature, Panel

FOLDS = 3
STRETCHES = 10 * FOLDS
PERIOD_LENGTHS = ("Y", "M", "W", "D")
_WORDS = {
    r"^entities\.(?!.*/)": "entities.firm's_",
    r"^transactions\.earlier\.count_(.+)": r"entities.transactions_in_the_\1_before",
    r"^transactions\.earlier\.amount_(.+)": r"entities.amount_in_the_\1_before",
    r"^transactions\.earlier\.seconds_ago": "entities.seconds_since_the_last_transaction",
    r"^transactions\.amount\.over_usual": "entities.amount_as_a_multiple_of_the_firm's_usual",
    r"^transactions\.time\.hour": "entities.hour_of_the_day",
    r"^transactions\.time\.weekday": "entities.day_of_the_week_(Monday_is_0)",
    r"^transactions\.(\w+)\.days_ago": r"entities.days_since_\1",
    r"^transactions\.": "entities.",
}
"""Reasons word a transaction's features as they do an entity's columns of these names."""


class Transactions(Task):
    noun = "transaction"
    tables = tuple(LAYOUTS)
    encoder_type = TransactionEncoder
    periods_name = "periods"

    def day(self, snapshot: Snapshot, rows: pd.DataFrame) -> pd.Timestamp | None:
        return rows["time"].max() if rows["time"].dtype.kind == "M" else None

    def rows_to_score(
        self, snapshot: Snapshot, study: Study, types: tuple[str, ...], trained: pd.DataFrame
    ) -> pd.DataFrame:
        rows = transaction_rows(snapshot).drop(columns="split")
        return rows.merge(trained[["id", "split"]], how="left", on="id")

    def rows_as_trained(self, snapshot: Snapshot, trained: pd.DataFrame) -> pd.DataFrame:
        return transaction_rows(snapshot).merge(trained[["id", "pd"]], on="id")

    def current(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        return (rows["split"] != "train").to_numpy()

    def row_of(self, case: Case, rows: pd.DataFrame) -> int:
        return rows.index[0]

    def split(self, snapshot: Snapshot, study: Study) -> Split:
        known = sorted({*snapshot.features("transactions"), "amount", "time", "entity"})
        known += excludable(snapshot) if len(snapshot.entities) else []
        if unknown := [name for name in study.exclude if name not in known]:
            raise InputError(
                f"There is no {unknown[0]!r} to exclude. There are: {', '.join(known)}."
            )
        rows = transaction_rows(snapshot)
        if study.test_period is not None:
            first, is_week, _ = str(study.test_period).partition("/")
            return _up_to(rows, pd.Period(first, "W" if is_week else None))
        divided = _given_or_by_time(rows)
        return _into_folds(divided.observations) if study.refit else divided

    def periods(self, snapshot: Snapshot, study: Study, most: int) -> list[str]:
        """Years, months, weeks or days: the longest of which the most can be tested."""
        rows = transaction_rows(snapshot).dropna(subset="label")
        if periods := max((_testable(rows, length, most) for length in PERIOD_LENGTHS), key=len):
            return periods
        raise InputError(
            "No day can be tested. A walk forward needs a day with both frauds and genuine "
            "transactions, and enough of each before it."
        )

    def encoder(
        self, snapshot: Snapshot, seen: Snapshot, study: Study, train: pd.DataFrame
    ) -> Encoder:
        return TransactionEncoder.fit(seen, train, study.exclude)

    def worded(self, panel: Panel) -> Panel:
        def in_words(name: str) -> str:
            form = next((form for form in _WORDS if re.match(form, name)), None)
            return re.sub(form, _WORDS[form], name) if form else name

        features = tuple(Feature(in_words(each.name), each.group) for each in panel.features)
        return replace(panel, features=features)

    def check_columns(
        self, encoder: Encoder, seen: Snapshot, baseline: Baseline, *_: object
    ) -> list[str]:
        """Every column of the transactions counts, however little the model uses it."""
        renamed = {f"entities.{name}": each for name, each in baseline.features.items()}
        entities = cast(TransactionEncoder, encoder).as_entities(seen)
        return check_columns(encoder, entities, (), Baseline(pd=baseline.pd, features=renamed))

    def table(
        self, rows: pd.DataFrame, rated: pd.DataFrame, policy: Policy, overrides: pd.Series
    ) -> pd.DataFrame:
        """`review` marks the transactions that fall within the budget of their day."""
        table = rows[["id", "time", "entity", "amount"]].assign(
            pd=rated["pd"],
            review=review.daily_rank(rows["moment"], rated["pd"]) <= policy.reviews_per_day,
            label=rows["label"].astype("Int8"),
            split=rows["split"],
            trained_on=rows["split"] == "train",
        )
        return table.join(rated.filter(REASON_COLUMNS))

    def figures(self, release: Release, challengers: Mapping[str, Ensemble]) -> Figures:
        """Outcomes come from the sample, so they meet the probabilities that no base rate moved."""
        dataset, pds = release.dataset, release.ensemble.pds
        measured = dataset.measured(pds)
        on, threshold = measured["judged_on"], measured["threshold"]
        return measured | {
            "threshold": float(release.rating.pds(logit(threshold))),
            **_reviews(dataset.rows.assign(pd=pds)[dataset.part(on)], threshold, release.policy),
            "candidates": _candidates(release, on),
        }

    def refit_figures(self, release: Release, out_of_fold: NDArray[np.float64]) -> Figures:
        fresh = release.dataset.rows[release.dataset.part("calibration")].assign(pd=out_of_fold)
        threshold = best_f1_threshold(fresh["label"], out_of_fold)
        reviews = _reviews(fresh, threshold, release.policy)
        return {"judged_on": "valid", "candidates": [], "leaks": [], **reviews}

    def report(self, record: Figures, release: Release) -> str:
        return render_review(record, release.table.assign(sample_pd=release.ensemble.pds))


def transaction_rows(snapshot: Snapshot) -> pd.DataFrame:
    """The transactions in order of time, each with its `moment`. Seconds count from 1970.

    Unlike a firm, a transaction has one row, so its `date` is empty.
    """
    rows = snapshot.transactions
    if snapshot.focus is not None:
        rows = rows[rows["entity"].isin(snapshot.focus)]
    if rows.empty:
        raise InputError("There is no transaction to score.")
    rows = rows[["id", "time", "entity", "amount", "label", "split"]]
    rows = rows.assign(moment=moments(rows["time"]), date=pd.NaT)
    return rows.sort_values(["time", "id"], ignore_index=True)


def _given_or_by_time(rows: pd.DataFrame) -> Split:
    """Obey a given split, else split by time. Missing validation rows are made by time too."""
    labelled = rows["label"].notna()
    parts = rows["split"].where(labelled)
    given = parts.notna().any()
    if not (parts == "train").any():
        parts = parts.mask(labelled & parts.isna(), "train")
    needed = ["valid"] if given else ["valid", "test"]
    lacking = [name for name in needed if not (parts == name).any()]
    if lacking and (train := parts == "train").any():
        parts[train] = _by_time(rows.loc[train, "moment"], ["train", *lacking])
    rows = rows.assign(split=parts)
    _require_enough(rows)
    if not given:
        return Split(rows, "time", f"Split by time: {_spans(rows)}.")
    made = ", with its valid rows taken from the end of train" * bool(lacking)
    return Split(rows, "given", f"The split given with the labels{made}: {_spans(rows)}.")


def _up_to(rows: pd.DataFrame, period: pd.Period) -> Split:
    """Test on the period, and learn from the transactions before it."""
    labelled = rows[rows["label"].notna()]
    before = labelled["moment"][labelled["moment"] < period.start_time]
    test = labelled["label"][labelled["moment"].dt.to_period(period.freq) == period]
    if before.empty or test.nunique() < 2:
        raise InputError(f"{period} needs frauds and genuine transactions, in it and before it.")
    learned = pd.Series(_by_time(before, ["train", "valid"]), before.index)
    rows = rows.assign(split=pd.concat([learned, pd.Series("test", test.index)]).astype("str"))
    _require_enough(rows)
    return Split(rows, "time", f"Split by time: {_spans(rows)}.")


def _testable(labelled: pd.DataFrame, length: str, most: int) -> list[str]:
    found: list[str] = []
    for period in labelled["moment"][labelled["label"] == 1].dt.to_period(length).unique()[::-1]:
        if len(found) < most:
            with suppress(InputError):
                _up_to(labelled, period)
                found.insert(0, str(period))
    return found


def _into_folds(rows: pd.DataFrame) -> Split:
    """For a refit. Frauds come in bursts, which a fold must not cut. So time is cut into
    stretches with equally many frauds, and those are dealt to the folds in turn.
    """
    labelled = rows["label"].notna()
    frauds = rows["moment"][rows["label"] == 1].to_numpy()
    starts = np.unique(frauds[np.arange(STRETCHES) * len(frauds) // STRETCHES])
    fold = np.searchsorted(starts[1:], rows["moment"].to_numpy(), side="right") % FOLDS
    for held_out in range(FOLDS):
        _require_enough(rows.assign(split=np.where(fold == held_out, "valid", "train")))
    rows = all_for_training(rows).observations.assign(fold=fold.astype("int8"))
    return Split(rows, "folds", f"All {labelled.sum():,} labels, in {FOLDS} folds by time.")


def _by_time(moment: pd.Series, names: list[str]) -> np.ndarray:
    """`moment` ascends. Transactions of the same moment stay together."""
    shares = np.cumsum([SHARES[name] for name in names])
    starts = moment.to_numpy()[(shares[:-1] / shares[-1] * len(moment)).astype(int)]
    return np.array(names)[np.searchsorted(starts, moment.to_numpy(), side="right")]


def _spans(rows: pd.DataFrame) -> str:
    form = "{:%Y-%m-%d %H:%M}" if rows["time"].dtype.kind == "M" else "{:,.0f} s"
    spans = rows.groupby("split")["time"].agg(["min", "max"])
    return ", ".join(
        f"{name} {' to '.join(map(form.format, spans.loc[name]))}"
        for name in SHARES
        if name in spans.index
    )


def _require_enough(rows: pd.DataFrame) -> None:
    for label, kind in ((1, "frauds"), (0, "genuine transactions")):
        of_kind = rows.loc[rows["label"] == label, "split"]
        for name, fewest in FEWEST.items():
            if (count := (of_kind == name).sum()) < fewest:
                raise InputError(
                    f"Too few {kind} (label {label}) to train: the {name} rows hold {count} of the "
                    f"{len(of_kind):,} in the data, and need at least {fewest}. Label more of "
                    f"them, or give a split that puts more in {name}."
                )


def _reviews(judged: pd.DataFrame, threshold: float, policy: Policy) -> Figures:
    """What a team that reviews these rows by their `pd` would catch."""
    rate, reviews = policy.base_rate, policy.reviews_per_day
    budgets = review.at_budgets(judged, [*review.BUDGETS, reviews], rate)
    at_base_rate = rate and review.at_base_rate(judged["label"], judged["pd"], threshold, rate)
    return {
        "target": TRANSACTIONS,
        "horizon_months": None,
        "reviews_per_day": reviews,
        "sample_threshold": threshold,
        "review": next(each for each in budgets if each["reviews_per_day"] == reviews),
        "review_budgets": budgets,
        "at_base_rate": at_base_rate,
    }


def _candidates(release: Release, on: str) -> list[Figures]:
    dataset, ensemble = release.dataset, release.ensemble

    def precision(log_odds: np.ndarray, part: str) -> float:
        return float(average_precision_score(dataset.labels(part), log_odds[dataset.part(part)]))

    return [
        {
            "model": name,
            "weight": ensemble.weights.get(name, 0.0),
            "valid_average_precision": precision(fit.log_odds, "valid"),
            "test_average_precision": precision(fit.log_odds, on) if on == "test" else None,
            "seconds": fit.seconds,
            "cut_short": fit.cut_short,
        }
        for name, fit in ensemble.fitted.items()
    ]
