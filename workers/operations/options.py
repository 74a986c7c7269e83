"""The base of all that users ask for, whichever front door they come through."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_core import PydanticSerializationError

from knockon.portfolio.errors import InputError

Seed = Annotated[int, Field(ge=0, le=2**31 - 1)]


class Options(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    @model_validator(mode="after")
    def _is_text(self) -> Self:
        try:
            self.model_dump_json()
        except PydanticSerializationError:
            raise InputError("A value holds half of a character, and so is not text.") from None
        return self

    @classmethod
    def of(cls, **given: Any) -> Self:
        """None keeps a default. A mistake is an `InputError`, and not pydantic's own."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                known = ", ".join(cls.model_fields)
                raise InputError(f"There is no option {name!r}. There are: {known}.") from None
            raise InputError(f"{name}={problem['input']!r}: {problem['msg']}.") from None


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    """Repeated NAME=VALUE options as a dictionary."""
    for item in given or []:
        if "=" not in item:
            raise InputError(f"{option} takes NAME=VALUE, not {item!r}.")
    return {name.strip(): value for name, value in (item.split("=", 1) for item in given or [])}
