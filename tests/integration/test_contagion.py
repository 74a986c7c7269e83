"""The contagion commands, against the real services."""

import re

import numpy as np
import pandas as pd
import pytest

from knockon.contagion.rules import EisenbergNoe
from knockon.contagion.simulation.simulate import Simulation, simulate
from knockon.graphstore.facts.loading import Mode, load
from knockon.portfolio.tables import Tables
from tests.contagion.networks import NEVA_CASES, firm, link, network_of, neva_frames
from tests.integration.results import publish_scores, record_of

CASES = {case["name"]: case for case in NEVA_CASES}
HOSTILE = "<script>alert(1)</script> $x$"
ENTITIES = [
    firm("007", 100, 90, name=HOSTILE),
    firm("parent", 300, 200),
    firm("supplier", 100, 95),
    firm("bank", 1000, 900, type="lender"),
    firm("owner", type="person"),
]
RELATIONS = [
    link("bank", "lends_to", "007", 20),
    link("bank", "lends_to", "parent", 15),
    link("bank", "lends_to", "supplier", 10, start="2024-01-01"),
    link("supplier", "supplies", "007", 100, receivable=30),
    link("parent", "owns", "007", share=0.8),
    link("parent", "guarantees", "007", 4, beneficiary="bank"),
    link("007", "guarantees", "parent", 3, beneficiary="bank"),
    link("owner", "guarantees", "supplier", 2, beneficiary="bank"),
]
PDS = pd.Series({"007": 0.2, "parent": 0.05, "supplier": 0.1})


def loaded(store, name, entities, relations):
    frames = {"entities": pd.DataFrame(entities), "relations": pd.DataFrame(relations)}
    load(store, name, Tables.of(frames), Mode.REPLACE)
    return name


def findings(store, portfolio, analysis, label, columns):
    return store.run(
        f"MATCH (e:Entity)-[:HAS]->(f:{label})-[:OF]->"
        f"(:Analysis {{portfolio: $portfolio, id: $id}}) RETURN {columns} ORDER BY e.id",
        portfolio=portfolio,
        id=analysis,
    )


@pytest.fixture(scope="module")
def reference(store, tmp_path_factory):
    """All the reference cases side by side in one portfolio, and their shock."""
    frames = [neva_frames(case, f"{name}-") for name, case in CASES.items()]
    entities, relations, shock = map(pd.concat, zip(*frames, strict=True))
    path = tmp_path_factory.mktemp("shock") / "shock.csv"
    shock.to_csv(path, index=False)
    return loaded(store, "contagion_reference", entities, relations), path


@pytest.fixture(scope="module")
def book(store):
    """A small book whose PDs were 1% in 2023, and have been `PDS` since mid 2024."""
    name = loaded(store, "contagion_book", ENTITIES, RELATIONS)
    rows = [
        pd.DataFrame({"id": PDS.index, "pd": pds, "date": day, "as_of": day})
        for day, pds in (("2023-06-30", 0.01), ("2024-06-30", PDS.to_numpy()))
    ]
    publish_scores(store, name, record_of("gbdt-1"), pd.concat(rows))
    return name


@pytest.mark.parametrize(
    ("options", "key", "cases"),
    [
        ("eisenberg-noe", "eisenberg_noe", list(CASES)),
        ("debtrank", "linear_debtrank", list(CASES)),
        ("furfine --recovery 0.4", "furfine", ["cycle_3", "disconnected_12"]),
        ("rogers-veraart --alpha 0.7 --beta 0.5", "rogers_veraart", ["insolvent_before_shock_30"]),
    ],
)
def test_stress_matches_neva(knockon, store, reference, tmp_path, options, key, cases):
    (name, shock), out = reference, tmp_path / "result.csv"
    arguments = [
        "-p",
        name,
        "--shock",
        shock,
        "--out",
        out,
        "--rule",
        *options.split(),
    ]
    summary = knockon.json("stress", *arguments)
    result = pd.read_csv(out)
    for case in cases:
        rows, expected = result[result["id"].str.startswith(case)], CASES[case]["expected"][key]
        np.testing.assert_allclose(rows["equity"], expected["equity"], atol=1e-8, rtol=0)
        assert np.flatnonzero(rows["defaulted"]).tolist() == expected["defaulted"]
    stored = findings(store, name, summary["analysis"], "Stress", "e.id, f.equity, f.defaulted")
    expected = result[["id", "equity", "defaulted"]].to_numpy().tolist()
    assert [list(row) for row in stored] == expected


def test_stress_names_what_is_missing_and_draws_the_cascade(knockon, book, tmp_path):
    (tmp_path / "shock.csv").write_text("id;share\n007;0,6\n")
    report = tmp_path / "report.html"
    done = knockon("stress", "-p", book, "--shock", tmp_path / "shock.csv", "--report", report)
    assert "1 more fail" in done.stdout
    assert "no balance sheet (1: owner)" in done.stderr
    assert report.read_text().count("<svg") == 2


