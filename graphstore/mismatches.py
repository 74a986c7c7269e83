"""Warnings about a query that is valid, but does not fit what the portfolios hold.

Neo4j knows only which names exist somewhere. Each revision also records its columns, with their
tables and kinds, so these need no look at the data. They go by the query's text, and where that
leaves a doubt they say nothing.
"""

import difflib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import date, datetime
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from knockon.graphstore.connection import Store
from knockon.graphstore.parameters import doubts
from knockon.graphstore.schema import ENTITY_OUTPUTS, LINKED_FACTS
from knockon.portfolio.tables import ENTITY_TYPES, Kind, Kinds

_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PLAIN = re.compile(rf"(?s)({_TEXT})|//[^\n]*|/\*.*?\*/")
_VALUE = r"(?P<value>\$\w+|-?\d+(?:\.\d+)?)"
_PROPERTY = r"\b[^\W\d]\w*\.(?P<key>\w+)"
_COMPARED = r"\s*(?:[<>]=?|<>|=|\bIN\b)\s*"
_ALONE = r"(?!\w|\s*[-+*/%^.(\[])"
_COMPARISONS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<![-+*/%^.])(?<![-+*/%^] ){_PROPERTY}{_COMPARED}{_VALUE}{_ALONE}",
        rf"(?<![-+*/%^.\w])(?<![-+*/%^] ){_VALUE}{_COMPARED}{_PROPERTY}{_ALONE}",
        rf"(?<![-+*/%^.])(?<![-+*/%^] ){_PROPERTY} IN ?\[ ?{_VALUE} ?[,\]]",
    )
]
_PATTERN_MAP = re.compile(r"(?<!\w)[(\[]\s*\w*\s*(?::[\w:|&\s]+)?\{([^{}]*)\}")
_ENTRY = re.compile(rf"(?:^|,)\s*(?P<key>\w+)\s*:\s*{_VALUE}\s*(?=,|$)")
_LABELLED = re.compile(r"\(\s*(\w+)\s*:\s*(\w+)")
_LITERAL = "$__text"
_LISTS = (list, tuple, np.ndarray, pd.Series)

_HOLDS = {
    Kind.NUMBER: "a number",
    Kind.CATEGORY: "text",
    Kind.TEXT: "text",
    Kind.DATE: "a date",
    Kind.TIMESTAMP: "a time",
}
_ADVICE = {
    "a number": "Write it without quotes, or give the parameter the type number.",
    "text": "Put it in quotes, or give the parameter the type text.",
    "a date": "Write date('2024-12-31'), or give the parameter the type date.",
    "a time": "Write localdatetime('2024-12-31T09:30'), or give the parameter the type datetime.",
}
_LABELS = {"entities": "Entity", "transactions": "Transaction"} | {
    table: label for table, (_, label) in LINKED_FACTS.items()
}
_TABLES = {label: table for table, label in _LABELS.items()} | {
    type.capitalize(): "entities" for type in ENTITY_TYPES
}


def stored_columns(store: Store) -> dict[str, Kinds]:
    """Of each portfolio's latest revision."""
    found = store.run(
        "MATCH (p:KnockonPortfolio) MATCH (r:Revision {_owner: p.owner, number: p.revision}) "
        "RETURN p.name, r.kinds"
    )
    return {name: json.loads(kinds) for name, kinds in found}


def mismatches(
    query: str, parameters: Mapping[str, Any], portfolios: Mapping[str, Kinds]
) -> list[str]:
    query, values = _without_text(query, parameters)
    compared = list(_comparisons(query, values))
    named = {value for key, value in compared if key == "portfolio" and isinstance(value, str)}
    if "$portfolio" in query and isinstance(values.get("portfolio"), str):
        named.add(values["portfolio"])
    found = [_absent(name, portfolios) for name in sorted(named - portfolios.keys())]
    if values.get("portfolio") and len(portfolios) > 1 and _ignores_portfolios(query):
        found.append(
            f"The query reads all {len(portfolios)} portfolios. To keep to one, "
            "put {portfolio: $portfolio} in its first node."
        )
    meant = [kinds for name, kinds in portfolios.items() if name in named or not named]
    columns = [
        (table, column, Kind(kind))
        for kinds in (*meant, {"entities": ENTITY_OUTPUTS})
        for table, of_table in kinds.items()
        for column, kind in of_table.items()
    ]
    found += _misplaced(query, columns)
    explained = set()
    for key, value in compared:
        held = {_HOLDS[kind] for _, column, kind in columns if column == key}
        if len(held) == 1 and (given := _what(value)) and given not in held:
            (kind,) = held
            explained.add(id(value))
            found.append(
                f"`{key}` holds {kind}, which Cypher never compares with {given} such as "
                f"{_shown(value)}. {_ADVICE[kind]}"
            )
    others = {name: value for name, value in parameters.items() if id(value) not in explained}
    return list(dict.fromkeys([*found, *doubts(query, others)]))


def _without_text(query: str, parameters: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Comments go, and each text in quotes becomes a parameter, so neither is taken for code."""
    values = dict(parameters)

    def replaced(match: re.Match[str]) -> str:
        if match[1] is None:
            return " "
        name = f"{_LITERAL}{len(values)}"
        values[name[1:]] = match[1][1:-1].replace("\\'", "'").replace('\\"', '"')
        return name

    return " ".join(_PLAIN.sub(replaced, query).split()), values


def _comparisons(query: str, values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each property that is compared with a plain value, and that value or a list's first."""
    matches = [match for pattern in _COMPARISONS for match in pattern.finditer(query)]
    matches += [match for part in _PATTERN_MAP.findall(query) for match in _ENTRY.finditer(part)]
    for match in matches:
        typed = match["value"]
        if typed[0] == "$":
            value = values.get(typed[1:])
        else:
            value = float(typed) if "." in typed else int(typed)
        yield match["key"], next(iter(value), None) if isinstance(value, _LISTS) else value


def _absent(name: str, portfolios: Collection[str]) -> str:
    known = {each.casefold(): each for each in portfolios}
    close = difflib.get_close_matches(name.casefold(), known, n=1, cutoff=0.75)
    advice = f" Did you mean {known[close[0]]!r}?" if close else ""
    return f"There is no portfolio {name!r}.{advice}"


def _ignores_portfolios(query: str) -> bool:
    return bool(re.search(r"(?i)\bMATCH\b", query)) and "portfolio" not in query.lower()


def _misplaced(query: str, columns: list[tuple[str, str, Kind]]) -> Iterator[str]:
    """Such as a statement's figure that is asked of the firm."""
    labels = defaultdict(set)
    for variable, label in _LABELLED.findall(query):
        labels[variable].add(label)
    rebound = set(re.findall(r"(?i)\bAS (\w+)", query))
    for variable, key in dict.fromkeys(re.findall(r"(?<![\w.$])(\w+)\.(\w+)", query)):
        own = {_TABLES.get(label) for label in labels[variable]}
        tables = {table for table, column, _ in columns if column == key}
        if own and None not in own and variable not in rebound and tables and not tables & own:
            places = " and ".join(sorted(_LABELS.get(table, "a relation") for table in tables))
            yield f"`{key}` is a property of {places}, not of {min(labels[variable])}."


def _what(value: Any) -> str | None:
    match value:
        case bool():
            return "a boolean"
        case Real():
            return "a number"
        case str():
            return "text"
        case datetime() | np.datetime64():
            return "a time"
        case date():
            return "a date"
    return None


def _shown(value: Any) -> str:
    return repr(value[:40]) if isinstance(value, str) else str(value)
