import numpy as np
import pytest

from knockon.evaluation.leaks import feature_leaks


@pytest.mark.parametrize(
    ("defaults", "stopping"),
    [(4, {"flag", "loss", "gap"}), (10, {"flag", "loss", "gap", "ratio"})],
)
def test_with_few_defaults_only_a_copy_of_the_label_stops_a_run(defaults, stopping):
    ratio, failed = np.linspace(1, 0, 200), np.arange(200) < defaults
    columns = {"ratio": ratio, "flag": 1.0 * failed, "loss": ratio * failed}
    columns["gap"] = np.where(failed, np.nan, ratio)
    assert {
        leak.feature for leak in feature_leaks(columns.items(), failed) if leak.stops
    } == stopping
    assert [leak.auc for leak in feature_leaks([("ratio", ratio)], failed)] == [1]
