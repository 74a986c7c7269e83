"""What a saved model makes of later data: periods, codes, spellings, lost columns and strangers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knockon.modelling.explain.reasons import REASON_COLUMNS
from knockon.modelling.study import Recipe
from knockon.modelling.training import train
from knockon.portfolio import unrated
from knockon.portfolio.errors import InputError
from tests.tabular.portfolios import snapshot_of

COUNT = 900
RNG = np.random.default_rng(0)
FIRMS = pd.DataFrame(
    {
        "id": [f"F{n:03}" for n in range(COUNT)],
        "industry": RNG.choice(["retail", "steel"], COUNT),
        "net_margin": RNG.normal(0.05, 0.1, COUNT),
        "bureau": np.select(
            [np.arange(COUNT) % 9 == n for n in (0, 1)],
            [-9999, -8888],
            RNG.integers(300, 850, COUNT),
        ),
        "audited": RNG.choice(["True", "False"], COUNT),
        "listed": RNG.integers(0, 2, COUNT),
        "branch": RNG.choice(["01", "20"], COUNT),
    }
)
RISK = (
    -12 * FIRMS["net_margin"]
    + 1.5 * (FIRMS["audited"] == "False")
    + (FIRMS["branch"] == "01")
    - FIRMS["listed"]
    + FIRMS["bureau"].map({-9999: 4, -8888: -20}).fillna(0)
)
LABELS = FIRMS[["id"]].assign(label=RNG.logistic(size=COUNT) + RISK > 1.5)


def trained(snapshot, as_of_0_1=False):
    new = train(replace(snapshot, revision=1), Recipe(model="gbdt", settings={"rounds": 150}))
    if as_of_0_1:
        new = replace(new, saved=new.saved.model_copy(update={"domain": None}))
    return new.scorer


def rated(scorer, snapshot, moment=None):
    rows = snapshot.entities[["id", "industry"]].assign(moment=pd.Timestamp(moment))
    panel = scorer.panel(snapshot, rows)
    log_odds, table = scorer.rate(panel)
    return table.join(scorer.reasons.of(panel, log_odds, rows["industry"])).set_axis(rows["id"])


@pytest.fixture(scope="module", params=[False, True], ids=["new", "of 0.1.0"])
def scorer(request):
    book = snapshot_of(entities=FIRMS, labels=LABELS)
    return trained(book, request.param)


def test_each_special_code_has_its_own_pd_and_reason(scorer):
    table = rated(scorer, snapshot_of(entities=FIRMS)).set_axis(FIRMS["bureau"])
    assert table.loc[-8888, "pd"].mean() < table.loc[table.index > 0, "pd"].mean() / 2
    assert table.loc[-9999, "pd"].mean() > 0.7
    assert table.loc[-9999, "reason_1"].str.startswith("Bureau is -9999; default rate").mean() > 0.8
    reasons = table[REASON_COLUMNS].stack().dropna()
    assert not reasons.str.contains("-9,999|-8,888|No figure for bureau").any()


def test_a_code_that_training_never_saw_is_no_amount(scorer):
    coded, blank = (snapshot_of(entities=FIRMS.assign(bureau=v)) for v in (-7777, np.nan))
    pd.testing.assert_frame_equal(rated(scorer, coded), rated(scorer, blank))


@pytest.mark.parametrize(
    "resaved",
    [
        {"audited": FIRMS["audited"].str.upper(), "industry": " " + FIRMS["industry"].str.title()},
        {"audited": (FIRMS["audited"] == "True").astype(float)},
        {"audited": FIRMS["audited"].map({"True": "yes", "False": "N"})},
        {"listed": FIRMS["listed"].map({1: "Yes", 0: "No"})},
        {"branch": FIRMS["branch"].astype(int)},
    ],
)
def test_another_spelling_gives_the_same_scores(scorer, resaved):
    snapshot = snapshot_of(entities=FIRMS.assign(**resaved))
    assert scorer.check_columns(snapshot) == []
    expected = rated(scorer, snapshot_of(entities=FIRMS))
    pd.testing.assert_frame_equal(rated(scorer, snapshot), expected)


def test_a_model_of_0_1_0_tells_spellings_apart_only_in_the_data_it_first_scored(scorer):
    shouted = snapshot_of(entities=FIRMS.assign(audited=FIRMS["audited"].str.upper()))
    same = rated(scorer, replace(shouted, revision=1))["pd"].equals(rated(scorer, shouted)["pd"])
    assert same == (scorer.saved.domain is not None)


RENAMED = FIRMS.rename(columns={"net_margin": "net_profit_margin"})


@pytest.mark.parametrize(
    ("firms", "message"),
    [
        (RENAMED, "`net_margin` is gone.*--map net_margin=net_profit_margin"),
        (FIRMS.rename(columns={"net_margin": "x1"}), "--map net_margin=x1"),
        (FIRMS.rename(columns={"audited": "x1"}), "--map audited=x1"),
        (pd.concat([FIRMS[:700], RENAMED[700:]]), "blank in 200 of.*=net_profit_margin"),
        (FIRMS.assign(net_margin=FIRMS["net_margin"][:9]), "--exclude net_margin"),
        (FIRMS.assign(net_margin="high"), "`net_margin` now holds words, not numbers"),
        (FIRMS.assign(audited=FIRMS["audited"] + "!"), "`audited` has other values"),
    ],
)
def test_lost_columns_are_refused(scorer, firms, message):
    with pytest.raises(InputError, match=message):
        scorer.check_columns(snapshot_of(entities=firms))


def test_slight_losses_are_warned_of_and_gains_are_not(scorer):
    (warning,) = scorer.check_columns(snapshot_of(entities=FIRMS.drop(columns="industry")))
    assert warning.startswith("`industry` is gone")
    strangers = pd.DataFrame({"id": [f"S{n}" for n in range(9 * COUNT)]})
    grown = pd.concat([FIRMS.assign(gross_margin=FIRMS["net_margin"]), strangers])
    assert scorer.check_columns(snapshot_of(entities=grown)) == []


def test_a_firm_without_evidence_is_unrated(scorer):
    new = pd.DataFrame({"id": ["bare", "flagged"], "industry": "steel", "audited": [None, "False"]})
    table = rated(scorer, snapshot_of(entities=pd.concat([FIRMS, new])))
    withheld = table.dropna(subset="unrated")
    assert withheld["unrated"].to_dict() == {
        "bare": unrated.NO_EVIDENCE,
        "flagged": unrated.FEW_FIGURES,
    }
    assert (withheld["grade"] == unrated.UNRATED).all()
    assert withheld.drop(columns=["grade", "unrated"]).isna().all(axis=None)
    assert table["pd"].count() == COUNT


def test_figures_far_outside_training_are_unrated():
    scorer = trained(snapshot_of(entities=FIRMS, labels=LABELS))
    odd = FIRMS[2:4].assign(net_margin=50, bureau=[700, 70_000])
    causes = rated(scorer, snapshot_of(entities=odd))["unrated"]
    assert causes.fillna("").tolist() == ["", unrated.UNLIKE_FIGURES]


@pytest.mark.parametrize("as_of_0_1", [False, True])
def test_the_customers_of_the_labelled_firms_are_unrated(tmp_path, as_of_0_1):
    firms = np.repeat(FIRMS["id"], np.where(LABELS["label"], 2, 2 + np.arange(COUNT) % 3))
    customers = [f"C{n}" for n in range(len(firms))]
    relations = pd.DataFrame({"source": firms, "target": customers, "type": "supplies"})
    book = snapshot_of(relations=relations, labels=LABELS)
    scorer = trained(book, as_of_0_1)
    causes = rated(scorer, book)["unrated"].dropna()
    assert causes.to_dict() == dict.fromkeys(customers, unrated.UNLIKE_RELATIONS)
    with pytest.raises(InputError, match="`supplies` relations are gone"):
        scorer.check_columns(snapshot_of(labels=LABELS))


def test_a_quarter_scores_as_its_year_and_must_keep_its_columns():
    def filed(year):
        rng = np.random.default_rng(year)
        figures = {"total_assets": 100.0, "revenue": rng.integers(10, 200, COUNT)}
        return FIRMS[["id"]].assign(date=pd.Timestamp(year, 12, 31), **figures)

    years = pd.concat(map(filed, range(2012, 2019)), ignore_index=True)
    labels = years[["id", "date"]].assign(label=RNG.random(len(years)) < 4 / years["revenue"])
    scorer = trained(snapshot_of(statements=years, labels=labels))
    quarter = filed(2018).assign(date=pd.Timestamp("2019-03-31"), months=3)
    quarter["revenue"] /= 4

    later = snapshot_of(statements=pd.concat([years, quarter]))
    assert scorer.check_columns(later) == []
    expected = rated(scorer, snapshot_of(statements=years), "2019-03-31")
    pd.testing.assert_frame_equal(rated(scorer, later, "2019-06-29"), expected)

    renamed = quarter[:200].rename(columns={"revenue": "sales_flow"})
    with pytest.raises(InputError, match="`revenue` is blank in 200 of the 900 current rows"):
        scorer.check_columns(snapshot_of(statements=pd.concat([years, renamed])))
