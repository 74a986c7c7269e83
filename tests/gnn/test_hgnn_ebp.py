"""What is particular to HGNN-EBP: completion, dated relations, the presets and the ablations."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from knockon.gnn.graph import EVERY_NEIGHBOUR, Graph
from knockon.gnn.models.hgnn_ebp import HgnnEbp
from knockon.portfolio.errors import InputError
from knockon.tabular.panel import Feature, Group
from tests.gnn.panels import edges_of, fitted, random_panel, with_edges

PANEL = random_panel()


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


def test_a_gap_is_completed_from_a_neighbour_and_an_observed_value_is_kept():
    panel = random_panel(600, 0)
    states = np.arange(600)
    values = panel.values.copy()
    values[:, 4] = np.random.default_rng(1).normal(size=300).repeat(2)
    panel = replace(panel, values=values, edges=edges_of(states ^ 1, states, 0))
    chosen = {"epochs": 60, "patience": 60, "masking": 0.2, "reconstruction": 5.0}
    tower = fitted(HgnnEbp, panel, chosen).members[0].towers[0]

    shown = torch.tensor(values)
    shown[::2, 4] = torch.nan
    _, block = Graph(panel).block(states, EVERY_NEIGHBOUR)
    with torch.no_grad():
        hidden = tower.encode(shown)
        for layer in tower.layers:
            hidden = layer(block, hidden)
        completed = tower.complete(shown, hidden)
    assert completed.isfinite().all()
    assert (completed == shown)[~shown.isnan()].all()
    assert np.corrcoef(completed[::2, 4], values[::2, 4])[0, 1] > 0.7
