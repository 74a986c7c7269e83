import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn import metrics

from knockon.modelling.fewshot.episodes import (
    FIGURES,
    by_lifetime,
    comparison,
    episodes,
    figures,
    partitioned,
)
from knockon.modelling.fewshot.weights import by_trust, groups_of, sampled, weighted_shap
from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.observations import observe
from tests.tabular.portfolios import history

ROWS = pd.DataFrame(
    [(f"F{firm}", firm % 5 == 0 and year == 3) for firm in range(500) for year in range(4)],
    columns=["id", "label"],
).astype({"label": float})


def test_whole_firms_are_split_seven_two_one_in_each_class():
    firms = partitioned(ROWS, seed=3).groupby("id").agg({"split": "unique", "label": "max"})
    counts = firms.explode("split").value_counts().sort_index()
    assert counts.tolist() == [40, 10, 280, 70, 80, 20]


def test_each_seed_tests_other_firms_and_never_a_validation_firm():
    parts = pd.concat([partitioned(ROWS, seed)["split"] for seed in range(8)], axis="columns")
    valid = (parts == "valid").all(axis="columns")
    assert valid.mean() == 0.2
    assert ((parts == "test").sum(axis="columns") == ~valid).all()


def test_an_episode_is_balanced_and_its_two_sets_share_no_firm():
    rows = by_lifetime(partitioned(ROWS, seed=0))
    for episode in episodes(rows, "test", 20, shots=10, queries=15, seed=0):
        support, queries = rows.iloc[episode.support], rows.iloc[episode.queries]
        assert support["label"].tolist() == [0] * 10 + [1] * 10
        assert queries["label"].tolist() == [0] * 15 + [1] * 15
        assert {*support["split"], *queries["split"]} == {"test"}
        assert set(support["id"]).isdisjoint(queries["id"])
        assert queries.index.is_unique


def test_too_few_failures_for_an_episode_are_refused():
    with pytest.raises(InputError, match="10 failing rows of 200"):
        list(episodes(partitioned(ROWS, 0), "test", 1, shots=20, queries=25, seed=0))


def test_the_figures_are_those_of_scikit_learn():
    labels = np.repeat([0, 1], 25)
    scores = np.round(np.random.default_rng(0).normal(labels - 0.5, size=(3, 50)), 1)
    scores[2] -= 10
    expected = [
        [
            *metrics.precision_recall_fscore_support(
                labels, each > 0, average="binary", zero_division=0
            )[:3],
            metrics.accuracy_score(labels, each > 0),
            metrics.roc_auc_score(labels, each),
        ]
        for each in scores
    ]
    names = ["precision", "recall", "f1", "accuracy", "auc"]
    assert figures(scores) == pytest.approx(dict(zip(names, np.mean(expected, 0), strict=True)))


def test_models_are_tested_in_pairs_against_the_first():
    values = np.random.default_rng(0).random((10, len(FIGURES)))
    runs = pd.DataFrame(values, columns=FIGURES).assign(
        model=np.repeat(["z", "a"], 5), seed=[*range(5)] * 2
    )
    first, second = comparison(runs).to_dict("records")
    assert np.isnan(first["auc_p"])
    assert second["auc_difference"] == pytest.approx(second["auc"] - first["auc"])
    assert second["auc_p"] == pytest.approx(ttest_rel(*np.split(values[:, -1], 2)).pvalue)


def test_weighted_shap_is_signed_and_absolute_overall_and_by_group():
    values = pd.DataFrame({"debt": [1.0, -1, 2]})
    table = weighted_shap(values, pd.Series([3.0, 1, 4]), pd.Series(["east", "east", "west"]))
    assert table[["group", "signed", "absolute"]].to_numpy().tolist() == [
        ["(all)", 1.25, 1.5],
        ["east", 0.5, 1],
        ["west", 2, 2],
    ]


def test_a_sample_stands_for_the_weight_of_each_group():
    weight = np.where(np.arange(20_000) % 100 == 0, 50, 0.5)
    rows = pd.DataFrame({"weight": weight, "group": np.repeat(["big", "small"], [19_000, 1000])})
    sample = sampled(rows, 2000)
    assert len(sample) < 2100
    totals = (part.groupby("group")["weight"].sum() for part in (sample, rows))
    np.testing.assert_allclose(*totals, rtol=0.1)


def test_rows_are_grouped_by_any_column():
    snapshot = history()
    rows = observe(snapshot)
    assert set(groups_of(snapshot, rows, "opinion")) == {"clean", "qualified", "(missing)"}
    assert {"2016", "2020"} <= set(groups_of(snapshot, rows, "date"))
    sizes = groups_of(snapshot, rows, "ebit").value_counts().drop("(missing)")
    assert len(sizes) == 4
    assert np.ptp(sizes) <= 1
    with pytest.raises(InputError, match=r"no 'colour'.*opinion"):
        groups_of(snapshot, rows, "colour")


def test_doubt_is_relative_to_the_class_and_ties_go_to_the_surprise():
    rows = pd.DataFrame(
        {"label": [0, 0, 0, 1, 1], "weight": [0, 0, 1, 2, 100], "pd": [0.1, 0.9, 0.2, 0.3, 0.8]}
    )
    assert by_trust(rows).index.tolist() == [1, 0, 3, 4, 2]
