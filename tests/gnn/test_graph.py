import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from knockon.gnn.graph import Graph
from knockon.gnn.heterograph import to_heterograph
from knockon.portfolio.tables import ENTITY_TYPES
from tests.gnn.panels import edges_of, random_panel


def test_the_heterograph_holds_every_state_and_edge():
    panel = random_panel()
    graph = to_heterograph(panel)
    states = {name: graph.nodes[name].data["state"].numpy() for name in graph.ntypes}
    assert set(states) == set(ENTITY_TYPES)
    assert graph.num_nodes("lender") == 0
    assert sorted(np.concatenate(list(states.values()))) == list(range(200))
    assert graph.num_edges() == len(panel.edges.source)
    for name in graph.canonical_etypes:
        source, target = graph.edges(etype=name)
        rows = graph.edges[name].data["row"].numpy()
        assert (states[name[0]][source.numpy()] == panel.edges.source[rows]).all()
        assert (states[name[2]][target.numpy()] == panel.edges.target[rows]).all()
        assert {panel.relations[code] for code in panel.edges.relation[rows]} == {name[1]}


def test_a_panel_without_relations_keeps_its_states():
    graph = to_heterograph(replace(random_panel(edges=0), relations=()))
    assert (graph.num_nodes(), graph.num_edges()) == (200, 0)


def test_a_block_is_exactly_the_edges_into_its_targets():
    panel, targets = random_panel(), np.array([150, 3, 199, 77])
    states, block = Graph(panel).block(targets)
    assert list(states[:4]) == list(targets)
    assert len(set(states)) == len(states)
    edges, into = panel.edges, np.isin(panel.edges.target, targets)

    def table(*columns):
        return sorted(map(tuple, np.nan_to_num(np.column_stack(columns), nan=-1)))

    found = states[block.source], states[block.target], block.relation, block.amount, block.age
    assert table(*found) == table(*(column[into] for column in vars(edges).values()))


def test_a_sample_of_a_hub_is_small_and_keeps_the_mix_of_its_neighbours():
    types = np.repeat(np.int8([0, 3]), [997, 3])
    panel = replace(random_panel(1000), entity_type=types, edges=edges_of(np.arange(1, 1000), 0, 0))
    _, block = Graph(panel).block(np.array([0]), fanout=5)
    assert block.edges == 5 + 3
    people = block.entity_type[block.source] == 3
    assert block.slot_shares[people].sum().item() == pytest.approx(3 / 999, rel=1e-4)


def test_an_untyped_graph_has_one_slot_a_target():
    _, block = Graph(random_panel(), typed=False).block(np.arange(50))
    assert torch.equal(block.from_slots.target, block.target.unique())


def test_the_package_names_its_backend_before_dgl_can_be_imported():
    check = "from knockon.gnn.backend import dgl; print(dgl.backend.backend_name)"
    environment = {**os.environ, "DGLBACKEND": "mxnet"}
    printed = subprocess.check_output([sys.executable, "-c", check], env=environment, text=True)
    assert printed.split() == ["pytorch"]
