from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from knockon.gnn.temporal.models import Lstm, Tgcn
from knockon.gnn.temporal.peers import PeerEdges, PeerPanel, peer_panel
from knockon.gnn.temporal.similarity import similarity_edges
from knockon.gnn.temporal.training import FAILS, FAILS_LATER, SURVIVES, info_nce, with_foresight
from knockon.modelling.catalogue import model_class
from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.asof import as_of
from knockon.portfolio.timeline.observations import current, observe
from knockon.portfolio.timeline.splits import split
from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder
from knockon.tabular.panel import Edges, Feature, Group
from tests.gnn.temporal.portfolios import CUTS, mixed_calendars, other_future
from tests.tabular.portfolios import changed, history

QUICK = {"members": 4, "epochs": 1}
EAGER = {"members": 2, "width": 16, "epochs": 25, "learning_rate": 0.02, "batch_size": 128}
DEVICES = ["cpu", *["cuda:0"] * torch.cuda.is_available()]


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


def panel_of(encoder, snapshot, rows):
    return peer_panel(encoder, snapshot, rows, similarity_edges(snapshot))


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


def test_a_peers_default_is_known_only_once_it_has_happened():
    (snapshot, _, _), (_, panel) = portfolio("restated"), reference("restated")
    first = snapshot.events.query("type == 'default'").groupby("id")["date"].min()
    dates = first.reindex(snapshot.entities["id"]).to_numpy()[panel.entity[panel.peers.source]]
    expected = dates <= panel.moment[panel.peers.target]
    assert 0 < expected.sum() < (~np.isnat(dates)).sum()
    np.testing.assert_array_equal(panel.peers.defaulted, expected)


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


@pytest.mark.parametrize("preset", Tgcn.presets)
def test_each_preset_is_another_model_and_survives_saving(preset):
    model, panel = reference("mixed", preset)
    assert not np.allclose(model.predict(panel), reference("mixed")[0].predict(panel), atol=1e-6)
    loaded = Tgcn.load(model.save())
    np.testing.assert_array_equal(loaded.predict(panel), model.predict(panel))
    np.testing.assert_array_equal(loaded.uncertainty(panel), model.uncertainty(panel))
    assert (model.uncertainty(panel) > 0).all()


def planted_elsewhere(where, firms=900):
    """Two states a firm. Its fate is written in another firm, or in its own earlier state."""
    random = np.random.default_rng(0)
    states, now = np.arange(2 * firms), np.arange(1, 2 * firms, 2)
    values = random.normal(size=(len(states), 2)).astype(np.float32)
    source = now - 1 if where == "past" else np.roll(now, 1)
    ones, linked, peered = np.ones(firms, np.float32), where == "relations", where == "peers"
    edges = (source, now, np.zeros(firms, np.int16), ones, ones)
    peers = (source, now, ones, ones, 0 * ones, 0 * ones, ones < 0)
    panel = PeerPanel(
        entity=states // 2,
        entity_type=np.zeros(len(states), np.int8),
        moment=np.tile(np.array(["2020-03-31", "2021-03-31"], "datetime64[s]"), firms),
        previous=np.where(states % 2, states - 1, -1),
        values=values,
        features=(Feature("ratio.a", Group.INTERNAL), Feature("ratio.b", Group.INTERNAL)),
        edges=Edges(*(column[: firms * linked] for column in edges)),
        relations=("supplies.in",),
        rows=now,
        peers=PeerEdges(*(column[: firms * peered] for column in peers)),
    )
    parts = np.resize(["train", "train", "valid", "test"], firms)
    return panel, pd.DataFrame({"label": values[source, 0] > 0.5, "split": parts})


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("where", ["past", "peers", "relations"])
def test_tgcn_hears_the_past_peers_and_counterparties_and_lstm_only_the_past(where, device):
    panel, rows = planted_elsewhere(where)
    test = rows["split"] == "test"
    for kind in (Tgcn, Lstm):
        model = trained(kind(EAGER, device=device), panel, rows)
        auc = roc_auc_score(rows["label"][test], model.predict(panel)[test])
        assert auc > 0.9 if kind is Tgcn or where == "past" else auc < 0.65
        on_cpu = kind.load(model.save())
        np.testing.assert_allclose(on_cpu.predict(panel), model.predict(panel), atol=1e-4)
        np.testing.assert_allclose(on_cpu.uncertainty(panel), model.uncertainty(panel), atol=1e-4)


def test_one_class_is_refused():
    panel, rows = planted_elsewhere("past")
    with pytest.raises(InputError, match="both failures and survivors"):
        trained(Tgcn(), panel, rows.assign(label=rows["split"] == "valid"))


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
