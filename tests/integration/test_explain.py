"""`knockon explain`, against the scores and reasons that a run stored."""

import pandas as pd
import pytest

from knockon.graphstore.portfolios import find
from knockon.portfolio.economy import generate
from knockon.portfolio.files.writing import write_tables
from knockon.portfolio.tables import Tables

NAME = "explained"
HOSTILE = "<b>Acme</b> & [red]Sons"


@pytest.fixture(scope="module")
def scores(knockon, tmp_path_factory):
    """Without lenders, whose loans would put all firms within a few hops of each other."""
    folder, economy = tmp_path_factory.mktemp(NAME), generate(700, years=7)
    relations = economy.relations.query("type == 'supplies'")
    frames = dict(economy.frames()) | {
        "entities": economy.entities.assign(name=HOSTILE),
        "relations": relations.sample(frac=0.5, random_state=0),
    }
    write_tables(Tables.of(frames, economy.kinds), folder / "book")
    knockon("run", folder / "book", "-p", NAME, "--model", "gbdt", "--out", folder)
    return pd.read_csv(folder / "scores.csv", dtype={"id": str})


@pytest.fixture(scope="module")
def riskiest(scores):
    current = scores[scores["latest"]]
    networked = current["reason_1"].str.contains("its (?:customers|suppliers).* defaulted")
    return current[networked].nlargest(1, "pd").iloc[0]


def reasons_of(row):
    return row.filter(like="reason_").dropna().tolist()


def test_an_explanation_agrees_with_the_stored_score(knockon, riskiest, tmp_path):
    firm = riskiest["id"]
    knockon("override", firm, "--grade", "A", "--reason", "Parent <support>", "-p", NAME)
    found = knockon.json("explain", firm, "-p", NAME, "--out", tmp_path)
    assert found["pd"] == pytest.approx(riskiest["pd"], rel=1e-5)
    assert found["same_as_stored"]
    assert (found["grade"], found["final_grade"]) == (riskiest["grade"], "A")
    assert [reason["text"] for reason in found["reasons"]] == reasons_of(riskiest)
    assert any(reason["confirmed"] for reason in found["reasons"])
    assert found["risk"]["network"] > 0
    page = (tmp_path / "explanation.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;Acme" in page
    assert "<support>" not in page

    party = found["counterparties"][0]
    scenario = knockon.json("explain", firm, "-p", NAME, "--without", party["id"])["what_if"]
    assert scenario["pd"] == pytest.approx(party["pd_without"])


def test_an_earlier_day_gives_that_days_score(knockon, scores):
    row = scores[scores["split"] == "valid"].nlargest(1, "pd").iloc[0]
    asked = ("--as-of", row["as_of"], "--what-if", "total_liabilities=1.5k")
    shown = knockon("explain", row["id"], "-p", NAME, *asked).stdout
    assert shown.startswith(f"{HOSTILE} ({row['id']})\nPD {row['pd']:.2%}, grade {row['grade']}")
    assert all(reason in shown for reason in reasons_of(row))
    assert "With total_liabilities at 1,500 (from" in shown
    assert "stored PD" not in shown


def test_a_warm_model_is_refused_once_a_file_of_it_is_damaged(knockon, store, riskiest):
    asking = ("explain", riskiest["id"], "-p", NAME)
    path = knockon.home / "models" / find(store, NAME).owner / "gbdt-1/gbdt/trees.txt"
    whole = path.read_bytes()
    knockon(*asking)
    path.write_bytes(whole.swapcase())
    try:
        assert "trees.txt in the model store is damaged" in knockon.run(*asking).stderr
    finally:
        path.write_bytes(whole)


def test_mistakes_are_refused(knockon, riskiest):
    def refused(*arguments):
        return knockon.refused("explain", *arguments, "-p", NAME)

    assert "no entity 'nobody'" in refused("nobody")
    assert "Did you mean total_assets" in refused(riskiest["id"], "--what-if", "total_asets=1")
    assert "writes HTML" in refused(riskiest["id"], "--out", "why.pdf")
