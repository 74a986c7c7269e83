"""The types of a query's parameters. Cypher converts nothing, so a wrong one matches nothing."""

import re
from collections.abc import Mapping
from datetime import date, datetime, time
from typing import Any, Literal

from pydantic import FiniteFloat, NaiveDatetime, TypeAdapter, ValidationError

from knockon.portfolio.errors import InputError

Type = Literal["text", "number", "boolean", "date", "datetime"]

_DAY = r"\d{4}-\d\d-\d\d"
_TYPES: dict[str, tuple[Any, str, str]] = {
    "text": (str, r"(?s).*", "text"),
    "number": (int | FiniteFloat, r".+", "a number, such as 1200.5"),
    "boolean": (bool, r".+", "true or false"),
    "date": (date, _DAY, "a date, such as 2024-12-31"),
    "datetime": (NaiveDatetime, f"{_DAY}.*", "a time without a zone, such as 2024-12-31T09:30"),
}
"""For each: what it is read as, what it must look like, and how a message describes it."""


def typed(values: Mapping[str, Any], types: Mapping[str, str]) -> dict[str, Any]:
    """The values, with those that have a type read as that."""
    return {**values, **{name: _read(name, values.get(name), type) for name, type in types.items()}}


def _read(name: str, value: Any, type: str) -> Any:
    if type not in _TYPES:
        raise InputError(f"${name} cannot be {type!r}. The types are: {', '.join(_TYPES)}.")
    kind, pattern, described = _TYPES[type]
    refusal = InputError(f"${name} must be {described}, not {value!r}.")
    if not isinstance(value, str | int | float) or not re.fullmatch(pattern, str(value)):
        raise refusal
    try:
        return TypeAdapter(kind).validate_python(str(value))
    except ValidationError:
        raise refusal from None


def doubts(query: str, values: Mapping[str, Any]) -> list[str]:
    """Warnings about what is surely meant as a date, but is none."""
    found = []
    for name, value in values.items():
        is_text = isinstance(value, str) and re.fullmatch(_DAY, value)
        is_midnight = isinstance(value, datetime) and value == datetime.combine(value, time())
        bare = re.search(rf"(?i)(?<!date\()(?<!time\()\${re.escape(name)}\b", query)
        if bare and (is_text or is_midnight):
            found.append(
                f"${name} is {'text' if is_text else 'a time'}, which Cypher never compares with "
                f"a date. If it is meant as one, give it the type date, or write date(${name})."
            )
    return found
