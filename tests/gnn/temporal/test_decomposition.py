import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from knockon.gnn.temporal import decomposition
from knockon.gnn.temporal.decomposition import Scratch, decompose, multiscale, trailing


def test_it_separates_two_tones_and_a_trend():
    t = np.linspace(0, 1, 400)
    fast, slow, trend = np.sin(60 * np.pi * t), 2 * np.sin(10 * np.pi * t), 3 * t
    [parts] = decompose((fast + slow + trend)[None], modes=2)
    for found, planted in zip(parts, (fast, slow, trend), strict=True):
        assert np.abs(found - planted)[80:-80].max() < 0.15


@pytest.mark.parametrize("length", [1, 4, 5, 12, 40])
def test_the_parts_add_up_also_with_plateaus(length):
    series = np.random.default_rng(length).normal(size=(500, length)).cumsum(axis=1)
    series[::2] = series[::2].round()
    parts = decompose(series)
    np.testing.assert_allclose(parts.sum(axis=1), series, atol=1e-9)
    assert np.abs(parts).max() < 10 * np.abs(series).max()
    assert parts[:, 0].any() == (length >= 5)


def test_reversing_or_rescaling_a_series_does_the_same_to_its_parts():
    series = np.random.default_rng(0).normal(size=(200, 12))
    parts = decompose(series)
    np.testing.assert_allclose(decompose(series[:, ::-1])[..., ::-1], parts, atol=1e-9)
    np.testing.assert_allclose(decompose(-1024 * series), -1024 * parts, atol=1e-6)


@pytest.mark.parametrize("knots", [3, 4, 9])
def test_the_envelope_is_scipys_spline(knots):
    random, scratch, half = np.random.default_rng(knots), Scratch.of(20), np.zeros(20)
    time = np.sort(np.r_[-2, 22, random.choice(20, knots - 2, replace=False)])
    scratch.time[:knots], scratch.value[:knots] = time, random.normal(size=knots)
    decomposition._fit_spline(knots, scratch)
    decomposition._add_half_of_spline(knots, scratch, half)
    ends = "natural" if knots == 3 else "not-a-knot"
    spline = CubicSpline(time, scratch.value[:knots], bc_type=ends)
    np.testing.assert_allclose(2 * half, spline(np.arange(20)), atol=1e-9)


def test_a_window_is_recombined_from_its_own_rows_with_gaps_closed_up():
    values = np.random.default_rng(0).normal(size=(30, 2)).astype(np.float32)
    values[[15, 29], 1] = np.nan
    windows = trailing(np.arange(30) - 1, np.array([2, 20, 29]), 12)
    short, whole, unfinished = multiscale(values, windows)

    weights = np.exp(-np.arange(1, 4.0))
    weights = np.append(weights / weights.sum(), 1)
    for column, series in enumerate(values[9:21].T):
        [parts] = decompose(series[None, ~np.isnan(series)])
        assert whole[column] == pytest.approx(weights @ parts[:, -1], abs=1e-6)
    assert (whole != values[20]).all()
    assert (short == values[2]).all()
    assert np.isnan(unfinished).tolist() == [False, True]
