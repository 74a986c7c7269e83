import numpy as np
import pandas as pd

from knockon.estimators import MamlClassifier


def test_zoned_times_and_durations_count_as_plain_times_and_days():
    days = np.arange(40)
    founded = pd.date_range("2020", periods=40)
    plain = pd.DataFrame({"founded": founded, "overdue": days * 1.0})
    rich = pd.DataFrame(
        {"founded": founded.tz_localize("UTC"), "overdue": pd.to_timedelta(days, "D")}
    )
    first, second = (
        MamlClassifier({"epochs": 1}).fit(table, days > 20).decision_function(table)
        for table in (plain, rich)
    )
    np.testing.assert_array_equal(first, second)
