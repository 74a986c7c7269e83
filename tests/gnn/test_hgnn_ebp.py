"""What is particular to HGNN-EBP: completion, dated relations, the presets and the ablations."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from knockon.gnn.graph import Graph
from knockon.gnn.models.hgnn_ebp import HgnnEbp
from knockon.gnn.models.hgnn_ebp.internal import Convolution, InternalTower
from knockon.portfolio.errors import InputError
from knockon.tabular.models.gbdt import Gbdt
from knockon.tabular.panel import HOPS, Feature, Group
from tests.gnn.panels import (
    edges_of,
    fitted,
    halves,
    held_out_auc,
    own_signal,
    random_panel,
    with_edges,
)

PANEL = random_panel()
EAGER = {"members": 1, "epochs": 60, "width": 16}


def feels(preset, changed):
    model = fitted(HgnnEbp, PANEL, {"preset": preset})
    return abs(model.embed(changed) - model.embed(PANEL)).max() > 1e-4


def test_the_age_of_a_relation_counts():
    assert feels(None, with_edges(PANEL, age=PANEL.edges.age + 3))


def test_only_the_heterogeneous_model_tells_relations_apart():
    renamed = with_edges(PANEL, relation=(PANEL.edges.relation + 1) % 3)
    assert feels(None, renamed)
    assert not feels("no-heterogeneous", renamed)


def test_without_the_internal_module_financial_features_are_not_read():
    values = PANEL.values.copy()
    values[:, PANEL.columns(Group.INTERNAL)] *= -1
    assert feels(None, replace(PANEL, values=values))
    assert not feels("no-internal", replace(PANEL, values=values))


def test_without_the_internal_module_there_must_be_other_features():
    features = tuple(Feature(feature.name, Group.INTERNAL) for feature in PANEL.features)
    with pytest.raises(InputError, match="internal=true"):
        fitted(HgnnEbp, replace(PANEL, features=features), {"preset": "no-internal"})


def test_without_the_transformer_there_is_no_attention_over_neighbours():
    def attends(preset):
        weights = fitted(HgnnEbp, PANEL, {"preset": preset}).members[0].state_dict()
        return any("query" in name for name in weights)

    assert attends(None)
    assert not attends("no-transformer")


def test_the_paper_preset_keeps_the_two_groups_of_features_apart():
    model = fitted(HgnnEbp, PANEL, {"preset": "paper", "width": 12, "epochs": 1})
    external, internal = model.members[0].towers
    assert external.columns == PANEL.columns(Group.EXTERNAL, Group.NETWORK)
    assert internal.columns == PANEL.columns(Group.INTERNAL)
    assert np.isfinite(model.predict(PANEL)).all()


def needs(preset, panel, labels, **settings):
    with_it, without = (
        held_out_auc(HgnnEbp(EAGER | settings | {"preset": each}), panel, labels)
        for each in ("network", preset)
    )
    assert with_it > 0.9
    assert without < 0.7


def unrelated(states):
    panel = random_panel(states, 0)
    return replace(panel, values=np.random.default_rng(1).normal(size=(states, 6)).astype("f4"))


def test_the_type_of_a_relation_is_hidden_from_the_ablation_in_its_degrees_too():
    panel, owned = unrelated(400), np.random.default_rng(2).random(400) < 0.5
    panel.values[:, 5] = owned
    panel = replace(
        panel,
        features=(*panel.features[:5], Feature("degree.owns.in", Group.NETWORK)),
        edges=edges_of(np.roll(panel.rows, 1), panel.rows, 2 * owned),
    )
    needs("no-heterogeneous", panel, owned)


def test_attention_finds_the_one_counterparty_that_matters():
    """Each firm has twelve suppliers, and fails with the one that is marked."""
    panel, firms = unrelated(13 * 800), np.arange(800)
    suppliers = np.arange(800, 13 * 800).reshape(800, 12)
    panel.values[:, [0, 1, 2, 5]] = 0
    panel.values[:, 3] = np.isin(panel.rows, suppliers[:, 0])
    edges = edges_of(suppliers.ravel(), firms.repeat(12), 0)
    labels, one_layer = panel.values[suppliers[:, 0], 4] > 0, {"transformer_layers": 1}
    needs("no-transformer", replace(panel, edges=edges, rows=firms), labels, **one_layer)


def test_financial_figures_need_the_internal_module():
    panel = unrelated(400)
    needs("no-internal", panel, panel.values[:, 0] > 0)


@cache
def twins(in_series):
    """Pairs of firms share a figure. Gives a model, and the panel in which one of each lacks it."""
    panel = unrelated(600)
    panel.values[:, 1] = panel.values[::2, 1].repeat(2)
    panel = replace(panel, edges=edges_of(panel.rows ^ 1, panel.rows, 0))
    chosen = {"epochs": 60, "patience": 60, "masking": 0.2, "reconstruction": 5.0}
    model, shown = fitted(HgnnEbp, panel, chosen | {"in_series": in_series}), panel.values.copy()
    shown[::2, 1] = np.nan
    return model, replace(panel, values=shown)


@pytest.mark.parametrize("in_series", [True, False])
def test_a_gap_is_completed_from_a_neighbour_and_an_observed_value_is_kept(in_series):
    model, panel = twins(in_series)
    completed, seen = model.completed(panel), ~np.isnan(panel.values)
    assert np.isfinite(completed).all()
    assert (completed == panel.values)[seen].all()
    assert np.corrcoef(completed[::2, 1], panel.values[1::2, 1])[0, 1] > 0.7


def test_only_in_series_does_the_gcn_read_a_completed_figure():
    def known_to_the_gcn(in_series):
        model, panel = twins(in_series)
        (gcn,) = (each for each in model.members[0].modules() if isinstance(each, InternalTower))
        read = []
        with gcn.layers[0].register_forward_pre_hook(lambda _, given: read.append(given[1])):
            model.embed(panel)
        rows, truth = read[0][::2].numpy(), panel.values[1::2, 1]
        return LinearRegression().fit(rows, truth).score(rows, truth)

    assert known_to_the_gcn(True) > 0.5
    assert known_to_the_gcn(False) < 0.1


def test_three_convolutions_leave_no_hop_for_completing_first():
    assert fitted(HgnnEbp, PANEL).reach.hops == 2
    assert fitted(HgnnEbp, PANEL, {"gcn_layers": 2}).reach.hops == HOPS
    assert fitted(HgnnEbp, PANEL, {"gcn_layers": 3}).reach.hops == HOPS


def test_the_symmetric_adjacency_is_the_papers_even_at_the_end_of_a_panel():
    linked = np.triu(np.random.default_rng(0).random((30, 30)) < 0.2, 1)
    linked |= linked.T
    degree, panel = linked.sum(1), unrelated(30)
    panel.values[:, 5] = degree
    target, source = linked[:10].nonzero()
    features = (*panel.features[:5], Feature("degree.owns.in", Group.NETWORK))
    graph = Graph(replace(panel, features=features, edges=edges_of(source, target, 0)))
    states, block = graph.block(np.arange(10))
    expected = (degree[states[block.source]] * degree[block.target]) ** -0.5
    np.testing.assert_allclose(
        Convolution(4, symmetric=True).adjacency(block)[:, 0], expected, 1e-5
    )


def test_the_score_is_halfway_between_the_networks_and_the_trees():
    both, network = (fitted(HgnnEbp, PANEL, {"trees": trees}) for trees in (True, False))
    trees = Gbdt()
    trees.fit(PANEL, *halves(own_signal(PANEL)))
    expected = (network.predict(PANEL) + trees.predict(PANEL)) / 2
    np.testing.assert_array_equal(HgnnEbp.load(both.save()).predict(PANEL), expected)
