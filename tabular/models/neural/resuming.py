"""The state of a training run as bytes, and back.

The bytes are a SHA-256 digest and then a safetensors file, one of whose tensors is JSON text.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from knockon.tabular.contract import Checkpoint

DIGEST_BYTES = 32
OUTLINE = "outline"


class Stateful(Protocol):
    """As torch's modules, optimisers and schedules are."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any], /) -> object: ...


Part = Stateful | Tensor | np.random.Generator | torch.Generator
"""Something that training changes in place."""


class RunState:
    """Saves and restores the parts of a run. Make it before the first step.

    The digest also covers the parts as they are then. A state from another seed, network or
    optimiser thus fails the same check as a damaged one.
    """

    def __init__(self, parts: Mapping[str, Part], checkpoint: Checkpoint) -> None:
        self._parts, self._checkpoint = parts, checkpoint
        self._beginning = hashlib.sha256(self._packed()).digest()

    def resume(self) -> None:
        """Put the parts as they were last saved. Without a sound state, leave them."""
        if body := _unsealed(self._checkpoint.load(), self._beginning):
            for name, state in _unpack(body).items():
                _restore(self._parts[name], state)

    def save_if_due(self) -> None:
        if self._checkpoint.due():
            self._checkpoint.save(_sealed(self._packed(), self._beginning))

    def _packed(self) -> bytes:
        return _pack({name: _state_of(part) for name, part in self._parts.items()})


class Stage(Checkpoint):
    """The share of a checkpoint that belongs to one of several runs, which follow one another."""

    def __init__(self, name: str, states: dict[str, Tensor], whole: Checkpoint) -> None:
        self._name, self._states, self._whole = name, states, whole

    def load(self) -> bytes | None:
        return _bytes(self._states[self._name]) if self._name in self._states else None

    def due(self) -> bool:
        return self._whole.due()

    def save(self, state: bytes) -> None:
        self._states[self._name] = _tensor(state)
        self._whole.save(_sealed(safetensors.torch.save(self._states)))


def stages(checkpoint: Checkpoint, names: list[str]) -> dict[str, Stage]:
    body = _unsealed(checkpoint.load())
    states = safetensors.torch.load(body) if body else {}
    return {name: Stage(name, states, checkpoint) for name in names}


def _state_of(part: Part) -> Any:
    match part:
        case Tensor():
            return part
        case np.random.Generator():
            return part.bit_generator.state
        case torch.Generator():
            return part.get_state()
        case _:
            return part.state_dict()


def _restore(part: Part, state: Any) -> None:
    match part:
        case Tensor():
            part.copy_(state)
        case np.random.Generator():
            part.bit_generator.state = state
        case torch.Generator():
            part.set_state(state)
        case _:
            part.load_state_dict(state)


def _pack(state: dict[str, Any]) -> bytes:
    """In the outline a tensor is its name, and a dict is its items, since keys may be numbers."""
    tensors: dict[str, Tensor] = {}

    def outline(value: Any) -> Any:
        match value:
            case Tensor():
                name = str(len(tensors))
                tensors[name] = value.detach().to("cpu", copy=True).contiguous()
                return {"tensor": name}
            case dict():
                return {"items": [[key, outline(item)] for key, item in value.items()]}
            case list() | tuple():
                return [outline(item) for item in value]
            case _:
                return value

    text = json.dumps(outline(state)).encode()
    return safetensors.torch.save({OUTLINE: _tensor(text), **tensors})


def _unpack(body: bytes) -> dict[str, Any]:
    tensors = safetensors.torch.load(body)

    def filled(node: dict[str, Any]) -> Any:
        return tensors[node["tensor"]] if "tensor" in node else dict(node["items"])

    return json.loads(_bytes(tensors[OUTLINE]), object_hook=filled)


def _sealed(body: bytes, key: bytes = b"") -> bytes:
    return hashlib.sha256(key + body).digest() + body


def _unsealed(state: bytes | None, key: bytes = b"") -> bytes | None:
    body = (state or b"")[DIGEST_BYTES:]
    return body if state == _sealed(body, key) else None


def _tensor(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _bytes(tensor: Tensor) -> bytes:
    return tensor.numpy().tobytes()
