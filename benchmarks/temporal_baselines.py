"""The T-GCN paper's other sequence baselines: `lstm`, with another way to read the window."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from knockon.gnn.temporal.models import Lstm
from knockon.gnn.temporal.network import Dense, LstmLayer


class BothWays(nn.Module):
    """One LSTM from the oldest statement to the newest, and one back."""

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        self.onward, self.back = LstmLayer(members, width), LstmLayer(members, width)
        self.join = Dense(members, 2 * width, width)

    def forward(self, steps: Tensor, present: Tensor) -> Tensor:
        # Reverse each history within its own length, so that the padding stays in front.
        position = torch.arange(len(present), device=steps.device)[:, None, None]
        mirrored = ((~present).sum(0) - 1 - position) % len(present)
        backward = steps.gather(1, mirrored.expand_as(steps))
        states = self.onward(steps, present), self.back(backward, present)
        return self.join(torch.cat(states, dim=-1))


class Convolutions(nn.Module):
    """Two convolutions over pairs of steps, then the mean over the history."""

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Dense(members, 2 * width, width) for _ in range(2))

    def forward(self, steps: Tensor, present: Tensor) -> Tensor:
        steps = steps * present
        for layer in self.layers:
            before = pad(steps, (0, 0, 0, 0, 1, -1))
            steps = silu(layer(torch.cat([before, steps], dim=-1))) * present
        return steps.sum(1) / present.sum(0)


class Attention(nn.Module):
    """A Transformer layer for each member, with learned positions, read at the newest step."""

    def __init__(self, members: int, width: int, window: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.1 * torch.randn(members, window, 1, width))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 4, 2 * width, norm_first=True) for _ in range(members)
        )

    def forward(self, steps: Tensor, present: Tensor) -> Tensor:
        placed, padding = steps + self.positions[:, -len(present) :], ~present[..., 0].T
        pairs = zip(self.layers, placed, strict=True)
        return torch.stack([layer(own, src_key_padding_mask=padding)[-1] for layer, own in pairs])


class BiLstm(Lstm):
    def recurrence(self) -> nn.Module:
        return BothWays(self.settings.members, self.settings.width)


class Cnn(Lstm):
    def recurrence(self) -> nn.Module:
        return Convolutions(self.settings.members, self.settings.width)


class Transformer(Lstm):
    def recurrence(self) -> nn.Module:
        return Attention(self.settings.members, self.settings.width, self.settings.window)


BASELINES = {"bilstm": BiLstm, "cnn": Cnn, "transformer": Transformer}
