"""Today's facts beside dated labels."""

import numpy as np
import pandas as pd
import pytest

from knockon.modelling.screening import without_hindsight
from knockon.modelling.study import Study
from knockon.modelling.tasks import dataset_of
from knockon.modelling.tasks.firms import Firms
from knockon.portfolio.economy import generate
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind
from tests.tabular.portfolios import changed, snapshot_of

FIRMS, YEARS = 900, 9
RANDOM = np.random.default_rng(0)
IDS = np.array([f"F{number:03}" for number in range(FIRMS)])
RISKY, LUCKY = RANDOM.random((2, FIRMS)) < [[0.3], [0.7]]
LIFE = RANDOM.geometric(np.where(RISKY, 0.06, 0.02))
ALIVE = LIFE > YEARS
BANK = pd.DataFrame({"id": ["BANK"], "type": "lender"})


def statements():
    firm, year = np.nonzero(np.arange(YEARS) < LIFE[:, None])
    dates = pd.date_range("2010-12-31", periods=YEARS, freq="YE")
    assets = np.random.default_rng(1).lognormal(size=len(firm))
    rows = {"id": IDS[firm], "date": dates[year], "total_assets": assets}
    return pd.DataFrame(rows).assign(label=LIFE[firm] == year + 1)


def book(kinds=None, **columns):
    """Risky firms fail three times as fast, and a failed firm stops filing."""
    firms = pd.DataFrame({"id": IDS, "type": "enterprise", **columns})
    return snapshot_of(
        kinds,
        entities=pd.concat([firms, BANK]),
        statements=statements().drop(columns="label"),
        labels=statements()[["id", "date", "label"]],
    )


def with_loans(borrowers, **columns):
    loans = {"source": "BANK", "target": IDS[borrowers], "type": "lends_to", **columns}
    return changed(book(), relations=pd.DataFrame(loans))


def with_events(firms):
    return changed(book(), events=pd.DataFrame({"id": IDS[firms], "type": "review"}))


def left_out(snapshot, **study):
    return without_hindsight(snapshot, Study(**study))[0].exclude


TODAY = {
    "open loans": (with_loans(ALIVE & LUCKY), "lends_to"),
    "with starts": (with_loans(ALIVE & LUCKY, start=pd.Timestamp("2012-06-30")), "lends_to"),
    "with maturities": (with_loans(ALIVE & LUCKY, end=pd.Timestamp("2030-06-30")), "lends_to"),
    "with recent defaults": (with_loans((LIFE > 4) & LUCKY), "lends_to"),
    "repaid to 0": (with_loans(LIFE > 0, amount=10.0 * ALIVE), "lends_to"),
    "events of survivors": (with_events(ALIVE & LUCKY), "review"),
    "events of the failed": (with_events(~ALIVE & LUCKY), "review"),
    "filled for survivors": (book(staff=np.where(ALIVE & LUCKY, LIFE, np.nan)), "staff"),
    "sector of survivors": (book(region=np.where(ALIVE, "north", None)), "region"),
    "balance": (book(balance=(ALIVE & LUCKY) * np.arange(1.0, FIRMS + 1)), "balance"),
    "status": (book(status=np.where(~ALIVE & LUCKY, "closed", "open")), "status"),
    "last figures": (book(size=statements().groupby("id")["total_assets"].last().array), "size"),
}


@pytest.mark.parametrize(("snapshot", "name"), TODAY.values(), ids=TODAY)
def test_what_betrays_survival_is_left_out_unless_accepted(snapshot, name):
    study, accepted = without_hindsight(snapshot, Study())
    assert (study.exclude, accepted) == ((name,), [])
    assert f"--accept-leak {name}" in study.left_out()[0]["message"]
    assert not [f for f in dataset_of(snapshot, study).panel.features if name in f.name]

    study, (leak,) = without_hindsight(snapshot, Study(accepted_leaks=[name]))
    assert (study.exclude, leak.kind) == ((), "survival")


@pytest.mark.parametrize(
    "snapshot",
    [
        with_loans(LUCKY),
        with_loans(~RISKY),
        with_events(RISKY),
        book(kind=np.where(RISKY, "young", "old"), cover=np.where(RISKY, np.nan, 1.0)),
        book(size=statements().groupby("id")["total_assets"].first().array),
        book({"entities": {"closed": Kind.DATE}}, closed=np.where(ALIVE, None, "2024-01-01")),
    ],
)
def test_a_true_risk_factor_stays_in(snapshot):
    assert left_out(snapshot) == ()


def test_an_economy_keeps_its_network_with_or_without_dates():
    economy = Snapshot.from_tables(generate(700, years=7))
    static = changed(economy, relations=economy.relations.drop(columns=["start", "end"]))
    assert left_out(economy) == left_out(static) == ()


def test_an_entity_column_goes_and_the_statements_item_of_that_name_stays():
    snapshot = book(total_assets=np.where(ALIVE, LIFE, np.nan))
    study, _ = without_hindsight(snapshot, Study())
    names = [feature.name for feature in dataset_of(snapshot, study).panel.features]
    assert "statements.total_assets" in names
    assert "entities.total_assets" not in names


def test_test_labels_have_no_part_in_it():
    rows = Firms().split(book(), Study()).observations
    spared = ~np.isin(IDS, rows.loc[(rows["split"] == "test") & (rows["label"] == 1), "id"])
    assert left_out(with_loans(spared & LUCKY)) == ()


def test_a_refit_keeps_it_out_and_forgets_it_once_it_is_gone():
    study, _ = without_hindsight(TODAY["open loans"][0], Study())
    study = study.model_copy(update={"refit": True})
    assert without_hindsight(with_loans(LUCKY), study)[0] == study
    assert without_hindsight(book(), study)[0] == Study(refit=True)
