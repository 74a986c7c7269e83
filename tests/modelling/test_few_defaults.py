"""The first few defaults of a book do not make its PDs look surer than they are."""

import numpy as np
import pandas as pd
import pytest

from knockon.evaluation.leaks import feature_leaks
from knockon.evaluation.metrics import measure
from knockon.evaluation.reports.verdict import beats_chance
from knockon.modelling.domain import Domain
from knockon.modelling.origin import NOT_VALIDATED, few_defaults_notice
from knockon.modelling.scoring import score
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of
from knockon.modelling.training import refit, train
from knockon.portfolio import unrated
from tests.accounts import accounts
from tests.modelling.test_outside import book, by_id

BANK, THIN = "f000", "f001"


def with_defaults():
    """Beside a bank and a firm with one item, the three most indebted firms fail."""
    firms = accounts(120).assign(industry="Retail")
    firms.loc[0, "industry"] = "Banking"
    firms.loc[1, firms.columns.difference(["id", "type", "total_assets"])] = np.nan
    worst = (firms["total_liabilities"] / firms["total_assets"])[2:].nlargest(3).index
    failed = firms.index.isin(worst)
    return book(firms, labels=firms[["id"]].assign(label=failed))


@pytest.fixture(scope="module")
def trained():
    return train(with_defaults())


def test_every_output_says_that_the_level_rests_on_few_defaults(trained):
    again = refit(with_defaults(), trained.record, trained.folder())
    for record in (trained.record, again.record):
        assert "only 3 defaults in 120 rows" in record.unvalidated
    assert trained.record.unvalidated in trained.report().decode()
    for table in (trained.table, again.table, score(trained.scorer, with_defaults()).table):
        assert table["caution"].dropna().tolist() == [NOT_VALIDATED] * 118


def test_the_notice_gives_jeffreys_interval_and_ends_at_ten_defaults():
    assert "from 0.23% to 2.2%" in few_defaults_notice(np.arange(365) < 3, None)
    assert "base rate of 2%" in few_defaults_notice(np.arange(365) < 9, 0.02)
    assert few_defaults_notice(np.arange(365) < 10, None) is None


def test_whom_reference_misreads_stays_unrated_until_its_like_defaults(trained):
    for scored in (trained, score(trained.scorer, with_defaults())):
        causes = by_id(scored, "unrated").dropna().to_dict()
        assert causes == {BANK: unrated.FINANCIAL, THIN: unrated.FEW_ITEMS}
    panel = trained.scorer.panel(with_defaults(), trained.table[["id"]].assign(moment=pd.NaT))
    learned = Domain().resting_on_reference(panel, (trained.table["id"] == BANK).to_numpy())
    assert learned.causes(panel).dropna().tolist() == [unrated.FEW_ITEMS]


def test_three_defaults_at_the_top_prove_little():
    failed, pds = np.arange(365) >= 362, np.linspace(0, 1, 365)
    figures = measure(failed, pds, threshold=0.9)
    # Solves 1 - A = 1.96 * sqrt(A (1 - A) (1 + 181.5 ((1 - A) / (2 - A) + A / (1 + A))) / 1086)
    assert figures["auc_interval"] == pytest.approx([0.70, 1], abs=0.01)
    assert figures["recall_interval"] is None


@pytest.mark.parametrize(("auc", "beats"), [(0.637, False), (0.7, True)])
def test_cross_validation_must_beat_chance_by_more(auc, beats):
    figures = {"n": 400, "defaults": 25, "auc": auc, "auc_interval": [auc - 0.1, auc + 0.1]}
    assert beats_chance({"valid": None, "test": figures})
    assert beats_chance({"cross_validation": figures}) == beats


def test_a_good_ratio_is_no_leak_among_three_defaults():
    ranks = np.arange(365.0)
    assert not feature_leaks([("roa", ranks)], np.isin(ranks, [355, 360, 364]))
    assert feature_leaks([("roa", ranks)], ranks >= 362)


def test_auto_seeks_no_peers_for_a_network_that_it_will_not_train():
    firms = accounts(30)
    years = [firms.drop(columns="type").assign(date=f"{y}-12-31") for y in (2020, 2021, 2022)]
    labels = firms[["id"]].assign(date="2020-12-31", label=firms.index < 4)
    snapshot = book(firms[["id", "type"]], statements=pd.concat(years), labels=labels)
    assert not hasattr(dataset_of(snapshot, Study().for_training("auto")).panel, "peers")
