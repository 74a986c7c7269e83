"""A script that computes on each GPU, and prints what `knockon.tabular.gpu.Proof` holds."""

import json
from typing import Any

import torch


def probe() -> dict[str, Any]:
    try:
        torch.cuda.init()
    except Exception as error:
        return {"fault": f"torch {torch.__version__} cannot start CUDA: {_first_line(error)}"}
    return {"cards": [_card(f"cuda:{index}") for index in range(torch.cuda.device_count())]}


def fault_of(device: str) -> str | None:
    """Why a step of training fails there, or differs from the CPU's. None if it does neither."""
    rows = torch.randn(64, 64, generator=torch.Generator().manual_seed(0))
    try:
        found = _gradient(rows.to(device)).cpu()
    except Exception as error:
        return _first_line(error)
    right = torch.allclose(found, _gradient(rows), rtol=1e-2, atol=1e-2)
    return None if right else "its result differs from the CPU's"


def missing_code(capability: tuple[int, int], architectures: list[str]) -> str | None:
    """A card runs code for its own major version, up to its own minor version."""
    built = sorted(
        divmod(int(name.removeprefix("sm_").rstrip("af")), 10)
        for name in architectures
        if name.startswith("sm_")
    )
    if not built or any(code[0] == capability[0] and code <= capability for code in built):
        return None
    have, *listed = (f"{major}.{minor}" for major, minor in (capability, *built))
    remedy = "an older CUDA, such as 12.6" if capability < built[0] else "this card"
    return (
        f"it has compute capability {have}, and torch {torch.__version__} has code only for "
        f"{', '.join(listed)}. Install a torch that is built for {remedy}"
    )


def _card(device: str) -> dict[str, Any]:
    if fault := fault_of(device):
        capability = torch.cuda.get_device_capability(device)
        fault = missing_code(capability, torch.cuda.get_arch_list()) or fault
    return {"device": device, "name": torch.cuda.get_device_name(device), "fault": fault}


def _gradient(rows: torch.Tensor) -> torch.Tensor:
    """It takes both torch's own kernels and those of the library for matrix products."""
    weights = (rows / 8).requires_grad_()
    return torch.autograd.grad((rows @ weights).tanh().sum(), weights)[0]


def _first_line(error: Exception) -> str:
    return (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")


if __name__ == "__main__":
    print(json.dumps(probe()))
