from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from knockon.gnn.temporal.models import Tgcn
from knockon.gnn.temporal.peers import peer_panel
from knockon.gnn.temporal.similarity import similarity_edges
from knockon.gnn.temporal.training import FAILS, FAILS_LATER, SURVIVES, info_nce, with_foresight
from knockon.modelling.catalogue import model_class
from knockon.portfolio.timeline.asof import as_of
from knockon.portfolio.timeline.observations import current, observe
from knockon.portfolio.timeline.splits import split
from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder
from tests.gnn.temporal.portfolios import CUTS, mixed_calendars, other_future
from tests.tabular.portfolios import changed, history

QUICK = {"members": 4, "epochs": 1}


@cache
def portfolio(kind):
    if kind == "restated":
        snapshot = history(80)
    else:
        snapshot = mixed_calendars()
        labels = snapshot.statements[["id", "date"]].assign(
            label=snapshot.statements["ebit"] < -0.01
        )
        snapshot = changed(snapshot, labels=labels)
    rows = split(observe(snapshot)).observations
    return snapshot, rows, Encoder.fit(snapshot, rows[rows["split"] == "train"])


def edges_of(snapshot):
    return similarity_edges(snapshot, nearest_too=True)


def panel_of(encoder, snapshot, rows):
    return peer_panel(encoder, snapshot, rows, edges_of(snapshot))


def trained(model, panel, rows):
    masks = [(rows["split"] == part).to_numpy() for part in ("train", "valid")]
    model.fit(panel, *(Examples(panel.rows[m], rows["label"][m].to_numpy(np.int8)) for m in masks))
    return model


@cache
def reference(kind, preset=None):
    snapshot, rows, encoder = portfolio(kind)
    panel = panel_of(encoder, snapshot, rows)
    return trained(Tgcn({**QUICK, "preset": preset}), panel, rows), panel


@pytest.mark.parametrize("kind", ["restated", "mixed"])
@pytest.mark.parametrize("cut", CUTS)
def test_nothing_after_a_day_changes_its_scores_or_their_uncertainty(kind, cut):
    (snapshot, rows, encoder), (model, _) = portfolio(kind), reference(kind)
    rows = pd.concat([rows[rows["moment"] <= cut], current(snapshot, cut)])
    whole = panel_of(encoder, snapshot, rows)
    assert len(whole.peers.source)
    for version in (as_of(snapshot, cut), other_future(snapshot, cut)):
        panel = panel_of(encoder, version, rows)
        np.testing.assert_array_equal(model.predict(panel), model.predict(whole))
        np.testing.assert_array_equal(model.uncertainty(panel), model.uncertainty(whole))


@pytest.mark.parametrize("kind", ["restated", "mixed"])
def test_a_row_scores_the_same_alone(kind):
    (snapshot, rows, encoder), (model, panel) = portfolio(kind), reference(kind)
    few = panel_of(encoder, snapshot, rows[::40])
    np.testing.assert_allclose(model.predict(few), model.predict(panel)[::40], atol=1e-5)
    np.testing.assert_allclose(model.uncertainty(few), model.uncertainty(panel)[::40], atol=1e-5)
    assert (few.moment[few.peers.source] <= few.moment[few.peers.target]).all()
    assert model.predict(replace(few, rows=few.rows[:0])).shape == (0,)


def has_come(days, snapshot, panel):
    """For each edge, the days since each of its peer's dates, if that has come."""
    peers = panel.peers
    edges = pd.DataFrame(
        {"id": snapshot.entities["id"].take(panel.entity[peers.source]).array}
        | {"now": panel.moment[peers.target]}
    )
    met = edges.reset_index().merge(days, on="id")
    return (met["now"] - met["date"]).dt.days.set_axis(met["index"])[lambda ago: ago >= 0]


