"""What is never given as a reason, though the model reads it so."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from knockon.modelling.explain.reasons import Reasons
from knockon.modelling.explain.reasons.evidence import Evidence, Form
from knockon.modelling.explain.reasons.norms import trend
from knockon.tabular.models.reference import Reference, reference_encoder
from knockon.tabular.panel import Edges, Feature, Group, Panel
from tests.tabular.portfolios import snapshot_of

ROWS = 1500
EVERYONE = np.ones(ROWS, dtype=bool)


def panel_with(columns, entity=None):
    values = np.column_stack(list(columns.values())).astype(np.float32)
    rows, none = np.arange(len(values)), np.empty(0, np.int32)
    return Panel(
        entity=rows if entity is None else entity,
        entity_type=np.zeros(len(rows), np.int8),
        moment=np.full(len(rows), np.datetime64("NaT")),
        previous=np.full(len(rows), -1),
        values=values,
        features=tuple(Feature(name, Group.INTERNAL) for name in columns),
        edges=Edges(none, none, none, none, none),
        relations=(),
        rows=rows,
    )


def told(reasons, panel, log_odds):
    given = reasons.of(panel, log_odds, [None] * len(log_odds))
    return given.fillna("").agg(" | ".join, axis=1)


def test_good_news_is_never_a_reason():
    random = np.random.default_rng(0)
    debt, sales = random.normal(0, 0.1, ROWS), random.normal(0.2, 0.15, ROWS)
    cover = random.uniform(0, 3, ROWS)
    panel = panel_with(
        {"growth.long_term_debt": debt, "growth.revenue": sales, "ratio.cash/total_assets": cover}
    )
    log_odds = -10 * debt - 10 * sales + cover
    reasons = Reasons.fit(panel, log_odds, EVERYONE, log_odds > 1)
    said = told(reasons, panel, log_odds)
    assert not said.str.contains("debt|Cash|Revenue rose").any()
    assert said[sales < -0.02].str.startswith("Revenue fell").all()
    changes = pd.Series(reasons.changes(panel, np.arange(300), np.arange(300, 600)))
    assert not changes.str.contains("debt|Cash|Revenue rose").any()
    assert changes.str.contains("Revenue fell").any()


@pytest.fixture(scope="module")
def marked():
    """The model makes as much of each mark that says nothing as of its twin that does."""
    random = np.random.default_rng(1)
    names = ("mining", "retail", "unpaid", "against", "tuesday", "cash", "value", "x1", "x2")
    has = {name: random.random(ROWS) < 0.1 for name in names}
    bad = sum(has[name] for name in ("mining", "unpaid", "against", "cash", "x1"))
    labels = random.random(ROWS) < 0.03 + 0.35 * bad
    panel = panel_with(
        {
            **{f"entities.industry={name}": has[name] for name in names[:2]},
            **{f"entities.news~{name}": has[name] for name in names[2:5]},
            "entities.cash": np.where(has["cash"], np.nan, 1),
            "entities.market_value": np.where(has["value"], np.nan, 1),
            **{f"entities.{name}": has[name] * 5.0 for name in names[-2:]},
        }
    )
    log_odds = sum(has.values()) - 4.0
    return panel, log_odds, has, labels, Reasons.fit(panel, log_odds, EVERYONE, labels)


def test_a_category_a_word_or_a_gap_needs_evidence_and_gives_it(marked):
    panel, log_odds, has, labels, reasons = marked
    said = told(Reasons.load(reasons.save()), panel, log_odds)
    assert not said.str.contains("retail|“against”|tuesday|market value|X2|not ").any()
    sentences = {
        "mining": "Industry is mining",
        "unpaid": "Its news mentions “unpaid”",
        "cash": "No figure for cash",
    }
    for name, sentence in sentences.items():
        among, rest = labels[has[name]].mean(), labels[~has[name]].mean()
        whole = f"{sentence}; default rate {among:.0%} in training, against {rest:.0%} for the rest"
        assert said[has[name]].str.contains(whole, regex=False).mean() > 0.95
    assert said[has["x1"]].str.contains("X1: 5; peers 0").mean() > 0.95


def test_reasons_saved_without_evidence_load_and_tell_figures_alone(marked):
    panel, log_odds, _, _, reasons = marked
    ((name, content),) = reasons.save().items()
    older = {key: value for key, value in json.loads(content).items() if key != "evidence"}
    said = told(Reasons.load({name: json.dumps(older).encode()}), panel, log_odds)
    assert said.str.contains("X1").any()
    assert not said.str.contains("Industry|mentions|No figure").any()


def test_only_the_marked_rows_labels_are_read(marked):
    panel, log_odds, _, labels, _ = marked
    train = np.arange(ROWS) < 1000
    files = [
        Reasons.fit(panel, log_odds, train, np.where(train, labels, rest)).save() for rest in (0, 1)
    ]
    assert files[0] == files[1]


@pytest.mark.parametrize("repeats", [1, 4])
def test_random_categories_seldom_pass_however_many_are_tried_or_rows_repeated(repeats):
    random, firms = np.random.default_rng(2), np.repeat(np.arange(600), repeats)
    drawn = random.integers(24, size=600)[firms]
    panel = panel_with({f"entities.industry={n}": drawn == n for n in range(24)}, firms)
    passed = [
        Evidence.fit(panel, panel.rows, failed[firms], [Form.CATEGORY] * 24, "default").marks
        for failed in random.random((40, 600)) < 0.15
    ]
    assert sum(map(bool, passed)) <= 4


def test_a_plain_amount_is_told_only_where_it_says_more_than_size():
    names = ("total_debt", "long_term_debt", "cost_of_goods_sold", "inventory")
    amounts = np.random.default_rng(4).uniform(1, 9, (4, ROWS))
    columns = {f"statements.{name}": each for name, each in zip(names, amounts, strict=True)}
    panel = panel_with(columns | {"ratio.long_term_debt/total_assets": np.ones(ROWS)})
    log_odds = amounts.sum(axis=0)
    said = told(Reasons.fit(panel, log_odds, EVERYONE, amounts[3] > 7), panel, log_odds)
    assert said[amounts[0] > 7].str.startswith("Total debt").all()
    assert not said.str.contains("Long-term|Cost|Inventory").any()


def test_a_rare_count_has_a_trend_and_a_u_shape_has_none():
    values, noise = np.linspace(-1, 1, ROWS), np.random.default_rng(5).normal(0, 0.1, ROWS)
    rare = (values > 0.96) * 1.0
    assert trend(rare, rare + noise) == pytest.approx(1)
    assert abs(trend(values, values**2)) < 0.1


def test_a_column_that_the_model_does_not_read_gets_no_credit():
    late = np.random.default_rng(3).uniform(size=ROWS)
    panel = panel_with({"entities.twin": late, "entities.late": late})
    reasons = Reasons.fit(panel, 3 * late, EVERYONE, reads=[1])
    assert reasons.importance == {"entities.twin": 0, "entities.late": 1}
    assert reasons.directions(panel, panel.rows)["entities.late"] > 0.95


def test_the_reference_model_explains_a_firm_alone_as_in_a_book():
    items = {"total_assets": 100.0, "total_liabilities": [130, 20], "net_income": [-30, 15]}
    snapshot = snapshot_of(entities=pd.DataFrame({"id": ["weak", "sound"], **items}))
    encoder, model = reference_encoder(), Reference()
    panel = encoder.transform(snapshot, snapshot.entities[["id"]].assign(moment=pd.NaT))
    names = [feature.name for feature in panel.features]
    reasons = Reasons.exact(names, model.typical, partial(model.contributions, names=names))
    log_odds = model.predict(panel)
    said = told(reasons, panel, log_odds).set_axis(snapshot.entities["id"])
    assert "Liabilities are 130% of assets; typically" in said["weak"]
    assert "Net income is -30% of assets; typically" in said["weak"]
    assert not said["sound"].strip(" |")
    for row in range(2):
        alone = replace(panel, rows=panel.rows[[row]])
        assert told(reasons, alone, log_odds[[row]] + 3)[0] == said.iloc[row]
    assert sum(reasons.importance.values()) == pytest.approx(1)
    weak, sound = (said.index.get_loc(name) for name in ("weak", "sound"))
    assert "(was 20%)" in reasons.changes(panel, [sound], [weak])[0]
