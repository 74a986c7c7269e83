"""What a release stored opens whole in every later one.

`formats/N.zip` is a backup that format N wrote, of generated data. Never make one of them again.
"""

from pathlib import Path

import pytest

from knockon.graphstore import schema

FORMATS = Path(__file__).parent / "formats"


def test_the_present_format_has_its_backup():
    assert (FORMATS / f"{schema.FORMAT}.zip").exists()


@pytest.fixture
def restored(knockon, name, request):
    knockon("restore", FORMATS / "1.zip", "-p", request.param, "--as", name)
    return lambda *arguments: knockon.json(*arguments, "-p", name)


@pytest.mark.parametrize("restored", ["firms"], indirect=True)
def test_firms_of_format_1(restored):
    def value(query):
        return next(iter(restored("cypher", query)[0].values()))

    firm = "MATCH (e:Entity {portfolio: $portfolio, id: '%s'})"
    assert value(firm % "F000001" + " RETURN e.name") == "Renamed"
    restored("retention", "set", "--days", 0, "--newest", 1)
    assert restored("retention", "prune") == {"expired": []}
    assert all(analysis["pinned"] for analysis in restored("analyses"))
    (stress,) = restored("analyses", "list", "--kind", "stress")
    assert len(restored("analyses", "show", stress["id"])["tables"]["entities"]) == 247
    assert value("RETURN COUNT { (:Stress {portfolio: $portfolio}) }") == 247
    assert [entry["grade"] for entry in restored("audit", "F000005")] == ["H"]
    models = [model["id"] for model in restored("models")]
    assert models == ["gbdt-1", "hgnn-ebp-2", "tgcn-3"]
    for model in models:
        assert restored("models", "verify", model)["reproduced"]

    before = value(firm % "F000005" + " RETURN e.pd")
    assert restored("score")["firms"] == 200
    after = value(firm % "F000005" + " RETURN [e.pd, e.final_grade]")
    assert after == [pytest.approx(before), "H"]


@pytest.mark.parametrize("restored", ["payments"], indirect=True)
def test_transactions_of_format_1(restored):
    assert restored("models", "verify", "maml")["reproduced"]
    assert restored("score")["scores"] == 600


@pytest.mark.parametrize("restored", ["firms"], indirect=True)
def test_format_1_gains_standing(restored):
    query = """MATCH (e:Entity {portfolio: $portfolio})
        RETURN e.standing = 'default' AS marked, e.final_grade = 'default' AS graded,
               EXISTS { (e)-[:HAD]->({type: 'default'}) } AS failed"""
    rows = restored("cypher", query)
    assert any(row["failed"] for row in rows)
    assert all(row["marked"] == row["failed"] == bool(row["graded"]) for row in rows)


def test_format_2(knockon, name):
    knockon("restore", FORMATS / "2.zip", "--as", name)
    assert knockon.json("models", "verify", "gbdt-1", "-p", name)["reproduced"]
    query = """MATCH (e:Entity {portfolio: $portfolio, id: 'F000005'})
        RETURN e.standing AS standing, e.input_standing AS own, e.final_grade AS grade"""
    expected = [{"standing": "cured", "own": "good", "grade": "H"}]
    assert knockon.json("cypher", "-p", name, query) == expected
    assert knockon.json("score", "-p", name)["firms"] == 200
    assert knockon.json("cypher", "-p", name, query) == expected


def test_an_override_from_another_scale_is_named(knockon, name, tmp_path):
    knockon("restore", FORMATS / "2.zip", "--as", name)
    (tmp_path / "scale.csv").write_text("grade,pd\nlow,0.01\nhigh,1")
    knockon("train", "-p", name, "--model", "logistic", "--scale", tmp_path / "scale.csv")
    assert "overrides of F000005" in knockon("models", "promote", "logistic", "-p", name).stdout
