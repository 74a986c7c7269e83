"""The compiled stoppage. It follows the losses that matter first, and visits no other firm.

It solves the equations of `dependence` from below. Each position keeps the share that it has
`inherited`, and the share that it has `sent` on so far. The difference times `onward`, the loss
that a unit of it causes further on, is what is still to come. Each sweep sends on the positions
with most to come for each of their links, until the remainder is small enough.
"""

from collections import deque
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from knockon.contagion import kernel
from knockon.contagion.arrays import Numbers, Positions, Records, spans
from knockon.contagion.prefetch import prefetch
from knockon.contagion.suppliers.dependence import OUTLET, Dependence, shortfall
from knockon.contagion.valuation import TOLERANCE

EXACT = 1e-11
"""A remainder within this share of the loss is nothing."""
STEP = 4
"""By how much each sweep lowers the bar."""
LOOKAHEAD = 200
"""The links over which `onward` is summed."""
UNBOUNDED = 1e6
VISITS = 1e9
"""The visits to links that an analysis may spend on being exact: some ten seconds' work."""

NODE = np.dtype(
    [(name, "f8") for name in ("inherited", "sent", "onward", "worth")]
    + [(name, "i4") for name in ("first_link", "last_link", "first_group", "last_group")]
    + [(name, "?") for name in ("stopped", "is_reached", "is_due")],
    align=True,
)
LINK = np.dtype(
    [("weight", "f8"), ("stock", "f8"), ("recovery", "f8"), ("group", "i4"), ("owner", "i4")]
)


class Effort(NamedTuple):
    """After so many `visits` to links, a remainder within `tolerance` of the loss is enough.

    So is one that is `negligible` in itself.
    """

    visits: float = np.inf
    tolerance: float = 0.0
    negligible: float = 0.0

    @classmethod
    def shared(cls, stoppages: int, tolerance: float, negligible: float = 0) -> Self:
        """The effort for each of so many stoppages."""
        return cls(VISITS / max(stoppages, 1), float(tolerance), float(negligible))


class Chain(NamedTuple):
    """`nodes` are the positions (down, up), and `loads` the share that each input group lacks.

    The first `length[0]` of `reached` are the positions to restore. `due` is a ring buffer.
    """

    nodes: Records
    links: Records
    loads: Numbers
    reached: Records
    due: Records
    length: Positions

    @classmethod
    def of(cls, dependence: Dependence, worth: Numbers) -> Self:
        """The loss is each firm's share lost times its `worth`. Links to no worth are cut."""
        size, entries = dependence.positions, dependence.weights.tocoo()
        outlets, owner = dependence.outlets[entries.col], dependence.owner[entries.row]
        sender, worth = outlets["position"], np.tile(worth, 2)
        passes = sparse.csr_array((entries.data, (sender, owner)), (size, size))
        matters = np.isfinite(steps_to(passes, np.flatnonzero(worth)))
        kept = np.flatnonzero(matters[owner])
        kept = kept[np.argsort(sender[kept], kind="stable")]
        links, nodes = np.zeros(len(kept), LINK), np.zeros(size, NODE)
        links["weight"], links["group"] = entries.data[kept], entries.row[kept]
        links["stock"], links["recovery"] = outlets["stock"][kept], outlets["recovery"][kept]
        links["owner"] = owner[kept]
        nodes["first_link"], nodes["last_link"] = spans(sender[kept], size)
        nodes["first_group"], nodes["last_group"] = spans(dependence.owner, size)
        nodes["worth"] = worth
        nodes["onward"] = _onward(passes, worth) * (nodes["first_link"] < nodes["last_link"])
        reached, due = np.zeros((2, size), np.int32)
        return cls(nodes, links, np.zeros(len(dependence.owner)), reached, due, np.zeros(1, int))

    def finish_slowly(self) -> None:
        """Finish a slow stoppage by the rounds of a stress test, which leap through circles."""
        nodes, links = self.nodes, self.links
        outlets = np.zeros(len(nodes) + len(links), OUTLET)
        senders = np.repeat(np.arange(len(nodes)), nodes["last_link"] - nodes["first_link"])
        outlets["position"] = np.concatenate([np.arange(len(nodes)), senders])
        outlets["recovery"] = np.concatenate([np.ones(len(nodes)), links["recovery"]])
        outlets["stock"][len(nodes) :] = links["stock"]
        weights = sparse.csr_array(
            (links["weight"], (links["group"], len(nodes) + np.arange(len(links)))),
            (len(self.loads), len(outlets)),
        )
        owner = np.repeat(np.arange(len(nodes)), nodes["last_group"] - nodes["first_group"])
        rounds = Dependence(weights, owner, outlets).spread(nodes["stopped"].astype(float))
        ((lost, _),) = deque(rounds, maxlen=1)
        nodes["inherited"] = nodes["sent"] = lost
        nodes["is_reached"] |= lost > 0
        reached = np.flatnonzero(nodes["is_reached"])
        self.reached[: len(reached)], self.length[0] = reached, len(reached)


def steps_to(links: sparse.csr_array, ends: Positions) -> Numbers:
    """The fewest links from each row to any of `ends`. Infinite where there is no way."""
    return dijkstra(links.T, indices=ends, unweighted=True, min_only=True)


