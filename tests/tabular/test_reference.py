"""The model that ships fitted, and the meta-learners that start from shipped weights."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from knockon.modelling.catalogue import model_class
from knockon.portfolio.timeline.observations import observe
from knockon.tabular.contract import Examples
from knockon.tabular.features import Encoder
from knockon.tabular.features.signs import Sign, breaks_monotony, sign_of
from knockon.tabular.models.neural.maml import pretraining as maml
from knockon.tabular.models.neural.protonet import pretraining as protonet
from knockon.tabular.models.reference import Reference, reference_encoder, shipped, too_few_items
from knockon.tabular.models.reference.pretraining import Book, fit_prior
from knockon.tabular.models.reference.prior import Source
from knockon.tabular.models.reference.terms import TERMS, ratios_of
from tests.tabular.portfolios import snapshot_of

NO_EXAMPLES = Examples(np.empty(0, np.int64), np.empty(0, np.int8))


def firms(count=400, seed=0):
    """Flat accounts. Debts and losses go with the hidden `distress`, in the frame's index."""
    random = np.random.default_rng(seed)
    distress = random.normal(size=count)

    def around(mean, slope, noise):
        return mean + slope * distress + random.normal(0, noise, count)

    debts, profit = np.exp(around(-0.7, 0.3, 0.2)), around(0.03, -0.07, 0.05)
    shares = {
        "total_assets": 1,
        "total_liabilities": debts,
        "current_liabilities": 0.6 * debts,
        "current_assets": random.uniform(0.3, 0.7, count),
        "inventory": random.uniform(0, 0.15, count),
        "cash": random.uniform(0, 0.15, count),
        "revenue": random.lognormal(0, 0.5, count),
        "net_income": profit,
        "ebit": profit + 0.02,
        "ebitda": profit + 0.06,
        "retained_earnings": around(0.1, -0.1, 0.2),
    }
    items = pd.DataFrame(shares).mul(random.lognormal(8, 1, count), axis=0)
    return items.set_index(distress)


def with_ids(items):
    return items.reset_index(drop=True).assign(id=[f"F{row:05}" for row in range(len(items))])


def panel_of(items, before=None, encoder=None):
    """Of a flat file or, with the year `before`, of each firm's newest statement."""
    if before is None:
        snapshot = snapshot_of(entities=with_ids(items))
    else:
        years = {"2022-12-31": before, "2023-12-31": items}
        frames = [with_ids(each).assign(date=pd.Timestamp(day)) for day, each in years.items()]
        snapshot = snapshot_of(statements=pd.concat(frames, ignore_index=True))
    rows = observe(snapshot, types=["enterprise"]).drop_duplicates("id", keep="last")
    encoder = encoder or reference_encoder()
    if encoder is Encoder:
        encoder = Encoder.fit(snapshot, rows)
    return encoder.transform(snapshot, rows)


def scores(items, before=None):
    return Reference().predict(panel_of(items, before))


def with_gaps(items, seed=0):
    return items.mask(np.random.default_rng(seed).random(items.shape) < 0.25)


def few_defaults(items, count):
    """The panel, and labels by which the `count` most distressed of the first 200 firms fail."""
    panel, distress = panel_of(items, encoder=Encoder), items.index[:200]
    return panel, Examples(panel.rows[:200], np.int8(distress >= np.sort(distress)[-count]))


def test_it_ranks_firms_without_a_fit():
    items = firms()
    assert roc_auc_score(items.index > 1.3, scores(items)) > 0.9


def test_a_pd_depends_on_no_other_firm_no_unit_and_no_table():
    items = with_gaps(firms(50)).fillna({"total_assets": 1000.0})
    together = scores(items)
    assert scores(items[7:8]) == together[7]
    np.testing.assert_allclose(scores(items * 1e6), together, atol=1e-5)
    np.testing.assert_array_equal(scores(items, before=items * np.nan), together)


def test_every_term_has_a_sign_that_no_item_can_turn():
    for term, curve in Reference().prior.curves.items():
        assert sign_of(term) != Sign.UNKNOWN
        assert not breaks_monotony(term)
        assert (sign_of(term) * np.diff(curve.log_odds) >= 0).all()


@pytest.mark.parametrize(
    ("item", "factor"),
    [("revenue", 0.5), ("total_liabilities", 1.5), ("current_liabilities", 2), ("cash", 0.1)],
)
def test_worse_accounts_never_lower_a_pd_whatever_the_gaps(item, factor):
    items, before = with_gaps(firms()), with_gaps(firms() * 0.9, seed=1)
    rise = scores(items.assign(**{item: items[item] * factor}), before) - scores(items, before)
    assert rise.min() >= 0
    assert rise.max() > 0.05


def test_contributions_add_up_and_a_gap_adds_nothing():
    model, panel = Reference(), panel_of(with_gaps(firms()), firms(seed=1))
    values = panel.values[panel.rows]
    parts = model.contributions(values, [feature.name for feature in panel.features])
    np.testing.assert_allclose(model.prior.intercept + parts.sum(axis=1), model.predict(panel))
    assert not parts[np.isnan(values)].any()


