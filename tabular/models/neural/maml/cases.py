"""More rows from a few cases of one pattern."""

import math

import numpy as np
import torch
from torch import Tensor

FEW_CASES = 50


def copies_of(cases: int, crossing: float) -> int:
    """How many rows `crossed` makes of each case."""
    return math.ceil(FEW_CASES / cases) if crossing and cases else 1


def crossed(cases: Tensor, crossing: float, random: np.random.Generator) -> Tensor:
    """[tasks, cases, features] as at least `FEW_CASES` rows, of which the cases are the first.

    The others are copies that take this share of their values from random cases. So what the
    cases have in common stays, and chance combinations within one case fade.
    """
    tasks, count, features = cases.shape
    own = np.tile(np.arange(count), copies_of(count, crossing))[:, None]
    size = (tasks, len(own), features)
    swapped = random.random(size) < crossing
    swapped[:, :count] = False
    source = np.where(swapped, random.integers(count, size=size), own)
    return cases.gather(1, torch.from_numpy(source).to(cases.device))
