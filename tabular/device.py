"""Where torch models compute, and in which precision."""

import re

import torch

from knockon.portfolio.errors import InputError, Unavailable


def resolve_device(wanted: str = "auto") -> str:
    """The device that "auto", "cpu", "cuda" or "cuda:N" means on this machine.

    "auto" is the first GPU where there is one. A GPU asked for by name is never replaced by the
    CPU.
    """
    if wanted == "cpu":
        return wanted
    if wanted == "auto":
        return "cuda:0" if torch.cuda.is_available() else "cpu"
    named = re.fullmatch(r"cuda(?::([0-9]+))?", wanted)
    if named is None:
        raise InputError(f"There is no device {wanted!r}. Use auto, cpu, cuda or cuda:N.")
    if not torch.cuda.is_available():
        cause = "no NVIDIA GPU is visible" if torch.version.cuda else "torch was built without CUDA"
        raise Unavailable(f"Cannot use {wanted}: {cause} here. Use the device auto or cpu.")
    index, count = int(named[1] or 0), torch.cuda.device_count()
    if index >= count:
        raise Unavailable(f"Cannot use {wanted}: the last GPU here is cuda:{count - 1}.")
    return f"cuda:{index}"


def mixed_precision(device: str) -> torch.autocast:
    """A context for a training step's forward pass: bfloat16 products on a GPU that has them.

    bfloat16 has the range of float32, so the loss needs no scaling. A CPU, and a GPU older than
    Ampere, stay in float32. Score outside this context: three digits would tie many firms.
    """
    target = torch.device(device)
    enabled = target.type == "cuda" and torch.cuda.get_device_capability(target)[0] >= 8
    return torch.autocast(target.type, dtype=torch.bfloat16, enabled=enabled)
