import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from knockon.modelling.blending import blend_weights


def candidates(rows, seed, **noise):
    random = np.random.default_rng(seed)
    truth = random.normal(-2, 2, rows)
    # Shrunk toward the mean, as calibration leaves a noisy score.
    scores = {
        name: -2 + (truth + 2 + random.normal(0, size, rows)) * 4 / (4 + size**2)
        for name, size in noise.items()
    }
    return scores, (random.random(rows) < expit(truth)).astype(np.int8)


def test_equally_good_models_share_the_weight_and_a_useless_one_gets_none():
    weights = blend_weights(*candidates(4000, 0, a=1.5, b=1.5, useless=50))
    assert sum(weights.values()) == pytest.approx(1)
    assert weights["useless"] == 0
    assert min(weights["a"], weights["b"]) > 0.3


def test_a_small_validation_set_does_not_cost_accuracy():
    gains = []
    for seed in range(10):
        scores, labels = candidates(3120, seed, best=1, near=1.3, weak=3, useless=50)
        weights = blend_weights({name: s[:120] for name, s in scores.items()}, labels[:120])
        blend = sum(weights[name] * s for name, s in scores.items())
        auc = [roc_auc_score(labels[120:], s[120:]) for s in (blend, scores["best"])]
        gains.append(auc[0] - auc[1])
    assert np.mean(gains) > 0.003
    assert min(gains) > -0.01


def test_the_order_of_models_does_not_matter_and_one_model_takes_all():
    scores, labels = candidates(200, 0, a=1, b=1, c=2)
    assert blend_weights(dict(reversed(scores.items())), labels) == blend_weights(scores, labels)
    assert blend_weights({"a": scores["a"]}, labels) == {"a": 1}
