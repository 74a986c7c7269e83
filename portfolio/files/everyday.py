"""The words that lenders use for what Knockon knows by another name."""

from collections.abc import Container
from dataclasses import replace

from knockon.portfolio.files.names import split_unit, squash
from knockon.portfolio.files.problems import Problems, listing, quote
from knockon.portfolio.files.sheet import Column, Sheet
from knockon.portfolio.files.table import Table
from knockon.portfolio.files.units import split_header
from knockon.portfolio.standing import CURE_EVENT, DEFAULT, EXIT_EVENT
from knockon.portfolio.tables import LAYOUTS, Kind

_EXPOSURE = ("ead", "exposureatdefault", "creditexposure", "exposureamount")
_OWED = (
    *("exposure", *_EXPOSURE, "balance", "currentbalance", "loanbalance", "principalbalance"),
    *("outstanding", "outstandingbalance", "outstandingamount", "outstandingprincipal"),
    *("balanceoutstanding", "amountoutstanding", "principaloutstanding", "drawnamount"),
)
_LGD = ("lossgivendefault",)
_OF_FIRMS = {"exposure": _EXPOSURE, "lgd": _LGD}
_HEADERS = {
    "entities": _OF_FIRMS,
    "statements": _OF_FIRMS,
    "relations": {"amount": (*_OWED, "loanamount", "principal"), "lgd": _LGD},
}
_FAILURES = (
    *("defaulted", "in_default", "payment_default", "bankruptcy", "bankrupt", "insolvency"),
    *("insolvent", "receivership", "write_off", "writeoff", "written_off", "charge_off"),
)
_EVENTS = {**dict.fromkeys(_FAILURES, DEFAULT), "cured": CURE_EVENT, "exited": EXIT_EVENT}


def with_own_names(
    table: str, named: dict[str, Column], kept: Container[str], sheet: Sheet, problems: Problems
) -> dict[str, Column]:
    """A column such as "EAD" stands in for an absent one of ours. Those `kept` keep their names."""
    for own, words in _HEADERS.get(table if table in LAYOUTS else "entities", {}).items():
        found = [n for n, column in named.items() if n not in kept and _is(column.header, words)]
        headers = listing([named[name].header for name in found])
        remedy = f"--map {own}=HEADER"
        if own in named:
            if others := [named[name].header for name in found if name != own]:
                sheet.notes.append(
                    f"{quote(named[own].header)} is the {own}, and not {listing(others)}. "
                    f"To change that, give {remedy}."
                )
        elif len(found) > 1:
            problems.add(sheet.origin, f"has {headers}. Say which is the {own}, with {remedy}.")
        elif found:
            sheet.notes.append(f"{headers} is the {own}.")
            named = {own if name in found else name: column for name, column in named.items()}
    return named


def with_own_words(name: str, table: Table) -> Table:
    """An insolvency is a default, and a balance that is owed to a supplier is a receivable."""
    if name == "events" and "type" in table:
        meant = table["type"].map(_EVENTS).astype("str")
        for word in table["type"][meant.notna()].unique():
            table.notes.append(f"Read the type {quote(word)} as {_EVENTS[word]!r}.")
        return table.with_values("type", meant.fillna(table["type"]))
    if name == "relations" and _is(table.headers.get("amount", ""), _OWED):
        owed = (table["type"] == "supplies") & table["receivable"].isna()
        if owed.any():
            table.notes.append(f"A supplier's {quote(table.headers['amount'])} is its receivable.")
            table = table.with_values("receivable", table["receivable"].mask(owed, table["amount"]))
            table = table.with_values("amount", table["amount"].mask(owed))
            return replace(table, kinds={**table.kinds, "receivable": Kind.NUMBER})
    return table


def _is(header: str, words: tuple[str, ...]) -> bool:
    """Whether the header is one of the words, with or without a unit."""
    if "%" in header and words is not _LGD:
        return False
    return squash(split_unit(header)[0]) in words or bool(split_header(header, words)[0])
