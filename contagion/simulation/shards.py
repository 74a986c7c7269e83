"""Scenarios in blocks, which any number of workers can share without changing the result.

Each block has its own random numbers, keyed by the seed and its number. What a block adds to a
`Tally` is either kept apart from other blocks or merged exactly, so no order of addition matters.
"""

import io
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit

from knockon.contagion import kernel
from knockon.contagion.arrays import Numbers, Positions, Records
from knockon.contagion.cascade import Cascade
from knockon.contagion.kernel import State
from knockon.contagion.ledger import Ledger
from knockon.contagion.prefetch import prefetch
from knockon.contagion.result import Progress, unwatched
from knockon.contagion.simulation.book import loss_on
from knockon.contagion.simulation.copula import Copula, draw
from knockon.contagion.valuation import Valuation

BLOCKS = 64
WITHOUT, WITH = range(2)
"""Losses from all drawn defaults with no cascade, and from the own ones after the cascade."""
LENDERS, NETWORK, BOOK = range(3)


class Tally(NamedTuple):
    """What some blocks add to the baseline. It does not grow with lenders times scenarios.

    totals     [scenario, without or with, lenders or network or book]
    moments    [block, without or with, lender, sum or sum of squares]
    tails      [without or with, lender, rank] the largest losses
    drawn      [entity] the scenarios in which it was drawn to default
    felled     [entity] those in which it was not, and the cascade brought it down
    """

    totals: Numbers
    moments: Numbers
    tails: Numbers
    drawn: Positions
    felled: Positions

    def then(self, later: "Tally") -> "Tally":
        """This tally joined to that of the next shard."""
        kept = self.tails.shape[-1]
        return Tally(
            totals=np.concatenate([self.totals, later.totals]),
            moments=np.concatenate([self.moments, later.moments]),
            tails=np.sort(np.concatenate([self.tails, later.tails], axis=-1))[..., -kept:],
            drawn=self.drawn + later.drawn,
            felled=self.felled + later.felled,
        )

    def save(self) -> bytes:
        return saved(self._asdict())

    @classmethod
    def load(cls, content: bytes) -> Self:
        return cls(**loaded(content))


class Block(NamedTuple):
    """Its random numbers, and the range of its scenarios within its shard."""

    generator: np.random.Generator
    first: int
    last: int


@dataclass(frozen=True, eq=False)
class Shareable:
    """All that a worker needs to play any block. `key` is the seed and the number of the pass."""

    copula: Copula
    key: Positions
    scenarios: int

    def blocks(self, shard: int, shards: int) -> list[Block]:
        """Those of one of so many equal parts of the scenarios. There can be up to `BLOCKS`."""
        numbers = np.array_split(np.arange(BLOCKS), shards)[shard]
        edges = np.arange(BLOCKS + 1) * self.scenarios // BLOCKS
        edges -= edges[numbers[0]]
        return [
            Block(np.random.default_rng([*self.key, n]), edges[n], edges[n + 1]) for n in numbers
        ]

    def save(self) -> bytes:
        arrays: dict[str, Any] = {}
        for name, value in vars(self).items():
            parts = value._asdict() if isinstance(value, tuple) else {"": value}  # type: ignore[attr-defined]
            arrays |= {f"{name}.{part}": array for part, array in parts.items()}
        return saved(arrays)

    @classmethod
    def load(cls, content: bytes) -> Self:
        arrays = loaded(content)

        def read(key: str) -> Any:
            array = arrays[key]
            return array if array.ndim else array.item()

        def rebuilt(name: str, kind: Any) -> Any:
            if not hasattr(kind, "_fields"):
                return read(f"{name}.")
            return kind(*(read(f"{name}.{part}") for part in kind._fields))

        return cls(*(rebuilt(field.name, field.type) for field in fields(cls)))


