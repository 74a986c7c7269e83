import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.grades import MASTER_SCALE, grade


def test_the_fit_is_a_logistic_regression_on_smoothed_targets():
    rng = np.random.default_rng(0)
    scores = rng.normal(1, 3, 300)
    labels = rng.random(300) < expit(0.5 * scores - 2)
    targets = np.where(labels, (labels.sum() + 1) / (labels.sum() + 2), 1 / ((~labels).sum() + 2))
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(
        np.tile(scores, 2)[:, None], np.repeat([1, 0], 300), np.append(targets, 1 - targets)
    )
    fitted = Calibrator.fit(scores, labels)
    assert fitted.slope == pytest.approx(expected.coef_.item(), rel=1e-4)
    assert fitted.intercept == pytest.approx(expected.intercept_.item(), rel=1e-4)


def test_two_separable_rows_give_modest_pds():
    fitted = Calibrator.fit([-8, 8], [0, 1])
    assert fitted.probability([-8, 8]) == pytest.approx([1 / 3, 2 / 3], abs=1e-5)


@given(st.lists(st.tuples(st.integers(-3000, 3000), st.integers(0, 1)), min_size=1, max_size=12))
def test_any_validation_set_keeps_the_ranking(drawn):
    hundredths, labels = np.array(drawn).T
    pds = Calibrator.fit(hundredths / 100, labels).probability(np.linspace(-60, 60, 121))
    assert (np.diff(pds) > 0).all()
    assert 0 < pds[0] < pds[-1] < 1


def test_a_calibrator_survives_json():
    fitted = Calibrator.fit([-1, 0, 1, 2], [0, 1, 0, 1])
    assert Calibrator.model_validate_json(fitted.model_dump_json()) == fitted


def test_grades_cover_every_pd_and_a_boundary_takes_the_safer_one():
    assert list(grade([0, 0.001, 0.0011, 0.03, 1])) == ["A", "A", "B", "F", "J"]
    assert list(grade(list(MASTER_SCALE.values()))) == list(MASTER_SCALE)
    with pytest.raises(ValueError, match="between 0 and 1"):
        grade([np.nan])
