"""What every graph model promises beyond the contract that all models keep."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from knockon.gnn.layers import kernels
from knockon.gnn.models import settings
from knockon.gnn.models.baselines import Gcn
from knockon.gnn.models.hgnn_ebp import HgnnEbp
from knockon.portfolio.errors import InputError
from knockon.tabular.contract import Examples
from tests.gnn.panels import (
    MODELS,
    edges_of,
    fitted,
    halves,
    own_signal,
    random_panel,
    with_edges,
)

PANEL = random_panel()


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return fitted(request.param, PANEL, {"members": 2})


def test_a_saved_model_scores_and_embeds_the_same(model):
    loaded = type(model).load(model.save())
    assert (loaded.predict(PANEL) == model.predict(PANEL)).all()
    assert (loaded.embed(PANEL) == model.embed(PANEL)).all()


def test_rows_may_repeat_come_in_any_order_or_be_none(model):
    rows = np.array([199, 5, 5, 0])
    some, none = replace(PANEL, rows=rows), replace(PANEL, rows=rows[:0])
    np.testing.assert_allclose(model.predict(some), model.predict(PANEL)[rows], atol=1e-5)
    np.testing.assert_allclose(model.embed(some), model.embed(PANEL)[rows], atol=1e-5)
    assert model.embed(some).dtype == np.float32
    assert (model.predict(none).shape, model.embed(none).shape) == ((0,), (0, 64))


def test_layer_by_layer_equals_all_at_once(model, monkeypatch):
    some = replace(PANEL, rows=PANEL.rows[::3])
    at_once = model.embed(some), model.predict(some)
    monkeypatch.setitem(settings.WHOLE_GRAPH_LIMIT, "cpu", 400)
    np.testing.assert_allclose(model.embed(some), at_once[0], atol=1e-5)
    np.testing.assert_allclose(model.predict(some), at_once[1], atol=1e-5)


def test_an_isolated_firm_scores_the_same_with_no_graph_around_it(model):
    alone = replace(PANEL, edges=random_panel(edges=0).edges)
    np.testing.assert_allclose(model.predict(alone)[-10:], model.predict(PANEL)[-10:], atol=1e-5)


def test_training_agrees_under_the_kernels_that_a_gpu_uses(model, monkeypatch):
    monkeypatch.setattr(kernels, "DglLinks", kernels.TorchLinks)
    under_torch = fitted(type(model), PANEL, {"members": 2}).predict(PANEL)
    monkeypatch.undo()
    np.testing.assert_allclose(under_torch, model.predict(PANEL), atol=1e-3)


def test_amounts_count(model):
    unweighted = with_edges(PANEL, amount=np.ones_like(PANEL.edges.amount))
    assert abs(model.embed(unweighted) - model.embed(PANEL)).max() > 1e-3


def test_unseen_relations_types_and_extreme_edges_score(model):
    count = len(PANEL.edges.source)
    odd = with_edges(
        replace(PANEL, entity_type=np.full(200, 2, np.int8)),
        relation=np.full(count, 3, np.int16),
        amount=np.resize(np.float32([0, -5, 1e30, np.inf]), count),
    )
    assert abs(model.predict(odd)).max() < 20


def test_a_hub_of_identical_neighbours_scores_like_a_small_one(model):
    def hub_score(neighbours):
        panel = random_panel(neighbours + 11, edges=0)
        panel = replace(
            panel,
            values=np.ones_like(panel.values),
            entity_type=np.zeros_like(panel.entity_type),
            edges=edges_of(np.arange(1, neighbours + 1), 0, 0),
            rows=np.array([0]),
        )
        return model.predict(panel)

    assert hub_score(20_000) == pytest.approx(hub_score(100), abs=0.01)


@pytest.mark.parametrize(
    ("model_type", "batching"), [*((model, "full") for model in MODELS), (HgnnEbp, "sampled")]
)
def test_it_learns_a_risk_that_only_neighbours_show(model_type, batching):
    panel = random_panel(600, 0)
    supplier = np.random.default_rng(1).permutation(600)
    panel = replace(panel, edges=edges_of(supplier, np.arange(600), 0))
    labels = np.nan_to_num(panel.values[supplier, 0]) > 0
    model = model_type({"members": 1, "epochs": 30, "batching": batching, "batch_size": 150})
    model.fit(panel, *halves(labels))
    assert roc_auc_score(labels[300:], model.predict(panel)[300:]) > 0.8


def test_a_model_that_never_met_an_edge_is_not_disturbed_by_one():
    alone = replace(PANEL, edges=random_panel(edges=0).edges)
    model = fitted(HgnnEbp, alone)
    assert (model.predict(PANEL) == model.predict(alone)).all()


@pytest.mark.parametrize("batching", ["full", "sampled"])
def test_the_seed_alone_decides_the_scores(batching):
    def scores(seed, order):
        model = HgnnEbp({"epochs": 2, "members": 1, "batching": batching, "fanout": 1}, seed=seed)
        parts = halves(own_signal(PANEL))
        model.fit(PANEL, *(Examples(part.states[::order], part.labels[::order]) for part in parts))
        return model.predict(PANEL)

    first = scores(1, order=1)
    assert (first == scores(1, order=-1)).all()
    assert (first != scores(2, order=1)).any()


def test_labels_of_one_class_are_refused():
    with pytest.raises(InputError, match="both failures and survivors"):
        Gcn().fit(PANEL, *halves(np.zeros(200)))


def test_heads_must_divide_the_width():
    with pytest.raises(InputError, match="heads must divide the width, 33"):
        HgnnEbp({"width": 33})
