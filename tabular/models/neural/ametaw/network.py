"""The base learner, the look-ahead through it, and its Shapley values."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from knockon.tabular.models.neural.members import Linear, dropout

Parameters = Sequence[Tensor]
"""Each layer's weight and then its bias, as in `Mlp.parameters`."""

LEAST_DOUBT = 1e-3


def doubted_share(logits: Tensor, labels: Tensor) -> Tensor:
    """The share of the failures that look like survivors, from [members, rows] held-out logits.

    Half of any survivors who are labelled as failures score below the survivors' median, and next
    to none of the true failures do.
    """
    median = logits.masked_fill(labels == 1, torch.nan).nanmedian(1, keepdim=True).values
    return (2 * ((logits < median) * labels).sum() / labels.sum()).clamp(LEAST_DOUBT, 1)


def _adaptive_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """(1 - p^q) / q, for the label's probability p: the log loss at q = 0, the absolute at 1."""
    doubt = doubted_share(logits.detach(), labels)
    losses = binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return -torch.expm1(-doubt * losses).sum() / doubt


META_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "log": partial(binary_cross_entropy_with_logits, reduction="sum"),
    "absolute": lambda logits, labels: (logits.sigmoid() - labels).abs().sum(),
    "adaptive": _adaptive_loss,
}
"""Under the log loss, wrong labels in the meta set speak up for wrong labels in training. The
absolute errors of the two labels add up to one, so random flips only scale that gradient. But
it also takes the weight off sound labels that are hard to learn."""

BATCH_CELLS = 1 << 20


class Mlp(nn.Module):
    """Several ReLU networks, from [members, rows, inputs] to [members, rows] logits."""

    def __init__(self, members: int, inputs: int, hidden: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        sizes = pairwise([inputs, *hidden, 1])
        self.layers = nn.ModuleList(Linear(members, *size) for size in sizes)

    def forward(self, rows: Tensor) -> Tensor:
        return _layers(rows, [*self.parameters()], self.dropout * self.training)[1][-1][..., 0]


def _layers(rows: Tensor, at: Parameters, share: float) -> tuple[list[Tensor], list[Tensor]]:
    """What goes into each layer, and what comes out of it before the ReLU."""
    inputs: list[Tensor] = []
    outputs: list[Tensor] = []
    for weight, bias in zip(at[::2], at[1::2], strict=True):
        inputs.append(dropout(outputs[-1].relu() if outputs else rows, share))
        outputs.append(torch.baddbmm(bias, inputs[-1], weight))
    return inputs, outputs


class BatchPass:
    """One pass over a training batch, from which all of a step's gradients follow.

    In a layer with input a_i, let d_i be the derivative of row i's loss by the layer's output.
    The gradient of that loss by the layer's weights is the outer product a_i d_i. A weighted sum
    of these, or the product of each with one direction, is a single matrix product, so the
    look-ahead needs no second derivative and no gradient for each row.
    """

    def __init__(self, network: Mlp, rows: Tensor, labels: Tensor) -> None:
        self._at = [*network.parameters()]
        inputs, outputs = _layers(rows, self._at, network.dropout * network.training)
        losses = binary_cross_entropy_with_logits(outputs[-1][..., 0], labels, reduction="none")
        self._slopes = torch.autograd.grad(losses.sum(), outputs)
        self._inputs = [each.detach() for each in inputs]
        self.losses = losses.detach()

    def gradient(self, weights: Tensor) -> list[Tensor]:
        """Of sum_i w_i loss_i, by the parameters. `weights` is [members, rows]."""
        parts = []
        for inputs, slopes in zip(self._inputs, self._slopes, strict=True):
            weighted = slopes * weights[..., None]
            parts += [inputs.mT @ weighted, weighted.sum(1, keepdim=True)]
        return parts

    def meta_gradient(
        self, weights: Tensor, rate: float, meta_rows: Tensor, meta_labels: Tensor, meta_loss: str
    ) -> Tensor:
        """The derivative by each w_i of the mean meta loss L after a trial step (eq. 5).

        theta' = theta - rate * sum_i w_i grad loss_i(theta)
        dL/dw_i = -rate * grad L(theta') . grad loss_i(theta)
        """
        ahead = [
            now.detach().add(slope, alpha=-rate).requires_grad_()
            for now, slope in zip(self._at, self.gradient(weights), strict=True)
        ]
        logits = _layers(meta_rows, ahead, 0)[1][-1][..., 0]
        loss = META_LOSSES[meta_loss](logits, meta_labels)
        direction = torch.autograd.grad(loss, ahead)
        layers = zip(self._inputs, self._slopes, direction[::2], direction[1::2], strict=True)
        agreement = [
            torch.linalg.vecdot(torch.baddbmm(bias, inputs, weight), slopes)
            for inputs, slopes, weight, bias in layers
        ]
        return -rate / meta_labels.shape[1] * torch.stack(agreement).sum(0)


def shapley_values(
    function: Callable[[Tensor], Tensor], rows: Tensor, background: Tensor, sources: Tensor
) -> Tensor:
    """[rows, features] For each row they add up to its output less the background's mean output.

    A walk turns a background row into the explained row one feature at a time, and credits each
    feature with the change that it makes. Every background row walks one random order and its
    reverse, which is exact for interactions of two features. `sources` is the feature of each
    input; a feature's inputs change together.
    """
    features, generator = int(sources.max()) + 1, torch.Generator().manual_seed(0)
    turns = torch.rand(len(background), features, generator=generator).argsort(1).to(rows.device)
    turns, starts = torch.cat([turns, features - 1 - turns]), background.repeat(2, 1)[:, None]
    stages = torch.arange(features + 1, device=rows.device)
    changed = turns[:, None, sources] < stages[:, None]  # [walks, stages, inputs]
    values = []
    for batch in rows.split(max(1, BATCH_CELLS // changed.numel())):
        walks = torch.where(changed, batch[:, None, None], starts)
        steps = function(walks.flatten(0, 2)).view(walks.shape[:3]).double().diff(dim=2)
        values.append(steps.gather(2, turns.expand_as(steps)).mean(1))
    return torch.cat(values)
