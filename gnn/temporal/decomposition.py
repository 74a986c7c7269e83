"""Empirical mode decomposition (Huang et al. 1998) of many short windows, compiled.

A *mode* is what is left of a series once the mean of its upper and lower envelopes has been
taken out often enough ("sifting"). Modes come off fastest first, and the trend remains. The
envelopes are cubic splines through the extrema, mirrored at both ends (Rilling et al. 2003).
"""

from typing import NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

MODES = 3
DECAY = 1.0
"""λ: mode k counts in proportion to exp(-λk)."""
SETTLED = 0.2
"""Sifting stops once the envelopes' mean has less than this share of the series' energy."""
MOST_SIFTS = 50
"""A mode that has not settled by then is taken as it is. The parts still add up to the series."""
MIRRORED = 4
"""Extrema reflected beyond each end: two for each envelope."""

Floats = NDArray[np.float64]

# Without reference counts, which would cost more than the arithmetic on windows this short.
compiled = njit(cache=True, _nrt=False, error_model="numpy")  # type: ignore[call-overload]


class Scratch(NamedTuple):
    """Room to sift one series, so that the kernels allocate nothing."""

    extrema: NDArray[np.int64]
    mean: Floats
    time: Floats  # of an envelope's knots
    value: Floats
    slope: Floats
    pivot: Floats

    @classmethod
    def of(cls, length: int) -> Self:
        return cls(np.empty(length, np.int64), *np.empty((5, length + 2 * MIRRORED)))


def decompose(series: Floats, modes: int = MODES) -> Floats:
    """[series, length] -> [series, modes + 1, length]: the modes, then the trend.

    The parts add up to the series. Modes that a series does not have are zero.
    """
    parts = np.empty((len(series), modes + 1, series.shape[1]))
    parts[:, -1] = series
    _split_each(parts, Scratch.of(series.shape[1]))
    return parts


def multiscale(values: NDArray[np.float32], windows: NDArray[np.int64]) -> NDArray[np.float32]:
    """x̃ = trend + Σ w_k · mode_k at the end of each window, with w = softmax(-λk).

    [states, indicators], [windows, length] -> [windows, indicators]

    A window lists rows of `values`, oldest first, after any padding of -1. Nothing outside it is
    read. Gaps are closed up, a series too short to sift passes through, and a window that ends
    in a gap gives NaN.
    """
    weights = np.exp(-DECAY * np.arange(MODES))
    length = windows.shape[1]
    result = np.empty((len(windows), values.shape[1]), np.float32)
    parts, scratch = np.empty((MODES + 1, length)), Scratch.of(length)
    _recombine(values, windows, np.append(weights / weights.sum(), 1), result, parts, scratch)
    return result


def trailing(previous: np.ndarray, states: np.ndarray, length: int) -> NDArray[np.int64]:
    """[states, length] The window that ends at each state, along the links in `previous`."""
    windows = np.empty((len(states), length), np.int64)
    for step in reversed(range(length)):
        windows[:, step] = states
        states = np.where(states >= 0, previous[states], -1)
    return windows


@compiled
def _split_each(parts: Floats, scratch: Scratch) -> None:
    for series in range(len(parts)):
        _split(parts[series], parts.shape[2], scratch)


@compiled
def _recombine(
    values: NDArray[np.float32],
    windows: NDArray[np.int64],
    weights: Floats,
    result: NDArray[np.float32],
    parts: Floats,
    scratch: Scratch,
) -> None:
    for window in range(len(windows)):
        for column in range(values.shape[1]):
            result[window, column] = values[windows[window, -1], column]
            if np.isnan(result[window, column]):
                continue
            length = 0
            for row in windows[window]:
                if row >= 0 and not np.isnan(values[row, column]):
                    parts[-1, length] = values[row, column]
                    length += 1
            _split(parts, length, scratch)
            total = 0.0
            for part in range(len(parts)):
                total += weights[part] * parts[part, length - 1]
            result[window, column] = total


@compiled
def _split(parts: Floats, length: int, scratch: Scratch) -> None:
    """Move the modes of the series in the last row into the rows before it."""
    oscillates = True
    for part in range(len(parts) - 1):
        mode, rest = parts[part, :length], parts[-1, :length]
        for t in range(length):
            mode[t] = rest[t]
        oscillates = oscillates and _sift(mode, scratch)
        for t in range(length):
            mode[t] *= oscillates
            rest[t] -= mode[t]


@compiled
def _sift(series: Floats, scratch: Scratch) -> bool:
    """Turn the series into its fastest mode. False if it is only a trend."""
    count = _find_extrema(series, scratch.extrema)
    for _ in range(MOST_SIFTS):
        if count < 3:
            return False
        extrema, mean = scratch.extrema[:count], scratch.mean[: len(series)]
        mean.fill(0)
        straddles = True
        for parity in range(2):
            knots = _place_knots(series, extrema, parity, scratch)
            side = series[extrema[parity]] - series[extrema[1 - parity]]
            for knot in range(knots):
                straddles &= scratch.value[knot] * side >= 0
            _fit_spline(knots, scratch)
            _add_half_of_spline(knots, scratch, mean)
        energy = removed = 0.0
        crossings = 0
        for t in range(len(series)):
            energy += series[t] ** 2
            removed += mean[t] ** 2
            series[t] -= mean[t]
            crossings += series[t] == 0 or (t > 0 and series[t - 1] * series[t] < 0)
        count = _find_extrema(series, scratch.extrema)
        if straddles and removed < SETTLED * energy and abs(count - crossings) <= 1:
            break
    return count >= 3


