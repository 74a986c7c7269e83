"""How each firm's output depends on its suppliers' deliveries and on its customers' orders.

After Diem, Borsos, Reisch, Kertesz and Thurner (2022). With s the share of a year's output that
the shock takes from a firm, and W[j, i] what j sells to i, the shares lost are

    down[i]     = max(s[i], starved[i])
    starved[i]  = max over input groups g of sum_{j in g} W[j, i] / need[i, g] * short[j, i]
    short[j, i] = max(0, max(min(s[j], recovery[j, i]), starved[j]) - stock[j, i])
    up[i]       = max(s[i], sum_j W[i, j] / output[i] * up[j])

Each essential input is a group that the firm needs in full. All other inputs form one group, whose
`need` is the firm's whole cost. `stock` and `recovery` are in years, and by default 0 and 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numba.extending import register_jitable
from scipy import sparse

from knockon.contagion.arrays import Numbers, Positions, Records, spans
from knockon.contagion.kernel import PATIENCE
from knockon.contagion.leap import MOST_LEAPS, leap, not_converged
from knockon.contagion.suppliers.buffers import YEAR
from knockon.contagion.valuation import TOLERANCE
from knockon.portfolio.errors import InputError

OUTLET = np.dtype([("position", "i8"), ("stock", "f8"), ("recovery", "f8")])


@register_jitable
def shortfall(shock: Any, inherited: Any, stock: Any, recovery: Any) -> Any:
    """The share of a year's deliveries that a customer goes without. Takes arrays or numbers."""
    return np.maximum(np.maximum(np.minimum(shock, recovery), inherited) - stock, 0.0)


@dataclass(frozen=True, eq=False)
class Dependence:
    """Both directions as one system over the vector (down, up), with a row for each group.

    `owner` is the position in that vector which each row of `weights` limits. It is sorted, and
    every position owns at least one row. The columns are `outlets`: one for each position, and
    then one for each link with stock or a time to recover.
    """

    weights: sparse.csr_array
    owner: Positions
    outlets: Records

    @classmethod
    def of(cls, links: pd.DataFrame, costs: Numbers, output: Numbers) -> Self:
        """From `supply_links`, and each entity's costs and output."""
        links = links[links["amount"] > 0]
        if links.empty:
            raise InputError(
                "No `supplies` relation with an amount is in force on that date, so lost output"
                " cannot spread. Add them, or choose another --rule."
            )
        size, amount = len(output), links["amount"].to_numpy()
        seller, buyer = links["seller"].to_numpy(), links["buyer"].to_numpy()
        group = np.where(links["essential"], links["input"] + 1, 0)
        needed = links["amount"].groupby([buyer, group]).transform("sum")
        need = np.where(links["essential"], needed, costs[buyer])
        stride = group.max() + 1
        every_position = np.arange(2 * size) * stride
        keys = np.concatenate([buyer * stride + group, (size + seller) * stride, every_position])
        distinct, row = np.unique(keys, return_inverse=True)
        outlets, outlet_of = _outlets(links, 2 * size)
        weights = sparse.csr_array(
            (
                np.concatenate([amount / need, amount / output[seller]]),
                (row[: 2 * len(links)], np.concatenate([outlet_of, size + buyer])),
            ),
            (len(distinct), len(outlets)),
        )
        return cls(weights, distinct // stride, outlets)

    @property
    def positions(self) -> int:
        return int(self.owner[-1]) + 1

    def spread(self, shock: Numbers) -> Iterator[tuple[Numbers, Numbers]]:
        """By round, until nothing moves: the shares lost, and those passed on at each outlet."""
        starts, _ = spans(self.owner, len(shock))
        buffered = self.outlets[len(shock) :]
        at, stock, recovery = (buffered[name] for name in ("position", "stock", "recovery"))
        # What a firm passes on through all its outlets alike, before their stock.
        level = shock.copy()
        np.minimum.at(level, at, recovery)
        capped = np.flatnonzero(level < shock)
        for this_round in range(1, MOST_LEAPS * PATIENCE + 1):
            lost = level.copy()
            lost[capped] = np.maximum(lost[capped], shock[capped])
            passed = np.concatenate([lost, shortfall(shock[at], level[at], stock, recovery)])
            yield lost, passed
            pressure = np.maximum.reduceat(self.weights @ passed, starts)
            residual = np.clip(pressure, level, 1) - level
            if residual.max() <= TOLERANCE:
                return
            if this_round % PATIENCE == 0:
                residual = np.maximum(residual, self._leap(level, passed, pressure, residual))
            level = level + residual
        raise not_converged(MOST_LEAPS * PATIENCE)

    def inflows(self, passed: Numbers, positions: Positions) -> pd.DataFrame:
        """The share of output (`loss`) that each partner in their tightest groups costs them."""
        size, groups = self.positions // 2, self._tightest(passed, positions)
        links = self.weights[groups].tocoo()
        partner = self.outlets["position"][links.col]
        inflows = pd.DataFrame(
            {
                "position": partner,
                "sender": partner % size,
                "receiver": self.owner[groups][links.row] % size,
                "channel": pd.Categorical.from_codes(partner // size, ["supplier", "customer"]),
                "loss": links.data * passed[links.col],
            }
        )
        return inflows[inflows["loss"] > 0]

    def _tightest(self, passed: Numbers, positions: Positions) -> Positions:
        """For each of the positions, in ascending order, the group that limits it most."""
        groups = np.flatnonzero(np.isin(self.owner, positions))
        ranked = groups[np.lexsort((self.weights[groups] @ passed, self.owner[groups]))]
        return ranked[np.diff(self.owner[ranked], append=-1) != 0]

    def _leap(
        self, level: Numbers, passed: Numbers, pressure: Numbers, residual: Numbers
    ) -> Numbers:
        size, at = len(level), self.outlets["position"]
        follows = (pressure >= level - TOLERANCE) & (level < 1)
        binding = self.weights[self._tightest(passed, np.arange(size))].tocoo()
        outlet_follows = level[at] - self.outlets["stock"] >= passed
        live = follows[binding.row] & outlet_follows[binding.col]
        slopes = sparse.csr_array(
            (binding.data[live], (binding.row[live], at[binding.col[live]])), (size, size)
        )
        return leap(slopes, np.ones(size), residual, 1 - level)


def _outlets(links: pd.DataFrame, positions: int) -> tuple[Records, Positions]:
    """All the outlets, and that of each link's deliveries."""
    stock = links["stock_days"].fillna(0).to_numpy() / YEAR
    recovery = links["recovery_days"].fillna(YEAR).to_numpy() / YEAR
    seller, buffered = links["seller"].to_numpy(), (stock > 0) | (recovery < 1)
    outlets = np.zeros(positions + buffered.sum(), OUTLET)
    outlets["position"] = np.concatenate([np.arange(positions), seller[buffered]])
    outlets["stock"][positions:] = stock[buffered]
    outlets["recovery"] = np.concatenate([np.ones(positions), recovery[buffered]])
    return outlets, np.where(buffered, positions + np.cumsum(buffered) - 1, seller)
