import pandas as pd
import pytest

from knockon.contagion.paths import Query, paths
from knockon.contagion.reports.pages import PAGES
from knockon.contagion.reports.pictures import ROUNDS_DRAWN, cascade_by_round
from knockon.contagion.result import Result
from knockon.contagion.rules import Furfine
from knockon.contagion.simulation.simulate import Simulation, simulate
from knockon.contagion.stress import stress
from tests.contagion.networks import firm, link, network_of, shock

MARKUP = "<u>$^$&"
ORIGIN = {"portfolio": MARKUP, "revision": 1, "analysis": "x", "synthetic": False, "pds": MARKUP}
ANALYSES = {
    "paths": lambda network: paths(network, Query(target=MARKUP)),
    "stress": lambda network: stress(network, shock(a=20), Furfine(0.125)),
    "simulate": lambda network: simulate(
        network, pd.Series({"a": 0.5}), Furfine(), Simulation(scenarios=1000)
    ),
}


@pytest.mark.parametrize("kind", PAGES)
def test_a_users_text_stays_text(kind):
    network = network_of(
        [firm("a", 100, 90, name=MARKUP), firm(MARKUP, 100, 90, name=MARKUP)],
        [link(MARKUP, "lends_to", "a", 50), link(MARKUP, "lends_to", "a")],
    )
    result = ANALYSES[kind](network)
    page = PAGES[kind](Result(result.tables, ORIGIN | result.summary))
    assert "<u>" not in page
    assert page.count("&lt;u&gt;$^$&amp;") > 2
    assert ("recovery is 0.125" in page) == (kind == "stress")


@pytest.mark.parametrize("kind", PAGES)
def test_a_page_gives_its_days_and_says_when_the_pds_lag(kind):
    entities = [firm("a", 100, 90), firm(MARKUP, 100, 90)]
    result = ANALYSES[kind](network_of(entities, [link(MARKUP, "lends_to", "a", 50)]))
    days = {"as_of": "2022-03-31", "relations_as_of": "2024-07-01", "outdated": "Score again."}
    page = PAGES[kind](Result(result.tables, ORIGIN | result.summary | days))
    assert "revision 1, as of 2022-03-31, with the relations of 2024-07-01" in page
    assert "Score again." in page


def test_a_long_cascade_is_drawn_with_few_bars_and_every_failure():
    failures = pd.DataFrame({"round": range(5000), "cause": ["shock", *["fire sale"] * 4999]})
    bars = cascade_by_round(failures).axes[0].patches
    assert len(bars) == 2 * (ROUNDS_DRAWN + 1)
    assert sum(bar.get_height() for bar in bars) == 5000
