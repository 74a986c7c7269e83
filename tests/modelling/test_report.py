import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from knockon.evaluation.reports.charts import calibration_bins
from knockon.evaluation.reports.pages import render
from knockon.evaluation.reports.plots import chart, svg
from knockon.evaluation.reports.report import render_report
from knockon.evaluation.reports.verdict import beats_chance, verdict
from knockon.evaluation.validation import outcome
from tests.modelling.runs import economy, judged, released
from tests.tabular.portfolios import changed, planted

LEFT_OVER = r"\b(nan|None|NaT|NA)\b"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def run():
    return judged(released(economy()))


def test_the_page_shows_every_check_and_needs_nothing_else(run):
    record, page = run[0], Page(render_report(*run))
    low, high = record["test"]["auc_interval"]
    sections = ("Gini", "Altman Z", "Jeffreys", "Migration", "By region", "By size", "Drift")
    for expected in (f"{low:.3f} to {high:.3f}", "time budget", record["fingerprint"], *sections):
        assert expected in page.text
    assert page.tags.count("svg") == 6
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert not re.search(LEFT_OVER, page.text)
    json.dumps(record, allow_nan=False)

    scores = run[1]
    riskiest = scores[scores["latest"]].nlargest(25, "pd", keep="all")
    expected = riskiest.sort_values(["pd", "id"], ascending=[False, True])["id"][:25]
    assert [word for word in page.text.split() if word in set(scores["id"])] == list(expected)


def test_users_text_stays_text(run):
    record, scores, _ = run
    name = '<script>alert("温州 $x^$")</script>'
    steps = [{"done": 1, "train_loss": 0.3, "valid_auc": None}]
    texts = {"portfolio": name, "selection": name, "by": name, "leaks": [{"message": name}]}
    record = record | texts | {"history": {name: steps}, "synthetic": True}
    page = Page(render_report(record, scores.assign(name=name, reason_1=name)))
    assert "script" not in page.tags
    assert page.text.count(name) > 50
    assert "Synthetic data." in page.text


@pytest.mark.parametrize(
    ("difference", "interval", "words"),
    [
        (0.04, [0.02, 0.06], "The network added 0.040"),
        (0.01, [-0.01, 0.03], "nothing that can be told apart from chance"),
        (-0.04, [-0.06, -0.02], "worse by 0.040"),
    ],
)
def test_the_networks_gain_is_claimed_only_when_shown(run, difference, interval, words):
    gain = {"own_auc": 0.8, "auc": 0.8 + difference, "p": 0.01, "on": "test"}
    gain |= {"difference": difference, "interval": interval}
    assert words in Page(render_report(run[0] | {"network_gain": gain, "history": {}}, run[1])).text


@pytest.mark.parametrize(
    ("test", "p", "headline"),
    [
        ({"defaults": 29}, 0.5, "Too few defaults"),
        ({"defaults": 990}, 0.5, "Too few survivors"),
        ({"auc_interval": [0.49, 0.9]}, 0.5, "Do not use"),
        ({}, 0.01, "ranks firms well, but its PDs are too low"),
        ({"auc": 0.91}, 0.5, "very well, and its mean PD agrees"),
        ({"auc": 0.65}, 0.99, "weakly, and its PDs err on the high side"),
    ],
)
def test_the_verdict(run, test, p, headline):
    sound = {"n": 1000, "defaults": 50, "auc": 0.85, "auc_interval": [0.6, 0.95]}
    validation = run[0]["validation"] | {"level": {"p": p}}
    assert headline in verdict(run[0] | {"test": sound | test, "validation": validation}).headline


@pytest.mark.parametrize(
    ("valid", "test", "beats"),
    [
        (0.95, 0.24, False),
        (0.55, 0.7, False),
        (0.9, 0.8, True),
        (0.99, None, True),
        (0.7, None, False),
    ],
)
def test_a_few_defaults_must_rank_beyond_luck(run, valid, test, beats):
    def part(auc):
        return {"n": 60, "defaults": 2, "auc": auc, "auc_interval": auc and [auc - 0.01, 1]}

    record = run[0] | {"valid": part(valid), "test": part(test)}
    assert beats_chance(record) == beats
    assert verdict(record).headline.startswith("Too few" if beats else "Do not use")


