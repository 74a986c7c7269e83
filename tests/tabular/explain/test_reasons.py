from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knockon.modelling.explain.reasons import REASON_COLUMNS, Reasons
from knockon.modelling.explain.reasons.surrogate import Surrogate
from knockon.portfolio.timeline.observations import observe
from knockon.tabular.features import Encoder
from tests.tabular.portfolios import history, snapshot_of

FIRMS = 400


def panel_of(snapshot, rows=None):
    if rows is None:
        rows = snapshot.entities[["id"]].assign(moment=pd.NaT, label=np.nan)
    return Encoder.fit(snapshot, rows).transform(snapshot, rows)


def fitted(panel, log_odds):
    return Reasons.fit(panel, log_odds, np.ones(len(log_odds), dtype=bool))


@pytest.fixture(scope="module")
def firms():
    random = np.random.default_rng(0)
    mining, arrears = np.arange(FIRMS) % 2 == 0, random.lognormal(size=FIRMS)
    return pd.DataFrame(
        {
            "id": [f"F{index:03}" for index in range(FIRMS)],
            "industry": np.where(mining, "mining", "retail"),
            "total_assets": 100.0,
            "total_liabilities": random.uniform(10, 50, FIRMS) + 40 * mining,
            "days_late": arrears,
            "weeks_late": arrears / 7 * random.uniform(0.9, 1.1, FIRMS),
            "noise": random.normal(size=FIRMS),
        }
    )


@pytest.fixture(scope="module")
def scored(firms):
    """A model that reads leverage and lateness, the latter from two columns."""
    lateness = np.log(firms["days_late"] * firms["weeks_late"]) / 4
    log_odds = (firms["total_liabilities"] / 10 + lateness).to_numpy() - 8
    panel = panel_of(snapshot_of(entities=firms))
    return panel, log_odds, fitted(panel, log_odds)


def test_the_first_reason_is_what_the_model_reads_against_the_industrys_median(firms, scored):
    panel, log_odds, reasons = scored
    given = reasons.of(panel, log_odds, firms["industry"])
    worst = firms["total_liabilities"].idxmax()
    value, median = firms["total_liabilities"][worst], firms["total_liabilities"][::2].median()
    assert list(given) == REASON_COLUMNS
    assert given["reason_1"][worst] in (
        f"Liabilities are {value:.0f}% of assets; peers {median:.0f}%",
        f"Total liabilities: {value:.3g}; peers {median:.3g}",
    )
    assert reasons.agreement > 0.95


def test_an_unknown_industry_is_compared_with_all_firms(firms, scored):
    panel, log_odds, reasons = scored
    given = reasons.of(panel, log_odds, np.full(FIRMS, None))
    median = firms["total_liabilities"].median()
    assert f"peers {median:.0f}" in given["reason_1"][firms["total_liabilities"].idxmax()]


def test_only_what_raises_the_risk_is_told_and_each_thing_once(firms, scored):
    panel, log_odds, reasons = scored
    given = reasons.of(panel, log_odds, firms["industry"]).fillna("").agg(" ".join, axis=1)
    punctual = firms["days_late"] < firms["days_late"].quantile(0.3)
    assert not given[punctual].str.contains("late").any()
    assert given.str.count("late").max() == given.str.count("(?i)liabilities.*?peers").max() == 1
    assert given.str.contains("Noise").mean() < 0.03


def test_a_rows_reasons_survive_saving_and_do_not_depend_on_other_rows(firms, scored):
    panel, log_odds, reasons = scored
    everyone, few = reasons.of(panel, log_odds, firms["industry"]), [7, 300, 12]
    alone = Reasons.load(reasons.save()).of(
        replace(panel, rows=panel.rows[few]), log_odds[few], firms["industry"][few]
    )
    pd.testing.assert_frame_equal(alone, everyone.iloc[few].reset_index(drop=True))
    detailed = reasons.in_detail(panel, log_odds, firms["industry"])
    assert [[reason.text for reason in row] for row in detailed] == [
        row.dropna().tolist() for _, row in everyone.iterrows()
    ]


def test_changes_quote_the_old_value_and_only_for_the_worse(firms, scored):
    panel, _, reasons = scored
    mining = firms["total_liabilities"][::2]
    low, high = mining.idxmin(), mining.idxmax()
    worse, better, same = reasons.changes(panel, [low, high, low], [high, low, low])
    assert f"(was {mining[low]:.0f}" in worse
    assert "iabilities" not in better
    assert same == ""
    assert reasons.changes(panel, [], []) == []


def test_weak_customers_are_a_reason(firms):
    customer = np.random.default_rng(1).permutation(FIRMS)
    relations = pd.DataFrame(
        {"source": firms["id"], "target": firms["id"].to_numpy()[customer], "type": "supplies"}
    )
    panel = panel_of(snapshot_of(entities=firms, relations=relations))
    own = firms["total_liabilities"].to_numpy() / 20
    log_odds = own + own[customer]
    given = fitted(panel, log_odds).of(panel, log_odds, firms["industry"])["reason_1"]
    exposed = (own[customer] > np.quantile(own, 0.8)) & (own < np.median(own))
    assert given[exposed].str.startswith("Its customers look riskier than").mean() > 0.9


def test_dated_rows_keep_their_reasons_when_scored_alone():
    snapshot = history(80)
    rows = observe(snapshot, horizon_months=12)
    encoder = Encoder.fit(snapshot, rows)
    panel = encoder.transform(snapshot, rows)
    log_odds = np.random.default_rng(0).normal(size=len(rows))
    reasons = fitted(panel, log_odds)
    given = reasons.of(panel, log_odds, [None] * len(rows))
    early = np.flatnonzero(rows["moment"] < "2018-01-01")
    alone = reasons.of(
        encoder.transform(snapshot, rows.iloc[early]), log_odds[early], [None] * len(early)
    )
    pd.testing.assert_frame_equal(alone, given.iloc[early].reset_index(drop=True))
    assert given["reason_4"].notna().any()
    assert reasons.agreement < 0.2


@pytest.mark.parametrize("count", [3, 40])
def test_a_model_that_tells_no_firms_apart_has_no_reasons(firms, count):
    panel, log_odds = panel_of(snapshot_of(entities=firms[:count])), np.full(count, -2.0)
    reasons = Reasons.load(fitted(panel, log_odds).save())
    assert reasons.of(panel, log_odds, firms["industry"][:count]).isna().all(axis=None)
    assert reasons.agreement is None


def test_the_surrogates_effects_add_up_to_its_prediction():
    values = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    values[::7, 1] = np.nan
    surrogate = Surrogate.fit(values, values[:, 0] * np.nan_to_num(values[:, 1]) + 3.0, 20)
    effects, average = surrogate.effects(values)
    np.testing.assert_allclose(effects.sum(axis=1) + average, surrogate.predict(values), atol=1e-4)
