"""An ensemble of recurrent networks. The first axis of every tensor is the member.

Members share no weights. Stacking them turns their many small products into a few large ones.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, pad, silu

from knockon.gnn.temporal.sequences import Around, SequenceLayout, Steps
from knockon.gnn.temporal.settings import TgcnSettings


class Dense(nn.Module):
    """A linear layer for each member. [members, ..., inputs] -> [members, ..., outputs]"""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, values: Tensor) -> Tensor:
        flat = torch.baddbmm(self.bias, values.flatten(1, -2), self.weight)
        return flat.view(*values.shape[:-1], -1)


class GruLayer(nn.Module):
    """h_t = u · h_(t-1) + (1 - u) · tanh(W e_t + r · U h_(t-1)), with gates u and r.

    [members, steps, rows, width], [steps, rows, 1] -> [members, rows, width]
    """

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        self.read, self.recall = Dense(members, width, 3 * width), Dense(members, width, 3 * width)

    def forward(self, steps: Tensor, present: Tensor) -> Tensor:
        state = torch.zeros_like(steps[:, 0])
        for step, here in zip(self.read(steps).unbind(1), present, strict=True):
            new, old = step.chunk(3, -1), self.recall(state).chunk(3, -1)
            update, reset = (new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid()
            state = (update * state + (1 - update) * (new[2] + reset * old[2]).tanh()) * here
        return state


class LstmLayer(nn.Module):
    """c_t = f · c_(t-1) + i · tanh(W e_t + U h_(t-1)) and h_t = o · tanh(c_t)."""

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        self.read, self.recall = Dense(members, width, 4 * width), Dense(members, width, 4 * width)

    def forward(self, steps: Tensor, present: Tensor) -> Tensor:
        state = cell = torch.zeros_like(steps[:, 0])
        for step, here in zip(self.read(steps).unbind(1), present, strict=True):
            enter, forget, emit, news = (step + self.recall(state)).chunk(4, -1)
            cell = (forget.sigmoid() * cell + enter.sigmoid() * news.tanh()) * here
            state = emit.sigmoid() * cell.tanh()
        return state


class SequenceNetwork(nn.Module):
    """Eq. 4, H'_t = σ(Â_t H_t W + H'_(t-1) U), with a gate on each term, and a small head.

    Every firm has the hidden state h = silu(z W₀) of its scaled features. A step reads
    x_t = [inputs_t, Âh - h, Σ_r a_r Â_r h], where Â holds the peers' weights and a self-loop, Â_r
    is a business relation's, and rows are divided by one plus their weights. Then comes
    e_t = 2 · silu(W x_t) · V x_t, and the recurrence over e. The head reads its state and e.
    """

    def __init__(
        self, layout: SequenceLayout, settings: TgcnSettings, recurrence: nn.Module
    ) -> None:
        super().__init__()
        members, width, relations = settings.members, settings.width, len(layout.relations)
        channels = layout.peers + bool(relations)
        sent = settings.message_width if channels else 0
        self.members, self._hears_peers = members, layout.peers
        self.inputs = layout.inputs + channels * (sent or layout.features)
        self.send = nn.Linear(layout.features, members * sent) if sent else None
        self.relation_gains = nn.Parameter(torch.ones(members, relations) / max(relations, 1))
        self.convolve = Dense(members, self.inputs, 2 * width)
        self.recurrence = recurrence
        self.mix = Dense(members, 2 * width, width)
        self.score = Dense(members, width, 2)
        self._dropout = settings.dropout

    def forward(
        self, steps: Steps, mask: Tensor | None = None, edge_dropout: float = 0
    ) -> tuple[Tensor, Tensor]:
        """Logits [members, rows, 2] and states [members, rows, width].

        The logits are of failing within the horizon, and of failing within `foresight` more years.
        `mask` [members, 1, rows or 1, inputs] multiplies the inputs of every step.
        """
        inputs = steps.inputs.expand(self.members, -1, -1, -1)
        if steps.around:
            inputs = torch.cat([inputs, self._propagated(steps.around, edge_dropout)], dim=-1)
        if mask is not None:
            inputs = inputs * mask
        gate, value = self.convolve(inputs).chunk(2, -1)
        embedded = 2 * silu(gate) * value
        state = self.recurrence(embedded, steps.present)
        both = dropout(torch.cat([state, embedded[:, -1]], dim=-1), self._dropout, self.training)
        return self.score(silu(self.mix(both))).float(), state.float()

    def _propagated(self, around: Around, edge_dropout: float) -> Tensor:
        """[members, steps, rows, width] Âh - h, and the sum over business relations."""
        block, features = around.block, around.features
        if self.send:
            hidden = silu(self.send(features)).float().unflatten(1, (self.members, -1))
        else:
            hidden = features[:, None].expand(-1, self.members, -1)
        weight = block.amount[:, None].expand(-1, self.members)
        if edge_dropout:
            weight = weight * (torch.rand_like(weight) >= edge_dropout)
        slot, slots = block.to_slots.target, block.to_slots.targets
        strength = weight.new_zeros(slots, self.members).index_add_(0, slot, weight)
        shares = weight / (1 + strength[slot])
        peers = (block.relation == self.relation_gains.shape[1])[:, None]
        heard = []
        if self._hears_peers:
            away = torch.zeros_like(hidden[: block.targets, :, 0])
            away.index_add_(0, block.target, shares * peers)
            mean = block.to_targets.sum(hidden, shares * peers)
            heard.append(mean - away[..., None] * hidden[: block.targets])
        if self.relation_gains.numel():
            gains = pad(self.relation_gains, (0, 1)).T.index_select(0, block.relation)
            heard.append(block.to_targets.sum(hidden, shares * gains))
        at_steps = torch.cat(heard, dim=-1).index_select(0, around.places.flatten())
        return at_steps.transpose(0, 1).unflatten(1, around.places.shape)

    def mask(self, share: float, rows: int, generator: torch.Generator | None = None) -> Tensor:
        """A mask that hides about `share` of the inputs, and keeps their expected sum."""
        device = generator.device if generator else self.relation_gains.device
        draws = torch.rand(self.members, 1, rows, self.inputs, generator=generator, device=device)
        return draws.ge_(share).div_(1 - share).to(self.relation_gains.device)
