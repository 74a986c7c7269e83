"""Which of the user's columns is which of ours."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

import pandas as pd

from knockon.portfolio.files import limits
from knockon.portfolio.files.cells import to_series, to_text
from knockon.portfolio.files.everyday import with_own_names
from knockon.portfolio.files.inference import is_usable
from knockon.portfolio.files.margins import has_value
from knockon.portfolio.files.names import is_contract_number, split_unit, squash, to_name
from knockon.portfolio.files.options import ReadOptions, scoped
from knockon.portfolio.files.problems import Problems, listing, quote
from knockon.portfolio.files.sheet import Column, Sheet
from knockon.portfolio.files.units import split_header
from knockon.portfolio.money import AMOUNTS
from knockon.portfolio.tables import INPUT_PREFIX, LAYOUTS, RESERVED_COLUMNS, Kind, Kinds, Layout

_NAMED = {name for layout in LAYOUTS.values() for name in layout.columns}
_ALIASES = {
    "startdate": "start",
    "enddate": "end",
    "availabledate": "available",
    "sector": "industry",
    "companyname": "name",
    "firmname": "name",
}
_PARTIES = {
    "lends_to": ("lender", "borrower"),
    "supplies": ("supplier", "customer"),
}
"""Headers that say both who a relation's ends are, and what type it is."""
_UNNAMED = re.compile(r"(Unnamed: \d+)?")
_NEVER_FEATURES = ("id", "key", "label", "split", "name")


@dataclass(eq=False)
class _Instruction:
    """One `--map` or `--kind`, and whether it found its column."""

    option: str
    table: str | None
    header: str
    value: str
    used: bool = False


class _Usual:
    """The names of one table's features. "Total assets (EUR k)" is `total_assets`."""

    def __init__(self, table: str, settled: Kinds, present: set[str | None]) -> None:
        tables = [table] if table in LAYOUTS else ["statements", "entities"]
        self.settled = {name for each in tables for name in settled.get(each, ())}
        money = {name for each in tables for name in AMOUNTS.get(each, ())}
        self._money = {squash(name): name for name in money}
        self._others = {squash(name): name for name in self.settled - _NAMED}
        self._known = {*self._money, *self._others}
        self._present = present

    def name(self, header: str) -> str:
        name = to_name(header)
        if name in self.settled:
            return name
        if "%" in header and squash(name) in self._money:
            return f"{name}_pct"
        bare, unit = split_header(header, self._known)
        plain = self._money.get(bare) or (self._others[bare] if unit.currency else name)
        if plain == "net_worth" and plain not in self.settled and "equity" in self._money:
            plain = plain if "equity" in self._present else "equity"
        return name if plain in self._present else plain


