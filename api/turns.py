"""Costly requests take turns, so that they leave memory and threads for the others."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException


class Turns:
    def __init__(self, at_once: int, of_what: str) -> None:
        self._free = threading.BoundedSemaphore(at_once)
        self._refusal = f"{at_once} {of_what} are under way. Try again when one has ended."

    @contextmanager
    def one(self) -> Iterator[None]:
        if not self._free.acquire(blocking=False):
            raise HTTPException(429, self._refusal)
        try:
            yield
        finally:
            self._free.release()
