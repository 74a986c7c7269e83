import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from evaluation.charts import calibration_bins
from evaluation.grades import grade
from evaluation.metrics import measure
from evaluation.pages import render
from evaluation.plots import chart, svg
from evaluation.report import render_report


def make_scores(count=3000):
    rng = np.random.default_rng(0)
    pds, year = expit(rng.normal(-3.6, 1.4, count)), np.arange(count) % 4
    return pd.DataFrame(
        {
            "id": [f"F{row // 4:06}" for row in range(count)],
            "name": [f"Firm {row // 4}" for row in range(count)],
            "date": pd.date_range("2020-12-31", periods=4, freq="YE")[year],
            "pd": pds,
            "grade": grade(pds),
            "label": np.where(year < 3, rng.random(count) < pds, np.nan),
            "split": pd.array(["train", "valid", "test", None], dtype="str").take(year),
            "trained_on": year == 0,
            "latest": year == 3,
        }
    )


def make_record(scores, **changes):
    parts = dict(list(scores.groupby("split")))
    steps = [{"done": done, "train_loss": 1 / done, "valid_auc": 0.8} for done in range(1, 30)]
    candidate = {"model": "gbdt", "weight": 1, "valid_auc": 0.8, "test_auc": 0.79, "seconds": 2}
    skipped = dict.fromkeys(candidate) | {"model": "hgnn-ebp", "note": "Out of time"}
    return {
        "model": "auto",
        "model_id": "auto-1",
        "portfolio": "book",
        "revision": 3,
        "created": "2025-06-01T10:00:00+00:00",
        "seed": 0,
        "device": "cpu",
        "seconds": 12.5,
        "synthetic": False,
        "horizon_months": 12,
        "selection": None,
        "split": {"method": "time", "description": "By time, a year apart."},
        "threshold": 0.12,
        "test": None,
        **{
            name: measure(part["label"], part["pd"], threshold=0.12) for name, part in parts.items()
        },
        "candidates": [candidate | {"note": None}, skipped],
        "network_gain": None,
        "clustering": {"ari": 0.1, "nmi": 0.05},
        "history": {"gbdt": steps, "hgnn-ebp": []},
    } | changes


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


def read(scores, **changes):
    return Page(render_report(make_record(scores, **changes), scores))


@pytest.fixture
def scores():
    return make_scores()


def test_the_page_shows_the_run_and_needs_nothing_else(scores):
    record = make_record(scores)
    page = Page(render_report(record, scores))
    low, high = record["test"]["auc_interval"]
    for expected in (f"{low:.3f} to {high:.3f}", "Out of time", "By time, a year apart."):
        assert expected in page.text
    assert page.tags.count("svg") == 5
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert not re.search(r"\b(nan|None|NaT|Synthetic|Too few)\b", page.text)


def test_the_riskiest_firms_are_current_ones_in_order(scores):
    scores.loc[0, ["id", "pd"]] = "F999999", 0.99
    expected = scores[scores["latest"]].nlargest(25, "pd")["id"]
    assert re.findall(r"F\d{6}", read(scores).text) == list(expected)


def test_users_text_stays_text(scores):
    name = '<script>alert("温州 $x^$")</script>'
    steps = [{"done": 1, "train_loss": 0.3, "valid_auc": None}]
    page = read(scores.assign(name=name), portfolio=name, selection=name, history={name: steps})
    assert "script" not in page.tags
    assert page.text.count(name) > 25


def test_synthetic_data_and_few_defaults_are_announced():
    text = read(make_scores(200), synthetic=True).text
    assert "Synthetic data." in text
    assert "Too few defaults to judge" in text


@pytest.mark.parametrize(
    ("difference", "interval", "verdict"),
    [
        (0.04, [0.02, 0.06], "The network added 0.040"),
        (0.01, [-0.01, 0.03], "nothing that can be told apart from chance"),
        (-0.04, [-0.06, -0.02], "worse by 0.040"),
        (0.04, None, "too few outcomes to say"),
    ],
)
def test_the_networks_gain_is_claimed_only_when_shown(scores, difference, interval, verdict):
    gain = {"own_auc": 0.8, "auc": 0.8 + difference, "p": 0.01, "on": "test"}
    page = read(scores, network_gain=gain | {"difference": difference, "interval": interval})
    assert verdict in page.text


def test_a_bare_run_on_undated_nameless_firms_is_judged_on_validation_data(scores):
    bare = scores.assign(date=pd.NaT, name=np.nan, split=scores["split"].replace("test", None))
    text = read(bare, candidates=[], history={}, clustering=None).text
    assert "No test data." in text
    assert not re.search(r"\b(nan|None|NaT|Candidate|Name|months)\b", text)


def test_a_test_split_without_defaults_and_a_book_without_survivors(scores):
    scores.loc[scores["split"] == "test", "label"] = 0
    page = read(scores.assign(latest=False), history={})
    assert "Too few defaults" in page.text
    assert "has since defaulted or exited" in page.text
    assert "svg" not in page.tags


def test_the_page_does_not_grow_with_the_rows(scores):
    assert len(render_report(make_record(scores), make_scores(200_000))) < 150_000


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
