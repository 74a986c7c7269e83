import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from knockon.evaluation.low_defaults import bounds_by_grade, most_prudent_pds


@pytest.mark.parametrize(
    ("defaults", "confidence", "correlation", "percents"),
    [
        ([0, 0, 0], 0.9, 0, [0.2874, 0.3284, 0.7646]),
        ([0, 2, 1], 0.5, 0, [0.4588, 0.5243, 0.5588]),
        ([0, 0, 0], 0.9, 0.12, [0.8643, 0.9618, 1.8913]),
        ([0, 0, 0], 0.999, 0.12, [5.293, 5.765, 9.8427]),
        ([0, 2, 1], 0.95, 0.12, [3.4121, 3.7653, 4.4078]),
    ],
)
def test_three_grades_of_100_400_and_300_obligors(defaults, confidence, correlation, percents):
    bounds = most_prudent_pds([100, 400, 300], defaults, confidence, correlation)
    assert 100 * bounds == pytest.approx(percents, abs=2e-4)


def test_one_pool_agrees_with_a_published_calculator():
    assert most_prudent_pds([9810], [35], 0.95, 0.15) == pytest.approx([0.0334], abs=1e-5)


def test_a_huge_book_tends_to_vasiceks_limit():
    limit = ndtr(np.sqrt(0.88) * ndtri(0.01) + np.sqrt(0.12) * ndtri(0.9))
    assert most_prudent_pds([10**7], [10**5], 0.9, 0.12) == pytest.approx([limit], rel=1e-3)


def test_an_inversion_raises_the_worse_grade_and_never_lowers_the_better():
    (together,) = most_prudent_pds([1100], [10])
    assert most_prudent_pds([1000], [0]) < together
    assert most_prudent_pds([100, 1000], [10, 0]) == pytest.approx([together, together])


def test_empty_grades_are_left_out_and_a_grade_that_all_failed_has_no_bound_below_one():
    counts = {"A": (0, 0), "B": (50, 0), "C": (2, 2)}
    rows = [{"grade": g, "rows": n, "defaults": k, "pd": 0.1} for g, (n, k) in counts.items()]
    better, worse = bounds_by_grade(rows)["grades"]
    assert (better["grade"], worse["independent"], worse["correlated"]) == ("B", 1, 1)
    assert 2 / 52 < better["independent"] < better["correlated"] < 1
    assert bounds_by_grade(rows[:1])["grades"] == []
