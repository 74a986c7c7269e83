"""What MAML does beyond the contract of every model."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of
from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.observations import observe
from knockon.portfolio.timeline.splits import split
from knockon.tabular.contract import Examples
from knockon.tabular.models.neural.design import Design
from knockon.tabular.models.neural.maml import learner
from knockon.tabular.models.neural.maml.cases import crossed
from knockon.tabular.models.neural.maml.model import Maml
from knockon.tabular.models.neural.maml.settings import MamlSettings
from knockon.tabular.models.neural.maml.tasks import Tasks
from tests.tabular.portfolios import encoded, planted
from tests.transactions import payments, snapshot_of

FRAMES, NEW_KIND = payments(2500)
DATA = dataset_of(snapshot_of(FRAMES), Study(transactions=True))
PANEL, TRAIN, VALID = DATA.panel, DATA.examples("train"), DATA.examples("valid")
INPUTS = torch.tensor(Design.fit(PANEL.values[TRAIN.states]).rows(PANEL.values[TRAIN.states]))
NEW = np.flatnonzero(DATA.rows["id"].isin(NEW_KIND))


def fitted(device="cpu", **settings):
    model = Maml({"epochs": 5, **settings}, device=device)
    model.fit(PANEL, TRAIN, VALID)
    return model


@cache
def trained(**settings):
    return fitted(epochs=12, l2=0.003, **settings)


@pytest.fixture(scope="module")
def model():
    return trained()


def cases(states, label=1):
    return Examples(states, np.full(len(states), label, np.int8))


def auc_on(model, frauds):
    rows = np.concatenate([frauds, VALID.states[VALID.labels == 0]])
    return roc_auc_score(np.isin(rows, frauds), model.predict(replace(PANEL, rows=rows)))


def tasks_of(**settings):
    return Tasks(PANEL, TRAIN, INPUTS, MamlSettings(**settings), seed=0)


@pytest.mark.parametrize("settings", [{"tasks": "patterns"}, {"tasks": "time"}, {}])
def test_query_rows_come_after_support_rows(settings):
    tasks = tasks_of(batch=200, **settings)
    positions = tasks.positions()
    support, query = PANEL.moment[TRAIN.states][positions]
    assert (support.max(axis=1) < query.min(axis=1)).all()
    real = TRAIN.labels[positions[:, 120:]]  # the first tasks are relabelled
    assert (real == tasks.draw()[1].labels.numpy()).all()


def test_a_row_that_one_task_calls_bad_is_sound_in_others():
    rows = tasks_of(batch=100, relabelled=1).positions()
    bad, sound = rows[:, :, :10], rows[:, :, 20:]
    assert not TRAIN.labels[bad].any()
    assert np.isin(bad, sound).mean() > 0.9


def test_one_network_cannot_fit_relabelled_tasks_without_adapting():
    support, query = tasks_of(batch=100, relabelled=1).draw()
    is_new = np.tile(np.arange(110) < 10, 100)

    def auc(model, steps):
        weights = learner.adapted(model._start, support, steps, model.settings.inner_rate)
        scores = learner.log_odds([w.expand(100, -1, -1) for w in weights], query.inputs)
        return roc_auc_score(is_new, np.delete(scores.numpy(), slice(10, 20), axis=1).ravel())

    assert auc(trained(), steps=0) < 0.6
    assert auc(trained(), steps=5) > 0.75


def test_a_segments_task_holds_its_rows_only():
    channel = FRAMES["transactions"].set_index("id")["channel"][DATA.rows["id"]].to_numpy()
    web = (channel == "web")[TRAIN.states][tasks_of(batch=300, segment="channel").positions()]
    share = np.delete(web, slice(10, 20), axis=2).mean(axis=(0, 2))  # less the older failures
    assert min((share == 0).mean(), (share == 1).mean()) > 0.25


def test_tasks_that_the_data_cannot_give_are_refused():
    with pytest.raises(InputError, match="It has: channel"):
        fitted(segment="colour")
    snapshot = planted()
    _, *data = encoded(snapshot, split(observe(snapshot)).observations)
    with pytest.raises(InputError, match="several dates"):
        Maml({"tasks": "time"}).fit(*data)


def test_batched_gradients_are_those_of_plain_networks_trained_one_by_one():
    support, query = tasks_of(batch=3).draw()
    support, query = (rows._replace(inputs=rows.inputs.tanh()) for rows in (support, query))
    start = learner.initial_weights(support.inputs.shape[2], 8, seed=0)

    def backward(weights, rows, task):
        hidden = rows.inputs[task]
        for matrix, bias in zip(weights[:4:2], weights[1:4:2], strict=True):
            hidden = torch.relu(hidden @ matrix + bias)
        risk = torch.sigmoid(hidden @ weights[4] + weights[5])[:, 0]
        (-rows.shares @ torch.where(rows.labels == 1, risk, 1 - risk).log()).backward()

    expected = []
    for task in range(3):
        weights = [w[0].clone().requires_grad_() for w in start]
        optimiser = torch.optim.SGD(weights, lr=0.3)
        for _ in range(2):
            backward(weights, support, task)
            optimiser.step()
            optimiser.zero_grad()
        backward(weights, query, task)
        expected.append([w.grad for w in weights])
    _, found = learner.meta_gradients(start, support, query, steps=2, rate=0.3)
    for gradient, each in zip(found, zip(*expected, strict=True), strict=True):
        torch.testing.assert_close(gradient[0], torch.stack(each).mean(0))


def test_ten_cases_teach_a_new_pattern_and_the_old_one_is_kept(model):
    before, known = model.predict(PANEL), VALID.states[VALID.labels == 1]
    adapted = model.adapt(PANEL, cases(NEW[:10]))
    assert auc_on(model, NEW[10:]) < 0.7
    assert auc_on(adapted, NEW[10:]) > 0.8
    assert auc_on(adapted, known) > auc_on(model, known) - 0.06
    np.testing.assert_array_equal(model.predict(PANEL), before)


def on_the_new_pattern(model):
    return auc_on(model.adapt(PANEL, cases(NEW[:10])), NEW[10:])


def test_relabelled_tasks_teach_it_to_learn_a_new_pattern():
    assert on_the_new_pattern(trained()) > on_the_new_pattern(trained(relabelled=0)) + 0.08


def test_invented_tasks_do_so_too():
    invented = trained(relabelled=0, invented=0.3)
    assert on_the_new_pattern(invented) > on_the_new_pattern(trained(relabelled=0)) + 0.08


def test_meta_learning_beats_ordinary_training_on_the_same_tasks():
    ordinary = trained(inner_steps=0, adapt_steps=MamlSettings().inner_steps)
    assert on_the_new_pattern(trained()) > on_the_new_pattern(ordinary) + 0.05


def test_it_adapts_in_the_steps_that_it_was_trained_for_unless_told():
    assert MamlSettings(inner_steps=7, inner_rate=0.3).adapting == (7, 0.3)
    assert MamlSettings(adapt_steps=30, adapt_rate=0.1).adapting == (30, 0.1)
    assert MamlSettings(inner_steps=0).adapting[0] > 0


def test_crossing_keeps_each_features_values_and_loosens_their_combinations():
    few = torch.arange(10.0)[None, :, None] + torch.tensor([0, 100])
    (rows,) = crossed(few, 0.5, np.random.default_rng(0))
    assert rows.shape == (50, 2)
    assert rows[:10].equal(few[0])
    assert all(set(rows[:, f].tolist()) == set(few[0, :, f].tolist()) for f in (0, 1))
    assert (rows[:, 1] - rows[:, 0] != 100).sum() > 15
    assert crossed(rows[None], 0.5, np.random.default_rng(0))[0].equal(rows)


def test_a_model_that_was_saved_without_crossing_adapts_without_it(model):
    settings = model.settings.model_dump(exclude={"crossing", "relabelled"})
    older = Maml.load(model.save() | {"maml.json": json.dumps(settings).encode()})
    assert (older.settings.crossing, older.settings.relabelled) == (0, 0)


def test_cleared_cases_lower_the_scores_of_their_like(model):
    assert auc_on(model.adapt(PANEL, cases(NEW[:10], 0)), NEW[10:]) < auc_on(model, NEW[10:])


def test_cases_add_up_across_saved_versions(model):
    first = Maml.load(model.adapt(PANEL, cases(NEW[:4])).save())
    np.testing.assert_allclose(
        first.adapt(PANEL, cases(NEW[4:10])).predict(PANEL),
        model.adapt(PANEL, cases(NEW[:10])).predict(PANEL),
        atol=1e-5,
    )


def test_the_papers_preset_learns():
    assert auc_on(fitted(preset="paper"), VALID.states[VALID.labels == 1]) > 0.85


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_it_learns_and_adapts_on_a_gpu_as_on_a_cpu():
    on_gpu = fitted("cuda:0")
    assert auc_on(on_gpu, VALID.states[VALID.labels == 1]) > 0.85
    on_cpu = Maml.load(on_gpu.save(), "cpu")
    expected = on_cpu.adapt(PANEL, cases(NEW[:10])).predict(PANEL)
    for model in (on_gpu, Maml.load(on_cpu.save(), "cuda:0")):
        np.testing.assert_allclose(model.predict(PANEL), on_cpu.predict(PANEL), atol=1e-4)
        scores = model.adapt(PANEL, cases(NEW[:10])).predict(PANEL)
        np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_one_failure_is_too_few_for_a_support_and_a_query():
    kept = (TRAIN.labels == 0) | (TRAIN.labels.cumsum() == 1)
    with pytest.raises(InputError, match=r"at least 2 of each\. They have 1 and"):
        Maml().fit(PANEL, Examples(TRAIN.states[kept], TRAIN.labels[kept]), VALID)


def test_rows_that_are_all_alike_are_refused():
    with pytest.raises(InputError, match="all alike"):
        Maml().fit(replace(PANEL, values=np.ones_like(PANEL.values)), TRAIN, VALID)
