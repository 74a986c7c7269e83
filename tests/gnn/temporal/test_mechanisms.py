"""Planted data in which each of T-GCN's mechanisms must matter."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from knockon.gnn.temporal.models import Lstm, Tgcn
from knockon.portfolio.errors import InputError
from knockon.tabular.panel import Feature, Group, Panel
from tests.gnn.panels import edges_of, held_out_auc, with_peers

EAGER = {"members": 1, "width": 16, "epochs": 25, "learning_rate": 0.02, "batch_size": 128}
DEVICES = ["cpu", *["cuda:0"] * torch.cuda.is_available()]
FIRMS = 900
NONE = np.empty(0, int)


def firms(years=2):
    """Random figures, with no edges. A row is a firm's last state."""
    states = np.arange(years * FIRMS)
    moments = np.array([f"{2010 + year}-03-31" for year in range(years)], "datetime64[s]")
    return Panel(
        entity=states // years,
        entity_type=np.zeros(len(states), np.int8),
        moment=np.tile(moments, FIRMS),
        previous=np.where(states % years, states - 1, -1),
        values=np.random.default_rng(0).normal(size=(len(states), 2)).astype(np.float32),
        features=(Feature("ratio.a", Group.INTERNAL), Feature("ratio.b", Group.INTERNAL)),
        edges=edges_of(NONE, NONE, 0),
        relations=("supplies.in",),
        rows=states[years - 1 :: years],
    )


def needs(ablation, panel, labels, **settings):
    with_it, without = (
        held_out_auc(Tgcn(EAGER | settings | each), panel, labels) for each in ({}, ablation)
    )
    assert with_it > 0.9
    assert without < 0.65


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("where", ["past", "peers", "relations"])
def test_tgcn_hears_the_past_peers_and_counterparties_and_lstm_only_the_past(where, device):
    panel = firms()
    source = panel.rows - 1 if where == "past" else np.roll(panel.rows, 1)
    if where == "peers":
        panel = with_peers(panel, source, panel.rows)
    if where == "relations":
        panel = replace(panel, edges=edges_of(source, panel.rows, 0))
    for kind in (Tgcn, Lstm):
        model = kind(EAGER, device=device)
        auc = held_out_auc(model, panel, panel.values[source, 0] > 0.5)
        assert auc > 0.9 if kind is Tgcn or where == "past" else auc < 0.65
        on_cpu = kind.load(model.save())
        np.testing.assert_allclose(on_cpu.predict(panel), model.predict(panel), atol=1e-4)
        np.testing.assert_allclose(on_cpu.uncertainty(panel), model.uncertainty(panel), atol=1e-4)


def test_hidden_states_carry_what_a_mean_of_features_cancels():
    """Two peers lie equally far on either side of zero, and the firm fails if that is far."""
    panel = firms(3)
    one, other = np.roll(panel.rows, 1) - 1, np.roll(panel.rows, 2) - 2
    panel.values[other] = -panel.values[one]
    panel = with_peers(panel, np.r_[one, other], np.tile(panel.rows, 2))
    needs({"message_width": 0}, panel, abs(panel.values[one, 0]) > 1, window=1)


def test_a_peers_failure_is_heard():
    panel, failed = firms(), np.random.default_rng(1).random(FIRMS) < 0.2
    panel = with_peers(panel, np.roll(panel.rows, 1), panel.rows, failed=failed)
    needs({"preset": "no-failures"}, panel, failed)


def test_the_correction_decides_who_is_heard():
    panel, chosen = firms(), np.arange(2 * FIRMS) < FIRMS
    steady, erratic = np.roll(panel.rows, 1), np.roll(panel.rows, 2) - 1
    sources, targets = np.r_[steady, erratic], np.tile(panel.rows, 2)
    panel = with_peers(panel, sources, targets, chosen=chosen, nearest=~chosen)
    needs({"preset": "no-correction"}, panel, panel.values[steady, 0] > 0.5)


def test_the_decomposition_tells_a_swing_from_a_level():
    """The last figure is the same whether the firm is at the top of a swing or at its foot."""
    panel, at_top = firms(8), np.random.default_rng(1).random(FIRMS) < 0.5
    swing = np.outer(np.where(at_top, -1, 1), np.arange(1, 9) % 2)
    panel.values[:, 0] = (panel.values[panel.rows, :1] + swing).ravel()
    needs({"preset": "no-decomposition"}, panel, at_top, window=1)


def test_the_contrastive_loss_keeps_a_firms_state_recognisable_under_masking():
    panel = firms()
    signs = np.random.default_rng(1).normal(size=(len(panel.values), 4)).astype(np.float32)
    features = tuple(Feature(f"x{index}", Group.INTERNAL) for index in range(16))
    panel = replace(panel, values=signs.repeat(4, axis=1), features=features)

    def recognised(contrast):
        model = Tgcn(EAGER | {"contrast": contrast, "patience": 25})
        held_out_auc(model, panel, signs[panel.rows, 0] > 0.5)
        network, steps = model._network, model._sequences(panel, panel.rows).steps(panel.rows[-50:])
        random = torch.Generator().manual_seed(0)
        one, other = (network(steps, network.mask(0.3, 50, random))[1][0] for _ in range(2))
        nearest = torch.cosine_similarity(one[:, None], other, dim=-1).argmax(1)
        return (nearest == torch.arange(50)).float().mean()

    assert recognised(1) > recognised(0) + 0.3


def test_one_class_is_refused():
    with pytest.raises(InputError, match="both failures and survivors"):
        held_out_auc(Tgcn(), firms(), np.arange(FIRMS) >= FIRMS // 2)


def test_firms_that_hear_nobody_score_alone_as_they_do_among_others():
    panel = firms()
    some, alone = panel.rows[:500], panel.rows[500:]
    panel = with_peers(replace(panel, edges=edges_of(some - 1, some, 0)), np.roll(some, 1), some)
    model = Tgcn({"epochs": 1, "members": 2})
    held_out_auc(model, panel, panel.values[panel.rows, 0] > 0)
    part = replace(panel, rows=alone).within(model.reach)
    assert not len(part.peers.source) + len(part.edges.source)
    np.testing.assert_allclose(model.predict(part), model.predict(panel)[500:], atol=1e-5)
