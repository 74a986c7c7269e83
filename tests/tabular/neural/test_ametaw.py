import copy
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.observations import observe
from knockon.portfolio.timeline.splits import split
from knockon.tabular.contract import Examples
from knockon.tabular.models.neural.ametaw.model import AMetaW
from knockon.tabular.models.neural.ametaw.network import (
    BatchPass,
    Mlp,
    doubted_share,
    shapley_values,
)
from knockon.tabular.models.neural.ametaw.settings import AMetaWSettings
from knockon.tabular.models.neural.ametaw.training import ReweightingTrainer, folds_by_firm
from tests.tabular.checkpoints import Remembered
from tests.tabular.portfolios import encoded, planted

SNAPSHOT = planted(600, relations=False)
ROWS = split(observe(SNAPSHOT)).observations
_, PANEL, TRAIN, VALID = encoded(SNAPSHOT, ROWS)
OF_TRAIN = replace(PANEL, rows=TRAIN.states)
FLIPPED = np.arange(len(TRAIN.labels)) % 7 == 0
NOISY = Examples(TRAIN.states, TRAIN.labels ^ FLIPPED)


def fitted(train=TRAIN, trusted=None, device="cpu", **settings):
    model = AMetaW({"epochs": 10, "width": 16, **settings}, device=device)
    sure = None if trusted is None else np.isin(train.states, trusted)
    model.fit(PANEL, replace(train, trusted=sure), VALID)
    return model


def problem():
    torch.manual_seed(0)
    network = Mlp(2, 3, [5, 4], dropout=0).double()
    rows, meta_rows = torch.randn(2, 2, 6, 3).double()
    labels, meta_labels = torch.randint(2, (2, 2, 6)).double()
    return network, rows, labels, torch.rand(2, 6).double(), meta_rows, meta_labels


def test_the_weighted_gradient_is_that_of_autograd():
    network, rows, labels, weights, *_ = problem()
    loss = cross_entropy(network(rows), labels, weights, reduction="sum")
    expected = torch.autograd.grad(loss, [*network.parameters()])
    torch.testing.assert_close(BatchPass(network, rows, labels).gradient(weights), [*expected])


