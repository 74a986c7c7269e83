"""Firms: a row for each firm on each of its dates, labelled by whether it defaults in time."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.evaluation import early_warning
from knockon.evaluation.auc import ENOUGH_OUTCOMES
from knockon.evaluation.reports.report import render_report
from knockon.evaluation.reports.verdict import MOSTLY, REFERENCE
from knockon.modelling.catalogue import CHALLENGER
from knockon.modelling.dataset import Dataset
from knockon.modelling.domain import Domain
from knockon.modelling.ensemble import Ensemble
from knockon.modelling.exclusions import SECTORS, as_compared, filled_numbers, kept_features
from knockon.modelling.explain.reasons import REASON_COLUMNS
from knockon.modelling.host import Host
from knockon.modelling.misread import with_financial
from knockon.modelling.origin import few_defaults_notice
from knockon.modelling.record import Figures
from knockon.modelling.study import Case, Policy, Study
from knockon.modelling.tasks.firm_figures import Judge, compared_for_drift, todays_book
from knockon.modelling.tasks.task import Release, Task
from knockon.portfolio.errors import InputError
from knockon.portfolio.exposure import beside_totals, expected_losses, positions, totals
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.spend import at_risk, supplied
from knockon.portfolio.standing import DEFAULT, PERFORMING, final_grades, was_in_default
from knockon.portfolio.tables import LAYOUTS, among, for_each
from knockon.portfolio.timeline import splits
from knockon.portfolio.timeline.crisis import with_crises
from knockon.portfolio.timeline.days import days_of, record_end, relations_day, result_day
from knockon.portfolio.timeline.observations import current, default_days, labelled_types, observe
from knockon.portfolio.timeline.splits import Split
from knockon.tabular.features import Encoder

FEWEST_STATEMENTS_A_FIRM = 3
"""`auto` looks for peers where firms have a history."""
MOST_COMPARED = {"statements": 1_000_000, "entities": 200_000}
"""Peers that nobody asked for are sought only where that takes minutes at most."""


class Firms(Task):
    noun = "firm"
    tables = tuple(table for table in LAYOUTS if table != "transactions")
    encoder_type = Encoder
    periods_name = "years"
    challengers = (CHALLENGER,)
    embeds = True

    def dataset(self, snapshot: Snapshot, study: Study, host: Host) -> Dataset:
        dataset, owing = super().dataset(snapshot, study, host), positions(snapshot)
        if dataset.labels("pooled").sum() < ENOUGH_OUTCOMES:
            dataset = replace(dataset, panel=with_financial(dataset.panel, snapshot))
        return replace(
            dataset,
            types=labelled_types(snapshot),
            debtors=_only(owing.dropna(subset="exposure"), snapshot.focus),
            relations_as_of=relations_day(snapshot),
            beside_totals=beside_totals(snapshot),
        )

    def with_outcomes(self, snapshot: Snapshot, study: Study) -> Snapshot:
        if study.crisis and snapshot.recorded is None:
            return with_crises(snapshot, study.horizon_months, study.until)
        return snapshot

    def described(self, snapshot: Snapshot, rows: pd.DataFrame, study: Study) -> pd.DataFrame:
        """Each firm's newest row has its `standing`, `exposure` and `loss_if_default`. That row is
        `latest` if the firm is performing. `in_default` marks rows from within a default.
        """
        newest = ~rows["id"].duplicated(keep="last")
        position = for_each(rows[newest], positions(snapshot).set_index("id")).reindex(rows.index)
        latest = position["standing"].isin(PERFORMING)
        firms = snapshot.entities[["name", *SECTORS]].take(snapshot.positions(rows["id"]))
        supply = for_each(rows[newest], supplied(snapshot)).reindex(rows.index)
        return rows.join([firms.set_axis(rows.index), position, supply]).assign(
            trained_on=rows["split"].isin(study.learned_splits),
            latest=latest,
            default_day=default_days(snapshot, rows, study.horizon_months),
            in_default=was_in_default(snapshot, rows) & ~latest,
        )

    def day(self, snapshot: Snapshot, rows: pd.DataFrame) -> pd.Timestamp | None:
        return result_day(snapshot)

    def rows_to_score(
        self, snapshot: Snapshot, study: Study, types: tuple[str, ...], trained: pd.DataFrame
    ) -> pd.DataFrame:
        """Each firm on the day that the snapshot was cut at, else on each of its dates."""
        if snapshot.moment is not None:
            rows = current(snapshot, snapshot.moment, types)
            return _with_split_of_the_day(in_focus(rows, snapshot.focus), trained)
        end = record_end(snapshot)
        until = study.until if study.until and end and study.until > end else None
        rows = observe(
            snapshot, horizon_months=study.horizon_months, observed_until=until, types=types
        )
        return with_trained_split(in_focus(rows, snapshot.focus), trained)

    def current(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        return compared_for_drift(rows)

    def row_of(self, case: Case, rows: pd.DataFrame) -> int:
        """That of its date, else the firm's last before any default."""
        if case.day is None:
            found = rows[~(rows["moment"] >= rows["default_day"])]
        else:
            found = rows[~(rows["date"] > pd.Timestamp(case.day))]
        if found.empty:
            before = case.day or "its default"
            raise InputError(f"Nothing was known of {case.id!r} before {before}.")
        return found.index[-1]

    def split(self, snapshot: Snapshot, study: Study) -> Split:
        rows, months = observations(snapshot, study), study.horizon_months
        if study.test_period is not None:
            return splits.up_to_year(rows, int(study.test_period), horizon_months=months)
        divided = splits.split(rows, horizon_months=months, bagged=study.bagged)
        return splits.all_for_training(divided.observations) if study.refit else divided

    def periods(self, snapshot: Snapshot, study: Study, most: int) -> list[int]:
        rows = observations(snapshot, study)
        if years := splits.testable_years(rows, most, horizon_months=study.horizon_months):
            return years
        raise InputError(
            "No year can be tested. A walk forward needs dated labels, and enough defaults and "
            "survivors whose outcome was known before the year began."
        )

    def encoder(
        self, snapshot: Snapshot, seen: Snapshot, study: Study, train: pd.DataFrame
    ) -> Encoder:
        encoder = Encoder.fit(seen, train)
        encoder.features = kept_features(snapshot, study, encoder.features)
        return encoder

    def with_peers(self, seen: Snapshot, study: Study, encoder: Encoder) -> Study:
        table = "entities" if seen.statements.empty else "statements"
        few_enough = len(getattr(seen, table)) <= MOST_COMPARED[table]
        stand_in = study.peers_if_unrelated and not encoder.relations.types and few_enough
        peers = "always" if stand_in else study.peers
        columns = () if peers == "never" else filled_numbers(seen, table)
        changes = {"peers": peers, "compared": table, "compared_columns": columns}
        return study.model_copy(update=changes)

    def similarity_edges(self, snapshot: Snapshot, study: Study, host: Host) -> pd.DataFrame | None:
        if not (study.peers == "always" or (study.peers == "if suited" and suits_peers(snapshot))):
            return None
        # Stored edges compare all items, so they would let in an excluded or a later one.
        all_items = filled_numbers(snapshot, "statements") == study.compared_columns
        if study.compared == "statements" and all_items and not study.nearest_peers:
            return host.similarity_edges(snapshot)
        from knockon.gnn.temporal.similarity import similarity_edges

        return similarity_edges(
            as_compared(snapshot, study),
            progress=partial(host.progress, "Finding similar firms"),
            table=study.compared,
            nearest_too=study.nearest_peers,
        )

    def domain(self, dataset: Dataset, ensemble: Ensemble) -> Domain:
        panel, learned = dataset.panel, dataset.part("learned")
        domain = Domain.fit(panel, panel.rows[learned])
        if panel.financial is None or ensemble.weights.get(REFERENCE, 0) < MOSTLY:
            return domain
        failed = dataset.part("pooled") & (dataset.rows["label"] == 1).to_numpy()
        return domain.resting_on_reference(panel, failed)

    def unvalidated(self, dataset: Dataset, policy: Policy) -> str | None:
        return few_defaults_notice(dataset.labels("pooled"), policy.base_rate)

    def table(
        self, rows: pd.DataFrame, rated: pd.DataFrame, policy: Policy, overrides: pd.Series
    ) -> pd.DataFrame:
        """`final_grade`, `standing`, `exposure` and `expected_loss` are on a firm's newest row."""
        reasons = rated.filter(REASON_COLUMNS)
        rated = rated.drop(columns=reasons.columns)
        rated["grade"] = rated["grade"].mask(rows["in_default"], DEFAULT)
        final = final_grades(rows["standing"], rated["grade"], for_each(rows, overrides))
        rated.insert(2, "final_grade", final.where(rows["standing"].notna()))
        if rows["exposure"].notna().any():
            rated["exposure"] = rows["exposure"]
            rated["expected_loss"] = expected_losses(rows.assign(pd=rated["pd"]))
        if rows["spend"].notna().any():
            rated = rated.join(at_risk(rows.assign(pd=rated["pd"])))
        firm = rows[["id", "name", "date"]].assign(as_of=rows["moment"])
        use = rows[["label", "split", "trained_on", "latest", "standing"]]
        return firm.join([rated, use.astype({"label": "Int8"}), reasons])

    def figures(self, release: Release, challengers: Mapping[str, Ensemble]) -> Figures:
        return Judge(release).figures(challengers)

    def refit_figures(self, release: Release, out_of_fold: NDArray[np.float64]) -> Figures:
        return todays_book(release)

    def report(self, record: Figures, release: Release) -> str:
        return render_report(record, release.table, release.ensemble.embeddings)

    def watch_list(self, release: Release) -> pd.DataFrame:
        """A new model has no earlier scoring, so firms are compared with their own earlier rows."""
        table, panel = release.table, release.dataset.panel
        watched = early_warning.watch_list(table, table.iloc[:0])
        places = table[["id", "as_of"]].reset_index().groupby(["id", "as_of"])["index"].last()
        before, now = (
            places.reindex(pd.MultiIndex.from_frame(watched[["id", day]])).to_numpy("int64")
            for day in ("as_of_before", "as_of")
        )
        return watched.assign(changed=release.reasons.changes(panel, before, now))


