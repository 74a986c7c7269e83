"""Showing an operation's options in `help()`, as the keywords of its function."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from knockon.workers.operations.options import Flag
from knockon.workers.operations.table import Operation

Function = TypeVar("Function", bound=Callable[..., Any])


def documented(operation: Operation[Any]) -> Callable[[Function], Function]:
    """Spell out a function's `**options`, in its signature and its docstring. It runs as before."""

    def document(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        fields = operation.options.listed()
        keywords = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if field.is_required() else field.default,
                annotation=field.annotation,
            )
            for name, field in fields.items()
            if name not in signature.parameters and not Flag.of(field).positional
        ]
        whole = signature.replace(parameters=[*own, *keywords])
        helps = [
            f"{name}: {fields[name].description}" for name in whole.parameters if name in fields
        ]
        parts = [operation.help, inspect.getdoc(function), "\n".join(helps)]
        function.__doc__ = "\n\n".join(filter(None, parts))
        function.__signature__ = whole  # type: ignore[attr-defined]
        return function

    return document
