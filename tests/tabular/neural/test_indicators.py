import numpy as np
import pandas as pd
import pytest

from knockon.portfolio.timeline.observations import observe
from knockon.tabular.features import Encoder
from knockon.tabular.models.neural.ametaw.indicators import PREFIX, Indicators
from tests.tabular.portfolios import snapshot_of

ITEMS = {
    "total_assets": 200,
    "total_liabilities": 100,
    "short_term_debt": 20,
    "long_term_debt": 40,
    "ebit": 30,
    "interest_expense": 5,
    "operating_cash_flow": 50,
    "net_profit": 10,
    "sales": 120,
    "cash": 15,
    "current_liabilities": 60,
    "goodwill": 8,
    "fixed_assets": 90,
    "dividends": 4,
    "independent_directors": 3,
    "directors": 9,
    "benchmark_rate": 0.04,
}
FIRMS = list("ABCDEFGHIJ")
RELATIONS = """source,target,type,share,amount
    B,A,owns,0.6,
    E,A,owns,0.1,
    A,C,owns,0.8,
    B,D,owns,0.9,
    A,C,guarantees,,30
    D,A,guarantees,,20
    A,F,guarantees,,500"""


def indicators(alone=True, **changes):
    """Firm A is owned by B and E, owns C, and has the sister D. In 2021 it reports `ITEMS`."""
    statements = pd.DataFrame(
        [{"id": firm, "date": f"{year}-12-31", **ITEMS} for firm in FIRMS for year in (2020, 2021)]
    )
    others = statements.index != 1
    statements[list(ITEMS)] *= np.where(
        others[:, None], np.random.default_rng(0).uniform(0.5, 2, (20, len(ITEMS))), 1
    )
    statements.loc[statements["id"] != "A", ["total_assets", "total_liabilities"]] = 100, 90
    statements.loc[::2, "sales"] = [100, 300, 100, 100, 200] + [200] * 5
    snapshot = snapshot_of(
        entities=pd.DataFrame({"id": FIRMS}).assign(industry=["steel"] * 5 + ["wood"] * 5),
        statements=statements.assign(**changes),
        relations=RELATIONS,
        labels=statements[["id", "date"]].assign(label=[0, 1] * 10),
    )
    rows = observe(snapshot)
    panel = Encoder.fit(snapshot, rows).transform(snapshot, rows)
    fitted = Indicators.fit(panel, panel.rows, alone=alone)
    added = Indicators.model_validate_json(fitted.model_dump_json()).added(panel)
    names = [feature.name.removeprefix(PREFIX) for feature in added.features]
    return pd.DataFrame(added.values[added.rows], columns=names)


def test_all_eighteen_follow_their_formulas():
    assert indicators().iloc[1].to_dict() == pytest.approx(
        {
            "interest_bearing_debt_ratio": 60 / 200,
            "interest_coverage_ratio": 30 / 5,
            "debt_service_cash_flow_ratio": 50 / 25,
            "group_leverage_amplification": (370 / 500) / (100 / 200),
            "return_on_total_assets": 10 / 200,
            "operating_profit_margin": 30 / 120,
            "profit_collection_rate": 50 / 10,
            "main_business_growth_rate": 0.2,
            "cash_ratio": 15 / 60,
            "goodwill_level": 8 / 200,
            "fixed_asset_ratio": 90 / 200,
            "guarantees_for_subsidiaries": 30 / 200,
            "intra_group_guarantees": 50 / 200,
            "dividends_to_parent_level": 4 * 0.6 / 200,
            "equity_concentration": 0.6,
            "independent_director_share": 3 / 9,
            "short_term_benchmark_rate": 0.04,
            "industry_concentration": (1 + 9 + 1 + 1 + 4) / 64,
        },
        rel=1e-5,
    )


def test_an_industrys_concentration_is_not_known_in_its_own_year():
    assert indicators()["industry_concentration"][::2].isna().all()


def test_one_without_inputs_is_left_out_and_a_reported_one_is_taken():
    found = indicators(goodwill=np.nan, cash_ratio=np.arange(20.0))
    assert "goodwill_level" not in found
    assert found["cash_ratio"].tolist() == list(range(20))


def test_a_feature_that_repeats_an_indicator_is_dropped():
    found = indicators(alone=False)
    assert "ratio.ebit/revenue" not in found
    assert {"operating_profit_margin", "ratio.ebit/total_assets"} <= set(found)