def observations(snapshot: Snapshot, study: Study) -> pd.DataFrame:
    rows = observe(snapshot, horizon_months=study.horizon_months, observed_until=study.until)
    return in_focus(rows, snapshot.focus)


def in_focus(rows: pd.DataFrame, focus: pd.Index | None) -> pd.DataFrame:
    """In a subgraph, counterparties lend their features but are neither trained on nor scored."""
    if (rows := _only(rows, focus)).empty:
        raise InputError("There is no firm to score: none is of a type that has labels.")
    return rows


def _only(rows: pd.DataFrame, ids: pd.Index | None) -> pd.DataFrame:
    return rows if ids is None else rows[among(rows["id"], ids)].reset_index(drop=True)


def suits_peers(snapshot: Snapshot) -> bool:
    firms = snapshot.statements["id"].nunique()
    fewest, most = FEWEST_STATEMENTS_A_FIRM * firms, MOST_COMPARED["statements"]
    return 0 < fewest <= len(snapshot.statements) <= most


def with_trained_split(rows: pd.DataFrame, trained: pd.DataFrame) -> pd.DataFrame:
    """Rows with the `split` that they had in training. An undated label's row can have moved."""
    used = trained.dropna(subset="split")
    rows = rows.drop(columns="split").merge(used[["id", "date", "split"]], "left", ["id", "date"])
    if rows["label_dated"].all():
        return rows
    of_firm = for_each(rows, used.groupby("id")["split"].last()).astype("str")
    return rows.assign(split=rows["split"].where(rows["label_dated"], of_firm))


def _with_split_of_the_day(rows: pd.DataFrame, trained: pd.DataFrame) -> pd.DataFrame:
    """Rows of one day, each with the `split` of the firm's training row that held on that day."""
    by_then = trained[~(trained["moment"] > rows["moment"].max())].sort_values("moment")
    split = by_then.drop_duplicates("id", keep="last").set_index("id")["split"]
    return rows.assign(split=for_each(rows, split).astype("str"))


def book_of(snapshot: Snapshot, table: pd.DataFrame, focus: pd.Index | None) -> Figures:
    """The days of a score table, and its `book` by standing. `focus` limits that to some ids."""
    days = days_of(snapshot).as_text()
    return {
        "as_of": days["result"],
        "relations_as_of": days["relations"],
        "book": totals(table, _only(positions(snapshot), focus)),
        **beside_totals(snapshot, whole=focus is None),
    }
