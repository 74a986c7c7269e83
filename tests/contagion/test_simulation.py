import json
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.contagion_baseline import PlainIteration
from knockon.contagion.rules import EisenbergNoe, Furfine
from knockon.contagion.simulation.copula import Correlations, copula_of, draw
from knockon.contagion.simulation.shards import Plan, Tally
from knockon.contagion.simulation.simulate import Simulation, risk_measures, simulate
from knockon.portfolio.errors import InputError
from tests.contagion.networks import (
    by_id,
    firm,
    link,
    network_of,
    new_id,
    random_frames,
    relabelled,
    rescaled,
)

PDS = pd.Series(np.linspace(0.01, 0.1, 14), [f"F{index:02}" for index in range(14)])
INDEPENDENT = Correlations(0, 0, 0)


def binomial_mixture(count, probability, correlation):
    """The exact distribution of the number of defaults under one Gaussian factor."""
    factor, weight = np.polynomial.hermite_e.hermegauss(200)
    threshold = stats.norm.ppf(probability) - np.sqrt(correlation) * factor
    conditional = stats.norm.cdf(threshold / np.sqrt(1 - correlation))
    return (
        stats.binom.pmf(np.arange(count + 1)[:, None], count, conditional) @ weight / weight.sum()
    )


def test_without_contagion_it_is_the_one_factor_binomial_mixture():
    ids = [f"F{index}" for index in range(200)]
    network = network_of(
        [firm("bank", 999, 0), *(firm(id, 10, 5) for id in ids)],
        [link("bank", "lends_to", id, 2, lgd=0.5) for id in ids],
    )
    simulation = Simulation(scenarios=100_000, correlations=Correlations(economy=0.2))
    result = simulate(network, pd.Series(0.03, ids), EisenbergNoe(), simulation)
    exact, counts = binomial_mixture(200, 0.03, 0.2), np.arange(201)
    var = np.searchsorted(exact.cumsum(), 0.99)
    shortfall = var + exact @ np.maximum(counts - var, 0) / 0.01
    found = result.summary["overall"]["without_contagion"]
    assert found["expected_loss"] == pytest.approx(6, abs=3 * found["expected_loss_error"])
    assert found["var"] == pytest.approx(var, abs=max(1, 3 * found["var_error"]))
    assert found["es"] == pytest.approx(shortfall, abs=3 * found["es_error"])
    observed = np.bincount(result.tables["scenarios"]["loss"].astype(int), minlength=201)
    assert np.abs(observed.cumsum() / 100_000 - exact.cumsum()).max() < 1.63 / 100_000**0.5
    assert result.main.iloc[0][list(found)].tolist() == pytest.approx(list(found.values()))


def test_firms_default_at_their_pds_and_together_by_industry_and_region():
    places = [("steel", "north"), ("steel", "north"), ("steel", "south"), ("food", None)]
    entities = [firm(f"F{n}", industry=i, region=r) for n, (i, r) in enumerate([*places] * 2)]
    pds = np.array([0.3, 0.1, 0.2, 0.25, 1, 0, 0.001, 0.9])
    copula = copula_of(network_of(entities, []), pds, Correlations(0.1, 0.3, 0.4))
    generator, drawn = np.random.default_rng(0), np.empty(8, np.int64)
    defaults = np.zeros((20_000, 8))
    for scenario in defaults:
        scenario[drawn[: draw(copula, generator, drawn)[1]]] = 1
    assert (np.abs(defaults.mean(0) - pds) <= 4 * np.sqrt(pds * (1 - pds) / 20_000)).all()
    for other, correlation in ((1, 0.8), (2, 0.4), (3, 0.1)):
        pair = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]], seed=0)
        exact = pair.cdf(stats.norm.ppf(pds[[0, other]]))
        assert defaults[:, [0, other]].all(1).mean() == pytest.approx(exact, abs=0.007)


def test_the_stated_errors_are_the_spread_between_runs():
    losses = np.sort(np.random.default_rng(0).lognormal(0, 0.5, (400, 5000)))
    measures = risk_measures(losses.sum(1), (losses**2).sum(1), losses, 5000, 0.99)
    for name in ("expected_loss", "var", "es"):
        assert measures[f"{name}_error"].mean() == pytest.approx(measures[name].std(), rel=0.15)


@pytest.mark.parametrize("shards", [2, 7, 64])
def test_the_result_does_not_depend_on_the_number_of_shards(shards):
    def elsewhere(plan):
        plan = Plan.load(plan.save())
        saved = [plan.play(shard, shards).save() for shard in range(shards)]
        return reduce(Tally.then, map(Tally.load, saved))

    arguments = (
        network_of(*random_frames(1)),
        PDS,
        Furfine(),
        Simulation(scenarios=1001, total_pds=True),
    )
    whole, parts = simulate(*arguments), simulate(*arguments, elsewhere)
    assert json.dumps(parts.summary, allow_nan=False) == json.dumps(whole.summary)
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(parts.tables[name], table, check_exact=True)