def test_paths_use_no_later_pd_or_relation(knockon, store, book, tmp_path):
    report = tmp_path / "paths.html"
    then = knockon.json("paths", "bank", "-p", book, "--as-of", "2023-12-31", "--report", report)
    assert {path["source_pd"] for path in then["paths"]} == {0.01}
    assert ["supplier", "bank"] not in [path["firms"] for path in then["paths"]]
    assert "&lt;script&gt;" in report.read_text()
    assert "<script" not in report.read_text()
    now = knockon.json("paths", "007", "--to", "bank", "-k", 1, "-p", book)
    [(receiver, score)] = findings(store, book, now["analysis"], "Hop", "e.id, f.score")
    assert (receiver, score) == ("bank", pytest.approx(0.2 * 20 / 100))


def test_groups(knockon, store, book, tmp_path):
    summary = knockon.json("groups", "-p", book, "--out", tmp_path)
    assert pd.read_csv(tmp_path / "circles.csv")["firms"].tolist() == ["007 > parent"]
    columns = "e.id, f.clients, f.exposure, f.breach"
    [exposure] = findings(store, book, summary["analysis"], "GroupExposure", columns)
    assert tuple(exposure) == ("bank", 3, 45, True)


def test_systemic(knockon, store, book):
    summary = knockon.json("systemic", "-p", book)
    first = summary["tables"]["entities"][0]
    assert (first["id"], first["failures"], first["pd"]) == ("007", 1, 0.2)
    assert first["direct_loss"] == pytest.approx(0.45 * 50)
    stored = dict(findings(store, book, summary["analysis"], "Systemic", "e.id, f.loss"))
    assert stored["007"] == first["loss"]


def test_simulation_in_shards_equals_one_in_this_process(knockon, store, book, tmp_path):
    PDS.rename_axis("id").rename("pd").to_csv(tmp_path / "pds.csv")
    arguments = ["-p", book, "--pd", tmp_path / "pds.csv", "--own-pds", "--seed", 7, "--shards", 3]
    summary = knockon.json("simulate", *arguments, "--report", tmp_path / "losses.html")
    alone = simulate(network_of(ENTITIES, RELATIONS), PDS, EisenbergNoe(), Simulation(seed=7))
    assert summary["overall"] == alone.summary["overall"]
    [(var,)] = findings(store, book, summary["analysis"], "LenderLoss", "f.var")
    assert var == alone.main["var"][0]
    assert "with contagion" in (tmp_path / "losses.html").read_text()
    assert not any((knockon.home / "models/jobs").glob("upload-*"))


def test_stored_pds_are_not_counted_twice(knockon, book):
    summary = knockon.json("simulate", "-p", book)
    [supplier] = (row for row in summary["tables"]["entities"] if row["id"] == "supplier")
    assert (summary["pds"], summary["total_pds"]) == ("gbdt-1", True)
    assert supplier["own_pd"] < supplier["pd"] < supplier["adjusted_pd"]


def test_stored_pds_are_recognised_in_a_file(knockon, book, tmp_path):
    PDS.rename_axis("id").rename("pd").to_csv(tmp_path / "pds.csv")
    given, stored = (
        knockon.json("simulate", "-p", book, *more) for more in (["--pd", tmp_path / "pds.csv"], [])
    )
    assert (given["total_pds"], given["book"]) == (True, stored["book"])


def test_an_analysis_says_that_its_pds_are_older_than_the_data(knockon, store):
    name = loaded(store, "contagion_later", ENTITIES, RELATIONS)
    scores = pd.DataFrame({"id": PDS.index, "pd": PDS.to_numpy(), "as_of": "2024-06-30"})
    publish_scores(store, name, record_of("gbdt-1"), scores.assign(date="2024-06-30"))
    labels = pd.DataFrame({"id": ["parent"], "label": [1]})
    frames = {"entities": pd.DataFrame(ENTITIES), "relations": pd.DataFrame(RELATIONS)}
    load(store, name, Tables.of(frames | {"labels": labels}), Mode.REPLACE)
    done = knockon("simulate", "-p", name)
    assert "The PDs are of revision 1" in done.stderr
    assert "revision 2, as of 2024-01-01" in done.stdout
    assert re.search(r"default +1 +15 +6.75", done.stdout)


def test_mistakes_are_refused(knockon, book, tmp_path):
    shock = tmp_path / "shock.csv"
    shock.write_text("id,loss\n7,5\n")
    assert "names '7'" in knockon.refused("stress", "-p", book, "--shock", shock)
    assert "--recovery" in knockon.refused("stress", "--shock", shock, "--recovery", 0.4)
    assert "--pd FILE" in knockon.refused("simulate", "-p", book, "--as-of", "2020-01-01")