@compiled
def _find_extrema(series: Floats, extrema: NDArray[np.int64]) -> int:
    """Maxima and minima alternate. That of a plateau is its middle."""
    count, level_since, direction = 0, 0, 0.0
    for t in range(1, len(series)):
        change = series[t] - series[t - 1]
        if change != 0:
            extrema[count] = (level_since + t - 1) // 2
            count += change * direction < 0
            level_since, direction = t, change
    return count


@compiled
def _place_knots(series: Floats, extrema: NDArray[np.int64], parity: int, scratch: Scratch) -> int:
    """The knots of the envelope through every second extremum, from number `parity` on."""
    knots = _mirror(series, extrema, parity, 0, scratch, 0)
    for knot in range(knots // 2):
        other = knots - 1 - knot
        scratch.time[knot], scratch.time[other] = scratch.time[other], scratch.time[knot]
        scratch.value[knot], scratch.value[other] = scratch.value[other], scratch.value[knot]
    for t in extrema[parity::2]:
        scratch.time[knots], scratch.value[knots] = t, series[t]
        knots += 1
    from_the_right = (len(extrema) - 1 - parity) % 2
    return _mirror(series, extrema[::-1], from_the_right, len(series) - 1, scratch, knots)


@compiled
def _mirror(
    series: Floats, inward: NDArray[np.int64], parity: int, end: int, scratch: Scratch, knots: int
) -> int:
    """Append an envelope's knots beyond one end, going outward, and return the new count.

    The axis is the outermost extremum, if the reflections then cover the end. Otherwise it is
    the end, which counts as an extremum itself if it outdoes the nearest one of its kind.
    """
    outer, second = inward[0], inward[1]
    axis, first, stop = outer, 1, min(MIRRORED + 1, len(inward))
    if (series[end] - series[second]) * (series[outer] - series[second]) <= 0:
        axis, first, stop = end, 0, MIRRORED - 1
        if parity == 1:
            scratch.time[knots], scratch.value[knots] = end, series[end]
            knots += 1
    elif abs(inward[stop - 2] - outer) < abs(end - outer):
        axis, first, stop = end, 0, min(MIRRORED, len(inward))
    for index in range(first, stop):
        if index % 2 == parity:
            t = inward[index]
            scratch.time[knots], scratch.value[knots] = 2 * axis - t, series[t]
            knots += 1
    return knots


@compiled
def _fit_spline(knots: int, scratch: Scratch) -> None:
    """The slopes of a cubic spline at its knots: not-a-knot, or natural through only three."""
    time, value, slope, pivot = scratch.time, scratch.value, scratch.slope, scratch.pivot
    last = knots - 1
    pivot[0], above, slope[0] = _end_condition(knots, scratch, 0, 1)
    for knot in range(1, knots):
        if knot < last:
            before, after = time[knot] - time[knot - 1], time[knot + 1] - time[knot]
            rises = value[knot] - value[knot - 1], value[knot + 1] - value[knot]
            below, diagonal = after, 2 * (before + after)
            right = 3 * (after * rises[0] / before + before * rises[1] / after)
        else:
            diagonal, below, right = _end_condition(knots, scratch, last, -1)
        slope[knot - 1] /= pivot[knot - 1]
        pivot[knot - 1] = above / pivot[knot - 1]
        pivot[knot] = diagonal - below * pivot[knot - 1]
        slope[knot] = right - below * slope[knot - 1]
        above = time[knot] - time[knot - 1]
    slope[last] /= pivot[last]
    for knot in range(last - 1, -1, -1):
        slope[knot] -= pivot[knot] * slope[knot + 1]


@compiled
def _end_condition(knots: int, scratch: Scratch, end: int, step: int) -> tuple[float, float, float]:
    """a, b, c in a · slope[end] + b · slope[end + step] = c."""
    time, value = scratch.time, scratch.value
    near, far = time[end + step] - time[end], time[end + 2 * step] - time[end + step]
    near_chord = (value[end + step] - value[end]) / near
    if knots == 3:
        return 2.0, 1.0, 3 * near_chord
    far_chord, both = (value[end + 2 * step] - value[end + step]) / far, near + far
    return far, both, ((near + 2 * both) * far * near_chord + near**2 * far_chord) / both


@compiled
def _add_half_of_spline(knots: int, scratch: Scratch, mean: Floats) -> None:
    time, value, slope = scratch.time, scratch.value, scratch.slope
    knot = 0
    for t in range(len(mean)):
        while knot < knots - 2 and time[knot + 1] <= t:
            knot += 1
        span, rise = time[knot + 1] - time[knot], value[knot + 1] - value[knot]
        u = (t - time[knot]) / span
        bend = (1 - u) * (slope[knot] * span - rise) - u * (slope[knot + 1] * span - rise)
        mean[t] += (value[knot] + u * rise + u * (1 - u) * bend) / 2
