import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from knockon.estimators import AMetaWClassifier, MamlClassifier, ProtoNetClassifier
from knockon.portfolio.errors import InputError

QUICK = {"epochs": 5}


def book(rows=500, seed=0):
    """Firms fail by their leverage, their sector, and a gap in their accounts."""
    random = np.random.default_rng(seed)
    firms = pd.DataFrame(
        {
            "Leverage": random.normal(size=rows),
            "type": pd.Categorical(random.choice(["retail", "steel", None], rows)),
            "audited": pd.array(random.choice([1, 2, None], rows), dtype="Int64"),
            "founded": pd.Timestamp("2000")
            + pd.to_timedelta(random.integers(9000, size=rows), "D"),
            "id": random.permutation(rows),
        },
        index=[f"firm {seed}-{row}" for row in range(rows)],
    )
    risk = 2 * firms["Leverage"] + 2 * (firms["type"] == "steel") + 2 * firms["audited"].isna()
    return firms, np.where(risk + random.logistic(size=rows) > 3.5, "yes", "no")


FIRMS, FAILED = book()
NEW_FIRMS, NEW_FAILED = book(2000, seed=1)


@pytest.fixture(scope="module", params=[ProtoNetClassifier, AMetaWClassifier, MamlClassifier])
def fitted(request):
    return request.param(QUICK).fit(FIRMS, FAILED)


def test_it_reads_categories_and_gaps_and_gives_calibrated_probabilities(fitted):
    chances, failed = fitted.predict_proba(NEW_FIRMS), NEW_FAILED == "yes"
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert roc_auc_score(failed, chances[:, 1]) > roc_auc_score(failed, NEW_FIRMS["Leverage"])
    assert chances[:, 1].mean() == pytest.approx(failed.mean(), abs=0.07)
    assert (fitted.predict(NEW_FIRMS) == fitted.classes_[chances.argmax(axis=1)]).all()
    assert not [each for each in fitted.encoder_.features if each.name == "entities.id"]


def test_a_clone_is_unfitted_and_learns_the_same(fitted):
    with pytest.raises(NotFittedError):
        clone(fitted).predict(FIRMS)
    again = clone(fitted).fit(FIRMS, FAILED)
    np.testing.assert_array_equal(again.predict_proba(FIRMS), fitted.predict_proba(FIRMS))


def test_it_works_on_arrays_in_a_pipeline_under_cross_validation(fitted):
    pipeline = make_pipeline(SimpleImputer(), clone(fitted))
    numbers = FIRMS[["Leverage", "audited"]].astype(float)
    assert cross_val_score(pipeline, numbers, FAILED, cv=2, scoring="roc_auc").mean() > 0.75


def test_one_row_with_an_unseen_category_is_scored_and_other_columns_are_refused(fitted):
    assert np.isfinite(fitted.decision_function(FIRMS[:1].assign(type="mining", Leverage=None)))
    with pytest.raises(ValueError, match="Leverage"):
        fitted.predict(FIRMS.drop(columns="Leverage"))


@pytest.mark.parametrize("labels", [np.arange(500) % 3, np.arange(500) < 4, np.zeros(500), [0, 1]])
def test_unusable_labels_are_refused(labels):
    with pytest.raises(InputError, match="rows"):
        ProtoNetClassifier().fit(FIRMS, labels)


@pytest.mark.parametrize("kind", [ProtoNetClassifier, MamlClassifier])
def test_adapting_gives_a_new_classifier(kind):
    old = kind(QUICK).fit(FIRMS, FAILED)
    before = old.decision_function(NEW_FIRMS)
    cases = NEW_FIRMS.iloc[np.argsort(np.abs(before + 1))[:10]]
    new = old.adapt(cases, ["yes"] * 10)
    assert new.decision_function(cases).mean() > old.decision_function(cases).mean()
    np.testing.assert_array_equal(old.decision_function(NEW_FIRMS), before)


def test_precedents_are_rows_of_the_training_table():
    found = ProtoNetClassifier(QUICK).fit(FIRMS, FAILED).precedents(NEW_FIRMS[:4], count=2)
    assert found["row"].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert found["label"].tolist() == pd.Series(FAILED, FIRMS.index)[found["id"]].tolist()


def test_ametaw_has_weights_and_shap_values_that_add_up():
    model = AMetaWClassifier(QUICK).fit(FIRMS, FAILED, trusted=np.arange(500) < 150)
    assert np.isnan(model.weights_).sum() == 100
    values = model.shap_values(NEW_FIRMS[:9])
    assert values.index.equals(NEW_FIRMS.index[:9])
    np.testing.assert_allclose(
        values.sum(axis=1), model.decision_function(NEW_FIRMS[:9]), atol=1e-4
    )
