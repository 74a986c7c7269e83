"""Without contagion, a simulation gives the expected loss that scores give."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knockon.contagion.rules import DebtRank, EisenbergNoe, Furfine, RogersVeraart
from knockon.contagion.simulation.simulate import Simulation, simulate
from knockon.portfolio import exposure
from tests.contagion.networks import firm, link, network_of, random_frames


def untidy_book(seed, own_column):
    """With guarantees, negative equity, defaults, a cure, an exit, a stale firm and a self-loan."""
    rng = np.random.default_rng(seed)
    entities, relations = random_frames(seed)
    entities.loc[:2, "total_liabilities"] = 1.6 * entities["total_assets"]
    if own_column:
        entities["exposure"] = rng.uniform(1, 50, 14)
        entities["lgd"] = np.where(rng.random(14) < 0.5, rng.random(14), np.nan)
    events = [("F02", "default"), ("F03", "default"), ("F04", "exit"), ("F05", "default")]
    events = pd.DataFrame(events, columns=["id", "type"]).assign(date="2023-06-30")
    cure = pd.DataFrame([{"id": "F05", "type": "cure", "date": "2023-12-31"}])
    network = network_of(
        entities,
        pd.concat([relations, pd.DataFrame([link("F08", "lends_to", "F08", 40)])]),
        events=pd.concat([events, cure]),
        labels=[{"id": "F09", "label": 1}],
        statements=entities[["id"]].assign(
            date=np.where(entities["id"] == "F06", "2019-12-31", "2023-12-31")
        ),
    )
    return network, pd.Series(rng.uniform(0.01, 0.3, 14), network.ids).drop("F07")


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    own_column=st.booleans(),
    total_pds=st.booleans(),
    rule=st.sampled_from([EisenbergNoe(), Furfine(0.2), RogersVeraart(), DebtRank()]),
)
def test_the_book_loses_what_the_scores_expect(seed, own_column, total_pds, rule):
    network, pds = untidy_book(seed, own_column)
    firms = exposure.positions(network.snapshot).set_index("id").assign(pd=pds)
    assert firms["standing"].nunique() == 5
    expected = exposure.expected_losses(firms).sum()
    simulation = Simulation(seed=seed, total_pds=total_pds)
    summary = simulate(network, network.in_use(pds), rule, simulation).summary
    found = summary["book"]["without_contagion"]
    assert found["expected_loss"] == pytest.approx(expected, abs=4 * found["expected_loss_error"])
    assert found["expected_loss_error"] < 0.02 * expected
    parts = pd.DataFrame(summary["book_parts"]).set_index("name")
    assert parts["expected_loss"].sum() == pytest.approx(expected)
    assert parts["exposure"].sum() == pytest.approx(firms["exposure"].sum())
    apart = firms["exposure"][["F07", "F06", "F04"]].fillna(0).tolist()
    assert parts["exposure"][["unrated", "stale", "exited"]].tolist() == pytest.approx(apart)


@pytest.mark.parametrize("total_pds", [False, True])
def test_a_lender_loses_on_thin_and_defaulted_borrowers_but_not_on_secured_ones(total_pds):
    lgds = {"thin": 0.45, "secured": 0, "dead": 0.3, "unrated": None}
    network = network_of(
        [firm("bank", 1000, 900), firm("thin", 100, 200), *map(firm, list(lgds)[1:])],
        [link("bank", "lends_to", id, 100, lgd=lgd) for id, lgd in lgds.items()],
        events=[{"id": "dead", "type": "default"}],
    )
    pds = pd.Series({"thin": 0.2, "secured": 0.5})
    result = simulate(network, pds, EisenbergNoe(), Simulation(total_pds=total_pds))
    bank, summary = result.main.iloc[0], result.summary
    assert bank["expected_loss"] == pytest.approx(30 + 9, abs=3 * bank["expected_loss_error"])
    assert bank[["baseline_loss", "var", "es"]].tolist() == pytest.approx([30, 75, 75])
    for holder in ("book", "overall", "network"):
        for measures in summary[holder].values():
            assert measures["expected_loss"] == pytest.approx(bank["expected_loss"])
    assert summary["gaps"][0]["examples"] == ["unrated"]


def test_an_exposure_column_needs_no_relations():
    network = network_of([firm("a", exposure=100, lgd=0.6), firm("b", exposure=10)], [])
    result = simulate(network, pd.Series({"a": 1.0, "b": 1.0}), EisenbergNoe(), Simulation())
    assert result.tables["scenarios"]["book_loss"].unique() == pytest.approx([64.5])
