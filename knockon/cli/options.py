"""Turning an operation's options into flags, and the flags that only commands have."""

import json
from collections.abc import Callable
from datetime import date, datetime
from inspect import Parameter, Signature, signature
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from typer import Argument, Option

from knockon.workers.operations.options import Flag, Options, pairs

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
PortfolioName = Annotated[
    str | None, Option("--portfolio", "-p", help="The portfolio. Not needed if there is only one.")
]
OnePortfolio = Annotated[str | None, Option("--portfolio", "-p", help="Only this portfolio.")]
NewName = Annotated[
    str | None, Option("--portfolio", "-p", help="The portfolio. By default, named after the path.")
]

Command = Callable[..., None]


def command(function: Command) -> Command:
    """Each parameter that is a class of `Options` becomes a flag for each of its fields.

    The first such class gives the command its help.
    """
    parameters, classes = [], {}
    for name, parameter in signature(function).parameters.items():
        if isinstance(kind := parameter.annotation, type) and issubclass(kind, Options):
            classes[name] = kind
            parameters += [_parameter(*named) for named in kind.listed().items()]
        else:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    def called(**typed: Any) -> None:
        for name, kind in classes.items():
            fields = kind.model_fields.items()
            typed[name] = kind.of(
                **{key: _read(key, field, typed.pop(key)) for key, field in fields}
            )
        function(**typed)

    called.__name__, called.__doc__ = function.__name__, next(iter(classes.values())).__doc__
    called.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return called


def _parameter(name: str, field: FieldInfo) -> Parameter:
    flag, kind = Flag.of(field), _typed_as(name, field)
    default = Parameter.empty if field.is_required() else field.default
    if flag.positional:
        info = Argument(
            help=field.description, metavar=flag.names[0] if flag.names[0] != name else None
        )
    else:
        info = Option(
            *_names(name, field),
            help=field.description,
            metavar=flag.metavar,
            rich_help_panel=flag.panel,
            show_default=flag.shown_default or True,
            formats=["%Y-%m-%d"],
            min=next((limit.ge for limit in field.metadata if hasattr(limit, "ge")), None),
            max=next((limit.le for limit in field.metadata if hasattr(limit, "le")), None),
        )
    if default in (None, (), {}):
        kind, default = kind | None, None
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, info]
    )


def _names(name: str, field: FieldInfo) -> tuple[str, ...]:
    return Flag.of(field).names or (f"--{name.replace('_', '-')}",)


def _type_of(field: FieldInfo) -> Any:
    """Without `| None`, and without what is `Annotated` to it."""
    kind: Any = field.annotation
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def _typed_as(name: str, field: FieldInfo) -> Any:
    """A tuple is a repeated flag, and so is a dictionary. A table is a file."""
    if name in _SPELLED_OTHERWISE:
        return _SPELLED_OTHERWISE[name][0]
    kind = _type_of(field)
    typed: dict[Any, Any] = {tuple: list[str], dict: list[str], list: Path, date: datetime}
    return typed.get(get_origin(kind) or kind, kind)


def _read(name: str, field: FieldInfo, typed: Any) -> Any:
    if typed is None:
        return None
    if name in _SPELLED_OTHERWISE:
        return _SPELLED_OTHERWISE[name][1](typed)
    return pairs(_names(name, field)[0], typed) if get_origin(_type_of(field)) is dict else typed


def typed_pairs(flag: str, given: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE pairs, with each value read as JSON if it is JSON, else as text."""

    def typed(text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError:
            return text

    return {name: typed(value) for name, value in pairs(flag, given).items()}


def _scale(path: Path) -> dict[str, float]:
    from knockon.evaluation.grades import scale_of
    from knockon.portfolio.files import read_side_table
    from knockon.portfolio.tables import Kind

    return scale_of(read_side_table(path, {"grade": Kind.TEXT, "pd": Kind.NUMBER}, {}))


_SPELLED_OTHERWISE: dict[str, tuple[Any, Callable[[Any], Any]]] = {
    "base_rate": (str, str),
    "scale": (Path, _scale),
    "settings": (list[str], lambda given: typed_pairs("--set", given)),
}
"""What is typed for these options, and how that is read."""
