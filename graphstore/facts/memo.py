"""Objects that a long-lived process keeps from one job to the next."""

from collections.abc import Callable
from typing import Generic, TypeVar

from knockon.graphstore.facts.cached import Facts, Reading

T = TypeVar("T")


class Memo(Generic[T]):
    """The last few objects that were built from a revision.

    Such an object may point into the cache's files. So it is used again only while those are
    unchanged, and the graph passes the checks that a pull would make.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._kept: dict[str, tuple[T, Reading]] = {}

    def get(self, facts: Facts, name: str, build: Callable[[], T]) -> T:
        """`name` says all that it depends on beside the revision. `build` reads through `facts`."""
        key = f"{facts.key} {name}"
        kept = self._kept.pop(key, None)
        if kept is None or not facts.reads_again(kept[1]):
            kept = None
            self._make_room()
            kept = build(), facts.reading()
        self._kept[key] = kept
        return kept[0]

    def _make_room(self) -> None:
        """Before the building, so that the old and the new are not in memory together."""
        self._kept = {key: kept for key, kept in self._kept.items() if kept[1].holds()}
        if len(self._kept) >= self._size:
            del self._kept[next(iter(self._kept))]
