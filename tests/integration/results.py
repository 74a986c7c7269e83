"""Publishing scores without training a model."""

from knockon.graphstore.portfolios import find
from knockon.graphstore.results.publication import publishing
from knockon.graphstore.results.scores import add_scores


def record_of(model):
    return {
        "model_id": model,
        "model": "gbdt",
        "revision": 1,
        "created": "",
        "by": "kim",
        "valid": {"auc": 1},
        "test": None,
    }


def publish_scores(store, name, record, rows, promotion=None, asked=None, revision=None):
    portfolio = find(store, name)
    rows = rows.reindex(columns=list({"date", "as_of", *rows})).reset_index(drop=True)
    with publishing(store, portfolio, asked) as publication:
        return add_scores(publication, record, rows, revision or portfolio.revision, promotion)
