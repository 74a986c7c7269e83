"""Which GPUs here really compute. That torch lists a card does not mean that it has code for it.

The proof runs in another process, since a faulty driver can hang or crash whoever calls it.
This module does not import torch, so that a worker stays small.
"""

import ctypes
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

DRIVER = "libcuda.so.1"
PROBE = Path(__file__).with_name("gpu_probe.py")
PROBE_SECONDS = 120
_INHERITED = "_KNOCKON_GPU_PROOF"


class Card(BaseModel):
    device: str
    name: str
    fault: str | None = None

    @property
    def verdict(self) -> str:
        return f"{self.device} ({self.name}) " + (f"fails: {self.fault}" if self.fault else "works")


class Proof(BaseModel):
    cards: list[Card] = []
    fault: str = "no NVIDIA GPU is visible"
    """Why there are no cards, if there are none."""

    @property
    def working(self) -> list[str]:
        return [card.device for card in self.cards if not card.fault]

    @property
    def verdict(self) -> str:
        return "; ".join(card.verdict for card in self.cards) or self.fault


def prove() -> Proof:
    """Try each GPU now. The outcome holds for this process, and for those that it then starts."""
    found = _probed()
    os.environ[_INHERITED] = found.model_dump_json()
    return found


def proof() -> Proof:
    """The one that holds for this process, so that a job agrees with its worker."""
    known = os.environ.get(_INHERITED)
    return Proof.model_validate_json(known) if known else prove()


def _probed() -> Proof:
    try:
        ctypes.CDLL(DRIVER)
    except OSError:
        return Proof(fault="no NVIDIA driver is installed")
    pipe = subprocess.PIPE
    probe = subprocess.Popen([sys.executable, "-P", PROBE], stdout=pipe, stderr=pipe, text=True)
    try:
        output, errors = probe.communicate(timeout=PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        probe.kill()
        with suppress(subprocess.TimeoutExpired):  # one that is stuck in the driver cannot die
            probe.communicate(timeout=5)
        return Proof(fault=f"a trial on the GPU did not end in {PROBE_SECONDS} seconds")
    if probe.returncode:
        ending = [f"a trial on the GPU ended with status {probe.returncode}"]
        return Proof(fault=": ".join(ending + errors.strip().splitlines()[-1:]))
    return Proof.model_validate_json(output.splitlines()[-1])
