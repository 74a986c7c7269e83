"""The promise of `monotone`, from a changed statement to every firm's score."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from knockon.modelling.catalogue import model_class
from knockon.portfolio.timeline.observations import observe
from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder
from knockon.tabular.features.signs import ITEMS, MAY_BE_NEGATIVE
from tests.tabular.portfolios import snapshot_of

FIRMS = 300
LATEST = pd.Timestamp("2020-12-31")
QUICK = {
    "gbdt": {"rounds": 40},
    "catboost": {"rounds": 40},
    "extra-trees": {"trees": 10},
    "logistic": {"l2": 1},
}
DERIVED = ("equity", "working_capital", "quick_assets", "gross_profit")
REPORTED = [item for item in ITEMS if item not in DERIVED]

pytestmark = pytest.mark.parametrize("name", QUICK)


def latest_rows(snapshot):
    rows = observe(snapshot, types=["enterprise"])
    return rows[rows["date"] == LATEST]


@cache
def book():
    """A firm fails with low cash, and against the signs, with its own or its supplier's revenue."""
    random = np.random.default_rng(0)
    ids = np.array([f"F{index:03}" for index in range(FIRMS)])
    statements = pd.DataFrame(
        {"id": np.tile(ids, 2), "date": np.repeat([pd.Timestamp("2019-12-31"), LATEST], FIRMS)}
    )
    for item in REPORTED:
        draw = random.normal if item in MAY_BE_NEGATIVE else random.lognormal
        amounts = 1000 * draw(size=2 * FIRMS)
        statements[item] = np.where(random.random(2 * FIRMS) < 0.03, np.nan, amounts)
    statements["inventory"] = statements["current_assets"] * random.random(2 * FIRMS)
    relations = pd.DataFrame({"source": ids, "target": np.roll(ids, -1), "type": "supplies"})
    snapshot = snapshot_of(statements=statements, relations=relations)
    revenue, cash = (statements[item][FIRMS:].rank().fillna(0) for item in ("revenue", "cash"))
    risk = (revenue + np.roll(revenue, 1) - 2 * cash).to_numpy()
    labels = (risk > np.quantile(risk, 0.7)).astype(np.int8)
    rows = latest_rows(snapshot).assign(label=labels)
    encoder = Encoder.fit(snapshot, rows)
    return snapshot, encoder, encoder.transform(snapshot, rows), labels


@cache
def worsened():
    """For each signed item, the panel after it has moved the bad way in half of the firms."""
    snapshot, encoder, _, _ = book()
    random, rows, panels = np.random.default_rng(1), latest_rows(snapshot), {}
    for item in filter(ITEMS.get, REPORTED):
        statements = snapshot.statements.copy()
        moved = (statements["date"] == LATEST) & (random.random(2 * FIRMS) < 0.5)
        amounts, sign = statements[item], int(ITEMS[item])
        if item in MAY_BE_NEGATIVE:
            worse = amounts + sign * random.exponential(1000, 2 * FIRMS)
        else:
            worse = amounts * random.uniform(1.01, 3, 2 * FIRMS) ** sign
        statements[item] = amounts.mask(moved, worse)
        panels[item] = encoder.transform(replace(snapshot, statements=statements), rows)
    return panels


def fitted(name, monotone):
    _, _, panel, labels = book()
    model = model_class(name)(QUICK[name] | {"monotone": monotone})
    model.fit(panel, *(Examples(panel.rows[i], labels[i]) for i in (np.s_[:220], np.s_[220:])))
    return type(model).load(model.save())


def test_a_worse_statement_lowers_nobodys_score(name):
    _, _, panel, labels = book()
    model = fitted(name, monotone=True)
    before = model.predict(panel)
    changes = {item: model.predict(later) - before for item, later in worsened().items()}
    assert [item for item, change in changes.items() if change.min() < -1e-9] == []
    assert changes["cash"].max() > 0.05
    assert roc_auc_score(labels[220:], before[220:]) > 0.7


def test_without_the_setting_this_book_breaks_the_signs(name):
    model = fitted(name, monotone=False)
    assert (model.predict(worsened()["revenue"]) - model.predict(book()[2])).min() < -0.05
