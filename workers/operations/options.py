"""The base of all that users ask for, whichever front door they come through.

`knockon --help` reads every class of options, so none of their modules imports pandas at its top.
"""

from dataclasses import dataclass
from datetime import date
from os import PathLike
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    Field,
    ValidationError,
    WrapSerializer,
    WrapValidator,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import PydanticSerializationError

from knockon.portfolio.errors import InputError
from knockon.portfolio.selection import MOST_HOPS, Selection


class Options(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True):
    """A field is a flag of the command, a keyword in Python, and a field of the HTTP body."""

    @model_validator(mode="after")
    def _is_text(self) -> Self:
        try:
            self.model_dump_json()
        except PydanticSerializationError:
            raise InputError("A value holds half of a character, and so is not text.") from None
        return self

    @classmethod
    def of(cls, **given: Any) -> Self:
        """None keeps a default, and a name stands for a list of it. Mistakes are `InputError`s."""
        for name, field in cls.model_fields.items():
            if field.annotation == tuple[str, ...] and isinstance(given.get(name), str):
                given[name] = [given[name]]
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(map(str, problem["loc"]))
            if problem["type"] == "missing":
                raise InputError(f"The option {name!r} is required.") from None
            if problem["type"] == "extra_forbidden":
                known = ", ".join(cls.model_fields)
                raise InputError(f"There is no option {name!r}. There are: {known}.") from None
            raise InputError(f"{name}={problem['input']!r}: {problem['msg']}.") from None

    @classmethod
    def build_all(cls) -> None:
        """A command builds only the validators that it uses. A server builds them all first."""
        cls.model_config["defer_build"] = False
        cls.model_rebuild()
        for subclass in cls.__subclasses__():
            subclass.build_all()

    @classmethod
    def listed(cls) -> dict[str, FieldInfo]:
        """The fields as help lists them: the class's own before those that it inherits."""
        names = (name for base in cls.__mro__ for name in getattr(base, "__annotations__", ()))
        return {name: cls.model_fields[name] for name in names if name in cls.model_fields}


@dataclass(frozen=True)
class Flag:
    """How an option is typed in a command, and where its help shows it."""

    names: tuple[str, ...] = ()
    metavar: str | None = None
    panel: str | None = None
    shown_default: str | None = None

    @property
    def positional(self) -> bool:
        return bool(self.names) and not self.names[0].startswith("-")

    @classmethod
    def of(cls, field: FieldInfo) -> Self:
        return next((item for item in field.metadata if isinstance(item, cls)), cls())


def option(
    default: Any,
    help: str,
    *names: str,
    metavar: str | None = None,
    panel: str | None = None,
    shown_default: str | None = None,
    **limits: Any,
) -> Any:
    """A field of some `Options`. With `...` as its default, it is required.

    Its flag is named after it, unless it has other `names`. One without dashes is an argument's.
    `limits` are those of pydantic's `Field`.
    """
    field = Field(default, description=help, **limits)
    field.metadata.append(Flag(names, metavar, panel, shown_default))
    return field


def _unless_whole(table: Any, check_rows: Any) -> Any:
    return table if isinstance(table, PathLike) or hasattr(table, "columns") else check_rows(table)


def _if_rows(table: Any, dump_rows: Any) -> Any:
    return dump_rows(table) if isinstance(table, list) else None


Row = TypeVar("Row", bound=Options)
Table = Annotated[
    list[Row], Field(min_length=1), WrapValidator(_unless_whole), WrapSerializer(_if_rows)
]
"""Rows in JSON. A DataFrame or a `Path` may stand in for them, but text is never a file's name."""


def as_source(table: list[Row]) -> Any:
    """A `Table`, as the readers of files take it."""
    import pandas as pd

    if isinstance(table, list):
        return pd.DataFrame([row.model_dump(mode="json", exclude_none=True) for row in table])
    return table


def pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    """Repeated NAME=VALUE options as a dictionary."""
    for item in given or []:
        if "=" not in item:
            raise InputError(f"{flag} takes NAME=VALUE, not {item!r}.")
    return {name.strip(): value for name, value in (item.split("=", 1) for item in given or [])}


FIRM: str = option(..., "The firm.", "ID")
MODEL: str = option(..., "A model's id, or its name for the newest of that name.", "model")
MODEL_OR_ACTIVE: str | None = option(None, "A model's id or name. By default, the active one.")
AS_OF: date | None = option(None, "Use only what was known on this day.")
SEED: int = option(0, "The same seed gives the same result.", ge=0, le=2**31 - 1)
DEVICE: str = option("auto", "auto, cpu, cuda or cuda:N.")


class Subgraph(Options, frozen=True):
    regions: tuple[str, ...] = option(
        (), "Only firms in this region.", "--region", panel="Subgraph"
    )
    industries: tuple[str, ...] = option(
        (), "Only firms in this industry.", "--industry", panel="Subgraph"
    )
    around: str | None = option(None, "Only firms near this one.", metavar="ID", panel="Subgraph")
    hops: int = option(
        2, "How many relations --around reaches.", panel="Subgraph", ge=1, le=MOST_HOPS
    )

    @property
    def selection(self) -> Selection:
        return Selection(**self.model_dump(include=set(Subgraph.model_fields)))
