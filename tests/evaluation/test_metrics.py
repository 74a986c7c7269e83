import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn import metrics as reference

from knockon.evaluation.metrics import (
    best_f1_threshold,
    clustering_scores,
    compare,
    measure,
    paired_auc_test,
)
from knockon.portfolio.errors import InputError

rows = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 10)), min_size=2, max_size=40).filter(
    lambda drawn: len({label for label, _ in drawn}) == 2
)


def sample(count, seed=0, separation=1.2):
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < 0.25).astype(int)
    return labels, expit(separation * labels + rng.normal(-1.5, 1, count)).round(2)


def delong_covariance(labels, *models):
    """The textbook form, from every pair of a default and a survivor."""
    wins = np.array(
        [np.sign(pds[labels == 1, None] - pds[labels == 0]) / 2 + 0.5 for pds in models]
    )
    return np.cov(wins.mean(2)) / wins.shape[1] + np.cov(wins.mean(1)) / wins.shape[2]


@given(rows, st.integers(0, 10))
def test_figures_match_scikit_learn_and_scipy_with_ties(drawn, cut):
    labels, tenths = np.array(drawn).T
    pds, flagged = tenths / 10, tenths >= cut
    result = measure(labels, pds, threshold=cut / 10)
    expected = {
        "auc": reference.roc_auc_score(labels, pds),
        "average_precision": reference.average_precision_score(labels, pds),
        "brier": reference.brier_score_loss(labels, pds),
        "ks": stats.ks_2samp(pds[labels == 0], pds[labels == 1], "greater", "asymp").statistic,
        "precision": reference.precision_score(labels, flagged) if flagged.any() else None,
        "recall": reference.recall_score(labels, flagged),
        "f1": reference.f1_score(labels, flagged),
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    json.dumps(result, allow_nan=False)


def test_the_auc_interval_is_delongs():
    labels, pds = sample(300)
    result = measure(labels, pds, threshold=0.3)
    expected = stats.norm.interval(0.95, result["auc"], delong_covariance(labels, pds) ** 0.5)
    assert result["auc_interval"] == pytest.approx(expected)


def test_the_bootstrap_agrees_with_normal_theory():
    labels, pds = sample(2000)
    result = measure(labels, pds, threshold=0.3)
    for name, values in (("brier", (pds - labels) ** 2), ("recall", pds[labels == 1] >= 0.3)):
        error = stats.sem(values.astype(float))
        expected = stats.norm.interval(0.95, values.mean(), error)
        assert result[f"{name}_interval"] == pytest.approx(expected, abs=0.3 * error)


def test_repeating_a_firms_rows_does_not_narrow_its_intervals():
    labels, pds = sample(200)
    firms = np.array([f"F{number}" for number in range(200)])
    once = measure(labels, pds, threshold=0.3, groups=firms)
    often = measure(labels.repeat(5), pds.repeat(5), threshold=0.3, groups=firms.repeat(5))
    for name in ("auc", "average_precision", "brier", "f1"):
        assert often[f"{name}_interval"] == pytest.approx(once[f"{name}_interval"])


def test_row_order_changes_nothing():
    labels, pds = sample(200)
    assert measure(labels, pds, threshold=0.3) == measure(labels[::-1], pds[::-1], threshold=0.3)


def test_what_is_undefined_is_none():
    healthy = measure([0, 0], [0.1, 0.3], threshold=0.5)
    assert healthy["brier"] == pytest.approx(0.05)
    assert {healthy[name] for name in ("auc", "average_precision", "ks", "precision")} == {None}
    lone = measure([0, 0, 1], [0.1, 0.3, 0.2], threshold=0.5)
    assert (lone["auc"], lone["auc_interval"]) == (0.5, None)
    assert set(measure([], [], threshold=0.5).values()) == {0, None}


@pytest.mark.parametrize(("labels", "pds"), [([0, np.nan], [0.1, 0.2]), ([0, 1], [0.1, np.nan])])
def test_a_missing_label_or_pd_is_never_counted(labels, pds):
    with pytest.raises(ValueError, match="Each row needs"):
        measure(labels, pds, threshold=0.5)


@given(rows)
def test_no_threshold_has_a_better_f1(drawn):
    labels, pds = np.array(drawn).T
    best = max(reference.f1_score(labels, pds >= cut) for cut in set(pds))
    assert reference.f1_score(labels, pds >= best_f1_threshold(labels, pds)) == pytest.approx(best)


def test_the_paired_test_is_delongs():
    labels, a = sample(300)
    b = a + np.random.default_rng(1).normal(0, 0.1, 300)
    error = (np.array([1, -1]) @ delong_covariance(labels, a, b) @ np.array([1, -1])) ** 0.5
    gap = reference.roc_auc_score(labels, a) - reference.roc_auc_score(labels, b)
    difference, interval, p = paired_auc_test(labels, a, b)
    assert difference == pytest.approx(gap)
    assert interval == pytest.approx(stats.norm.interval(0.95, gap, error))
    assert p == pytest.approx(stats.chi2.sf((gap / error) ** 2, 1))


def test_equal_rankings_do_not_differ():
    labels, pds = sample(100)
    assert paired_auc_test(labels, pds, pds / 2) == (0, [0, 0], 1)
    assert paired_auc_test([0, 0], [1, 2], [2, 1]) == (None, None, None)


def test_clustering_scores_on_a_worked_example():
    points = np.array([[0.0], [0.1], [0.2], [9.0], [9.1], [9.2]])
    assert clustering_scores(points, [0, 0, 0, 1, 1, 1]) == {"ari": 1, "nmi": 1}
    # 4 pairs agree, against 6 * 7 / 15 by chance and (6 + 7) / 2 at most.
    assert clustering_scores(points, [0, 0, 1, 1, 1, 1])["ari"] == pytest.approx(1.2 / 3.7)
    assert clustering_scores(points, [0] * 6) is None


def test_one_seed_compares_as_the_paired_test_does():
    (labels, weak), (_, strong) = sample(400, separation=0.8), sample(400, separation=1.5)
    table = compare(labels, {"weak": [weak], "strong": [strong]}, "weak").set_index("model")
    difference, interval, p = paired_auc_test(labels, strong, weak)
    assert list(table.index) == ["strong", "weak"]
    tested = table.loc["strong", ["difference", "difference_low", "difference_high", "p"]]
    assert list(tested) == pytest.approx([difference, *interval, p])
    assert table.loc["weak", ["difference", "p", "auc_sd"]].isna().all()


def test_seeds_are_averaged_as_figures_and_their_spread_widens_the_interval():
    labels, middle = sample(400)
    seeds = [sample(400, separation=separation)[1] for separation in (0.4, 1.2, 2)]
    table = compare(labels, {"steady": [middle] * 3, "erratic": seeds}, "steady").set_index("model")
    areas = [reference.roc_auc_score(labels, pds) for pds in seeds]
    assert table.loc["erratic", "auc"] == pytest.approx(np.mean(areas))
    assert table.loc["erratic", "auc_sd"] == pytest.approx(np.std(areas, ddof=1))
    width = table["auc_high"] - table["auc_low"]
    assert width["erratic"] > 2 * width["steady"]


def test_a_comparison_needs_its_baseline_and_both_classes():
    with pytest.raises(InputError, match="'gbdt' is not among gcn"):
        compare([0, 1], {"gcn": [[0.1, 0.2]]}, "gbdt")
    with pytest.raises(InputError, match="both defaults and survivors"):
        compare([0, 0], {"gcn": [[0.1, 0.2]]}, "gcn")
