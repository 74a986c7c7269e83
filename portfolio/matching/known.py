"""What a portfolio already knows of names, and what a load adds to that."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from knockon.portfolio.matching.matcher import MATCH


class Alias(NamedTuple):
    """A name that is the firm `id` (match), may be (review), or is not (new)."""

    name: str
    id: str | None
    decision: str
    reason: str
    score: float | None = None
    others: tuple[str, ...] = ()
    """The next best candidates of a close call."""
    by: str | None = None
    """Who decided. Nobody, if a load did."""


@dataclass(frozen=True, eq=False)
class Known:
    """`decisions` counts those that people have made, so that a load can tell if it missed one."""

    entities: pd.DataFrame = field(default_factory=lambda: pd.DataFrame({"id": []}, dtype="str"))
    aliases: Mapping[str, Alias] = field(default_factory=dict)
    decisions: int = 0


NOTHING_KNOWN = Known()


@dataclass(frozen=True)
class Matches:
    """The aliases that a load has applied or left open, and the `decisions` that it knew of."""

    aliases: tuple[Alias, ...] = ()
    decisions: int | None = None


def renames(aliases: Iterable[Alias]) -> dict[str, str]:
    """The id that each matched name ends up as: its firm may since have been merged itself."""
    steps = {each.name: each.id for each in aliases if each.decision == MATCH and each.id}
    ends = {}
    for name, id in steps.items():
        seen = {name}
        while id in steps and id not in seen:
            seen.add(id)
            id = steps[id]
        if id not in seen:
            ends[name] = id
    return ends
