"""The words that lenders use for what Knockon knows by another name."""

from collections.abc import Container
from dataclasses import replace

from knockon.portfolio.facilities.words import SHARES
from knockon.portfolio.files import limits, synonyms
from knockon.portfolio.files.cells import Distinct, matches
from knockon.portfolio.files.names import split_unit, squash, to_name
from knockon.portfolio.files.options import map_option
from knockon.portfolio.files.problems import Problems, listing, quote
from knockon.portfolio.files.sheet import Column, Sheet
from knockon.portfolio.files.table import Table
from knockon.portfolio.files.units import split_header
from knockon.portfolio.money import ALIASES, AMOUNTS
from knockon.portfolio.standing import CURE_EVENT, DEFAULT, EXIT_EVENT
from knockon.portfolio.tables import LAYOUTS, Kind

_ITEMS = {word: name for name, words in synonyms.ITEMS.items() for word in words}
_ANY_ITEM = {**{squash(name): name for name in AMOUNTS["statements"] - {"exposure"}}, **_ITEMS}
_SHARES = {squash(name) for names in SHARES.values() for name in names}
_DOUBTFUL = {word: name for name, words in synonyms.DOUBTFUL.items() for word in words}
_FAILURES = (
    *("defaulted", "in_default", "payment_default", "bankruptcy", "bankrupt", "insolvency"),
    *("insolvent", "receivership", "write_off", "writeoff", "written_off", "charge_off"),
)
_EVENTS = {**dict.fromkeys(_FAILURES, DEFAULT), "cured": CURE_EVENT, "exited": EXIT_EVENT}


def item_named(header: str) -> str | None:
    """The statement item that a header is, with or without a unit."""
    return _ANY_ITEM.get(_bare(header, _ANY_ITEM))


