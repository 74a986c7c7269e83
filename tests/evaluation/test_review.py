import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from knockon.evaluation.review import at_base_rate, at_budgets


def queue(times, pds, labels):
    moment = pd.to_datetime([f"2024-03-{time}" for time in times])
    return pd.DataFrame({"moment": moment, "pd": pds, "label": labels, "amount": 10.0})


def test_a_budget_is_spent_on_each_day_and_cannot_be_saved_up():
    rows = queue(["01"] * 3 + ["02"] * 2, [0.9, 0.8, 0.7, 0.2, 0.1], [1, 1, 1, 0, 1])
    rows.loc[0, "amount"] = -70
    one, many = at_budgets(rows, [50, 1])
    assert (one["reviewed"], one["precision"], one["recall"]) == (2, 0.5, 0.25)
    assert one["amount_recall"] == 0.7
    assert (many["reviewed"], many["recall"]) == (5, 1)


def test_a_part_of_a_day_gets_that_part_of_the_budget():
    rows = queue(["01 18:00"] * 20 + ["02 09:00"] * 20 + ["03 12:00"] * 20, 0.5, [0, 1] * 30)
    assert at_budgets(rows, [8])[0]["reviewed"] == 2 + 8 + 4


def test_reweighting_gives_the_figures_of_the_population():
    labels = np.arange(200) < 40
    pds = np.random.default_rng(0).random(200) + labels / 2
    everyone = np.repeat(np.arange(200), np.where(labels, 1, 7))
    found = at_base_rate(labels, pds, 0.8, labels[everyone].mean())
    labels, pds = labels[everyone], pds[everyone]
    assert found["average_precision"] == pytest.approx(average_precision_score(labels, pds))
    assert found["precision"] == pytest.approx(labels[pds >= 0.8].mean())
