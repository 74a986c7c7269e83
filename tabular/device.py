"""Where torch models compute, and in which precision."""

import re

import torch

from knockon.portfolio.errors import InputError, Unavailable
from knockon.tabular.gpu import proof


def resolve_device(wanted: str = "auto") -> str:
    """The device that "auto", "cpu", "cuda" or "cuda:N" means on this machine.

    "auto" and "cuda" are the first GPU that has proved to work. Only "auto" makes do with the CPU.
    """
    if wanted == "cpu":
        return wanted
    named = re.fullmatch(r"auto|cuda(?::([0-9]+))?", wanted)
    if named is None:
        raise InputError(f"There is no device {wanted!r}. Use auto, cpu, cuda or cuda:N.")
    found = proof()
    for device in found.working:
        if named[1] is None or device == f"cuda:{int(named[1])}":
            return device
    if wanted == "auto":
        return "cpu"
    raise Unavailable(f"Cannot use {wanted} here: {found.verdict}.")


def mixed_precision(device: str) -> torch.autocast:
    """A context for a training step's forward pass: bfloat16 products on a GPU that has them.

    bfloat16 has the range of float32, so the loss needs no scaling. A CPU, and a GPU older than
    Ampere, stay in float32. Score outside this context: three digits would tie many firms.
    """
    target = torch.device(device)
    enabled = target.type == "cuda" and torch.cuda.get_device_capability(target)[0] >= 8
    return torch.autocast(target.type, dtype=torch.bfloat16, enabled=enabled)
