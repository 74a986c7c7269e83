import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder
from knockon.tabular.features.signs import breaks_monotony, sign_of
from knockon.tabular.models.scorecard import FILE, Card, Scorecard
from tests.tabular.portfolios import snapshot_of

FIRMS = 3000


@pytest.fixture(scope="module")
def book():
    """Risk is U-shaped in leverage, rises with cash against its sign, and falls with `x` once
    `x_twin` is known, though it rises with it on its own.
    """
    random = np.random.default_rng(0)
    debt, cash, bureau, x = random.uniform(size=(4, FIRMS))
    twin, coded = x + random.normal(0, 0.15, FIRMS), random.integers(12, size=FIRMS)
    income, revenue = random.normal(0, 1, FIRMS), random.lognormal(0, 1, FIRMS)
    risk = 6 * (debt - 0.3) ** 2 + cash + 4 * twin - 2 * x - 4.5 - np.tanh(income / revenue)
    risk += np.select([coded == 0, coded == 1, coded == 2], [2, -2, 0], 1 - 2 * bureau)
    firms = pd.DataFrame(
        {
            "id": [f"F{index:04}" for index in range(FIRMS)],
            "debt_ratio": debt,
            "cash": cash,
            "x": x,
            "x_twin": twin,
            "net_income": income,
            "revenue": revenue,
            "bureau": np.select(
                [coded == 0, coded == 1, coded == 2], [-9999, -8888, np.nan], 800 * bureau
            ),
        }
    )
    labels = (random.random(FIRMS) < expit(risk)).astype(np.int8)
    snapshot, rows = snapshot_of(entities=firms), firms[["id"]].assign(moment=pd.NaT, label=labels)
    return Encoder.fit(snapshot, rows).transform(snapshot, rows), labels


def fitted(book, first=0, **settings):
    panel, labels = book
    valid = np.arange(FIRMS) % 3 == first
    model = Scorecard(settings)
    model.fit(panel, *(Examples(panel.rows[part], labels[part]) for part in (~valid, valid)))
    return model


def test_points_run_one_way_and_that_of_the_known_sign(book):
    card = {each.feature: each for each in fitted(book).card.characteristics}
    assert {"entities.debt_ratio", "entities.x_twin", "entities.bureau"} <= set(card)
    in_training = {"entities.x": 1, "entities.x_twin": 1, "entities.bureau": -1}
    for name, each in card.items():
        steps = np.diff(each.points[: len(each.edges) + 1])
        assert ((sign_of(name) or in_training[name]) * steps > 0).all(), name
        assert all(np.float32(f"{edge:.4g}") == edge for edge in each.edges)


def test_each_special_code_and_the_gap_have_a_bin_of_their_own(book):
    card = {each.feature: each for each in fitted(book).card.characteristics}
    bureau = card["entities.bureau"]
    points = dict(zip(["gap", *bureau.codes], bureau.points[-3:], strict=True))
    assert points["-8888"] + 0.8 < points["gap"] < points["-9999"] - 0.8
    assert not [name for name in card if "=" in name]


def test_monotone_leaves_out_what_an_item_can_move_the_wrong_way(book):
    def breaks(model):
        return any(breaks_monotony(each.feature) for each in model.card.characteristics)

    assert breaks(fitted(book))
    assert not breaks(fitted(book, monotone=True))


def test_the_mean_of_cards_gives_the_mean_of_their_scores(book):
    models = [fitted(book, first, characteristics=3 + first) for first in range(3)]
    mean = Scorecard.load({FILE: Card.mean([m.card for m in models]).model_dump_json().encode()})
    expected = np.mean([model.predict(book[0]) for model in models], axis=0)
    np.testing.assert_allclose(mean.predict(book[0]), expected, atol=1e-12)


def test_a_stored_card_with_unordered_points_and_no_codes_keeps_its_scores(book):
    panel = book[0]
    column = [feature.name for feature in panel.features].index("entities.bureau")
    bins = {"feature": "entities.bureau", "column": column, "edges": [200, 500]}
    stored = {"settings": {"characteristics": 15, "bins": 8}, "base": -1}
    stored["characteristics"] = [bins | {"points": [1, -1, 2, 5]}]
    values = panel.values[panel.rows, column]
    expected = np.select([values <= 200, values <= 500, values > 500], [0, -2, 1], 4)
    assert (Scorecard.load({FILE: json.dumps(stored).encode()}).predict(panel) == expected).all()
