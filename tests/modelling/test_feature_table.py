import pytest

from knockon.modelling.feature_table import feature_table, featured
from knockon.modelling.study import Study
from knockon.portfolio.errors import InputError
from tests.tabular.portfolios import snapshot_of

STATEMENTS = "id,date,cash\na,2022-12-31,5\nb,2022-12-31,7\nc,2022-12-31,"


@pytest.mark.parametrize("labels", [{}, {"labels": "id,label\na,1\nb,0"}])
def test_a_book_too_small_to_train_on_has_features(labels):
    rows, panel, _ = featured(snapshot_of(statements=STATEMENTS, **labels), Study())
    table = feature_table(rows, panel).set_index("id")
    assert table["statements.cash"].dropna().to_dict() == {"a": 5, "b": 7}
    assert table["label"].count() == 2 * len(labels)
    assert table["split"].isna().all()


def test_a_mistaken_horizon_is_refused():
    with pytest.raises(InputError, match="horizon must be"):
        featured(snapshot_of(statements=STATEMENTS), Study(horizon_months=0))