def test_the_pds_that_are_tested_are_those_that_are_graded():
    scale = {"AAA": 0.0003, "A": 0.002, "B": 0.01, "C": 0.05, "D": 1.0}
    record, scores, _ = judged(released(economy(), base_rate=0.004, scale=scale))
    test, checks = scores[scores["split"] == "test"], record["validation"]
    assert checks["level"]["pd"] == pytest.approx(test["pd"].mean())
    assert checks["before_base_rate"]["pd"] > 2 * checks["level"]["pd"]
    assert record["test"]["brier"] == pytest.approx(((test["pd"] - test["label"]) ** 2).mean())
    for lowest, row in zip([0, *scale.values()], checks["grades"], strict=False):
        assert not row["rows"] or lowest < row["pd"] <= row["highest"]
    assert "too low for this sample" in verdict(record | {"base_rate": 0.004}).headline


def test_no_default_is_no_sign_that_a_pd_is_too_low(run):
    spotless = outcome(pd.DataFrame({"label": [0, 0], "pd": 0.0002}))
    grades = [{"grade": "AAA", "highest": 1, "firms": 2} | spotless]
    record = run[0] | {"validation": run[0]["validation"] | {"grades": grades, "segments": {}}}
    assert not [concern for concern in verdict(record).concerns if "AAA" in concern]
    assert "▲ 0" not in Page(render_report(record, run[1])).text.partition("AAA")[2][:60]


def test_the_book_is_shown_by_standing_and_adds_up():
    snapshot = planted(relations=False)
    snapshot = changed(snapshot, entities=snapshot.entities.assign(exposure=100.0, lgd=0.5))
    record, scores, _ = judged(released(snapshot))
    failed = int(snapshot.labels["label"].sum())
    text = Page(render_report(record, scores)).text.replace(" ", "")
    assert f"Indefault{failed}{100 * failed:,}{50 * failed:,}All24024,000" in text
    assert "revision3,asof2025-03-31" in text


def test_unrated_rows_are_counted_and_not_judged():
    release = released(economy())
    table, unrated = release.table.copy(), np.arange(len(release.table)) % 7 == 0
    table.loc[unrated, table.filter(regex="^pd").columns] = np.nan
    table.loc[unrated, "grade"] = "unrated"
    record, scores, _ = judged(replace(release, table=table))
    test = (table["split"] == "test").to_numpy()
    assert record["test"]["n"] == (test & ~unrated).sum()
    assert record["validation"]["unrated"]["rows"] == (test & unrated).sum()
    json.dumps(record, allow_nan=False)
    text = Page(render_report(record, scores)).text
    assert f"no PD to {(test & unrated).sum()} further test rows" in text
    assert not re.search(LEFT_OVER, text)


def test_undated_nameless_firms_without_test_defaults_are_judged_on_validation_rows():
    snapshot = planted()
    labels = snapshot.labels.assign(split=np.resize(["train", "valid", "test"], 240))
    labels.loc[labels["split"] == "test", "label"] = 0
    record, scores, _ = judged(released(changed(snapshot, labels=labels)))
    text = Page(render_report(record, scores)).text
    assert "No test data." in text
    assert "Upper bounds on the PDs" in text
    assert not re.search(rf"{LEFT_OVER}|\b(Name|months|Migration|Expected loss)\b", text)
    assert "No firm is both" in Page(render_report(record, scores.assign(latest=False))).text


def test_the_page_does_not_grow_with_the_rows(run):
    record, scores, embeddings = run
    many = pd.concat([scores] * 20, ignore_index=True)
    assert len(render_report(record, many, np.tile(embeddings, (20, 1)))) < 250_000


def test_calibration_bins_keep_tied_pds_together():
    bins = calibration_bins(pd.Series([0] * 90 + [1] * 10), pd.Series([0.01] * 80 + [0.4] * 20))
    assert bins[["pd", "rate"]].to_numpy().ravel() == pytest.approx([0.01, 0, 0.4, 0.5])


def test_other_pages_share_the_frame_and_the_charts():
    figure, axes = chart("Loss", "Firm")
    axes.barh(["$a_$ <b>"], [1])
    source = '{% extends "base.html" %}{% block content %}{{ plot }}{{ x | percent }}{% endblock %}'
    text = Page(render(source, plot=svg(figure), x=0.1234)).text
    assert "$a_$ <b>" in text
    assert "12.3%" in text
