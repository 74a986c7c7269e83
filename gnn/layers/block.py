"""One hop of message passing, as typed arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from knockon.gnn.layers.kernels import Links, connect

AGE_FREQUENCIES = (1.0, 0.3, 0.1)  # radians a year: periods of 6, 21 and 63 years
EDGE_FEATURES = 1 + 2 * len(AGE_FREQUENCIES)
AMOUNT_RANGE = 1000.0


@dataclass(frozen=True, eq=False)
class Block:
    """The edges into some target states, sorted by relation and target.

    Sources are numbered from zero with the targets first, so `hidden[:targets]` are the targets'
    own rows. A *slot* is a relation and a target that has an edge of it. Work that depends on the
    relation is done once a slot, so it grows with the edges and not with states × relations.
    """

    targets: int
    relations: int
    entity_type: Tensor  # [sources]
    degree: Tensor  # [sources] counterparties in the whole book, at least 1
    source: Tensor  # [edges]
    target: Tensor  # [edges]
    relation: Tensor  # [edges]
    amount: Tensor  # [edges] as in `Edges`
    age: Tensor  # [edges] as in `Edges`
    stands_for: Tensor  # [edges] how many edges a sampled one represents; 1 without sampling

    @property
    def sources(self) -> int:
        return len(self.entity_type)

    @property
    def edges(self) -> int:
        return len(self.source)

    @cached_property
    def to_targets(self) -> Links:
        """Each edge, from its source to its target."""
        return connect(self.source, self.target, self.sources, self.targets)

    @cached_property
    def to_slots(self) -> Links:
        """Each edge, from its source to its slot."""
        keys, slot = self._slots
        return connect(self.source, slot, self.sources, len(keys))

    @cached_property
    def from_slots(self) -> Links:
        """Each slot, to its target."""
        keys, _ = self._slots
        slots = torch.arange(len(keys), device=keys.device)
        return connect(slots, keys % self.targets, len(keys), self.targets)

    @cached_property
    def slot_relation(self) -> Tensor:
        return self._slots[0] // self.targets

    @cached_property
    def slots_per_relation(self) -> list[int]:
        return torch.bincount(self.slot_relation, minlength=self.relations).tolist()

    @cached_property
    def contested(self) -> tuple[Tensor, "Block"]:
        """The edges that share their slot with another, and the block of those alone.

        Attention needs no others: most slots have one edge, whose weight is one.
        """
        slot = self._slots[1]
        edges = (torch.bincount(slot)[slot] > 1).nonzero()[:, 0]
        names = ("source", "target", "relation", "amount", "age", "stands_for")
        return edges, replace(self, **{name: getattr(self, name)[edges] for name in names})

    @cached_property
    def log_weight(self) -> Tensor:
        """[edges, 1] An edge weighs the square root of its amount, so that no one edge is all."""
        return (self._log_amount / 2 + self.stands_for.log())[:, None]

    @cached_property
    def target_shares(self) -> Tensor:
        """[edges, 1] Each edge's part of the weight into its target."""
        return self.to_targets.softmax(self.log_weight)

    @cached_property
    def symmetric_shares(self) -> Tensor:
        """[edges, 1] Those, times the square root of the target's degree over the source's."""
        ratio = self.degree[self.target] / self.degree[self.source]
        return self.target_shares * ratio.sqrt()[:, None]

    @cached_property
    def slot_shares(self) -> Tensor:
        """[edges, 1] Each edge's part of the weight into its slot."""
        return self.to_slots.softmax(self.log_weight)

    @cached_property
    def edge_features(self) -> Tensor:
        """[edges, EDGE_FEATURES] The log of the amount and sinusoids of the age; 0 if unknown."""
        angles = self.age[:, None] * self.age.new_tensor(AGE_FREQUENCIES)
        return torch.cat([self._log_amount[:, None], angles.sin(), angles.cos()], 1).nan_to_num()

    @cached_property
    def slot_features(self) -> Tensor:
        """[slots, EDGE_FEATURES] The weighted mean of the features of each slot's edges."""
        totals = self.edge_features.new_zeros(self.to_slots.targets, EDGE_FEATURES)
        return totals.index_add_(0, self.to_slots.target, self.edge_features * self.slot_shares)

    @cached_property
    def _log_amount(self) -> Tensor:
        return self.amount.nan_to_num(1.0).clamp(1 / AMOUNT_RANGE, AMOUNT_RANGE).log()

    @cached_property
    def _slots(self) -> tuple[Tensor, Tensor]:
        """Each slot's key, relation × targets + target, and each edge's slot."""
        keys = self.relation * self.targets + self.target
        return torch.unique_consecutive(keys, return_inverse=True)
