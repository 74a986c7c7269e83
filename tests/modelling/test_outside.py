"""Books without defaults get the reference model, or a copy of another portfolio's."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from knockon.modelling.explain.case import Case
from knockon.modelling.explain.findings import findings
from knockon.modelling.origin import NOT_VALIDATED
from knockon.modelling.outside.borrowing import Source, borrow
from knockon.modelling.outside.reference import StandIn, why_reference
from knockon.modelling.scoring import reproduce, score
from knockon.modelling.study import Policy, Recipe, Study
from knockon.modelling.training import train
from knockon.portfolio import unrated
from knockon.portfolio.errors import InputError
from knockon.portfolio.money import Money, Unit
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables
from tests.accounts import ITEMS, accounts


def book(entities, **tables):
    return Snapshot.from_tables(Tables.of({"entities": entities, **tables}))


def referenced(snapshot, recipe=None, study=None, **policy):
    study = study or Study()
    why = why_reference(snapshot, recipe or Recipe(), study)
    return StandIn.of(snapshot, study, Policy(**policy), why).trained()


def by_id(trained, column="pd"):
    return trained.table.drop_duplicates("id", keep="last").set_index("id")[column]


@pytest.fixture(scope="module")
def firms():
    return accounts(60)


@pytest.fixture(scope="module")
def whole(firms):
    return referenced(book(firms))


def test_a_firm_is_rated_alike_alone_in_any_company_and_in_any_unit(firms, whole):
    worst = by_id(whole).idxmax()
    assert by_id(whole, "reason_1").notna()[worst]
    others = [
        firms[firms["id"] == worst],
        firms.iloc[::-3],
        firms.assign(**{item: 1000 * firms[item] for item in ITEMS}),
    ]
    for entities in others:
        again = referenced(book(entities))
        assert by_id(again).to_dict() == pytest.approx(by_id(whole)[entities["id"]].to_dict())
        assert by_id(again, "reason_1").equals(by_id(whole, "reason_1").loc[by_id(again).index])


def test_a_base_rate_shifts_every_firm_by_the_same_odds(firms, whole):
    own = whole.saved.origin.default_rate
    moved = referenced(book(firms.iloc[:2]), base_rate=0.07)
    shift = logit(by_id(moved)) - logit(by_id(whole).iloc[:2])
    assert shift.tolist() == pytest.approx([logit(0.07) - logit(own)] * 2)
    assert "base rate of 7%" in moved.record.unvalidated


def test_statements_give_the_same_pds_and_then_their_changes_count(firms, whole):
    first = firms.drop(columns="type").assign(date="2022-12-31")
    dated = referenced(book(firms[["id", "type"]], statements=first))
    assert by_id(dated).tolist() == pytest.approx(by_id(whole).tolist())

    loss, debts = -0.5 * first["total_assets"], 1.5 * first["total_assets"]
    second = first.assign(date="2023-12-31", net_income=loss, ebit=loss, total_liabilities=debts)
    later = book(firms[["id", "type"]], statements=pd.concat([first, second]))
    table = score(dated.scorer, later).table
    then, now = (rows["pd"].to_numpy() for _, rows in table.groupby("date"))
    assert then == pytest.approx(by_id(whole).to_numpy())
    assert (now > then).all()
    assert (table["caution"] == NOT_VALIDATED).all()


def test_a_ratio_that_a_later_load_has_lost_is_told(firms, whole):
    notices = score(whole.scorer, book(firms.rename(columns={"ebit": "betriebsergebnis"}))).notices
    assert "ebit/total_assets" in notices[0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"type": "person"}, unrated.PERSON),
        ({"type": "lender"}, unrated.FINANCIAL),
        ({"industry": "Regional Banks"}, unrated.FINANCIAL),
        ({"gics_sector": "Life Insurance"}, unrated.FINANCIAL),
        ({"sic": 6021}, unrated.FINANCIAL),
        ({"tier1_capital": 5}, unrated.FINANCIAL),
        (
            {"name": "Acme Bank AG", "current_assets": np.nan, "current_liabilities": np.nan},
            unrated.FINANCIAL,
        ),
        ({"total_assets": np.nan}, unrated.FEW_ITEMS),
        ({"total_liabilities": -40.0}, unrated.IMPOSSIBLE_ITEMS),
        ({"type": "enterprise;lender", "industry": "Non-financial corporations"}, None),
        ({"name": "Bank Street Bakery", "sic": 2051}, None),
    ],
)
def test_who_is_unrated(firms, whole, changes, cause):
    table = score(whole.scorer, book(firms.iloc[:1].assign(**changes))).table
    assert table["unrated"].fillna("").tolist() == [cause or ""]
    assert table["pd"].notna().tolist() == [cause is None]


def test_it_reproduces_and_answers_what_ifs(firms, whole):
    assert reproduce(whole.scorer, whole.record, book(firms))["reproduced"]
    case = Case(whole.scorer, book(firms), by_id(whole).idxmax(), pd.NaT)
    found = findings(case, {"total_liabilities": "-50%"}, [])
    assert found["what_if"]["pd"] < found["pd"] == pytest.approx(by_id(whole).max())
    assert found["reasons"][0]["confirmed"]


def test_only_observed_survival_gives_bounds(firms, whole):
    healthy = referenced(book(firms, labels=firms[["id"]].assign(label=0)))
    assert "None of the book's 60 known outcomes" in healthy.record.why_untrained
    assert by_id(healthy).equals(by_id(whole))
    bounded, plain = healthy.report().decode(), whole.report().decode()
    assert f"{1 - 0.1 ** (1 / 60):.2%}" in bounded
    assert "Tasche" not in plain
    assert NOT_VALIDATED in plain


def test_it_says_why_there_are_no_defaults(firms):
    def why(entities=firms, study=None, **tables):
        return why_reference(book(entities, **tables), Recipe(), study or Study())

    labels = firms[["id"]].assign(label=np.arange(60) < 3)
    assert why(labels=labels) is None
    assert "defaults of 2 firms" in why(labels=labels.iloc[1:])
    early = Study(observed_until="2023-06-30")
    assert "of 3 firms cannot be learned" in why(
        study=early, labels=labels.assign(date="2022-12-31")
    )
    assert "`defualt`" in why(events=pd.DataFrame({"id": ["f00"], "type": ["defualt"]}))
    assert "`class`" in why(firms.assign(**{"class": labels["label"]}))
    with pytest.raises(InputError, match="--label defaulted"):
        why(firms.assign(defaulted=labels["label"]))


def test_what_it_cannot_do_is_refused(firms):
    with pytest.raises(InputError, match="leave out --model gbdt"):
        referenced(book(firms), Recipe(model="gbdt"))
    with pytest.raises(InputError, match="leave out --horizon"):
        referenced(book(firms), study=Study(horizon_months=24))
    with pytest.raises(InputError, match="give total_assets, and two of"):
        referenced(book(firms.drop(columns="total_assets")))


EUR = Money(Unit("EUR", 1e3))


@pytest.fixture(scope="module")
def lender():
    """A book in which small firms fail, so that its model reads amounts."""
    firms = accounts(400, seed=1)
    size = firms["total_assets"] * np.random.default_rng(2).lognormal(0, 1, 400)
    labels = firms[["id"]].assign(label=size < size.quantile(0.2))
    snapshot = replace(book(firms, labels=labels), portfolio="bank", money=EUR)
    trained = train(snapshot, Recipe(model="logistic"), policy=Policy(base_rate=0.03))
    return firms, trained, Source(trained.record, trained.folder(), EUR.unit)


def test_a_copy_gives_its_sources_pds_and_says_whose_they_are(lender):
    firms, original, source = lender
    giant = firms.iloc[:1].assign(id="giant", **{item: 3 * firms[item].max() for item in ITEMS})
    target = replace(book(pd.concat([firms.iloc[:50], giant])), money=EUR)
    copy = borrow(target, source)
    assert by_id(copy).iloc[:50].tolist() == pytest.approx(by_id(original).iloc[:50].tolist())
    assert by_id(copy, "unrated")["giant"] == unrated.UNLIKE_FIGURES
    assert not copy.table["trained_on"].any()
    assert "logistic of bank" in copy.record.unvalidated
    assert NOT_VALIDATED in copy.report().decode()
    assert reproduce(copy.scorer, copy.record, target)["reproduced"]

    shift = logit(by_id(borrow(target, source, Policy(base_rate=0.1)))) - logit(by_id(copy))
    assert shift.dropna().to_numpy() == pytest.approx(logit(0.1) - logit(0.03))
    with pytest.raises(InputError, match="are in USD thousands"):
        score(copy.scorer, replace(target, money=Money(Unit("USD", 1e3))))


def test_a_book_that_the_model_would_misread_is_refused(lender):
    firms, _, source = lender
    assert "do not both state" in source.check(book(firms))[1][0]
    for message, target in {
        "are in EUR millions": replace(book(firms), money=Money(Unit("EUR", 1e6))),
        "another unit": book(firms.iloc[:1].assign(**{i: firms[i] / 1000 for i in ITEMS})),
        "`total_assets` is gone": book(firms.drop(columns="total_assets")),
        "only entities of type enterprise": book(firms.assign(type="person")),
    }.items():
        with pytest.raises(InputError, match=message):
            borrow(target, source)