class Everyday:
    """Columns such as "EAD" stand in for absent ones of ours. Those `kept` keep their names."""

    def __init__(self, sheet: Sheet, table: str, kept: Container[str], problems: Problems) -> None:
        self._sheet, self._table, self._kept, self._problems = sheet, table, kept, problems

    def with_own_names(self, named: dict[str, Column]) -> dict[str, Column]:
        if self._table == "relations":
            named = self._stand_in(self._with_amount(named), "lgd", synonyms.LGD)
            named = self._with_percentages(named)
            own = set(LAYOUTS["relations"].columns)
        elif self._table in ("entities", "statements") or self._table not in LAYOUTS:
            for name, words in synonyms.OF_FIRMS.items():
                named = self._stand_in(named, name, words)
            named = self._with_items(named)
            own = {*synonyms.ITEMS, *LAYOUTS.get(self._table, LAYOUTS["entities"]).columns}
        else:
            return named
        for column in self._free(named).values():
            name = _DOUBTFUL.get(_bare(column.header.replace("%", ""), _DOUBTFUL), "")
            if name in own and not _has_item(named, name):
                self._sheet.suggest(self._table, name, column)
        return named

    def _with_amount(self, named: dict[str, Column]) -> dict[str, Column]:
        types = Distinct.of(named["type"].text()).values if "type" in named else []
        types = list(set(map(to_name, types[: limits.RELATION_TYPES])))
        if types == ["owns"] and "share" not in named:
            named = self._stand_in(named, "share", synonyms.STAKES)
        spend = self._called(named, synonyms.SPEND)
        if types == ["supplies"] and len(spend) == 1 and "amount" not in named:
            named = self._stand_in(named, "amount", synonyms.SPEND)
            return self._stand_in(named, "receivable", synonyms.OWED)
        named = self._stand_in(named, "amount", synonyms.AMOUNTS)
        others = self._called(named, synonyms.SPEND | synonyms.OTHER_AMOUNTS)
        if "relation_type" in self._sheet.answers and types != ["owns"]:
            weights = self._called(named, synonyms.WEIGHTS)
            others = others or [n for n in weights if not matches(named[n].text(), r"^-.").any()]
        return named if "amount" in named else self._if_alone(named, "amount", others)

    def _with_percentages(self, named: dict[str, Column]) -> dict[str, Column]:
        """Bare numbers under "Rate (%)" are `rate_pct`, so that 0.2 is not taken for 20%."""
        marked = {
            name: f"{name}_pct"
            for name, column in self._free(named).items()
            if "%" in column.header and squash(name).removesuffix("pa") in _SHARES
            if f"{name}_pct" not in named and not matches(column.text(), "%").any()
        }
        return {marked.get(name, name): column for name, column in named.items()}

    def _with_items(self, named: dict[str, Column]) -> dict[str, Column]:
        is_compustat = any(column.is_called(["gvkey"]) for column in named.values())
        words = _ITEMS | synonyms.COMPUSTAT if is_compustat else _ITEMS
        found: dict[str, list[str]] = {}
        for name, column in self._free(named).items():
            spellings = (_bare(header, words) for header in (column.header, *column.aliases))
            if word := next(filter(None, spellings), None):
                found.setdefault(words[word], []).append(name)
        for item, names in found.items():
            named = named if _has_item(named, item) else self._if_alone(named, item, names)
        return named

    def _stand_in(
        self, named: dict[str, Column], own: str, words: frozenset[str]
    ) -> dict[str, Column]:
        """For a column without which the totals would be wrong, so that a choice is forced."""
        found = [name for name in self._called(named, words) if name != own]
        headers = [named[name].header for name in found]
        options = " or ".join(map_option(self._table, own, header) for header in headers)
        if own in named and found:
            self._sheet.notes.append(
                f"{quote(named[own].header)} is the {own}, and not {listing(headers)}. "
                f"To change that, give {options}."
            )
        elif len(found) > 1:
            message = f"has {listing(headers)}. Say which is the {own}, with {options}."
            self._problems.add(self._sheet.origin, message)
        return named if own in named else self._if_alone(named, own, found)

    def _if_alone(self, named: dict[str, Column], own: str, found: list[str]) -> dict[str, Column]:
        if len(found) != 1:
            for name in found:
                self._sheet.suggest(self._table, own, named[name])
            return named
        self._sheet.notes.append(f"{quote(named[found[0]].header)} is the {own}.")
        return {own if name in found else name: column for name, column in named.items()}

    def _free(self, named: dict[str, Column]) -> dict[str, Column]:
        return {name: column for name, column in named.items() if name not in self._kept}

    def _called(self, named: dict[str, Column], words: frozenset[str]) -> list[str]:
        return [
            name for name, column in self._free(named).items() if is_with_unit(column.header, words)
        ]


def _has_item(named: Container[str], item: str) -> bool:
    return any(name in named for name in (item, *ALIASES.get(item, ())))


def _bare(header: str, words: Container[str]) -> str:
    """The word that a header is, with or without a unit of money. "Sales (days)" is none."""
    if "%" in header:
        return ""
    return squash(header) if squash(header) in words else split_header(header, words)[0]


def with_own_words(name: str, table: Table) -> Table:
    """An insolvency is a default, and a balance that is owed to a supplier is a receivable."""
    if name == "events" and "type" in table:
        meant = table["type"].map(_EVENTS).astype("str")
        for word in table["type"][meant.notna()].unique():
            table.notes.append(f"Read the type {quote(word)} as {_EVENTS[word]!r}.")
        return table.with_values("type", meant.fillna(table["type"]))
    if name == "relations" and is_with_unit(table.headers.get("amount", ""), synonyms.OWED):
        owed = (table["type"] == "supplies") & table["receivable"].isna()
        if owed.any():
            table.notes.append(f"A supplier's {quote(table.headers['amount'])} is its receivable.")
            table = table.with_values("receivable", table["receivable"].mask(owed, table["amount"]))
            table = table.with_values("amount", table["amount"].mask(owed))
            return replace(table, kinds={**table.kinds, "receivable": Kind.NUMBER})
    return table


def is_with_unit(header: str, words: frozenset[str]) -> bool:
    """Whether the header is one of the words, with or without a unit."""
    if "%" in header and words not in (synonyms.LGD, synonyms.STAKES):
        return False
    return squash(split_unit(header)[0]) in words or bool(split_header(header, words)[0])
