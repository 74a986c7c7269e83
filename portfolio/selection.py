"""Which part of a portfolio to work on."""

from pydantic import BaseModel, Field

MOST_HOPS = 6


class Selection(BaseModel, frozen=True):
    """The entities that meet all the conditions given. Without any, it is false."""

    regions: tuple[str, ...] = ()
    industries: tuple[str, ...] = ()
    around: str | None = None
    near: tuple[str, ...] = Field(default=(), exclude=True)
    """Further centres, beside `around`."""
    hops: int = Field(default=2, ge=1, le=MOST_HOPS)

    def __bool__(self) -> bool:
        return bool(self.regions or self.industries or self.centres)

    @property
    def centres(self) -> tuple[str, ...]:
        return self.near if self.around is None else (self.around, *self.near)

    def __str__(self) -> str:
        parts = [
            self.regions and f"in region {' or '.join(self.regions)}",
            self.industries and f"in industry {' or '.join(self.industries)}",
            self.centres and f"within {self.hops} relations of {' or '.join(self.centres)}",
        ]
        return " and ".join(part for part in parts if part)
