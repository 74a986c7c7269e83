import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from knockon.evaluation.calibration import Calibrator
from knockon.evaluation.rating import Rating, anchor_for, fit_later_years, judge_later_years


def test_a_base_rate_recovers_the_populations_pds_from_a_sample_of_mostly_failures():
    random = np.random.default_rng(0)
    true = random.normal(-5, 1.3, 150_000)
    failed = random.random(len(true)) < expit(true)
    sampled = failed | (random.random(len(true)) < 0.01)
    calibrator = Calibrator.fit(true[sampled], failed[sampled])
    rating = Rating(anchor=anchor_for(failed.mean(), failed[sampled]))
    assert calibrator.probability(true).mean() > 20 * failed.mean()
    assert rating.pds(calibrator.log_odds(true)) == pytest.approx(expit(true), rel=0.25)


def test_a_band_surrounds_its_pd():
    table = Rating().table(np.array([0.0, -3.0]), np.array([1.0, 0.0]))
    assert table["pd_high"].tolist() == pytest.approx([expit(1.6449), expit(-3)], abs=1e-4)
    assert table["pd_low"][0] == pytest.approx(1 - table["pd_high"][0])


def lives(firms=30_000, years=8):
    """Each firm has one yearly hazard, and a row for every year that it starts alive."""
    random = np.random.default_rng(0)
    log_odds = random.normal(-3.5, 1, firms)
    fails_in = random.geometric(expit(log_odds)) - 1
    firm, year = np.nonzero(np.arange(years) <= fails_in[:, None])
    new_years = pd.date_range("2000", periods=years + 1, freq="YS")
    start = new_years[year]
    last = new_years[fails_in[firm].clip(max=years)] + pd.Timedelta(days=180)
    rows = pd.DataFrame({"date": start, "moment": start, "label": 1.0 * (year == fails_in[firm])})
    rows["default_day"] = last.where(fails_in[firm] < years)
    rows["split"] = np.where(year < years - 3, "train", "test")
    return rows, log_odds[firm]


def test_later_years_match_a_constant_hazard_and_never_fall():
    rows, log_odds = lives()
    table = Rating(later_years=fit_later_years(rows, log_odds)).table(log_odds)
    assert (np.diff(table[["pd", "pd_2y", "pd_3y"]]) >= 0).all()
    assert table["pd_3y"].to_numpy() == pytest.approx(1 - expit(-log_odds) ** 3, rel=0.12)
    for result in judge_later_years(rows.join(table), "test"):
        assert result["pd"] == pytest.approx(result["defaults"] / result["rows"], rel=0.08)


def test_later_years_learn_nothing_from_the_test_period():
    rows, log_odds = lives(3000)
    begins = rows.loc[rows["split"] == "test", "moment"].min()
    blind = rows.assign(default_day=rows["default_day"].where(rows["default_day"] <= begins))
    assert fit_later_years(blind, log_odds) == fit_later_years(rows, log_odds) != ()
    assert (
        fit_later_years(rows.assign(default_day=begins + pd.Timedelta(days=9999)), log_odds) == ()
    )
