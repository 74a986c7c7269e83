"""The report's points table, inputs, data quality and method, on a small book."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from knockon.evaluation.low_defaults import bounds_by_grade
from knockon.evaluation.reports.pages import amount
from knockon.evaluation.reports.report import render_report
from knockon.modelling.study import Policy, Recipe
from knockon.modelling.training import train
from tests.modelling.test_report import LEFT_OVER, Page
from tests.tabular.portfolios import snapshot_of

FIRMS = 800


@pytest.fixture(scope="module")
def firms():
    random = np.random.default_rng(0)
    debt, bureau = random.uniform(size=FIRMS).round(2), random.integers(300, 800, FIRMS) * 1.0
    risk = 5 * debt - bureau / 150 - 0.6
    bureau[:60], bureau[60:100], risk[:60] = -9999, np.nan, 0.5
    return pd.DataFrame(
        {
            "id": [f"F{index:03}" for index in range(FIRMS)],
            "debt_ratio": debt,
            "bureau": bureau,
            "label": random.random(FIRMS) < expit(risk),
        }
    )


@pytest.fixture(scope="module")
def trained(firms):
    entities = pd.concat([firms.drop(columns="label"), pd.DataFrame({"id": ["blank"]})])
    snapshot = snapshot_of(entities=entities, labels=firms[["id", "label"]])
    return train(snapshot, Recipe(model="scorecard"), policy=Policy(base_rate=0.03))


@pytest.fixture(scope="module")
def html(trained):
    return trained.report().decode().replace("−", "-")


def holds(words, value):
    """Whether a bin, as the report prints it, holds a value."""
    if np.isnan(value) or value == -9999:
        return words == ("missing" if np.isnan(value) else "code -9999")
    low, high = (re.search(rf"{bound} ([\d.]+)", words) for bound in ("over", "up to"))
    return (
        bool(low or high)
        and (not low or value > float(low[1]))
        and (not high or value <= float(high[1]))
    )


def test_the_printed_points_add_up_to_every_firms_pd(firms, trained, html):
    scores = np.full(FIRMS, float(re.search(r"Start from <b>([\d.]+)", html)[1]))
    tables = html.partition('<div class="points">')[2].partition("</div>")[0].split("<table>")[1:]
    assert len(tables) == 2
    for table in tables:
        column = re.search("<th>(.*?)</th>", table)[1].lower().replace(" ", "_")
        bins = re.findall(r'<td>(.*?)</td><td class="number">(.*?)</td>', table)
        for row, value in enumerate(firms[column]):
            (points,) = (points for words, points in bins if holds(words, value))
            scores[row] += float(points)
    assert "PD = 1 / (1 + 2(score - 500) / 20)" in Page(html).text
    pds = trained.table.set_index("id")["pd"]
    np.testing.assert_allclose(1 / (1 + 2 ** ((scores - 500) / 20)), pds[firms["id"]], rtol=0.006)
    example = trained.record.as_json()["scorecard"]["example"]
    assert example["pd"] == pytest.approx(pds[example["id"]])


def test_the_inputs_and_the_datas_quality(firms, trained, html):
    record, text = trained.record.as_json(), Page(html).text
    ways = {row["title"]: (row["direction"], row["known_sign"]) for row in record["inputs"]}
    assert (ways["Debt ratio"], ways["Bureau"]) == (("raises", "raises"), ("lowers", None))
    live = firms.loc[~firms["label"], "bureau"]
    assert [(gap["figure"], gap["firms"]) for gap in record["data_quality"]["gaps"]] == [
        ("Bureau", live.isna().sum())
    ]
    assert f"Bureau is -9999 for {(live == -9999).sum()}." in text
    assert "1 because nothing that the model reads is known of it" in text
    assert "The PD comes from scorecard (points for binned figures)." in text
    assert not re.search(LEFT_OVER, text)


def test_the_method_and_the_bounds(trained):
    record = trained.record.as_json()
    record |= {"folds": 5, "monotone": {"used": True, "auc": 0.812, "free_auc": 0.811}}
    checks = record["validation"]
    assert checks["bounds"] is None
    record["validation"] = checks | {"bounds": bounds_by_grade(checks["grades"])}
    text = Page(render_report(record, trained.table)).text
    assert "dealt into 5 folds" in text
    assert "trained on)" not in text
    assert "is monotone: less revenue" in text
    assert "AUC of 0.812 and the unconstrained one 0.811" in text
    assert "γ = 90%" in text
    assert "ρ = 0.12" in text


def test_small_amounts_keep_their_digits():
    values = (0, 0.00042, 0.4, 12.345, 25, 1234.5678, np.nan)
    assert [*map(amount, values)] == ["0", "0.000420", "0.400", "12.3", "25", "1,235", "–"]