def test_a_peers_default_is_known_once_it_has_happened_and_for_two_years():
    (snapshot, _, _), (_, panel) = portfolio("restated"), reference("restated")
    defaults = snapshot.events.query("type == 'default'")[["id", "date"]]
    ago = has_come(defaults, snapshot, panel)
    ever = snapshot.entities["id"].take(panel.entity[panel.peers.source]).isin(defaults["id"])
    assert 0 < ago.index.nunique() < ever.sum()
    assert set(np.flatnonzero(panel.peers.failed)) == set(ago.index[ago <= 730])
    assert set(np.flatnonzero(panel.peers.had_default_event)) == set(ago.index)


@pytest.mark.parametrize("months", [12, 36])
def test_a_peers_label_is_known_once_its_horizon_has_ended(months):
    snapshot, rows, encoder = portfolio("mixed")
    panel = peer_panel(encoder, snapshot, rows, edges_of(snapshot), horizon_months=months)
    failing = rows[rows["label"] == 1]
    matured = failing[["id"]].assign(date=failing["moment"] + pd.DateOffset(months=months))
    ago = has_come(matured, snapshot, panel)
    assert 0 < panel.peers.failed.mean() < 1
    assert set(np.flatnonzero(panel.peers.failed)) == set(ago.index[ago <= 730])


@pytest.mark.parametrize("name", ["gbdt", "gcn"])
def test_other_models_score_a_peer_panel_as_a_plain_one(name):
    snapshot, rows, encoder = portfolio("restated")
    rows = rows[rows["id"] < "F050"]
    panels = encoder.transform(snapshot, rows), panel_of(encoder, snapshot, rows)
    assert len(panels[1].entity) > len(panels[0].entity)
    settings = {"rounds": 40} if name == "gbdt" else {"epochs": 2, "members": 1}
    plain, peered = (trained(model_class(name)(settings), p, rows).predict(p) for p in panels)
    np.testing.assert_allclose(peered, plain, atol=1e-5)


def test_a_model_that_was_trained_with_peers_does_not_score_without_them():
    (snapshot, rows, encoder), (model, _) = portfolio("restated"), reference("restated")
    with pytest.raises(TypeError, match="PeerPanel"):
        model.predict(encoder.transform(snapshot, rows))


def test_the_model_without_the_correction_refuses_peers_that_were_chosen_with_it():
    (snapshot, rows, encoder), (model, _) = portfolio("mixed"), reference("mixed", "no-correction")
    with pytest.raises(TypeError, match="nearest_too"):
        model.predict(peer_panel(encoder, snapshot, rows, similarity_edges(snapshot)))


@pytest.mark.parametrize("preset", Tgcn.presets)
def test_each_preset_is_another_model_and_survives_saving(preset):
    model, panel = reference("mixed", preset)
    assert not np.allclose(model.predict(panel), reference("mixed")[0].predict(panel), atol=1e-6)
    loaded = Tgcn.load(model.save())
    np.testing.assert_array_equal(loaded.predict(panel), model.predict(panel))
    np.testing.assert_array_equal(loaded.uncertainty(panel), model.uncertainty(panel))
    assert (model.uncertainty(panel) > 0).all()


def test_the_contrastive_loss_is_the_papers_formula():
    one, other = torch.randn(2, 1, 5, 3, generator=torch.Generator().manual_seed(0))
    powers = (torch.cosine_similarity(one[0, :, None], other[0, None], dim=-1) / 0.5).exp()
    expected = -(powers.diag() / powers.sum(dim=1)).log().mean()
    torch.testing.assert_close(info_nce(one, other, 0.5), expected)


@pytest.mark.parametrize(("years", "marked"), [(0, 0), (1, 1), (2, 2)])
def test_foresight_marks_only_a_failing_firms_earlier_training_rows(years, marked):
    moments = np.array([f"{year}-03-31" for year in range(2017, 2022)], "datetime64[s]")
    panel = SimpleNamespace(entity=np.repeat([0, 1], 5), moment=np.tile(moments, 2))
    train = Examples(np.arange(10), (np.arange(10) == 8).astype(np.int8))
    expected = [SURVIVES] * (8 - marked) + [FAILS_LATER] * marked + [FAILS, SURVIVES]
    assert with_foresight(panel, train, years).labels.tolist() == expected
