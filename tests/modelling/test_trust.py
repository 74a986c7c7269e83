"""Marked labels reach the model that reads them, and every model says what came of them."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from knockon.modelling.ensemble import fit_all
from knockon.modelling.study import Recipe, Study
from knockon.modelling.tasks import dataset_of
from knockon.modelling.trust import split_description, trust_notices
from knockon.portfolio.tables import Kind
from knockon.tabular.models.neural.ametaw.model import AMetaW
from tests.tabular.portfolios import planted

SNAPSHOT = planted(900, relations=False)
QUICK = {"learner": "mlp", "width": 16, "epochs": 15}


def dataset_with(**columns):
    kinds = {**SNAPSHOT.kinds, "labels": {**SNAPSHOT.kinds["labels"], "trusted": Kind.NUMBER}}
    labels = SNAPSHOT.labels.assign(**columns).astype({"label": float, "trusted": float})
    return dataset_of(replace(SNAPSHOT, labels=labels, kinds=kinds), Study())


def fitted(dataset, model="ametaw", **settings):
    return fit_all(dataset, [Recipe(model=model, settings=settings)])[0]


def test_only_trusted_rows_can_tell_that_most_labels_are_the_wrong_way_round():
    labels = SNAPSHOT.labels["label"]
    split = np.where(labels.index % 4 == 0, "valid", "train")
    sure, wrong = labels.index % 4 <= 1, (labels.index % 4 > 1) & (labels.index % 5 > 0)
    dataset = dataset_with(label=labels != wrong, trusted=sure, split=split)
    assert not any("trusted" in feature.name for feature in dataset.panel.features)
    valid = replace(dataset.panel, rows=dataset.examples("valid").states)
    aucs = {}
    for trusted in (True, False):
        ensemble = fitted(dataset, trusted=trusted, **QUICK)
        assert ("The meta set is" in split_description(dataset, ensemble)) == trusted
        assert len(trust_notices(dataset, ensemble)) == (not trusted)
        model = AMetaW.load(ensemble.fitted["ametaw"].files())
        aucs[trusted] = roc_auc_score(dataset.labels("valid"), model.predict(valid))
    assert aucs[True] > 0.8
    assert aucs[False] < 0.7


@pytest.mark.parametrize(
    ("model", "settings", "said"),
    [
        ("ametaw", QUICK | {"epochs": 1}, "fewer than 10"),
        ("ametaw", QUICK | {"epochs": 1, "preset": "class-weights"}, "counts all labels alike"),
        ("logistic", {}, "counts all labels alike"),
    ],
)
def test_few_marks_and_unread_marks_are_mentioned(model, settings, said):
    dataset = dataset_with(trusted=SNAPSHOT.labels.groupby("label").cumcount() < 8)
    (notice,) = trust_notices(dataset, fitted(dataset, model, **settings))
    assert said in notice


def test_a_column_of_noes_marks_nothing():
    assert dataset_with(trusted=0).examples("train").trusted is None
