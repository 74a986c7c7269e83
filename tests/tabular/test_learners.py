"""What the contract leaves open for the models of a matrix."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.tree import ExtraTreeRegressor

from knockon.modelling.catalogue import model_class
from knockon.portfolio.errors import InputError
from knockon.portfolio.timeline.observations import observe
from knockon.portfolio.timeline.splits import split
from knockon.tabular.contract import Examples
from knockon.tabular.models import extra_trees, matrix
from knockon.tabular.models.gbdt import Gbdt
from tests.tabular.portfolios import encoded, planted


def book(firms=240, relations=False):
    snapshot = planted(firms, relations=relations)
    return encoded(snapshot, split(observe(snapshot)).observations)[1:]


def test_the_compiled_forest_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(1500, 4)).astype(np.float32), random.random(300) < 0.3
    grown = [
        ExtraTreeRegressor(min_samples_leaf=leaf, random_state=0).fit(rows[:300], labels)
        for leaf in (1, 5, 300)
    ]
    expected = np.sum([tree.predict(rows) for tree in grown], axis=0)
    np.testing.assert_allclose(extra_trees.Forest.of(grown).votes(rows), expected, atol=1e-6)


def test_a_forest_stops_growing_with_the_book(monkeypatch):
    monkeypatch.setattr(extra_trees, "MOST_LEAVES", 4)
    model = extra_trees.ExtraTrees({"trees": 5, "leaf": 1})
    model.fit(*book())
    assert len(model._forest.column) <= 5 * (2 * 4 - 1)


@pytest.mark.parametrize("name", ["catboost", "extra-trees", "tabm"])
def test_thinning_survivors_leaves_the_level_of_the_odds(name, monkeypatch):
    monkeypatch.setattr(matrix, "MOST_PER_CLASS", (150, 150))
    panel, _, _ = book(2000)
    labels = (np.arange(2000) % 25 == 0).astype(np.int8)
    model = model_class(name)()
    parts = (Examples(panel.rows[i], labels[i]) for i in (np.s_[:1500], np.s_[1500:]))
    model.fit(panel, *parts, lambda step: False)
    assert 0.025 < expit(model.predict(panel)[1500:]).mean() < 0.07


@pytest.mark.parametrize("rounds", [1, 21, 30])
def test_catboost_keeps_its_last_round_and_writes_no_file(rounds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, steps = model_class("catboost")({"rounds": rounds}), []
    model.fit(*book(), lambda step: steps.append(step) or True)
    assert steps[-1].done == model.load(model.save())._trees.tree_count_ == rounds
    assert not list(tmp_path.iterdir())


def test_catboost_refuses_rows_that_are_all_alike():
    panel, train, valid = book()
    alike = replace(panel, values=np.tile(panel.values[0], (len(panel.values), 1)))
    with pytest.raises(InputError, match="all alike"):
        model_class("catboost")().fit(alike, train, valid)


@pytest.mark.parametrize("network", [True, False])
def test_trees_saved_without_a_list_of_columns_score_as_before(network):
    panel, train, valid = book(relations=True)
    model = Gbdt({"network": network, "rounds": 20})
    model.fit(panel, train, valid)
    files = {name: content for name, content in model.save().items() if name != matrix.FILE}
    np.testing.assert_array_equal(Gbdt.load(files).predict(panel), model.predict(panel))
