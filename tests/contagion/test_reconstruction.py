"""Networks from totals, against the seven banks of Anand, Craig and von Peter (2015)."""

import numpy as np
import pandas as pd
import pytest

from knockon.contagion.reconstruction import ensemble as ensembles
from knockon.contagion.reconstruction.ensemble import Draws, Ensemble
from knockon.contagion.reconstruction.ranges import reconstruct
from knockon.contagion.rules import EisenbergNoe, Furfine
from knockon.contagion.stress import stress
from knockon.portfolio.errors import InputError
from tests.contagion.networks import by_id, firm, link, network_of, shock

LENT = [7.0, 5, 3, 1, 3, 0, 1]
BORROWED = [4.0, 5, 5, 0, 0, 2, 4]
PUBLISHED = [
    [0, 2.53, 2.18, 0, 0, 0.74, 1.55],
    [1.72, 0, 1.6, 0, 0, 0.54, 1.14],
    [0.98, 1.06, 0, 0, 0, 0.31, 0.65],
    [0.25, 0.27, 0.23, 0, 0, 0.08, 0.17],
    [0.75, 0.81, 0.7, 0, 0, 0.24, 0.5],
    [0, 0, 0, 0, 0, 0, 0],
    [0.3, 0.32, 0.28, 0, 0, 0.09, 0],
]


def banks(lent=LENT, borrowed=BORROWED, known=()):
    rows = [
        firm(f"B{row:04}", 20 + a, 19 + a, interbank_assets=a, interbank_liabilities=b)
        for row, (a, b) in enumerate(zip(lent, borrowed, strict=True))
    ]
    loans = [link(f"B{i:04}", "lends_to", f"B{j:04}", amount) for i, j, amount in known]
    return network_of(rows, pd.DataFrame(loans, columns=["source", "type", "target", "amount"]))


def matrix(ensemble, loans):
    """With the loans on record."""
    debts = ensemble.completed(loans).debts
    cells = np.zeros((ensemble.network.size,) * 2)
    np.add.at(cells, (debts["creditor"], debts["debtor"]), debts["amount"])
    return cells


def test_maximum_entropy_matches_the_published_matrix():
    ensemble = Ensemble(banks(), Draws())
    assert matrix(ensemble, ensemble.max_entropy()) == pytest.approx(np.array(PUBLISHED), abs=0.006)


def test_fitness_matches_the_worked_case_and_draws_each_loan_with_its_probability():
    fitness, rng = Ensemble(banks(), Draws()).fitness, np.random.default_rng(0)
    z, first_to_second = fitness.z_for(14), np.array([1])
    assert z == pytest.approx(0.12643758)
    assert fitness.probabilities(z, first_to_second) == pytest.approx([0.81567892])
    assert fitness.weights(z, first_to_second) == pytest.approx([2.14545205])
    drawn = np.concatenate([fitness.draw(z, rng) for _ in range(1000)])
    expected = fitness.probabilities(z, np.arange(49)) * (1 - np.eye(7)).ravel()
    assert np.bincount(drawn, minlength=49) / 1000 == pytest.approx(expected, abs=0.055)


@pytest.mark.parametrize("seed", range(6))
def test_every_network_keeps_the_known_loans_and_meets_the_totals(seed):
    rng, size = np.random.default_rng(seed), [4, 5, 8, 12, 30, 60][seed]
    true = rng.lognormal(0, 2.5, (size, size)) * (rng.random((size, size)) < 4 / size)
    np.fill_diagonal(true, 0)
    known = [(i, j, true[i, j]) for i, j in np.argwhere(true)[::5]]
    ensemble = Ensemble(banks(true.sum(axis=1), true.sum(axis=0), known), Draws(3, seed=seed))
    for loans in (*map(ensemble.drawn, range(3)), ensemble.max_entropy()):
        cells = matrix(ensemble, loans)
        assert cells.sum(axis=1) == pytest.approx(true.sum(axis=1))
        assert cells.sum(axis=0) == pytest.approx(true.sum(axis=0))
        assert [cells[i, j] for i, j, _ in known] == [amount for *_, amount in known]
        assert (loans["amount"] > 0).all()
        assert not cells.diagonal().any()


