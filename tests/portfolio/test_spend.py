import pandas as pd

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.spend import at_risk, supplied


def test_spend_is_what_a_firm_supplies_now():
    relations = pd.DataFrame(
        [
            ("a", "us", "supplies", 3, None),
            ("a", "b", "supplies", 4, None),
            ("a", "us", "supplies", 50, "2001-01-01"),
            ("b", "us", "supplies", None, None),
            ("us", "a", "lends_to", 9, None),
        ],
        columns=["source", "target", "type", "amount", "end"],
    )
    entities = pd.DataFrame({"id": ["a", "b", "us"], "type": "enterprise"})
    found = supplied(Snapshot.of({"entities": entities, "relations": relations}))
    assert found.to_dict("index") == {"a": {"main_customer": "b", "spend": 7}}


def test_all_of_a_failed_suppliers_spend_is_at_risk():
    firms = pd.DataFrame({"standing": ["live", "default", "exited"], "pd": 0.1, "spend": 20.0})
    assert at_risk(firms)["spend_at_risk"].fillna(-1).tolist() == [2, 20, -1]
