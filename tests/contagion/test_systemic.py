import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.contagion_baseline import PlainIteration
from knockon.contagion.rules import DebtRank, EisenbergNoe, Furfine, RogersVeraart
from knockon.contagion.simulation.simulate import Simulation, simulate
from knockon.contagion.systemic import systemic
from knockon.portfolio.errors import InputError
from tests.contagion.networks import by_id, firm, link, network_of, random_frames


@pytest.mark.parametrize("rule", [EisenbergNoe(), Furfine(), RogersVeraart(), DebtRank()])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_equals_solving_afresh_for_each_firm(rule, seed):
    entities, relations = random_frames(seed)
    entities["total_assets"] *= 1.5 if isinstance(rule, DebtRank) else 1.05
    network = network_of(entities, relations, events=[{"id": "F07", "type": "default"}])
    result = systemic(network, rule)
    table = by_id(result).loc[network.ids]
    plain, calm = PlainIteration(network, rule), np.zeros(network.size)
    before = network.column("in_default")
    baseline = plain.losses(calm, before)
    lost = (
        np.array([plain.losses(calm, before | lone) for lone in np.eye(14, dtype=bool)]) - baseline
    )
    np.fill_diagonal(lost, 0)
    np.testing.assert_allclose(table["loss"], np.where(before, np.nan, lost.sum(1)), atol=1e-9)
    np.testing.assert_allclose(table["worst_loss"], lost.max(0), atol=1e-9)
    standing = table["vulnerability"].notna().to_numpy()
    shares = (lost / (network.column("equity") - baseline).clip(min=1e-12))[:, standing]
    np.testing.assert_allclose(table["vulnerability"][standing], shares.clip(max=1).sum(0) / 12)
    assert table["felled_by"][standing].tolist() == (shares >= 1).sum(0).tolist()
    json.dumps(result.summary, allow_nan=False)


def test_a_forced_default_costs_each_loan_its_own_lgd_even_without_a_balance_sheet():
    network = network_of(
        [firm("a"), firm("bank", 200, 150), firm("saver", 900, 0)],
        [
            link("bank", "lends_to", "a", 100),
            link("bank", "lends_to", "a", 50, lgd=0.4),
            link("saver", "lends_to", "bank", 100),
        ],
    )
    table = by_id(systemic(network, EisenbergNoe(), pd.Series({"a": 0.1})))
    columns = ["direct_loss", "knock_on_loss", "failures", "expected_loss"]
    assert table.loc["a", columns].tolist() == pytest.approx([65, 10, 1, 7.5])
    assert table.loc["bank", ["worst_source", "felled_by"]].tolist() == ["a", 1]
    assert pd.isna(table.loc["a", "vulnerability"])


def test_a_slow_circle_is_finished_and_the_sweep_goes_on():
    network = network_of(
        [firm("a", 10_001.1, 10_001), firm("b", 10_001.1, 10_001), firm("c"), firm("d")],
        [
            link("a", "lends_to", "b", 10_000),
            link("b", "lends_to", "a", 10_000),
            *(link(lender, "lends_to", "c", 1, lgd=0.6) for lender in "ab"),
            link("a", "lends_to", "d", 0.1),
        ],
    )
    table = by_id(systemic(network, EisenbergNoe()))
    assert table.loc[["c", "d"], "loss"].tolist() == pytest.approx([10_001.2, 0.045])
    assert table.loc["c", "direct_loss"] == pytest.approx(1.2)


def test_debtrank_is_refused_only_where_too_many_debts_relay_a_loss():
    ids = [f"F{index}" for index in range(25_000)]
    entities, pds = [firm("bank", 1e6, 0), *(firm(id, 9, 5) for id in ids)], pd.Series(0.01, ids)
    book = network_of(entities, [link("bank", "lends_to", id, 1) for id in ids])
    assert systemic(book, DebtRank()).main["loss"].sum() == pytest.approx(0.45 * 25_000)
    ring = network_of(entities, [link(ids[n - 1], "lends_to", id, 1) for n, id in enumerate(ids)])
    with pytest.raises(InputError, match=r"along 25,000 debts.*needs 25,001.*knockon stress"):
        systemic(ring, DebtRank())
    with pytest.raises(InputError, match=r"needs 14,000.*lower --scenarios"):
        simulate(ring, pds, DebtRank(), Simulation(total_pds=True))


def test_a_network_without_debts_is_refused():
    network = network_of([firm("a", 2, 1), firm("b", 2, 1)], [link("a", "supplies", "b", 5)])
    with pytest.raises(InputError, match="No debt with an amount"):
        systemic(network, EisenbergNoe())
