import numpy as np
from scipy.special import ndtri

from knockon.tabular.scaling import Scaler


def column(*values):
    return np.array(values, dtype=np.float32)[:, None]


def test_a_heavy_tail_becomes_a_normal_score():
    normal = ndtri(np.linspace(0.005, 0.995, 40_000))
    values = column(*np.exp(3 * normal))
    scaled = Scaler.fit(values).transform(values)[:, 0]
    assert np.corrcoef(scaled, normal)[0, 1] > 0.995
    assert (np.diff(scaled) >= 0).all()


def test_gaps_stay_gaps_and_outliers_stop_at_the_training_range():
    scaler = Scaler.load(Scaler.fit(column(1, 2, np.nan, 3)).save())
    scaled = scaler.transform(column(np.nan, -1e30, 2, 1e30))
    np.testing.assert_allclose(scaled, column(np.nan, ndtri(1 / 6), 0, ndtri(5 / 6)), atol=1e-6)


def test_indicators_stay_indicators_even_if_never_set_in_training():
    for training in (column(0, 0, 1), column(0, 0, 0)):
        np.testing.assert_array_equal(Scaler.fit(training).transform(column(0, 1)), column(0, 1))


def test_a_feature_that_training_never_had_carries_nothing():
    scaled = Scaler.fit(column(np.nan)).transform(column(5, np.nan))
    np.testing.assert_array_equal(scaled, column(0, np.nan))
