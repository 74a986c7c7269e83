"""The plain SciPy iteration that the compiled cascade is timed against and tested against.

It shares the network's tables with the product, and none of its solver.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from knockon.contagion.arrays import Mask, Numbers
from knockon.contagion.ledger import tie
from knockon.contagion.network import EVERYBODY, Network
from knockon.contagion.rules import CreditRule, DebtRank, Furfine
from knockon.portfolio.exposure import DEFAULT_LGD

TOLERANCE = 1e-14


def bare_clearing(network: Network) -> Callable[[Numbers], Numbers]:
    """Eisenberg-Noe on debts alone, from a shock to each entity's loss."""
    matrix = _debt_matrix(network.debts, network.size)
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


def _debt_matrix(debts: pd.DataFrame, size: int) -> sparse.csr_array:
    debts = debts.dropna(subset="amount")
    return sparse.csr_array((debts["amount"], (debts["creditor"], debts["debtor"])), (size, size))


class PlainIteration:
    """Every round multiplies the whole liability matrix by the vector of writeoffs."""

    def __init__(self, network: Network, rule: CreditRule) -> None:
        self._network, self._rule, self._tie = network, rule, tie(network)
        size, guarantees = network.size, network.guarantees
        guarantees = guarantees.assign(limit=guarantees[["limit", "covered"]].min(axis=1))
        guarantees = guarantees[guarantees["limit"] > 0]
        debts = network.debts.dropna(subset="amount")
        self._unstated = _debt_matrix(debts[debts["lgd"].isna()], size)
        self._stated = _debt_matrix(debts.assign(amount=debts["amount"] * debts["lgd"]), size)
        outside = pd.DataFrame({"debtor": range(size), "creditor": size, "lgd": np.nan})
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
        in_default = network.column("in_default")
        credit, called = self._charges(1.0 * in_default, DEFAULT_LGD * in_default)
        self._absorbed = np.zeros(size) if network.textbook else credit + called

    def losses(self, shock: Numbers, forced: Mask) -> Numbers:
        """Each entity's whole loss, the baseline included."""
        writeoff, failed = np.zeros(self._network.size), forced
        while True:
            credit, called = self._charges(
                np.where(failed, 1, writeoff), np.maximum(writeoff, DEFAULT_LGD * forced)
            )
            felled = self._felled(shock + credit + called)
            previous, writeoff = writeoff, self._writeoffs(shock, credit, called, felled)
            if np.abs(writeoff - previous).max() <= TOLERANCE and not (felled & ~failed).any():
                return shock + credit + called
            failed = failed | felled

    def _felled(self, loss: Numbers) -> Mask:
        is_hit = self._network.textbook | (loss > self._absorbed + self._tie)
        return is_hit & (self._network.column("equity") - loss <= self._tie)

    def _charges(self, of_lgd: Numbers, of_amount: Numbers) -> tuple[Numbers, Numbers]:
        """Credit losses and calls, from the share lost of a stated LGD and of any other claim."""

        def lost(debtor: np.ndarray, lgd: Numbers) -> Numbers:
            return np.where(np.isnan(lgd), of_amount[debtor], lgd * of_lgd[debtor])

        size, covered = self._network.size, self._covered
        shares = lost(covered["debtor"].to_numpy(), covered["lgd"].to_numpy())
        uncovered = covered["amount"].to_numpy() * shares
        recovered, called = np.zeros(size + 1), np.zeros(size)
        for layer in self._layers:
            shortfall = layer.debts @ uncovered
            call = np.minimum(shortfall, layer.limits)
            calls = layer.weights * call[layer.cover]
            unpaid = lost(layer.guarantor, layer.lgd)
            paid = np.bincount(layer.cover, calls * (1 - unpaid))
            shortfall[shortfall == 0] = 1
            received = uncovered * (layer.debts.T @ (paid / shortfall))
            recovered += np.bincount(covered["creditor"], received, size + 1)
            called += np.bincount(layer.guarantor, calls, size)
            uncovered = uncovered * (1 - layer.debts.T @ (call / shortfall))
        return self._stated @ of_lgd + self._unstated @ of_amount - recovered[:size], called

    def _writeoffs(self, shock: Numbers, credit: Numbers, called: Numbers, felled: Mask) -> Numbers:
        network, rule = self._network, self._rule
        initial = network.column("equity")
        equity = initial - shock - credit - called
        if isinstance(rule, Furfine):
            return felled * (1 - rule.recovery)
        with np.errstate(divide="ignore", invalid="ignore"):
            if isinstance(rule, DebtRank):
                left = initial - self._absorbed
                return np.where(felled, 1, np.where(left > 0, 1 - equity / left, 0))
            failed = np.flatnonzero(felled)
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
