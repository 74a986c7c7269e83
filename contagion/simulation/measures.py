"""Expected loss, value at risk and expected shortfall, each with its Monte Carlo standard error."""

import math

import numpy as np

from knockon.contagion.arrays import Numbers


def tail_length(scenarios: int, confidence: float) -> int:
    """How many of the largest losses `risk_measures` needs."""
    beyond, spread = _ranks(scenarios, confidence)
    return min(beyond + spread + 1, scenarios)


def risk_measures(
    total: Numbers, squares: Numbers, tails: Numbers, scenarios: int, confidence: float
) -> dict[str, Numbers]:
    """From each book's sum of losses, sum of squares and largest losses, in ascending order.

    VaR is the smallest loss that the share `confidence` of scenarios do not pass. Its error comes
    from the order statistics two binomial standard deviations to either side. Expected shortfall
    is VaR + E[(loss - VaR)+] / (1 - confidence), which also holds where losses have atoms.
    """
    beyond, spread = _ranks(scenarios, confidence)
    largest_first = tails[..., ::-1]
    var = largest_first[..., beyond]
    upper, lower = max(beyond - spread, 0), min(beyond + spread, tails.shape[-1] - 1)
    per_rank = (largest_first[..., upper] - largest_first[..., lower]) / (lower - upper)
    excess = largest_first[..., :beyond] - var[..., None]
    mean_excess, excess_error = _mean(excess.sum(-1), (excess**2).sum(-1), scenarios)
    expected, expected_error = _mean(total, squares, scenarios)
    return {
        "expected_loss": expected,
        "expected_loss_error": expected_error,
        "var": var,
        "var_error": per_rank * _rank_deviation(scenarios, confidence),
        "es": var + mean_excess / (1 - confidence),
        "es_error": excess_error / (1 - confidence),
    }


def _mean(total: Numbers, squares: Numbers, count: int) -> tuple[Numbers, Numbers]:
    mean = total / count
    return mean, np.sqrt(np.maximum(squares / count - mean**2, 0) / (count - 1))


def _ranks(scenarios: int, confidence: float) -> tuple[int, int]:
    beyond = math.floor(round(scenarios * (1 - confidence), 6))
    return beyond, math.ceil(2 * _rank_deviation(scenarios, confidence))


def _rank_deviation(scenarios: int, confidence: float) -> float:
    return math.sqrt(scenarios * confidence * (1 - confidence))