def test_a_special_code_is_a_gap():
    items = firms(3)
    coded, blank = (items.assign(net_income=each, cash=each) for each in (-9999.0, np.nan))
    np.testing.assert_array_equal(scores(coded), scores(blank))


def test_a_firm_needs_two_of_leverage_profit_and_liquidity():
    items = pd.DataFrame(
        [
            {"total_assets": 10, "equity": 4, "ebit": 1},
            {"total_assets": 10, "net_income": 1, "current_assets": 3, "current_liabilities": 2},
            {"total_assets": 10, "total_liabilities": 6, "revenue": 20},
            {"total_assets": 0, "total_liabilities": 6, "net_income": 1},
        ]
    )
    assert too_few_items(panel_of(items)).tolist() == [False, False, True, True]


@pytest.mark.parametrize("defaults", [1, 3])
def test_a_few_odd_defaults_do_not_overturn_the_prior(defaults):
    items = firms()
    panel = panel_of(items, encoder=Encoder)
    labels = np.int8(np.arange(200) < defaults)
    model = Reference()
    model.fit(panel, Examples(panel.rows[:200], labels), NO_EXAMPLES)
    assert np.corrcoef(model.predict(panel), scores(items))[0, 1] > 0.8
    assert expit(model.predict(panel))[:200].mean() == pytest.approx(labels.mean(), rel=0.3)


def test_many_defaults_bring_in_the_books_own_columns():
    items = firms(1200).assign(late_payments=np.random.default_rng(5).normal(size=1200))
    panel, failed = panel_of(items, encoder=Encoder), np.int8(items["late_payments"] > 1.3)
    model = Reference()
    model.fit(panel, Examples(panel.rows[:800], failed[:800]), NO_EXAMPLES)
    assert roc_auc_score(failed[800:], model.predict(panel)[800:]) > 0.95


@pytest.mark.parametrize("name", ["reference", "maml", "protonet"])
def test_three_defaults_are_enough_and_a_saved_model_needs_no_shipped_weights(name, tmp_path):
    items = firms()
    panel, train = few_defaults(items, 3)
    model = model_class(name)()
    model.fit(panel, train, train)
    found = model.predict(panel)
    assert roc_auc_score(items.index[200:] > 1.3, found[200:]) > 0.9
    with shipped.replaced_by(tmp_path):
        np.testing.assert_array_equal(type(model).load(model.save()).predict(panel), found)
        with pytest.raises(FileNotFoundError):
            model_class(name)().fit(panel, train, train)


@pytest.mark.parametrize("name", ["maml", "protonet"])
def test_a_meta_learner_trains_afresh_under_other_settings(name):
    panel, train = few_defaults(firms(), 5)
    model = model_class(name)({"epochs": 1})
    model.fit(panel, train, train)
    assert "prior.json" not in model.save()


@cache
def pretrained():
    """A book in which only the failures lack their EBIT, and the prior that it gives."""
    items = firms(3000)
    risk = expit(2 * items.index - 4).to_numpy()
    labels = np.int8(np.random.default_rng(1).random(3000) < risk)
    panel = panel_of(items.assign(ebit=items["ebit"].mask((labels == 1) & (risk > 0.3))))
    source = Source(name="made up", description="", credit="", rows=3000, defaults=labels.sum())
    book = Book(source, ratios_of(panel, panel.rows, [term.feature for term in TERMS]), labels)
    return book, fit_prior([book])


@pytest.mark.parametrize("hidden", ["ebit/", "net_income/", "total_liabilities/", "current_"])
def test_pretraining_makes_a_gap_neither_good_nor_bad_news(hidden):
    book, prior = pretrained()
    ratios = book.ratios[:, : len(prior.terms)]
    fewer = np.where([hidden in term for term in prior.terms], np.nan, ratios)
    weights = np.where(book.labels, 0.02 / book.labels.mean(), 0.98 / (1 - book.labels.mean()))
    assert np.average(expit(prior.log_odds(fewer)), weights=weights) == pytest.approx(0.02, rel=0.2)
    assert roc_auc_score(book.labels, prior.log_odds(fewer)) > 0.8


@pytest.mark.parametrize(("name", "method"), [("maml", maml), ("protonet", protonet)])
def test_meta_training_gives_weights_that_a_new_book_can_start_from(name, method, tmp_path):
    book, prior = pretrained()
    (tmp_path / "prior.json").write_text(prior.model_dump_json())
    (tmp_path / f"{name}.safetensors").write_bytes(method.pretrain([book], prior, epochs=1))
    items = firms(seed=2)
    panel, train = few_defaults(items, 3)
    model = model_class(name)()
    with shipped.replaced_by(tmp_path):
        model.fit(panel, train, train)
    assert roc_auc_score(items.index > 1.3, model.predict(panel)) > 0.9