@pytest.mark.parametrize("kind", ["log", "absolute", "adaptive"])
def test_meta_gradients_match_finite_differences(kind):
    network, rows, labels, weights, meta_rows, meta_labels = problem()
    rate, nudge = 0.3, 1e-6

    def meta_loss(weights):
        ahead = copy.deepcopy(network)
        cross_entropy(ahead(rows), labels, weights, reduction="sum").backward()
        torch.optim.SGD(ahead.parameters(), rate).step()
        logits = ahead(meta_rows).detach()
        error, q = (logits.sigmoid() - meta_labels).abs(), doubted_share(logits, meta_labels)
        losses = {
            "absolute": error,
            "log": -(-error).log1p(),
            "adaptive": (1 - (1 - error) ** q) / q,
        }
        return losses[kind].mean(1)

    nudges = nudge * torch.eye(6).double()
    expected = [(meta_loss(weights + by) - meta_loss(weights - by)) / (2 * nudge) for by in nudges]
    found = BatchPass(network, rows, labels).meta_gradient(
        weights, rate, meta_rows, meta_labels, kind
    )
    assert found.abs().min() > 1e-5
    torch.testing.assert_close(found, torch.stack(expected, dim=1), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("trusted", [None, TRAIN.states[~FLIPPED][::4]], ids=["folds", "trusted"])
def test_flipped_labels_get_the_lowest_weights(trusted):
    model = fitted(NOISY, trusted, learner="mlp", epochs=25, patience=25)
    weights = model.weights(OF_TRAIN)
    assert weights.min() >= 0
    assert weights.mean() == pytest.approx(1)
    assert roc_auc_score(FLIPPED, -weights) > 0.8
    assert np.isnan(model.weights(PANEL)[ROWS["split"] != "train"]).all()


def test_the_kept_weights_are_those_of_the_best_epoch_even_after_resuming():
    def run(epochs, state=None):
        model = AMetaW({"epochs": epochs, "patience": 20, "width": 16, "learner": "mlp"})
        steps, checkpoint = [], Remembered(state)
        model.fit(PANEL, NOISY, VALID, lambda step: steps.append(step) or True, checkpoint)
        best = max(steps, key=lambda step: (step.valid_auc, step.done)).done
        return model.weights(OF_TRAIN), best, checkpoint.saved

    weights, best, states = run(20)
    assert 1 < best < 19
    np.testing.assert_array_equal(weights, run(best)[0])
    for done in (best - 1, best + 1):
        resumed, _, later = run(20, states[done - 1])
        assert len(later) == 20 - done
        np.testing.assert_array_equal(weights, resumed)


def test_oversampled_failures_do_not_pile_up_at_the_ceiling():
    torch.manual_seed(0)
    labels = (np.arange(4000) % 49 == 0).astype(np.int8)
    rows = torch.randn(4000, 8) + 0.7 * torch.tensor(labels)[:, None]
    meta = np.arange(4000) % 2 == np.arange(2)[:, None]
    settings = AMetaWSettings(members=2, weight_rate=0.15, meta_loss="absolute")
    trainer = ReweightingTrainer(
        Mlp(2, 8, [8], 0), rows, labels, meta, np.full(2, 0.5), settings, 0
    )
    for _ in range(6):
        trainer.train_epoch()
    of_failures = trainer.mean_factors()[labels == 1]
    assert of_failures.std() > 0.02
    assert (of_failures > 1.9).mean() < 0.05


@pytest.mark.parametrize("wrong", [0, 0.3, 0.8])
def test_the_doubted_share_is_that_of_the_failures_which_are_survivors(wrong):
    torch.manual_seed(0)
    labels = (torch.arange(4000) % 2).float().expand(2, -1)
    logits = torch.randn(2, 4000) + 3 * labels * (torch.rand(2, 4000) >= wrong)
    assert doubted_share(logits, labels) == pytest.approx(wrong, abs=0.04)


def test_the_adaptive_loss_spares_sound_labels_that_are_hard_to_learn():
    def dropped(**settings):
        model = fitted(learner="mlp", epochs=25, patience=25, weight_rate=0.15, **settings)
        weights = pd.Series(model.weights(OF_TRAIN))
        return (weights < 0.2 * weights.groupby(TRAIN.labels).transform("mean")).sum()

    assert dropped() < 0.5 * dropped(meta_loss="absolute")


def test_trusted_rows_train_at_the_highest_weight_even_if_they_are_all_the_failures():
    sure = (NOISY.labels == 1) | (np.arange(len(FLIPPED)) % 4 == 0)
    weights = fitted(NOISY, TRAIN.states[sure], learner="mlp").weights(OF_TRAIN)
    survivors = NOISY.labels == 0
    assert (weights[sure & survivors] == weights[survivors].max()).all()
    assert weights[~sure].mean() < 0.9 * weights[survivors].max()


def test_fixed_weights_give_each_class_half_or_each_row_the_same():
    weights = fitted(preset="class-weights", learner="mlp", epochs=1).weights(OF_TRAIN)
    assert len(np.unique(weights)) == 2
    assert np.average(TRAIN.labels, weights=weights) == pytest.approx(0.5)
    np.testing.assert_allclose(fitted(preset="unweighted", epochs=1).weights(OF_TRAIN), 1)


def test_the_learned_weights_train_the_trees():
    learned, fixed = (
        fitted(NOISY, TRAIN.states[~FLIPPED][::4], learner="gbdt", weighting=how).predict(OF_TRAIN)
        for how in ("learned", "class")
    )
    truth = 2 * TRAIN.labels - 1
    assert (learned * truth)[FLIPPED].mean() > (fixed * truth)[FLIPPED].mean() + 0.5


@pytest.mark.parametrize("preset", [None, "paper", "gbdt"])
def test_shap_values_add_up_to_the_prediction(preset):
    model, panel = AMetaW.load(fitted(preset=preset).save()), replace(PANEL, rows=VALID.states)
    found = model.attributions(panel)
    np.testing.assert_allclose(
        found.base + found.values.sum(axis=1), model.predict(panel), atol=1e-5
    )
    assert found.values.abs().mean().idxmax() == "entities.leverage"
    assert (found.values["entities.type=person"] == 0).all()


def test_shapley_values_are_exact_for_pairwise_interactions():
    def function(rows):
        return rows[:, 0] * rows[:, 1] + rows[:, 2] ** 2 * rows[:, 3] - rows[:, 1] * rows[:, 2]

    torch.manual_seed(0)
    row, *background = torch.randn(4, 4).double()
    sources, expected = torch.tensor([0, 1, 2, 2]), torch.zeros(3).double()
    for order in permutations(range(3)):
        walkers = torch.stack(background)
        for feature in order:
            before, walkers = walkers, torch.where(sources == feature, row, walkers)
            expected[feature] += (function(walkers) - function(before)).mean() / 6
    found = shapley_values(function, row[None], torch.stack(background), sources)
    torch.testing.assert_close(found[0], expected)


def test_every_fold_has_whole_firms_and_a_failure():
    firms = np.repeat(np.arange(40), 3)
    labels = np.isin(np.arange(120), [2, 50, 119]).astype(np.int8)
    fold, folds = folds_by_firm(firms, labels, most=5, seed=0)
    assert folds == 3
    assert sorted(fold[labels == 1]) == [0, 1, 2]
    assert (fold.reshape(40, 3) == fold[::3, None]).all()


def test_it_refuses_a_meta_set_of_one_class_and_indicators_without_inputs():
    survivors = TRAIN.states[TRAIN.labels == 0][:20]
    with pytest.raises(InputError, match=r"have 0 failures and 20 survivors.*Mark more"):
        fitted(trusted=survivors)
    fitted(trusted=survivors, preset="class-weights", learner="mlp", epochs=1)
    with pytest.raises(InputError, match="none of the indicators"):
        fitted(features="indicators")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_a_gpu_scores_and_explains_alike_on_a_cpu():
    on_gpu = fitted(NOISY, device="cuda", epochs=25, patience=25)
    on_cpu, panel = AMetaW.load(on_gpu.save()), replace(PANEL, rows=VALID.states)
    assert roc_auc_score(FLIPPED, -on_gpu.weights(OF_TRAIN)) > 0.8
    for model in (on_gpu, AMetaW.load(on_cpu.save(), "cuda")):
        np.testing.assert_allclose(model.predict(PANEL), on_cpu.predict(PANEL), atol=1e-4)
        found, expected = (each.attributions(panel).values for each in (model, on_cpu))
        np.testing.assert_allclose(found, expected, atol=1e-4)
