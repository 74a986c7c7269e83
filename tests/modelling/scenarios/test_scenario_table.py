"""Scenarios are read as people write them, and what could mean two things is refused."""

import openpyxl
import pandas as pd
import pytest

from knockon.modelling.scenarios.scenario import Change, Scenario
from knockon.modelling.scenarios.table import read_scenario
from knockon.portfolio.errors import InputError

SLUMP = (
    Change(item="revenue", change=-0.05),
    Change(industry="Retail", item="revenue", change=-0.2),
)


def read(tmp_path, text):
    (path := tmp_path / "scenario.csv").write_text(text, encoding="utf-8")
    return read_scenario("s", path)


@pytest.mark.parametrize(
    "text",
    [
        "industry,item,change\n,revenue,-5%\nRetail,revenue,-20%",
        "Sector;Item;Change;Note\nAll;Sales;-5,0 %;mild\nRetail;Turnover;−20%;",
        "Industry,Revenue change\nall,-5%\nRetail,(20%)",
        "Industry,Revenue (%)\nall,-5\nRetail,-20",
        "Industry,Item,Change (%)\nall,revenue,-5\nRetail,revenue,-20",
        "Industry,Variable,change_pct\nall,revenue,-5\nRetail,revenue,-20%",
    ],
)
def test_a_slump_in_several_spellings(tmp_path, text):
    assert read(tmp_path, text).changes == SLUMP


def test_a_workbook_holds_per_cents_as_shares(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Industry", "Revenue"], ["All", -0.05], ["Retail", -0.2], ["Mining", -1]):
        book.active.append(row)
    for cell in book.active["B"][1:]:
        cell.number_format = "0%"
    book.save(tmp_path / "s.xlsx")
    mining = Change(industry="Mining", item="revenue", change=-1)
    assert read_scenario("s", tmp_path / "s.xlsx").changes == (*SLUMP, mining)


@pytest.mark.parametrize("cells", [(-5, -20), (-0.05, -0.2)])
def test_a_workbook_under_a_header_with_a_per_cent_sign(tmp_path, cells):
    rows = {"Industry": ["All", "Retail"], "Item": "revenue", "Change (%)": cells}
    pd.DataFrame(rows).to_excel(tmp_path / "s.xlsx", index=False)
    assert read_scenario("s", tmp_path / "s.xlsx").changes == SLUMP


def test_a_correlation_in_per_cent(tmp_path):
    assert read(tmp_path, "year,factor,Correlation (%)\n1,-2,20").correlation == 0.2


def test_its_rows_read_back_as_itself():
    own = (
        Change(id="007", item="cash", amount=-5),
        Change(region="N", item="ebit", change=-1.5),
        Change(item="interest_expense", change=0.25),
    )
    whole = Scenario(name="s", changes=SLUMP + own, failing=("b",), factors={2: -1, 3: 0})
    assert read_scenario("s", pd.DataFrame(whole.rows())) == whole
    assert read_scenario("s", pd.DataFrame({"revenue": [-0.05]})).changes == SLUMP[:1]


def test_the_worked_case_of_conditional_hazards(tmp_path):
    down = read(tmp_path, "Year,Z,Correlation\n1,-2,12%\n2,-2,\n3,-2,")
    hazards = [down.conditioned(pd, year) for year, pd in enumerate([0.02, 0.03, 0.04, 0.05], 1)]
    assert hazards == pytest.approx([0.07342408, 0.10268786, 0.12972571, 0.05], abs=1e-8)
    median = read(tmp_path, "year,factor\n1,0")
    assert median.conditioned([0, 0.02, 1], 1) == pytest.approx([0, 0.01428739, 1], abs=1e-8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,change\nrevenue,-20", "Write a change as -20%"),
        ("Revenue (%),note\n-0.5,a little or a half", "Write a change as -20%"),
        ("Item,Change (%)\nrevenue,-0.5", "Write a change as -20%"),
        ("year,factor,Correlation (%)\n1,-2,0.5", "share or in per cent"),
        ("id,item,amount\nshop,cash,-20%", "sum of money"),
        ("id,item,Amount (%)\nshop,cash,-20", "sum of money"),
        ("item,change\nrevenue,-120%", "never negative"),
        ("item,amount\nrevenue,-500", "needs an `id`"),
        ("item,change\nworking_capital,-10%", "Change current_assets"),
        ("item,change\nrevenue,-10%\nsales,-20%", "revenue of all firms twice"),
        ("country,revenue\nFR,-10%", "chosen by `id`, `region` and `industry`"),
        ("industry,fails\nRetail,yes", "must name the `id`"),
        ("year,revenue\n1,-10%\n2,-5%", "are of year 1"),
        ("year,factor\n2027,-1", "Count them from 1"),
        ("year,factor\n1,-2%", "standard deviations"),
        ("industry,year,factor\nRetail,1,-2", "holds for all firms"),
        ("revenue,year,factor\n-10%,,\n,1,-2", "the downturn twice"),
        ("scenario,revenue\nmild,-1%\nsevere,-9%", "several scenarios"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