@dataclass(frozen=True, eq=False)
class Plan(Shareable):
    """`slots` numbers the lenders; others have -1. `tail` is how many losses to keep for each."""

    ledger: Ledger
    valuation: Valuation
    baseline: State
    holdings: Records
    slots: Positions
    tail: int

    def play(self, shard: int = 0, shards: int = 1, progress: Progress = unwatched) -> Tally:
        blocks, lenders = self.blocks(shard, shards), self.slots.max() + 1
        tally = Tally(
            totals=np.zeros((blocks[-1].last, 2, 3)),
            moments=np.zeros((len(blocks), 2, lenders, 2)),
            tails=np.zeros((2, lenders, self.tail)),
            drawn=np.zeros(len(self.slots), np.int64),
            felled=np.zeros(len(self.slots), np.int64),
        )
        cascade = Cascade(self.ledger, self.valuation, self.baseline)
        setting = (
            self.ledger,
            self.valuation,
            cascade.state,
            self.baseline,
            self.copula,
            self.holdings,
        )
        for index, (generator, scenario, last) in enumerate(blocks):
            while (
                scenario := _play(*setting, generator, self.slots, tally, index, scenario, last)
            ) < last:
                cascade.finish()
            progress(index + 1, len(blocks))
        tally.tails.sort()
        return tally


def saved(arrays: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def loaded(content: bytes) -> Any:
    return np.load(io.BytesIO(content), allow_pickle=False)


@njit(cache=True)
def _play(
    ledger: Ledger,
    valuation: Valuation,
    state: State,
    baseline: State,
    copula: Copula,
    holdings: Records,
    generator: np.random.Generator,
    slots: Positions,
    tally: Tally,
    block: int,
    first: int,
    last: int,
) -> int:
    """Play scenarios until one is slow to settle, and give its number, or else `last`.

    The slow one is left in `state`, for the caller to finish and to hand back as the first.
    """
    drawn = np.empty(len(copula.firms), np.int64)
    for scenario in range(first, last):
        if state.counts[kernel.REACHED] == 0:
            own, count = draw(copula, generator, drawn)
            _default(ledger, state, drawn[:count])
            _record(state, baseline, holdings, slots, tally, block, scenario, WITHOUT)
            if own < count:
                kernel.undo(ledger, state, baseline)
                _default(ledger, state, drawn[:own])
            for row in drawn[:own]:
                tally.drawn[row] += 1
            if not kernel.settle(ledger, valuation, state, kernel.PATIENCE):
                return scenario
        _record(state, baseline, holdings, slots, tally, block, scenario, WITH)
        kernel.undo(ledger, state, baseline)
    return last


@kernel.compiled
def _default(ledger: Ledger, state: State, drawn: Positions) -> None:
    for index, row in enumerate(drawn):
        coming = kernel.ahead(drawn, index, len(drawn))
        prefetch(state.accounts, coming)
        kernel.force(ledger, state, row)
    kernel.pass_on(ledger, state)
    state.counts[kernel.ROUND] += 1


@kernel.compiled
def _record(
    state: State,
    baseline: State,
    holdings: Records,
    slots: Positions,
    tally: Tally,
    block: int,
    scenario: int,
    stage: int,
) -> None:
    reached = state.reached[: state.counts[kernel.REACHED]]
    everybody = lenders = book = 0.0
    for index, row in enumerate(reached):
        coming = kernel.ahead(reached, index, len(reached))
        prefetch(state.accounts, coming)
        prefetch(baseline.accounts, coming)
        prefetch(slots, coming)
        prefetch(holdings, coming)
        if row == len(slots):
            continue
        loss, slot = kernel.added_loss(state, baseline, row), slots[row]
        everybody += loss
        now, before = state.accounts[row], baseline.accounts[row]
        if kernel.is_impaired(now):
            book += loss_on(holdings[row], now) - loss_on(holdings[row], before)
        if now.failed_in > baseline.counts[kernel.ROUND]:
            tally.felled[row] += 1
        if slot >= 0:
            lenders += loss
            tally.moments[block, stage, slot, 0] += loss
            tally.moments[block, stage, slot, 1] += loss * loss
            _keep_if_large(tally.tails[stage, slot], loss)
    tally.totals[scenario, stage, NETWORK] = everybody
    tally.totals[scenario, stage, LENDERS] = lenders
    tally.totals[scenario, stage, BOOK] = book


@kernel.inlined
def _keep_if_large(heap: Records, loss: float) -> None:
    """Replace the least of a min-heap, if the loss is larger."""
    if loss <= heap[0]:
        return
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= loss:
            break
        heap[at], at = heap[child], child
    heap[at] = loss
