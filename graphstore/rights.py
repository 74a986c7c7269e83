"""What a person may do with which portfolios."""

from collections.abc import Mapping
from enum import StrEnum

EVERY = "*"
"""In a grant, it stands for all portfolios, present and future."""


class Right(StrEnum):
    """Each includes those before it."""

    READ = "read"
    WRITE = "write"
    APPROVE = "approve"


Grants = Mapping[str, Right]
"""By the portfolio's name, which need not exist yet."""


def allows(grants: Grants, needed: Right, portfolio: str = EVERY) -> bool:
    """Of a portfolio's own grant and one on all, the higher counts."""
    enough = list(Right)[list(Right).index(needed) :]
    return grants.get(portfolio) in enough or grants.get(EVERY) in enough
