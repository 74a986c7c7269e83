"""The plain SciPy iteration that the compiled cascade is timed against and tested against.

It shares the network's tables with the product, and none of its solver.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from contagion.arrays import Mask, Numbers
from contagion.ledger import tie
from contagion.network import DEFAULT_LGD, EVERYBODY, Network
from contagion.rules import CreditRule, DebtRank, Furfine

TOLERANCE = 1e-14


def bare_clearing(network: Network) -> Callable[[Numbers], Numbers]:
    """Eisenberg-Noe on debts alone, from a shock to each entity's loss."""
    matrix = _debt_matrix(network)
    equity = np.nan_to_num(network.column("equity"), nan=np.inf)
    owed = np.where(network.liabilities > 0, network.liabilities, np.inf)
    owed[~network.has_sheet] = 1

    def solve(shock: Numbers) -> Numbers:
        writeoff = np.zeros(network.size)
        while True:
            loss = shock + matrix @ writeoff
            previous, writeoff = writeoff, np.clip((loss - equity) / owed, 0, 1)
            if np.abs(writeoff - previous).max() <= TOLERANCE:
                return loss

    return solve


def _debt_matrix(network: Network) -> sparse.csr_array:
    debts, size = network.debts.dropna(subset="amount"), network.size
    return sparse.csr_array((debts["amount"], (debts["creditor"], debts["debtor"])), (size, size))


class PlainIteration:
    """Every round multiplies the whole liability matrix by the vector of writeoffs."""

    def __init__(self, network: Network, rule: CreditRule) -> None:
        self._network, self._rule, self._tie = network, rule, tie(network)
        size, guarantees = network.size, network.guarantees
        guarantees = guarantees.assign(limit=guarantees[["limit", "covered"]].min(axis=1))
        guarantees = guarantees[guarantees["limit"] > 0]
        debts = network.debts.dropna(subset="amount")
        self._by_debtor = debts.set_index("debtor").sort_index()
        self._matrix = _debt_matrix(network)
        outside = pd.DataFrame({"debtor": range(size), "creditor": size, "lgd": DEFAULT_LGD})
        owed = pd.concat([debts, outside.assign(amount=network.liabilities - network.owed)])
        general = guarantees["beneficiary"] == EVERYBODY
        pairs = pd.MultiIndex.from_frame(guarantees[["debtor", "beneficiary"]])
        covered = owed["debtor"].isin(guarantees["debtor"][general])
        covered |= pd.MultiIndex.from_frame(owed[["debtor", "creditor"]]).isin(pairs)
        self._covered = owed[covered].reset_index(drop=True)
        named = guarantees[~general].rename(columns={"beneficiary": "creditor"})
        self._layers = [
            _Layer(layer, self._covered, keys)
            for layer, keys in ((named, ["debtor", "creditor"]), (guarantees[general], ["debtor"]))
            if len(layer)
        ]

    def losses(self, shock: Numbers, forced: Mask) -> Numbers:
        """Each entity's whole loss, the baseline included."""
        size = self._network.size
        capped = self._by_debtor[forced[self._by_debtor.index]]
        debtor, creditor = capped.index.to_numpy(), capped["creditor"].to_numpy()
        amount, lgd = capped["amount"].to_numpy(), capped["lgd"].to_numpy()
        writeoff = np.zeros(size)
        while True:
            topped_up = amount * np.maximum(lgd - writeoff[debtor], 0)
            recovered, called = self._guarantees(writeoff, forced)
            credit = self._matrix @ writeoff + np.bincount(creditor, topped_up, size) - recovered
            previous, writeoff = writeoff, self._writeoffs(shock, credit, called)
            if np.abs(writeoff - previous).max() <= TOLERANCE:
                return shock + credit + called

    def _guarantees(self, writeoff: Numbers, forced: Mask) -> tuple[Numbers, Numbers]:
        size, covered = self._network.size, self._covered
        debtor = covered["debtor"].to_numpy()
        floor = covered["lgd"].to_numpy() * forced[debtor]
        uncovered = covered["amount"].to_numpy() * np.maximum(writeoff[debtor], floor)
        recovered, called = np.zeros(size + 1), np.zeros(size)
        for layer in self._layers:
            shortfall = layer.debts @ uncovered
            call = np.minimum(shortfall, layer.limits)
            calls = layer.weights * call[layer.cover]
            unpaid = np.maximum(writeoff[layer.guarantor], layer.lgd * forced[layer.guarantor])
            paid = np.bincount(layer.cover, calls * (1 - unpaid))
            shortfall[shortfall == 0] = 1
            received = uncovered * (layer.debts.T @ (paid / shortfall))
            recovered += np.bincount(covered["creditor"], received, size + 1)
            called += np.bincount(layer.guarantor, calls, size)
            uncovered = uncovered * (1 - layer.debts.T @ (call / shortfall))
        return recovered[:size], called

    def _writeoffs(self, shock: Numbers, credit: Numbers, called: Numbers) -> Numbers:
        network, rule = self._network, self._rule
        initial = network.column("equity")
        equity = initial - shock - credit - called
        if isinstance(rule, Furfine):
            return (equity <= self._tie) * (1 - rule.recovery)
        with np.errstate(divide="ignore", invalid="ignore"):
            if isinstance(rule, DebtRank):
                return np.where(equity <= self._tie, 1, np.nan_to_num(1 - equity / initial))
            failed = np.flatnonzero(equity <= self._tie)
            external = (network.external_assets - shock)[failed]
            assets = np.minimum(external, getattr(rule, "alpha", 1) * external)
            assets += getattr(rule, "beta", 1) * (network.claims - credit)[failed]
            value = np.nan_to_num(assets / (network.liabilities + called)[failed], nan=1)
        writeoff = np.zeros(network.size)
        writeoff[failed] = 1 - value.clip(0, 1)
        return writeoff


class _Layer:
    """Guarantees that are called together, and the debts that each set of them covers."""

    def __init__(self, guarantees: pd.DataFrame, debts: pd.DataFrame, keys: list[str]) -> None:
        self.cover = guarantees.groupby(keys).ngroup().to_numpy()
        self.limits = np.bincount(self.cover, guarantees["limit"])
        self.weights = guarantees["limit"].to_numpy() / self.limits[self.cover]
        self.guarantor, self.lgd = guarantees["guarantor"].to_numpy(), guarantees["lgd"].to_numpy()
        covers = guarantees[keys].assign(cover=self.cover).drop_duplicates()
        joined = debts.reset_index().merge(covers, on=keys)
        self.debts = sparse.csr_array(
            (np.ones(len(joined)), (joined["cover"], joined["index"])),
            (len(self.limits), len(debts)),
        )