class Headers:
    """Names the columns of each sheet, as the options direct."""

    def __init__(self, options: ReadOptions, problems: Problems, settled: Kinds) -> None:
        """The `settled` columns are stored or were exported, so they keep their names."""
        self._settled = settled
        self._problems = problems
        self._seen: list[str] = []
        self._maps = [
            _Instruction(f"--map {key}={header}", scoped(key)[0], header, to_name(scoped(key)[1]))
            for key, header in options.columns.items()
        ]
        for name, header in (("id", options.id), ("date", options.date), ("label", options.label)):
            if header is not None:
                self._maps.append(_Instruction(f"--{name} {header}", None, header, name))
        self._maps.sort(key=lambda instruction: instruction.table is None)
        self._kinds = [
            _Instruction(f"--kind {key}={kind}", *scoped(key), kind)
            for key, kind in options.kinds.items()
        ]

    def is_header(self, table: str, layout: Layout, cells: Sequence[str]) -> bool:
        """Whether these cells name every required column, or failing any, an id, label or map."""
        present = set(map(squash, cells))
        mapped = {m.value for m in self._maps_for(table, layout) if squash(m.header) in present}
        if not layout.required:
            return bool(mapped) or not present.isdisjoint(("id", "label"))
        if table == "relations" and has_roles(cells):
            return True
        return all(name in mapped or squash(name) in present for name in layout.required)

    def name(self, table: str, layout: Layout, sheet: Sheet) -> dict[str, Column]:
        """The columns by name. What is left out gets a note or a problem."""
        columns = [
            column
            for column in sheet.columns
            if not _UNNAMED.fullmatch(column.header.strip()) or has_value(column).any()
        ]
        self._seen += [column.header for column in columns]
        named = self._mapped(table, layout, columns)
        if table == "relations":
            named |= _by_their_roles(sheet, columns, named)
        mapped = set(named)
        spelled = {squash(name): name for name in layout.columns}
        present = mapped | {spelled.get(squash(column.header)) for column in columns}
        present |= {to_name(column.header) for column in columns}
        usual = _Usual(table, self._settled, present)
        unnamed_first = None
        for column in columns:
            header = column.header.strip()
            if column in named.values():
                continue
            if _UNNAMED.fullmatch(header) and column is columns[0]:
                unnamed_first = column
                continue
            bare = squash(split_unit(header)[0])
            near = spelled.get(_ALIASES.get(bare, bare))
            name = spelled.get(squash(header)) or (near if near not in present else None)
            name = name or usual.name(header)
            if name in mapped and name in _NEVER_FEATURES:
                sheet.notes.append(f"Left out {quote(header)}: another column is the {name}.")
                continue
            if name in mapped or (name in RESERVED_COLUMNS and name not in layout.columns):
                name = INPUT_PREFIX + name
            if fault := _fault(name, named, sheet.columns.index(column) + 1):
                self._problems.add(sheet.origin, fault, header or None)
            else:
                named[name] = column
        named = with_own_names(table, named, {*mapped, *usual.settled}, sheet, self._problems)
        if table == "relations" and "key" not in named:
            named = _with_key(named, usual.settled)
        if unnamed_first is not None and "id" in layout.columns and "id" not in named:
            sheet.notes.append("The unnamed first column is the id.")
            return {"id": unnamed_first, **named}
        if unnamed_first is not None:
            sheet.notes.append("Left out the unnamed first column.")
        return named

    def kind(self, table: str, name: str, header: str) -> Kind | None:
        """What `--kind` says of a column."""
        found = [
            instruction
            for instruction in self._kinds
            if instruction.table in (None, table)
            and squash(instruction.header) in (squash(name), squash(header))
        ]
        for instruction in found:
            instruction.used = True
        return Kind(max(found, key=lambda i: i.table is not None).value) if found else None

    def report_unused(self) -> None:
        for instruction in (*self._maps, *self._kinds):
            if not instruction.used:
                headers = listing(list(dict.fromkeys(self._seen)), most=30)
                self._problems.add(
                    "", f"{instruction.option} fits no column. The headers are {headers}."
                )

    def _maps_for(self, table: str, layout: Layout) -> list[_Instruction]:
        """A map onto a named column leaves alone the tables that have no such column."""
        return [
            m
            for m in self._maps
            if m.table == table
            or (m.table is None and (m.value in layout.columns or m.value not in _NAMED))
        ]

    def _mapped(self, table: str, layout: Layout, columns: list[Column]) -> dict[str, Column]:
        named: dict[str, Column] = {}
        for instruction in self._maps_for(table, layout):
            wanted, name = instruction.header, instruction.value
            if name in RESERVED_COLUMNS and name not in layout.columns:
                name = INPUT_PREFIX + name
            found = [c for c in columns if c.header.strip() == wanted.strip()] or [
                c for c in columns if squash(c.header) == squash(wanted)
            ]
            if found and name not in named:
                named[name] = found[0]
                instruction.used = True
                if len(found) > 1:
                    self._problems.add("", f"{instruction.option} fits two columns. Rename one.")
        return named


def _by_their_roles(
    sheet: Sheet, columns: list[Column], named: dict[str, Column]
) -> dict[str, Column]:
    """The `source`, `target` and `type` of a table that has none of them, but one pair of roles."""
    found = {squash(column.header): column for column in columns}
    if not (kind := _type_by_roles({*found, *named})):
        return {}
    source, target = (found[role] for role in _PARTIES[kind])
    sheet.notes.append(
        f"Each row is read as: {quote(source.header)} {kind} {quote(target.header)}."
    )
    types = Column.of_objects("type", [kind] * len(sheet.rows))
    return {"source": source, "target": target, "type": types}


def has_roles(headers: Sequence[str]) -> bool:
    """Whether headers such as "Lender" and "Borrower" stand for source, target and type."""
    return _type_by_roles(set(map(squash, headers))) is not None


def _type_by_roles(headers: set[str]) -> str | None:
    fitting = [kind for kind, roles in _PARTIES.items() if headers >= set(roles)]
    own_names = not headers.isdisjoint(LAYOUTS["relations"].required)
    return fitting[0] if len(fitting) == 1 and not own_names else None


def _with_key(named: dict[str, Column], settled: Container[str]) -> dict[str, Column]:
    """A column such as "Loan ID" is the key, unless several parties share one contract."""
    name = next((name for name in named if is_contract_number(name)), None)
    if name is None or name in settled:
        return named
    names = [name, *(role for role in LAYOUTS["relations"].required if role in named)]
    if not all(is_usable(named[each].array()) for each in names):
        return named
    rows = pd.DataFrame({each: to_series(to_text(named[each].array())) for each in names})
    if rows.dropna(subset=name).drop_duplicates()[name].duplicated().any():
        return named
    return {"key" if each == name else each: column for each, column in named.items()}


def _fault(name: str, named: dict[str, Column], position: int) -> str | None:
    if not name or re.fullmatch(r"unnamed_\d+", name):
        return f"Column {position} has values but no name. Give it a header, or delete it."
    if len(name) > limits.NAME_CHARACTERS:
        return f"is a name over the limit of {limits.NAME_CHARACTERS} characters. Shorten it."
    if name in named:
        return (
            f"and column {quote(named[name].header)} would both be {name}. "
            "Rename one, in the file or with --map."
        )
    return None
