"""A book without defaults, from its first run to a model of its own, and a copy of that model."""

import os
from unittest.mock import patch

import pandas as pd
import pytest

import knockon as library
from knockon.modelling.origin import NOT_VALIDATED
from tests.accounts import accounts

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def _services(knockon):
    with patch.dict(os.environ, knockon.environment, clear=True):
        yield


def test_suppliers_are_ranked_and_every_door_says_that_the_level_is_not_validated(
    knockon, http, tmp_path, name
):
    firms = accounts(30).assign(type="supplier")
    buyer = pd.DataFrame({"id": ["us"], "type": "enterprise"})
    supplies = {"source": firms["id"], "target": "us", "type": "supplies", "amount": range(1, 31)}
    pd.concat([firms, buyer]).to_csv(tmp_path / "entities.csv", index=False)
    pd.DataFrame(supplies).to_csv(tmp_path / "relations.csv", index=False)
    said = knockon("run", tmp_path, "-p", name, "--out", tmp_path / "out").stdout
    assert all(words in said for words in ("no labels", NOT_VALIDATED, "by spend at risk"))

    scores = pd.read_csv(tmp_path / "out/scores.csv", index_col="id").dropna(subset="pd")
    assert scores["pd"].is_monotonic_decreasing
    costs = (scores["pd"].sort_index() * [*range(1, 31)]).sort_values(ascending=False)
    assert scores["spend_at_risk"].to_dict() == pytest.approx(costs.to_dict())
    listed = http.json(f"/portfolios/{name}/suppliers")
    assert [row["id"] for row in listed["items"]] == list(costs.index)
    assert [row["spend_at_risk"] for row in listed["items"]] == pytest.approx(list(costs))
    assert http.json(f"/portfolios/{name}/suppliers", customer="f00")["total"] == 0

    applicant = firms.iloc[0].to_dict() | {"id": "new"}
    answers = [
        listed,
        http.json(f"/portfolios/{name}"),
        http.json(f"/portfolios/{name}/firms/f00"),
        library.score_applicant(applicant, name),
        library.paths("us", name).summary,
    ]
    assert all(NOT_VALIDATED in answer["unvalidated"] for answer in answers)
    assert answers[3]["pd"] == pytest.approx(scores.at["f00", "pd"])
    with pytest.warns(UserWarning, match=NOT_VALIDATED):
        library.cypher("MATCH (e:Entity {portfolio: $name}) RETURN e.pd", name=name)


def test_a_trained_model_outlasts_the_reference_and_its_copy_outlasts_it(knockon, name):
    firms, copy = accounts(200), f"{name}_copy"
    failed = (firms["total_liabilities"] > 0.8 * firms["total_assets"]) & (firms.index % 3 > 0)
    labelled = firms.assign(label=failed.astype(int))
    own = library.run(labelled, name, model="logistic")
    library.run(firms, name, replace=True)
    models = knockon.json("models", "-p", name)
    assert [(each["active"], each["validated_here"]) for each in models] == [
        (True, True),
        (False, False),
    ]

    library.run(firms.iloc[:40], copy, model_from=name)
    knockon("portfolios", "delete", name, typed=f"{name}\n")
    with pytest.warns(UserWarning, match=f"{own.model_id} of {name}"):
        scores = library.score(copy)
    assert scores["pd"].tolist() == pytest.approx(own.scores["pd"].iloc[:40].tolist())
    assert (
        knockon.json("audit", "-p", copy)[0]["reason"] == f"Copied from {own.model_id} of {name}."
    )
