"""What every front door shares: the requests, and the reading of shocks and PDs."""

from datetime import date

import pandas as pd
import pytest

from knockon.contagion.groups.connected import Thresholds
from knockon.contagion.paths import Query
from knockon.contagion.rules import EisenbergNoe
from knockon.contagion.simulation.simulate import Simulation
from knockon.contagion.suppliers.ranking import TOLERANCE
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import ReadOptions
from knockon.workers.operations.contagion import options
from knockon.workers.operations.contagion.inputs import (
    are_knockons,
    newest_pds,
    read_pds,
    read_shock,
)

HISTORY = """\
id,name,date,as_of,pd,grade
007,Acme,2022-12-31,2023-03-31,0.01,D
007,Acme,2023-12-31,2024-03-31,0.04,F
8,Bolt,2022-12-31,2023-03-31,0.02,E
"""


def test_the_options_have_the_defaults_of_the_analyses():
    assert options.PathsOptions(id="a").query() == Query(target="a")
    assert options.GroupsOptions().thresholds() == Thresholds()
    assert options.SimulateRequest().simulation(knockons=False) == Simulation()
    assert options.SystemicOptions().tolerance == TOLERANCE
    assert options.SystemicOptions().rule == options.StressRequest().rule == EisenbergNoe.name


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        (options.PathsOptions, {"id": "a", "to": "b", "direction": "in"}, "swap the ids"),
        (options.PathsOptions, {"id": "a", "top": 0}, "--top"),
        (options.GroupsOptions, {"limit": 25}, "Write 25% as 0.25"),
        (options.StressRequest, {"essential_share": 0.5}, "no meaning"),
        (options.SystemicOptions, {"buyer": "a"}, "Add --rule supply"),
        (options.SimulateRequest, {"rule": "supply", "total_pds": True}, "no meaning"),
        (options.SimulateRequest, {"correlation": 0.95}, "less than 1"),
        (options.SimulateRequest, {"shards": 65}, "--shards"),
    ],
)
def test_a_faulty_request_is_refused_when_it_is_made(kind, fields, message):
    with pytest.raises(InputError, match=message):
        kind(**fields)


def test_only_knockons_pds_are_taken_to_count_contagion():
    request = options.SimulateRequest()
    assert request.simulation(knockons=True).total_pds
    assert not request.simulation(knockons=False).total_pds
    assert options.SimulateRequest(total_pds=True).simulation(knockons=False).total_pds


def test_a_shock_is_read_as_saved_and_reading_it_again_changes_nothing(tmp_path):
    path = tmp_path / "shock.csv"
    path.write_text("Scenario 3\n\nID;Land;Share;Loss\n007;;12,5%;\n;Süd;;1.200,50\n", "utf-8")
    shock = read_shock(path, ReadOptions(columns={"region": "Land"}))
    assert shock.loc[0, ["id", "share"]].tolist() == ["007", 0.125]
    assert shock.loc[1, ["region", "loss"]].tolist() == ["Süd", 1200.5]
    pd.testing.assert_frame_equal(read_shock(shock), shock)


def test_a_shocks_sector_is_its_industry(tmp_path):
    (tmp_path / "shock.csv").write_text("region,Sector,share\nNorth,Retail,1\n")
    assert read_shock(tmp_path / "shock.csv")["industry"].tolist() == ["Retail"]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_shock, "region,Trade,share\nNorth,Retail,1\n", "industry=trade"),
        (read_shock, "id,loss\na,30%\n", "named `share`"),
        (read_shock, "id,Loss %\na,30\n", "named `share`"),
        (read_shock, "id,Loss (percent)\na,30\n", "named `share`"),
        (read_pds, "id,pd\n", "no rows"),
    ],
)
def test_a_file_that_would_understate_the_risk_is_refused(tmp_path, read, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "table.csv")


@pytest.mark.parametrize(
    ("day", "expected"),
    [(None, {"007": 0.04, "8": 0.02}), (date(2024, 3, 30), {"007": 0.01, "8": 0.02})],
)
def test_a_history_of_scores_gives_each_firms_newest_pd_by_the_day(tmp_path, day, expected):
    (tmp_path / "scores.csv").write_text(HISTORY)
    table = read_pds(read_pds(tmp_path / "scores.csv"))
    assert newest_pds(table, day).to_dict() == expected
    with pytest.raises(InputError, match="dated after 2020-01-01"):
        newest_pds(table, date(2020, 1, 1))


def test_an_unrated_row_hides_an_older_pd(tmp_path):
    (tmp_path / "scores.csv").write_text(HISTORY + "8,Bolt,2023-12-31,2024-03-31,,\n")
    assert newest_pds(read_pds(tmp_path / "scores.csv"), None).dropna().to_dict() == {"007": 0.04}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"pd": [0.3, 0.4], "final_grade": ["F", None], "trained_on": [True, False]}, True),
        ({"pd": [0.0123, 0.2]}, True),
        ({"pd": [0.0123, 0.4]}, False),
        ({"pd": [0.3, 0.4], "grade": "BB", "final_grade": "BB", "as_of": "2024-03-31"}, False),
    ],
)
def test_knockons_pds_are_known_by_their_columns_or_their_values(columns, expected):
    table = read_pds(read_pds(pd.DataFrame({"id": ["a", "b"], **columns})))
    stored = pd.Series({"a": 0.012345, "b": 0.2, "c": 0.5})
    assert are_knockons(table, newest_pds(table, None), stored) == expected


def test_a_failure_is_read_from_a_file(tmp_path):
    (tmp_path / "shock.csv").write_text("id,fails,loss\na,Yes,\nb,,5\n")
    assert read_shock(read_shock(tmp_path / "shock.csv"))["fails"].tolist() == [True, False]


def test_two_pds_for_one_day_are_both_kept_for_the_simulation_to_refuse():
    table = read_pds(pd.DataFrame({"id": ["a", "a"], "pd": [0.1, 0.2]}))
    assert newest_pds(table, None).tolist() == [0.1, 0.2]
