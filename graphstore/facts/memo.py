"""Objects that a process keeps between jobs, each made from one revision's cached files."""

from collections.abc import Callable
from typing import Generic, TypeVar

from knockon.graphstore.facts.cached import Facts

T = TypeVar("T")


class Memo(Generic[T]):
    """The `most` that were used last. One is made anew once any of its files has changed."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: dict[tuple[str, str], tuple[T, Callable[[], bool]]] = {}

    def get(self, facts: Facts, name: str, build: Callable[[], T]) -> T:
        """`build` reads through these `facts`, and `name` says what else it depends on."""
        kept = self._kept.pop(key := (facts.key, name), None)
        self._kept = {key: each for key, each in self._kept.items() if each[1]()}
        if not (kept and kept[1]()):
            kept = build(), facts.witness()
        self._kept = dict([*self._kept.items(), (key, kept)][-self._most :])
        return kept[0]