def test_contagion_only_adds_and_neither_names_nor_currency_matter():
    frames, simulation = random_frames(4), Simulation(scenarios=1000)
    plain = simulate(network_of(*frames), PDS, EisenbergNoe(), simulation).tables["scenarios"]
    other = network_of(*(relabelled(rescaled(frame, 1e6)) for frame in frames))
    renamed = simulate(other, PDS.rename(new_id), EisenbergNoe(), simulation).tables["scenarios"]
    np.testing.assert_allclose(renamed / 1e6, plain, atol=1e-9)
    added = plain["loss"] - plain["loss_without_contagion"]
    assert added.min() >= -1e-12
    assert added.max() > 1


def dependent_supplier(total_pds):
    """The supplier fails whenever its customer does, and has borrowed 100."""
    network = network_of(
        [firm("customer", 500, 100), firm("supplier", 200, 199), firm("bank", 900, 0)],
        [
            link("supplier", "supplies", "customer", receivable=50),
            link("bank", "lends_to", "supplier", 100),
        ],
    )
    simulation = Simulation(scenarios=50_000, correlations=INDEPENDENT, total_pds=total_pds)
    return simulate(
        network, pd.Series({"customer": 0.2, "supplier": 0.3}), EisenbergNoe(), simulation
    )


def test_the_adjusted_pd_adds_knock_on_failures_to_an_own_pd():
    firms = by_id(dependent_supplier(total_pds=False), "entities")
    error = firms.loc["supplier", "knock_on_pd_error"]
    assert firms.loc["supplier", "adjusted_pd"] == pytest.approx(0.3 + 0.7 * 0.2, abs=3 * error)
    assert firms.loc["customer", "adjusted_pd"] == 0.2
    assert pd.isna(firms.loc["bank", "adjusted_pd"])


def test_a_pd_that_already_counts_contagion_is_not_counted_twice():
    result = dependent_supplier(total_pds=True)
    supplier = by_id(result, "entities").loc["supplier"]
    assert supplier[["own_pd", "adjusted_pd"]].tolist() == pytest.approx([0.125, 0.3], abs=0.025)
    assert result.main["expected_loss"][0] == pytest.approx(0.3 * 0.45 * 100, rel=0.08)
    assert result.main["expected_loss_without_contagion"][0] == pytest.approx(13.5, rel=0.03)


@pytest.mark.parametrize("rule", [EisenbergNoe(), Furfine(0.2)])
def test_a_certain_scenario_costs_what_a_plain_iteration_gives(rule):
    network, pds = network_of(*random_frames(2)), pd.Series(1.0, ["F01", "F04", "F09"])
    result = simulate(network, pds, rule, Simulation(scenarios=20, confidence=0.5))
    plain, calm = PlainIteration(network, rule), np.zeros(network.size)
    expected = plain.losses(calm, network.ids.isin(pds.index))
    np.testing.assert_allclose(result.tables["scenarios"]["network_loss"], expected.sum())


def test_a_slow_circle_is_finished_in_every_scenario():
    network = network_of(
        [firm("a", 10_001.1, 10_001), firm("b", 10_001.1, 10_001), firm("c")],
        [
            link("a", "lends_to", "b", 10_000),
            link("b", "lends_to", "a", 10_000),
            *(link(lender, "lends_to", "c", 1, lgd=0.6) for lender in "ab"),
        ],
    )
    simulation = Simulation(scenarios=100, confidence=0.9)
    result = simulate(network, pd.Series({"c": 0.2}), EisenbergNoe(), simulation)
    outcomes = result.tables["scenarios"][["loss_without_contagion", "loss"]].round(6)
    assert set(outcomes.itertuples(index=False, name=None)) == {(0, 0), (1.2, 10_001.2)}
    assert result.summary["gaps"][0]["examples"] == ["a", "b"]


@pytest.mark.parametrize(
    ("pds", "settings", "message"),
    [
        (pd.Series({"F00": 2.0}), {}, "between 0 and 1"),
        (pd.Series({"nobody": 0.1}), {}, "'nobody'"),
        (pd.Series(0.1, ["F00", "F00"]), {}, "more than one PD"),
        (pd.Series({"F00": np.nan}), {}, "nothing to draw"),
        (PDS, {"scenarios": 999}, "between 1,000 and"),
        (PDS, {"scenarios": 10**9}, "between 1,000 and"),
        (PDS, {"confidence": 0.999999}, "between 0.5 and 0.99999,"),
        (PDS, {"confidence": 0.99999}, "between 1,000,000 and 1,000,000"),
        (PDS, {"confidence": 99}, "0.99"),
    ],
)
def test_faulty_input_is_refused(pds, settings, message):
    with pytest.raises(InputError, match=message):
        simulate(network_of(*random_frames(0)), pds, Furfine(), Simulation(**settings))
