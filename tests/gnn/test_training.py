from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from knockon.gnn.graph import Graph
from knockon.gnn.layers.common import Dropout
from knockon.gnn.models import settings
from knockon.gnn.models.baselines import Gcn
from knockon.gnn.models.settings import GraphSettings, TrainingPlan
from knockon.gnn.training import Batches
from knockon.tabular.contract import Examples
from tests.gnn.panels import fitted, halves, own_signal, random_panel, with_edges
from tests.tabular.checkpoints import Remembered

PANEL = random_panel()


def test_the_monitor_hears_each_epoch_and_can_stop_training():
    steps = []
    model = Gcn({"epochs": 50, "members": 1})
    model.fit(PANEL, *halves(own_signal(PANEL)), lambda step: steps.append(step) or step.done < 3)
    assert [(step.done, step.total) for step in steps] == [(1, 50), (2, 50), (3, 50)]
    assert (model.predict(PANEL) == fitted(Gcn, PANEL, {"epochs": 3}).predict(PANEL)).all()


def test_training_stops_early_and_goes_back_to_its_best_epoch():
    labels = own_signal(PANEL)
    labels[100:] = ~labels[100:]  # the more it learns, the worse it validates
    steps = []
    model = Gcn({"patience": 4, "members": 1})
    model.fit(PANEL, *halves(labels), lambda step: steps.append(step) or True)
    assert len(steps) < 10
    kept = roc_auc_score(labels[100:], model.predict(PANEL)[100:])
    assert kept == pytest.approx(steps[-5].valid_auc)
    assert kept > steps[-1].valid_auc


def resumed(state, seed=0):
    """The scores, steps and saved states of a short run that samples its neighbours."""
    chosen = {"batching": "sampled", "fanout": 1, "epochs": 3, "members": 1, "width": 4}
    model, steps, checkpoint = Gcn(chosen, seed=seed), [], Remembered(state)
    model.fit(PANEL, *halves(own_signal(PANEL)), lambda s: steps.append(s) or True, checkpoint)
    return model.predict(PANEL).tolist(), steps, checkpoint.saved


def test_a_run_resumes_after_any_epoch_and_draws_the_same_neighbours():
    scores, steps, states = resumed(None)
    assert len(states) == 3
    for done, state in enumerate(states, 1):
        assert resumed(state) == (scores, steps, states[done:])


def test_a_damaged_checkpoint_or_that_of_another_run_is_ignored():
    whole = resumed(None)
    state = whole[2][1]
    flipped = state[:-9000] + bytes([state[-9000] ^ 1]) + state[-8999:]
    for unsound in (b"", state[:20], state[:-1], flipped, resumed(None, seed=1)[2][1]):
        assert resumed(unsound) == whole


def test_a_run_that_resumes_out_of_time_tells_its_history_and_trains_no_further():
    steps, checkpoint, examples = [], Remembered(), halves(own_signal(PANEL))
    first, second = Gcn({"members": 1}), Gcn({"members": 1})
    first.fit(PANEL, *examples, lambda step: step.done < 3, checkpoint)
    second.fit(PANEL, *examples, lambda s: bool(steps.append(s)), Remembered(checkpoint.saved[-1]))
    assert [step.done for step in steps] == [1, 2, 3]
    assert second.save() == first.save()


@pytest.mark.parametrize("batching", ["full", "sampled"])
def test_weighting_rare_failures_does_not_inflate_the_scores(batching):
    panel = random_panel(6000, 0)
    chance = expit(np.nan_to_num(panel.values[:, 0]) - 4)
    labels = np.random.default_rng(5).random(6000) < chance
    model = Gcn({"batching": batching, "members": 1, "epochs": 15, "batch_size": 1024})
    model.fit(panel, *halves(labels))
    assert expit(model.predict(panel)).mean() == pytest.approx(labels[:3000].mean(), rel=0.35)


def test_states_that_training_does_not_hear_from_cannot_change_the_model():
    edges = PANEL.edges
    forward = (edges.source < 150) | (edges.target >= 150)
    panel = with_edges(PANEL, **{name: column[forward] for name, column in vars(edges).items()})
    altered = replace(panel, values=np.concatenate([panel.values[:150], panel.values[150:] * 9]))

    def weights(panel):
        model = Gcn({"epochs": 2, "members": 1})
        model.fit(panel, *halves(own_signal(PANEL)[:150]))
        return model.save()

    assert weights(panel) == weights(altered)


def test_the_plan_follows_the_size_of_the_data(monkeypatch):
    def plan(panel):
        return TrainingPlan.choose(
            GraphSettings(), Graph(panel), halves(own_signal(panel))[0], hops=3
        )

    assert not plan(PANEL).sampled
    assert plan(random_panel(10_000, edges=0)).sampled
    monkeypatch.setitem(settings.WHOLE_GRAPH_LIMIT, "cpu", 500)
    assert plan(PANEL).fanouts == [8, 4, 2]


@pytest.mark.parametrize(
    ("failures", "cap", "counts"),
    [(300, 16_384, [3000, 300]), (5000, 1000, [750, 250]), (5000, 16_384, [5000, 5000])],
)
def test_an_epoch_favours_the_rare_class_and_keeps_its_cap(failures, cap, counts):
    graph = Graph(random_panel(10_000, edges=0))
    train = Examples(np.arange(10_000), (np.arange(10_000) < failures).astype(np.int8))
    chosen = GraphSettings(examples_per_epoch=cap)
    batches = Batches(
        graph, train, chosen, TrainingPlan.choose(chosen, graph, train, hops=1), seed=0
    )
    labels = torch.cat([batch.labels for batch in batches.epoch()])
    assert labels.long().bincount().tolist() == batches.epoch_counts() == counts


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    kept = Dropout(0.3)(torch.ones(333, 301))
    assert (kept == 0).float().mean().item() == pytest.approx(0.3, abs=0.01)
    assert kept.mean().item() == pytest.approx(1, abs=0.01)
