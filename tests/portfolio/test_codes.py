import numpy as np
import pandas as pd
import pytest

from knockon.portfolio.codes import codes_in, special_codes
from knockon.portfolio.tables import Tables

RNG = np.random.default_rng(0)
SCORES = RNG.integers(300, 850, 2000)
PROFITS = RNG.normal(0, 50_000, 2000).round()


@pytest.mark.parametrize(
    ("amounts", "codes", "times"),
    [
        (SCORES, [-9999, -8888], 1),
        (SCORES, [998, 999], 20),
        (SCORES, [-9, -8, -7], 20),
        (RNG.integers(0, 60, 2000), [-1, 99], 20),
        (PROFITS, [-9999, 99999], 20),
    ],
)
def test_codes_are_found(amounts: np.ndarray, codes: list[int], times: int) -> None:
    assert codes_in(np.concatenate([amounts, np.repeat(codes, times), [np.nan]])) == codes


@pytest.mark.parametrize(
    "amounts",
    [
        RNG.integers(0, 100, 5000),
        RNG.integers(-2, 30, 5000).clip(max=RNG.integers(0, 30, 5000)),
        RNG.integers(-1, 2, 500),
        np.append(PROFITS, -9999),
        np.append(RNG.integers(1, 5000, 500), [999] * 50),
        np.full(20, 999),
        np.array([]),
    ],
)
def test_amounts_are_not_codes(amounts: np.ndarray) -> None:
    assert codes_in(amounts) == []


def test_codes_are_listed_by_table_and_column() -> None:
    entities = pd.DataFrame({"id": list("abc"), "score": [600, -999, 700], "size": [1, 2, 3]})
    assert special_codes(Tables.of({"entities": entities})) == {"entities": {"score": [-999]}}
