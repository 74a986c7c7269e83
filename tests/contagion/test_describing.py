"""A shock and its settings in words, and two stress tests side by side."""

import pandas as pd

from knockon.contagion.comparing import compare
from knockon.contagion.describing import settings_in_words, shock_in_words
from knockon.contagion.result import Result
from knockon.contagion.shocks import checked


def test_a_shock_is_told_by_its_first_rows():
    rows = [
        {"id": "A", "loss": 2_500, "fails": "yes"},
        {"region": "North", "industry": "Retail", "loss": 10},
        {"region": "South", "share": 0.125},
        {"id": "B", "share": 1},
    ]
    shock = checked(pd.DataFrame(rows)).assign(name=["Acme", None, None, None])
    assert shock_in_words(shock, {"measure": "output", "unit": "EUR thousands"}) == (
        "Acme (A) loses 2,500 EUR thousands and fails; "
        "The firms of Retail in North together lose 10 EUR thousands; "
        "The firms of South lose 12.5% of output; and 1 more."
    )


def test_a_recovery_of_nothing_is_a_setting_and_a_capital_ratio_of_nothing_is_none():
    summary = {"rule": "furfine", "recovery": 0.0, "capital_ratio": 0.0, "textbook": True}
    assert settings_in_words(summary, "2024-06-30") == (
        "Under the Furfine rule, as in the textbook, with 0% recovered, as of 2024-06-30."
    )


def stressed(revision, **losses):
    entities = pd.DataFrame({"id": list(losses), "knock_on_loss": losses.values()})
    summary = {"measure": "external assets", "revision": revision}
    return Result({"entities": entities.assign(direct_loss=0.0, round=None)}, summary)


def test_a_firm_that_one_test_lacks_is_not_taken_to_be_unharmed():
    result = compare(stressed(1, A=5.0, B=0.0, C=1.0), stressed(2, A=7.0, B=0.0, D=3.0))
    changes = result.main.set_index("id")["change"]
    assert changes.dropna().to_dict() == {"A": 2}
    assert changes.index.tolist() == ["D", "A", "C"]
    assert "revision 1, and the second revision 2" in result.summary["cautions"][0]
