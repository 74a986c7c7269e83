"""Stored analyses at the three doors: reopened, rerun, compared, kept, deleted and pruned."""

import io
import os
from unittest.mock import patch

import pandas as pd
import pytest

import knockon as library
from knockon.graphstore.jobs import records
from knockon.graphstore.portfolios import find
from knockon.graphstore.results.findings import add_analysis
from knockon.graphstore.results.publication import publishing
from tests.integration import debtor

NAME = "analysed"
ASKED = (
    "Dürr <b>& Co</b> (D) loses 100% of external assets."
    " Under the Furfine rule, with 10% recovered."
)


@pytest.fixture(scope="module")
def book(http):
    return debtor.upload(http, NAME)


@pytest.fixture
def python(knockon):
    with patch.dict(os.environ, knockon.environment, clear=True):
        yield library


def tables_kept(knockon, store, portfolio):
    return len(list((knockon.home / "models" / find(store, portfolio).owner).glob("analyses/*")))


def test_a_stress_tests_life(knockon, python, http, store, book, tmp_path):
    shock = {"shock": [{"id": "D", "share": 1}], "rule": "furfine", "recovery": 0.1}
    job = http.done(f"{book}/stress-tests", json=shock | {"name": "Q3/worst"})
    first = job["result"]["summary"]["analysis"]
    records.delete(store, job["id"])

    reopened = python.reopen("Q3/worst", NAME)
    assert reopened.summary == job["result"]["summary"]
    assert reopened.main.set_index("id").loc["B", "caused_by_name"] == "Dürr <b>& Co</b>"
    assert ASKED in knockon("analyses", "-p", NAME).stdout
    shown = knockon("analyses", "show", first, "-p", NAME, "--report", tmp_path).stdout
    assert ASKED in shown
    assert f"Stored as {first} (Q3/worst)" in shown
    assert (
        "Dürr &lt;b&gt;&amp; Co&lt;/b&gt; (D) loses 100% of external assets."
        in (tmp_path / "stress.html").read_text()
    )
    saved = http.get(f"{book}/analyses/Q3%2Fworst/tables/transfers", params={"format": "csv"})
    assert pd.read_csv(io.BytesIO(saved.content))["result_of"].str.startswith(ASKED).all()

    second = knockon.json("analyses", "rerun", first, "--rule", "supply", "-p", NAME)
    assert second["description"].startswith(
        "Dürr <b>& Co</b> (D) loses 100% of output. Under the supply"
    )
    unlike = http.json(f"{book}/stress-comparison", first=first, second=second["analysis"])
    assert "cannot be subtracted" in unlike["summary"]["cautions"][0]
    assert {row["change"] for row in unlike["items"]} == {None}
    third = python.rerun(first, NAME, recovery=0.3).summary["analysis"]
    changes = python.compare_stress(first, third, NAME).main.set_index("id")["change"]
    assert changes["B"] == pytest.approx(-0.2 * 5_000)
    assert "Harbour Bank" in knockon("analyses", "compare", first, third, "-p", NAME).stdout

    knockon("backup", tmp_path / "book.zip", "-p", NAME)
    knockon("restore", tmp_path / "book.zip", "--as", "analysed_copy")
    pd.testing.assert_frame_equal(
        python.reopen(first, "analysed_copy").tables["transfers"], reopened.tables["transfers"]
    )

    assert http.patch(f"{book}/analyses/{third}", json={"pinned": True}).json()["pinned"]
    assert http.delete(f"{book}/analyses/{third}").status_code == 409
    knockon("analyses", "mark", third, "--unpin", "-p", NAME)
    python.delete_analysis(third, NAME, reason="A slip")
    assert http.get(f"{book}/analyses/{third}").status_code == 404
    left = python.analyses(NAME, kind="stress")
    assert left["latest"].tolist() == [True, False]
    assert tables_kept(knockon, store, NAME) == 2
    count = "RETURN COUNT { (:Stress {portfolio: $p}) }, COUNT { (:Discarded {portfolio: $p}) }"
    assert tuple(store.run(count, p=NAME)[0]) == (2 * len(reopened.main), 0)
    entry = http.json(f"{book}/audit")["items"][0]
    assert (entry["action"], entry["detail"], entry["reason"]) == (
        "analysis deleted",
        third,
        "A slip",
    )


def test_old_analyses_go_as_new_ones_come(knockon, python, http, store, book):
    def add(kind="trial", summary=None):
        rows = {"Trial": pd.DataFrame({"id": ["D"]})}
        with publishing(store, find(store, NAME)) as publication:
            return add_analysis(
                publication, kind, revision=1, as_of=None, summary=summary or {}, findings=rows
            )

    def ids():
        return python.analyses(NAME, kind="trial")["id"].tolist()[::-1]

    assert (
        "90 days old and no longer among the newest 10" in knockon("retention", "-p", NAME).stdout
    )
    python.set_retention(NAME, newest=2)
    old, named, pinned, young, last = (add() for _ in range(5))
    watch_list = add("scoring")
    python.mark_analysis(named, NAME, name="Board")
    python.mark_analysis(pinned, NAME, pinned=True)
    store.run(
        "MATCH (a:Analysis {portfolio: $p}) WHERE a.id IN $ids "
        "SET a.created = '2020-01-01T00:00:00+00:00'",
        p=NAME,
        ids=[old, named, pinned, watch_list],
    )
    assert python.prune(NAME, dry_run=True) == [old]
    newest = add()
    assert ids() == [named, pinned, young, last, newest]
    assert store.run("RETURN COUNT { (:Trial {portfolio: $p}) }", p=NAME)[0][0] == len(
        [*ids(), watch_list]
    )

    http.patch(f"{book}/retention", json={"days": 0, "prunes": False})
    assert python.prune(NAME) == []
    knockon("retention", "set", "--prune", "-p", NAME)
    assert knockon.json("retention", "prune", "-p", NAME)["expired"] == [young]
    assert "watch list" in knockon.refused("analyses", "delete", watch_list, "-p", NAME)
    assert python.reopen(watch_list, NAME).main["id"].tolist() == ["D"]
