"""What training tells a user of today's loans, of the book, and of a model that only guesses."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from knockon.portfolio.files.writing import write_tables
from knockon.portfolio.unrated import NO_EVIDENCE
from tests.integration.browser import Tab, chromium
from tests.integration.test_web import visit
from tests.modelling.test_hindsight import ALIVE, IDS, LUCKY, RISKY, with_loans
from tests.tabular.portfolios import changed

TAPE = "tape"
FIRM = IDS[ALIVE & LUCKY][0]


@pytest.fixture(scope="module")
def book():
    """Loans of 10 to firms that are alive today. Assets shrink before a default."""
    book = with_loans(ALIVE & LUCKY, amount=10.0)
    assets = book.statements["total_assets"] * np.where(book.labels["label"] == 1, 0.3, 1)
    return changed(book, statements=book.statements.assign(total_assets=assets))


@pytest.fixture(scope="module")
def run(knockon, book, tmp_path_factory):
    folder = tmp_path_factory.mktemp(TAPE)
    write_tables(book, folder / "book")
    shown = knockon("run", folder / "book", "-p", TAPE, "--model", "logistic", "--out", folder)
    return shown.stdout, folder


def test_todays_loans_are_left_out_and_still_count_as_exposure(knockon, run):
    shown, folder = run
    record = json.loads((folder / "metrics.json").read_text())
    assert record["excluded"] == [fact["name"] for fact in record["hindsight"]] == ["lends_to"]
    for text in (shown, (folder / "report.html").read_text()):
        assert "--accept-leak lends_to" in text
    assert re.search(r"\nIn default +[1-9]", shown)
    assert "as of 2019-03-31, revision 1" in shown
    assert "Against training, the PDs have a PSI" in shown
    assert sum(part["exposure"] for part in record["book"]) == 10 * (ALIVE & LUCKY).sum()

    assert knockon.json("models", "verify", "logistic-1", "-p", TAPE)["reproduced"]
    compared = knockon.json("evaluate", "-p", TAPE, "--models", "logistic", "--seeds", 1)
    assert compared["hindsight"] == record["hindsight"]
    assert compared["models"][0]["auc"] == pytest.approx(record["test"]["auc"])


def test_an_applicant_without_figures_is_unrated(http, run):
    found = http.done(f"/portfolios/{TAPE}/applicants", json={"entity": {"id": "new"}})["result"]
    assert (found["pd"], found["grade"], found["unrated"]) == (None, "unrated", NO_EVIDENCE)


def test_a_what_if_on_the_page_starts_from_the_pages_figures(server, http, run):
    stored = http.json(f"/portfolios/{TAPE}/firms/{FIRM}")
    with chromium() as browser:
        tab = Tab(browser.new_page())
        visit(tab, server.link, "firm", portfolio=TAPE, id=FIRM)
        tab.click("tab", "What if")
        tab.shows(f"It starts from the statement of {stored['score']['date']}")
        tab.page.get_by_label("New value").fill("-50%")
        tab.click("button", "Work out the PD")
        tab.shows(f"The PD goes from {stored['pd']:.2%}")
        assert tab.errors == []


def test_an_explanation_keeps_to_the_stored_score_and_shows_a_new_default(knockon, run, tmp_path):
    scored = knockon.json("explain", FIRM, "-p", TAPE, "--what-if", "total_assets=+10%")
    assert (scored["standing"], scored["notices"]) == ("live", [])

    restated = {"id": [FIRM], "date": "2018-12-31", "total_assets": 0.01}
    pd.DataFrame(restated).to_csv(tmp_path / "statements.csv", index=False)
    default = {"id": [FIRM], "type": "default", "date": "2019-03-01"}
    pd.DataFrame(default).to_csv(tmp_path / "events.csv", index=False)
    knockon("load", tmp_path, "-p", TAPE, "--append")
    found = knockon.json("explain", FIRM, "-p", TAPE, "--what-if", "total_assets=+10%")
    for same in ("pd", "as_of", "revision", "what_if"):
        assert found[same] == scored[same]
    assert (found["standing"], found["final_grade"]) == ("default", "default")
    assert "now at revision 2" in found["outdated"]
    shown = knockon("explain", FIRM, "-p", TAPE).stdout.splitlines()
    assert shown[1].startswith("The firm is in default (by 2019-03-01)")


def test_a_model_that_only_guesses_is_not_activated_unasked(knockon, server, name, tmp_path):
    """Among the training firms size marks a default, and among the others a survivor."""
    split = np.resize(["train", "valid", "test"], len(IDS))
    size = np.random.default_rng(5).normal(size=len(IDS)) + RISKY * np.where(
        split == "train", 1, -1
    )
    table = pd.DataFrame({"id": IDS, "size": size, "label": RISKY * 1, "split": split})
    table.to_csv(tmp_path / "firms.csv", index=False)
    asked = ("-p", name, "--model", "logistic", "--out", tmp_path)
    shown = knockon("run", tmp_path / "firms.csv", *asked).stdout
    assert "Do not use this model" in shown
    assert "the entities have no PD" in shown
    assert "riskiest" not in shown
    assert "none is better than chance" in knockon.refused("score", "-p", name)
    assert not knockon.json("score", "-p", name, "--model", "logistic-1")["active"]
    with chromium() as browser:
        tab = Tab(browser.new_page())
        visit(tab, server.link, "models", portfolio=name)
        tab.shows("No model is active, since none is better than chance")
        tab.page.get_by_label("Model --model").select_option("logistic")
        tab.click("button", "Train")
        tab.shows("logistic-2 is no better than chance, and is not the active model")
        assert tab.errors == []
    listed = knockon.json("models", "-p", name)
    assert [(row["active"], row["beats_chance"]) for row in listed] == [(False, False)] * 2
    assert knockon.json("models", "promote", "logistic-1", "-p", name)["active"]