def _onward(passes: sparse.csr_array, worth: Numbers) -> Numbers:
    """As if there were no stock, and losses on different inputs added up. So it errs high.

    Where the sum has not settled, it is so high that nothing is left unsent.
    """
    onward, step, most = np.zeros(len(worth)), worth, UNBOUNDED * worth.sum()
    for _ in range(LOOKAHEAD):
        step = np.minimum(passes @ step, most)
        onward += step
        if not (step > onward / UNBOUNDED).any():
            break
    return np.where((step > onward / UNBOUNDED) | (onward == 0), most, onward)


@kernel.compiled
def stop(chain: Chain, firms: Positions) -> None:
    """Stop these firms, and pass that on to their own customers and suppliers."""
    for firm in firms:
        for position in (firm, firm + len(chain.nodes) // 2):
            node = chain.nodes[position]
            node.stopped = True
            _mark_reached(chain, position)
            for at in range(node.first_link, node.last_link):
                link = chain.links[at]
                _load(chain, link, shortfall(1.0, 0.0, link.stock, link.recovery))


@kernel.compiled
def settle(chain: Chain, effort: Effort) -> bool:
    """Follow the stoppage as far as the effort asks, unless a circle leaks too slowly for that."""
    visits, bar = 0, np.inf
    while True:
        remainder = highest = 0.0
        for position in chain.reached[: chain.length[0]]:
            node = chain.nodes[position]
            remainder += to_come(node)
            highest = max(highest, _urgency(node))
        if remainder == 0:
            return True
        loss = _lost_by_others(chain)
        close = remainder <= max(effort.tolerance * loss, effort.negligible)
        if remainder <= EXACT * loss or (visits >= effort.visits and close):
            return True
        bar = min(bar, highest) / STEP
        swept = _sweep(chain, bar)
        if swept < 0:
            return False
        visits += swept + chain.length[0]


@kernel.inlined
def share_at(chain: Chain, position: int) -> float:
    """The share that its firm loses, at the position of its worse side. At the other, nothing."""
    size, own = len(chain.nodes) // 2, chain.nodes[position].inherited
    if chain.nodes[position].stopped:
        return 0.0
    if position < size:
        return own if own >= chain.nodes[position + size].inherited else 0.0
    return own if own > chain.nodes[position - size].inherited else 0.0


@kernel.compiled
def _lost_by_others(chain: Chain) -> float:
    """The worth that has been lost so far, without that of the stopped firms."""
    loss = 0.0
    for position in chain.reached[: chain.length[0]]:
        loss += chain.nodes[position].worth * share_at(chain, position)
    return loss


@kernel.compiled
def undo(chain: Chain) -> None:
    for position in chain.reached[: chain.length[0]]:
        node = chain.nodes[position]
        node.inherited = node.sent = 0.0
        node.stopped = node.is_reached = node.is_due = False
        for group in range(node.first_group, node.last_group):
            chain.loads[group] = 0.0
    chain.length[0] = 0


@kernel.compiled
def _sweep(chain: Chain, bar: float) -> int:
    """Send on all that is above the bar. Gives the links visited, or -1 if it will not end."""
    nodes, due = chain.nodes, chain.due
    head = waiting = visits = sends = 0
    for position in chain.reached[: chain.length[0]]:
        if _urgency(nodes[position]) > bar:
            nodes[position].is_due, due[waiting] = True, position
            waiting += 1
    while waiting:
        if waiting > kernel.AHEAD // 4:
            coming = nodes[due[(head + kernel.AHEAD // 4) % len(due)]]
            prefetch(chain.links, coming.first_link)
        node = nodes[due[head]]
        head, waiting, sends = (head + 1) % len(due), waiting - 1, sends + 1
        if sends > kernel.PATIENCE * chain.length[0]:
            return -1
        shock, before, now = 1.0 * node.stopped, node.sent, node.inherited
        node.sent, node.is_due = now, False
        visits += node.last_link - node.first_link
        for at in range(node.first_link, node.last_link):
            link = chain.links[at]
            more = shortfall(shock, now, link.stock, link.recovery)
            more -= shortfall(shock, before, link.stock, link.recovery)
            owner = nodes[link.owner]
            if _load(chain, link, more) and not owner.is_due and _urgency(owner) > bar:
                owner.is_due, due[(head + waiting) % len(due)] = True, link.owner
                waiting += 1
    return visits


@kernel.inlined
def _load(chain: Chain, link: Any, short: float) -> bool:
    """Add to what the link's group lacks, and say whether its owner now loses more."""
    if short <= 0:
        return False
    _mark_reached(chain, link.owner)
    chain.loads[link.group] += link.weight * short
    owner, load = chain.nodes[link.owner], min(chain.loads[link.group], 1.0)
    if load <= owner.inherited:
        return False
    owner.inherited = load
    return True


@kernel.inlined
def to_come(node: Any) -> float:
    unsent = node.inherited - node.sent
    return unsent * node.onward if unsent > TOLERANCE else 0.0


@kernel.inlined
def _urgency(node: Any) -> float:
    return to_come(node) / (1 + node.last_link - node.first_link)


@kernel.inlined
def _mark_reached(chain: Chain, position: int) -> None:
    node = chain.nodes[position]
    if not node.is_reached:
        node.is_reached = True
        chain.reached[chain.length[0]] = position
        chain.length[0] += 1
