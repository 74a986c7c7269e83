"""Nothing dated after T, no other row, and no order of rows may change what is computed at T."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from knockon.portfolio.timeline.asof import as_of, in_force, latest_statements, usable_from
from knockon.portfolio.timeline.observations import current, observe
from knockon.tabular.features import Encoder
from knockon.tabular.models.gbdt import Gbdt
from knockon.tabular.panel import HOPS
from tests.tabular.portfolios import assert_same_panel, changed, encoded, history, reordered

seeds = st.integers(0, 10_000)
moments = st.dates(pd.Timestamp("2018-06-01").date(), pd.Timestamp("2020-12-31").date()).map(
    pd.Timestamp
)


def with_future_of(snapshot, other, moment):
    """`snapshot` until `moment`, and `other` after it."""

    def spliced(table, since):
        ours, theirs = getattr(snapshot, table), getattr(other, table)
        return pd.concat([ours[~(since(ours) > moment)], theirs[since(theirs) > moment]])

    relations = spliced("relations", lambda frame: frame["start"]).reset_index(drop=True)
    reopened = ~(relations["end"] <= moment) & ~(relations["start"] > moment)
    relations.loc[reopened, "end"] = pd.NaT
    relations.loc[reopened & (relations.index % 2 == 0), "end"] = moment + pd.Timedelta(days=1)
    relations.loc[relations["start"] > moment, "type"] = "guarantees"
    return changed(
        snapshot,
        statements=spliced("statements", usable_from),
        events=spliced("events", lambda frame: frame["date"]),
        relations=relations,
    )


def rows_until(snapshot, moment):
    rows = observe(snapshot)
    rows = rows[rows["moment"] <= moment].reset_index(drop=True)
    matured = rows["label"].notna() & (rows["moment"] + pd.DateOffset(years=1) <= moment)
    rows["split"] = pd.Series(np.where(rows.index % 3, "train", "valid")).where(matured)
    return pd.concat([rows, current(snapshot, moment)], ignore_index=True)


def trained(snapshot, rows):
    encoder, panel, train, valid = encoded(snapshot, rows)
    model = Gbdt({"rounds": 20})
    model.fit(panel, train, valid)
    return encoder, panel, model


@settings(max_examples=8)
@given(seeds, moments)
def test_changing_or_deleting_the_future_leaves_the_past_identical(seed, moment):
    snapshot = history(seed=seed)
    rewritten = with_future_of(snapshot, history(seed=seed + 1), moment)
    for (_, ours), (_, theirs) in zip(
        as_of(snapshot, moment).frames(), as_of(rewritten, moment).frames(), strict=True
    ):
        pd.testing.assert_frame_equal(ours, theirs)

    rows = rows_until(snapshot, moment)
    encoder, panel, model = trained(snapshot, rows)
    for other in (rewritten, as_of(snapshot, moment)):
        other_encoder, other_panel, other_model = trained(other, rows)
        assert other_encoder.save() == encoder.save()
        assert_same_panel(other_panel, panel)
        np.testing.assert_array_equal(other_model.predict(other_panel), model.predict(panel))


@settings(max_examples=5)
@given(seeds, moments)
def test_a_score_does_not_depend_on_which_other_rows_are_asked_for(seed, moment):
    snapshot = history(seed=seed)
    rows = rows_until(snapshot, moment)
    encoder, panel, model = trained(snapshot, rows)
    everything = encoder.transform(snapshot, pd.concat([rows, observe(snapshot)]))
    np.testing.assert_array_equal(model.predict(everything)[: len(rows)], model.predict(panel))

    def view(panel, state, hops):
        heard = np.flatnonzero(panel.edges.target == state) if hops else []
        return panel.values[state].tobytes(), [
            (panel.edges.relation[edge], view(panel, panel.edges.source[edge], hops - 1))
            for edge in heard
        ]

    alone = encoder.transform(snapshot, rows.tail(1))
    assert view(alone, alone.rows[0], HOPS) == view(panel, panel.rows[-1], HOPS)


@settings(max_examples=5)
@given(seeds, moments)
def test_a_state_agrees_with_the_snapshot_as_of_its_moment(seed, moment):
    snapshot = history(seed=seed)
    rows = current(snapshot, moment)
    panel = Encoder.fit(snapshot, rows).transform(snapshot, rows)
    values = pd.DataFrame(
        panel.values[panel.rows], rows["id"], [feature.name for feature in panel.features]
    )
    past = as_of(snapshot, moment)
    supplies = in_force(past.relations, moment).query("type == 'supplies'")
    lawsuits = past.events.query("type == 'lawsuit'").groupby("id")["claim"]
    for name, expected, otherwise in (
        ("statements.ebit", latest_statements(past)["ebit"], np.nan),
        ("degree.supplies.in", supplies.groupby("target")["source"].nunique(), 0),
        ("amount.supplies.out", supplies.groupby("source")["amount"].sum(), 0),
        ("events.lawsuit.count", lawsuits.size(), 0),
        ("events.claim.mean", lawsuits.mean(), np.nan),
    ):
        expected = expected.reindex(rows["id"], fill_value=otherwise)
        np.testing.assert_allclose(values[name], expected, rtol=1e-5, err_msg=name)
    assert (panel.moment[panel.edges.source] <= panel.moment[panel.edges.target]).all()


def test_reordered_rows_give_the_same_encoder_and_panel():
    snapshot, other = history(), reordered(history())
    rows = observe(snapshot)
    encoder = Encoder.fit(snapshot, rows)
    assert Encoder.fit(other, rows.sample(frac=1, random_state=0)).save() == encoder.save()
    assert_same_panel(encoder.transform(other, rows), encoder.transform(snapshot, rows))


def test_batches_do_not_change_the_panel_or_the_scores(monkeypatch):
    snapshot = history()
    rows = rows_until(snapshot, pd.Timestamp("2020-01-01"))
    encoder, panel, model = trained(snapshot, rows)
    scores = model.predict(panel)
    monkeypatch.setattr("knockon.tabular.features.links.BATCH_LINKS", 7)
    monkeypatch.setattr("knockon.tabular.features.index.CHUNK_STATES", 90)
    monkeypatch.setattr("knockon.tabular.spool.MOST_BYTES_IN_MEMORY", 500)
    monkeypatch.setattr("knockon.tabular.sampling.BATCH_STATES", 50)
    assert_same_panel(encoder.transform(snapshot, rows), panel)
    np.testing.assert_array_equal(model.predict(panel), scores)
