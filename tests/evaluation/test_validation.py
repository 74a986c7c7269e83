"""Each statistic against an independent implementation or a worked example."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import entropy
from sklearn.metrics import confusion_matrix, roc_auc_score

from knockon.evaluation import validation
from knockon.evaluation.drift import Baseline, Histogram
from knockon.evaluation.early_warning import caught, lead_months
from knockon.evaluation.grades import grade, scale_of
from knockon.portfolio.errors import InputError

SCALE = {"A": 0.01, "B": 0.1, "C": 1.0}


@pytest.mark.parametrize(
    ("rows", "defaults", "pd"), [(99, 15, 0.09656), (40, 1, 0.01), (9, 3, 0.6)]
)
def test_jeffreys_is_the_posterior_chance_of_a_rate_below_the_pd(rows, defaults, pd):
    def posterior(rate):
        return rate ** (defaults - 0.5) * (1 - rate) ** (rows - defaults - 0.5)

    below, above = (quad(posterior, *ends, epsabs=0)[0] for ends in ((0, pd), (pd, 1)))
    assert validation.jeffreys_p(rows, defaults, pd) == pytest.approx(below / (below + above))


def test_grades_and_their_concentration():
    rows = pd.DataFrame({"label": [0, 0, 1, 0], "pd": [0.02, 0.04, 0.06, 0.5]})
    rows["grade"] = grade(rows["pd"], SCALE)
    empty, middle, _ = validation.by_grade(rows, pd.Series(["B", "A", "B"]), SCALE)
    assert (empty["firms"], empty["rows"], empty["p"]) == (1, 0, None)
    assert [middle[key] for key in ("firms", "rows", "pd", "rate")] == pytest.approx(
        [2, 3, 0.04, 1 / 3]
    )
    assert validation.concentration(rows["grade"]) == {
        "herfindahl": 0.625,
        "grade": "B",
        "share": 0.75,
    }


def test_the_confusion_matrix_and_segments_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"pd": random.random(3000).round(2)})
    rows["label"] = (random.random(3000) < rows["pd"]).astype(int)
    names = ("cleared", "false_alarms", "missed", "caught")
    expected = dict(
        zip(names, confusion_matrix(rows["label"], rows["pd"] >= 0.3).flat, strict=True)
    )
    assert validation.confusion(rows, 0.3) == expected

    region = pd.Series(random.integers(0, 20, 3000)).astype("str").where(rows.index >= 4)
    results = validation.by_segment(rows, region)
    assert sum(row["rows"] for row in results) == 3000
    assert [row["segment"] for row in results[-2:]] == ["(others)", "(not given)"]
    assert results[-1]["auc"] is None
    first = rows[region == results[0]["segment"]]
    assert results[0]["auc"] == pytest.approx(roc_auc_score(first["label"], first["pd"]))


def test_migration_follows_each_firm_for_a_year():
    rows = pd.DataFrame(
        [
            ("stays", "2020-12-31", "A", 0),
            ("stays", "2021-06-30", "C", 0),
            ("stays", "2022-01-02", "A", 0),
            ("falls", "2020-12-31", "A", 0),
            ("falls", "2021-12-31", "C", 0),
            ("fails", "2020-12-31", "C", 1),
            ("skips", "2020-12-31", "B", 0),
            ("skips", "2022-12-31", "B", 0),
        ],
        columns=["id", "date", "grade", "label"],
    ).astype({"date": "datetime64[s]"})
    result = validation.migration(rows, rows["date"] == "2020-12-31", SCALE)
    assert result["to"] == ["A", "B", "C", "default", "unrated"]
    assert result["counts"] == {"A": [1, 0, 1, 0, 0], "B": [0, 0, 0, 0, 1], "C": [0, 0, 0, 1, 0]}
    assert (result["same"], result["within_one"]) == (0.5, 0.5)


def test_psi_is_the_symmetric_divergence_of_the_shares_gaps_included():
    then, now = [1] * 50 + [2] * 30 + [np.nan] * 20, [1] * 2 + [2] * 7 + [np.nan]
    expected = entropy([50, 30, 20], [2, 7, 1]) + entropy([2, 7, 1], [50, 30, 20])
    assert Histogram.of(then).psi(now) == pytest.approx(expected)


@pytest.mark.parametrize(("usual", "rare"), [(1, 0), (0, 1), (0, -1)])
def test_a_flag_that_turns_is_seen_whichever_value_was_the_usual_one(usual, rare):
    saved = Histogram.of([usual] * 95 + [rare] * 5).model_dump_json()
    psi = Histogram.model_validate_json(saved).psi([usual] * 40 + [rare] * 60)
    assert psi == pytest.approx(entropy([95, 5], [40, 60]) + entropy([40, 60], [95, 5]))


def test_drift_names_what_moved_and_not_the_noise_of_a_few_rows():
    random = np.random.default_rng(0)
    baseline = Baseline.of(random.random(5000), [(n, random.normal(size=5000)) for n in "ab"])
    drift = baseline.drift(
        random.random(40), baseline.binned([("a", random.normal(size=40)), ("b", np.full(40, 3))])
    )
    assert (drift["psi"] > 0.1, drift["level"]) == (True, "stable")
    assert [(row["feature"], row["level"]) for row in drift["most_moved"]] == [("b", "drifted")]


def test_defaults_caught_among_the_riskiest_with_ties_shared():
    labels = [1, 0, 1, 0, 0, 0, 0, 0, 0, 1]
    assert caught(labels, np.arange(10, 0, -1), 0.3) == pytest.approx(2 / 3)
    assert caught(labels, [0.5] * 10, 0.3) == pytest.approx(0.3)


def test_lead_time_runs_from_the_start_of_the_last_unbroken_warning():
    rows = pd.DataFrame(
        [(f"F{firm}", year, 0.01) for firm in range(10) for year in range(2020, 2024)],
        columns=["id", "period", "pd"],
    )
    rows.loc[(rows["id"] == "F0") & (rows["period"] != 2021), "pd"] = 0.9
    rows["moment"] = pd.to_datetime(rows["period"].astype(str), format="%Y")
    rows["label"] = rows["id"].isin(["F0", "F1"]) & (rows["period"] == 2023)
    months = lead_months(rows.assign(default_day=pd.Timestamp("2023-07-02")))["months"]
    assert months.tolist() == pytest.approx([18, np.nan], abs=0.1, nan_ok=True)


def test_a_users_scale_in_any_order_with_its_default_row():
    rows = pd.DataFrame({"grade": ["C", "A", "Default", "B"], "pd": [1, 0.01, 1, 0.1]})
    assert list(scale_of(rows).items()) == list(SCALE.items())
    for pds, cause in [([0.5, 0.01, 1, 0.1], "ends at"), ([1, 0.1, 1, 0.1], "A and B")]:
        with pytest.raises(InputError, match=cause):
            scale_of(rows.assign(pd=pds))


def test_fewer_gaps_are_no_drift_and_more_are():
    values = np.random.default_rng(0).normal(size=2000)
    gappy = np.where(np.arange(2000) % 3 == 0, np.nan, values)
    for then, now, moved in [(gappy, values, 0), (values, gappy, 1)]:
        baseline = Baseline.of(values, [("growth", then)])
        assert baseline.drift(values, baseline.binned([("growth", now)]))["features_moved"] == moved
