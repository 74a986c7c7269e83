"""The embedding network. Equation numbers are those of "A Robust Few-Shot Metric Learning
Framework for Enterprise Financial Risk Prediction on Imbalanced Tabular Data".

Every tensor starts with an axis of members, which share nothing but the spectral basis.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from knockon.tabular.models.neural.members import Linear
from knockon.tabular.models.neural.protonet.settings import ProtoNetSettings

FIRST_TEMPERATURE = 0.1


def _norm(rows: Tensor) -> Tensor:
    return layer_norm(rows, rows.shape[-1:])


def _stack(settings: ProtoNetSettings, inputs: int, outputs: int, less: int = 0) -> nn.ModuleList:
    return nn.ModuleList(
        Linear(settings.members, inputs, outputs) for _ in range(settings.layers - less)
    )


class Mixture(nn.Module):
    """A weighted mean of tensors, with learned weights that are positive and sum to one."""

    def __init__(self, settings: ProtoNetSettings) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(settings.layers, settings.members, 1, 1))

    def forward(self, parts: list[Tensor]) -> Tensor:
        return (self.logits.softmax(0) * torch.stack(parts)).sum(0)


class Groups(nn.Module):
    """Eq. 2: each group of inputs has a layer of its own, and their outputs are concatenated."""

    own: Tensor

    def __init__(self, groups: Tensor, settings: ProtoNetSettings) -> None:
        super().__init__()
        each = settings.width // 2
        self.outputs = each * (int(groups.max()) + 1)
        self.register_buffer("groups", groups)
        self.layer = Linear(settings.members, len(groups), self.outputs)
        own = groups[:, None] == torch.arange(self.outputs) // each
        # Drawn for all the inputs, the weights are rescaled to those of their group.
        self.register_buffer("own", own * (len(groups) / own.sum(0)).sqrt(), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        return gelu(torch.baddbmm(self.layer.bias, rows, self.own * self.layer.weight))


class StateSpace(nn.Module):
    """Eq. 5-7, from [members, rows, inputs] to [members, rows, width].

    h_l = A_l h_(l-1) + B_l x + b_l,   z_l = Norm(W_l h_l + beta_l z_(l-1)),
    Z = g tanh(z_L) + (1 - g) sigmoid(z_L)
    """

    def __init__(self, inputs: int, settings: ProtoNetSettings) -> None:
        super().__init__()
        members, width = settings.members, settings.width
        self.carry = _stack(settings, width, width, less=1)
        self.drive = _stack(settings, inputs, width)
        self.read = _stack(settings, width, width)
        self.retention = nn.Parameter(torch.full((settings.layers - 1, members, 1, 1), 0.5))
        self.gate = nn.Parameter(torch.zeros(members, 1, width))

    def forward(self, rows: Tensor) -> Tensor:
        state = self.drive[0](rows)
        fused = _norm(self.read[0](state))
        for layer, (carry, retention) in enumerate(zip(self.carry, self.retention, strict=True), 1):
            state = carry(state) + self.drive[layer](rows)
            fused = _norm(self.read[layer](state) + retention * fused)
        return torch.lerp(fused.sigmoid(), fused.tanh(), self.gate.sigmoid())


class Spectral(nn.Module):
    """ASD-MSE, eq. 8-19, from [members, rows, inputs] to [members, rows, width]."""

    projector: Tensor

    def __init__(self, inputs: int, settings: ProtoNetSettings) -> None:
        super().__init__()
        members, width = settings.members, settings.width
        self.register_buffer("projector", torch.zeros(inputs, inputs))
        self.dominant, self.residual = (Linear(members, inputs, width) for _ in range(2))
        self.scales, self.across_scales = _stack(settings, width, width), Mixture(settings)
        self.channels, self.out, self.gate = (Linear(members, width, width) for _ in range(3))

    def fit_basis(self, training_rows: Tensor, explained: float) -> None:
        """Eq. 8-9: U_r U_r^T, of the fewest directions that hold this share of the variance."""
        covariance = torch.atleast_2d(training_rows.double().T.cov())
        variances, directions = (part.flip(-1) for part in torch.linalg.eigh(covariance))
        rank = int((variances.cumsum(0) < explained * variances.sum()).sum()) + 1
        self.projector.copy_(directions[:, :rank] @ directions[:, :rank].T)

    def forward(self, rows: Tensor) -> Tensor:
        # Eq. 10-11. Projecting the weights costs less than projecting the rows.
        dominant = torch.baddbmm(self.dominant.bias, rows, self.projector @ self.dominant.weight)
        rest = self.residual.weight - self.projector @ self.residual.weight
        residual = torch.baddbmm(self.residual.bias, rows, rest)
        joint = (dominant + residual).sigmoid() * (dominant * residual).tanh()  # 12
        scaled = self.across_scales([gelu(scale(joint)) for scale in self.scales])  # 13-14
        mixed = self.out(_norm(self.channels(scaled)))  # 15-17
        return torch.lerp(scaled, mixed, self.gate(scaled).sigmoid())  # 18-19


class Alignment(nn.Module):
    """HMMA-TF, eq. 20-27: each row's embedding, in the light of its task's support set."""

    def __init__(self, settings: ProtoNetSettings) -> None:
        super().__init__()
        width = settings.width
        self.levels, self.own, self.task = (_stack(settings, width, width) for _ in range(3))
        self.compare, self.attend = _stack(settings, 3 * width, width), _stack(settings, width, 1)
        self.predictors = _stack(settings, width, 1)
        self.across_levels, self.across_predictions = Mixture(settings), Mixture(settings)
        self.out = Linear(settings.members, width + 1, width)

    def forward(self, support: Tensor, shares: Tensor, queries: Tensor) -> Tensor:
        """The support's rows and then the queries', as [members, tasks, rows, width].

        `shares` is each support case's weight in its task's descriptor, and sums to one.
        """
        rows = torch.cat([support, queries], dim=2)
        aligned = []
        for index, level in enumerate(self.levels):
            embedded = _norm(level(rows.flatten(1, 2)))  # 20
            descriptors = shares @ embedded.view_as(rows)[:, :, : len(shares)]  # 21
            if self.training:
                descriptors = self._coupled(descriptors, index)
            own = self.own[index](embedded).view_as(rows)
            aligned.append((own + self.task[index](descriptors)[:, :, None]).tanh().flatten(1, 2))
        predictions = [head(each) for head, each in zip(self.predictors, aligned, strict=True)]
        joined = [self.across_predictions(predictions), self.across_levels(aligned)]  # 25-26
        return self.out(torch.cat(joined, dim=-1)).sigmoid().view_as(rows)  # 27

    def _coupled(self, descriptors: Tensor, level: int) -> Tensor:
        """Eq. 22-23: attention over the [members, tasks, width] descriptors of one step."""
        own, other = torch.broadcast_tensors(descriptors[:, :, None], descriptors[:, None])
        pairs = torch.cat([own, other, (own - other).abs()], dim=-1).flatten(1, 2)
        scores = self.attend[level](self.compare[level](pairs).tanh())
        return scores.view(own.shape[:3]).softmax(-1) @ descriptors


class EmbeddingNetwork(nn.Module):
    """The state-space embedding plus that of ASD-MSE, aligned to a support set by HMMA-TF.

    With `groups`, which has each input's, the state space reads the groups' embeddings.
    """

    def __init__(
        self, inputs: int, settings: ProtoNetSettings, groups: Tensor | None = None
    ) -> None:
        super().__init__()
        self.members = settings.members
        self.grouped = None if groups is None else Groups(groups, settings)
        self.state_space = StateSpace(self.grouped.outputs if self.grouped else inputs, settings)
        self.spectral = Spectral(inputs, settings) if settings.spectral else None
        self.alignment = Alignment(settings) if settings.alignment else None
        first = torch.full((settings.members, 1, 1), math.log(FIRST_TEMPERATURE))
        self.log_temperature = nn.Parameter(first)

    def forward(self, support: Tensor, shares: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Both sets, from [members, tasks, rows, inputs] to [members, tasks, rows, width].

        `shares` is [2, support rows]: each case's weight in the prototype of survivors, and in
        that of failures. Outside training, a query depends on no other query and no other task.
        """
        rows = torch.cat([support, queries], dim=2)
        flat, sizes = rows.flatten(1, 2), [support.shape[2], queries.shape[2]]
        embedded = self.state_space(self.grouped(flat) if self.grouped else flat)
        if self.spectral:
            embedded = embedded + self.spectral(flat)
        embedded = embedded.unflatten(1, rows.shape[1:3])
        if self.alignment:
            cases, asked = embedded.split(sizes, dim=2)
            embedded = self.alignment(cases, shares.mean(0), asked)
        cases, asked = embedded.split(sizes, dim=2)
        return cases, asked

    def logits(self, prototypes: Tensor, queries: Tensor) -> Tensor:
        """[members, tasks, rows] log-odds in a balanced episode: (d_0^2 - d_1^2) / temperature.

        A squared distance is the mean over the embedding's coordinates.
        """
        survivors, failures = prototypes.split(1, dim=2)
        nearer = (2 * queries - survivors - failures) * (failures - survivors)
        return nearer.mean(-1) / self.log_temperature.exp()
