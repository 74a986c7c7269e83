"""A number as a sentence shows it."""

from math import floor, log10

_MAGNITUDES = ((1e12, "tn"), (1e9, "bn"), (1e6, "m"))


def number(value: float) -> str:
    """About three significant digits: 0.0123, 45.7, 1,234, 5.68m."""
    size = abs(value)
    if size >= 1e15 or 0 < size < 1e-4:
        return f"{value:.2g}"
    for magnitude, suffix in _MAGNITUDES:
        if size >= magnitude:
            return number(value / magnitude) + suffix
    if size >= 100 or size == 0:
        return f"{value + 0:,.0f}"
    return f"{value:.{2 - floor(log10(size))}f}".rstrip("0").rstrip(".")