@pytest.mark.parametrize(
    ("lent", "borrowed", "cells", "outside"),
    [
        ([10, 5, 0], [0, 10, 5], [[0, 10, 0], [0, 0, 5], [0, 0, 0]], []),
        ([8, 1, 1], [8, 1, 1], [[0, 1, 1], [1, 0, 0], [1, 0, 0]], [0]),
        ([6, 2, 0], [0, 0, 4], [[0, 0, 3], [0, 0, 1], [0, 0, 0]], [0, 1]),
    ],
    ids=["one way only", "no way without a loan to itself", "more lent than borrowed"],
)
def test_what_no_bank_can_take_is_outside_and_is_named(lent, borrowed, cells, outside):
    ensemble = Ensemble(banks(lent, borrowed), Draws())
    loans = ensemble.drawn(0)
    assert matrix(ensemble, loans).tolist() == cells
    assert {gap.name: list(gap.rows) for gap in ensemble.gaps(loans)}["deals outside"] == outside


def test_a_known_loan_without_an_amount_is_in_every_network():
    ensemble = Ensemble(banks(known=[(3, 5, None)]), Draws(5, loans_per_bank=2))
    assert all(matrix(ensemble, ensemble.drawn(number))[3, 5] > 0 for number in range(5))


def test_the_range_is_that_of_stress_on_each_network():
    network, struck, rule = banks(known=[(0, 1, 2.0)]), shock(B0002=10), Furfine()
    result = reconstruct(network, struck, rule, Draws(8))
    loss = result.summary["ranges"][0]
    assert loss["low"] <= loss["median"] <= loss["high"] <= loss["worst"] > loss["low"]
    for case, loans in result.tables["estimated_loans"].groupby("case"):
        ends = (loans[f"supposed_{end}"].str[1:].astype(int) for end in ("lender", "borrower"))
        facts = banks(known=[(0, 1, 2.0), *zip(*ends, loans["estimated_amount"], strict=True)])
        assert stress(facts, struck, rule).summary["knock_on_loss"] == pytest.approx(loss[case])
    assert all(table["estimated"].all() for table in result.tables.values())
    assert by_id(result).loc["B0002", "fails_in"] == 1
    assert by_id(result).loc["B0005", ["fails_in", "knock_on_worst"]].tolist() == [0, 0]
    assert len(network.debts) == len(network.snapshot.relations) == 1


def test_stress_points_to_reconstruction_while_totals_pass_the_loans_on_record():
    with pytest.raises(InputError, match="knockon reconstruct"):
        stress(banks(), shock(B0002=10), EisenbergNoe())
    gaps = stress(banks(known=[(0, 1, 2.0)]), shock(B0002=10), EisenbergNoe()).summary["gaps"]
    assert [gap["gap"] for gap in gaps] == ["totals without loans"]


def test_totals_that_leave_little_choice_are_met():
    """Two banks are each other's only large partner, and some pairs are closed to the others."""
    lent, borrowed = [97391, 0.5, 7.25, 0.25, 0], [0, 0.25, 97390, 1, 7.75]
    known = [(3, 2, 0.125)]
    ensemble = Ensemble(banks(lent, borrowed, known), Draws(2, loans_per_bank=1))
    cells = matrix(ensemble, ensemble.drawn(0))
    assert [*cells.sum(axis=1), *cells.sum(axis=0)] == pytest.approx(lent + borrowed)


def test_beyond_the_limit_maximum_entropy_is_left_out(monkeypatch):
    monkeypatch.setattr(ensembles, "MOST_LOANS", 20)
    summary = reconstruct(banks(), shock(B0002=10), EisenbergNoe(), Draws(2, 2)).summary
    assert summary["ranges"][0]["max_entropy"] is None
    with pytest.raises(InputError, match="--loans-per-bank 2 or less"):
        Ensemble(banks(), Draws())


@pytest.mark.parametrize(
    ("lent", "borrowed", "known", "message"),
    [
        ([1, 1], [None, None], [], "No firm has `interbank_liabilities`"),
        ([1, -1], [1, 1], [], "'B0001' is negative"),
        ([1, 0], [0, 1], [(0, 1, 1.0)], "Nothing is left to estimate"),
    ],
)
def test_totals_that_give_no_network_are_refused(lent, borrowed, known, message):
    with pytest.raises(InputError, match=message):
        Ensemble(banks(lent, borrowed, known), Draws())
