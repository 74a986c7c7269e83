"""What a hub hears, and that it still counts everyone."""

import json

import numpy as np
import pandas as pd
import pytest

from knockon.tabular.features import Encoder
from knockon.tabular.features.encoder import FILE
from tests.tabular.portfolios import snapshot_of

BOOK = snapshot_of(
    entities="id,type,size\nbank,lender,9\nmill,enterprise,5\n"
    + "\n".join(f"{name},enterprise,1" for name in "abc"),
    relations="""source,target,type,amount,start
    bank,a,lends_to,1,
    bank,b,lends_to,2,
    bank,c,lends_to,3,2021-06-01
    a,mill,supplies,10,
    b,mill,supplies,30,
    c,mill,supplies,20,2021-06-01""",
)


@pytest.fixture
def encoder(monkeypatch):
    monkeypatch.setattr("knockon.tabular.features.links.MOST_HEARD", 2)
    rows = pd.DataFrame({"id": ["a", "mill"], "moment": pd.Timestamp("2022-01-01"), "label": 0})
    return Encoder.fit(BOOK, rows)


def seen_by(encoder, entity, day):
    panel = encoder.transform(BOOK, pd.DataFrame({"id": [entity], "moment": pd.Timestamp(day)}))
    sources = panel.edges.source[panel.edges.target == panel.rows[0]]
    names = [feature.name for feature in panel.features]
    counted = panel.values[panel.rows[0], names.index("network.counterparties")]
    return "".join(np.sort(BOOK.entities["id"].to_numpy()[panel.entity[sources]])), counted


def test_a_scored_hub_hears_its_largest_and_any_other_none_from_the_day_it_is_one(encoder):
    assert seen_by(encoder, "mill", "2021-05-31") == seen_by(encoder, "bank", "2021-05-31")
    assert seen_by(encoder, "bank", "2021-05-31") == ("ab", 2)
    assert seen_by(encoder, "mill", "2021-06-01") == ("bc", 3)
    assert seen_by(encoder, "bank", "2021-06-01") == ("", 3)


def test_a_model_that_was_saved_without_a_limit_hears_everyone(encoder):
    saved = json.loads(encoder.save()[FILE])
    saved["relations"] = {"types": saved["relations"]["types"]}
    older = Encoder.load({FILE: json.dumps(saved).encode()})
    assert (
        seen_by(older, "bank", "2021-06-01") == seen_by(older, "mill", "2021-06-01") == ("abc", 3)
    )
    assert seen_by(Encoder.load(encoder.save()), "bank", "2021-06-01") == ("", 3)
