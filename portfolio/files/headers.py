"""Which of the user's columns is which of ours."""

import re
from collections import Counter
from collections.abc import Container, Sequence, Sized
from dataclasses import dataclass

import pandas as pd

from knockon.portfolio.files import limits, synonyms
from knockon.portfolio.files.cells import to_series
from knockon.portfolio.files.everyday import Everyday
from knockon.portfolio.files.filters import check_no_later_period, only_where, without_column
from knockon.portfolio.files.flat import FLAT_LAYOUT
from knockon.portfolio.files.margins import has_value
from knockon.portfolio.files.names import (
    NAMED,
    is_contract_number,
    split_unit,
    squash,
    to_name,
    with_signs,
)
from knockon.portfolio.files.options import ReadOptions, map_option, scoped
from knockon.portfolio.files.parties import parties, with_parties
from knockon.portfolio.files.problems import Problems, listing, quote
from knockon.portfolio.files.roles import Roles, Setting, best
from knockon.portfolio.files.sheet import Column, Sheet
from knockon.portfolio.files.units import split_header
from knockon.portfolio.money import AMOUNTS
from knockon.portfolio.tables import (
    INPUT_PREFIX,
    LAYOUTS,
    RESERVED_COLUMNS,
    TRUSTED,
    Kind,
    Kinds,
    Layout,
)

_ALIASES = {
    "startdate": "start",
    "enddate": "end",
    "availabledate": "available",
    "sector": "industry",
    "companyname": "name",
    "firmname": "name",
    **dict.fromkeys(("istrusted", "labeltrusted", "trustedlabel", "trustedflag"), TRUSTED),
}
_TIERS = {
    "id": synonyms.IDS,
    "date": synonyms.DATES,
    "available": [synonyms.FILING_DATES],
    "label": [synonyms.OUTCOMES],
}
_UNNAMED = re.compile(r"(Unnamed: \d+)?")
_ALONE = Setting()
_NEVER_FEATURES = ("id", "key", "label", "split", TRUSTED, "name")


@dataclass(eq=False)
class _Instruction:
    """One option that names a column, and whether it found its column."""

    option: str
    table: str | None
    header: str
    value: str
    used: bool = False


class _Usual:
    """The names of one table's features. "Total assets (EUR k)" is `total_assets`."""

    def __init__(
        self, table: str, settled: Kinds, present: set[str | None], headers: Sequence[str]
    ) -> None:
        tables = [table] if table in LAYOUTS else ["statements", "entities"]
        self.settled = {name for each in tables for name in settled.get(each, ())}
        money = {name for each in tables for name in AMOUNTS.get(each, ())}
        self._money = {squash(name): name for name in money}
        self._others = {squash(name): name for name in self.settled - NAMED}
        self._known = {*self._money, *self._others}
        self._present = present
        self._counts = Counter(map(to_name, headers))

    def name(self, header: str) -> str:
        name = to_name(header)
        if name and (self._counts[name] > 1 or with_signs(header) in self.settled):
            name = with_signs(header)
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
        self.options = options
        self.settled = settled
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
        self._filters = [
            _Instruction(f"--where {header}={value}", None, header, value)
            for header, value in options.where.items()
        ]
        self._skips = [
            _Instruction(f"--skip {header}", None, header, "") for header in options.skip
        ]
        self._parts = {
            part: _Instruction(f"--{part} {header}", None, header, part)
            for part, header in (("item", options.item), ("value", options.value))
            if header is not None
        }

    def is_header(self, table: str, layout: Layout, cells: Sequence[str]) -> bool:
        """Whether these cells name every required column, or failing any, an id, label or map."""
        if layout.required:
            pair = parties(cells) if table == "relations" else None
            return pair is not None or self.has_required(table, layout, cells)
        present = set(map(squash, cells))
        is_mapped = any(squash(m.header) in present for m in self._maps_for(table, layout))
        return is_mapped or not present.isdisjoint(("id", "label"))

    def has_required(self, table: str, layout: Layout, cells: Sequence[str]) -> bool:
        present = set(map(squash, cells))
        mapped = {m.value for m in self._maps_for(table, layout) if squash(m.header) in present}
        return all(name in mapped or squash(name) in present for name in layout.required)

    def narrowed(self, sheet: Sheet) -> Sheet:
        """With only the rows of `--where`, and without the columns of `--skip`."""
        self._seen += sheet.headers
        given = {c: each.value for each in self._filters for c in _use(each, sheet.columns)[:1]}
        usual = {
            column: value
            for header, value in sheet.recalled.get("where", {}).items()
            for column in _headed(header, sheet.columns)[:1]
            if column not in given
        }
        for column, value in usual.items():
            check_no_later_period(sheet, column, value)
        wanted = {column.header: value for column, value in (usual | given).items()}
        _record(sheet, "where", wanted, {column.header: value for column, value in usual.items()})
        for header, value in wanted.items():
            sheet = only_where(sheet, _headed(header, sheet.columns)[0], value)
        asked = [column for each in self._skips for column in _use(each, sheet.columns)]
        mapped = {column for each in self._maps for column in _headed(each.header, sheet.columns)}
        skipped = [c for h in sheet.recalled.get("skip", ()) for c in _headed(h, sheet.columns)]
        skipped = [column for column in skipped if column not in (*asked, *mapped)]
        _record(sheet, "skip", [c.header for c in asked + skipped], [c.header for c in skipped])
        for column in dict.fromkeys(asked + skipped):
            sheet = without_column(sheet, column)
        return sheet

    def chosen(self, part: str, sheet: Sheet) -> Column | None:
        """The column of `--item` or `--value`."""
        given = _use(self._parts[part], sheet.columns) if part in self._parts else []
        found = given or _headed(sheet.recalled.get(part), sheet.columns)
        if found:
            sheet.answer(part, given[0].header if given else None)
        return found[0] if found else None

    def mapped(self, table: str, sheet: Sheet) -> dict[str, Column]:
        """The columns that options name, now or last time, before the sheet is reshaped."""
        layout = LAYOUTS.get(table) or FLAT_LAYOUT
        pairs = [(m.value, m.header) for m in self._maps_for(table, layout)]
        found: dict[str, Column] = {}
        for name, header in (*pairs, *sheet.recalled.get("columns", {}).items()):
            for column in _headed(header, sheet.columns)[:1]:
                if name not in found and column not in found.values():
                    found[name] = column
        return found

    def column_for(self, role: str, table: str, sheet: Sheet) -> Column | None:
        """The one column that has this role, by options and headers alone."""
        mapped = self.mapped(table, sheet)
        free = [column for column in sheet.columns if column not in mapped.values()]
        found = best(free, [frozenset({role}), *_TIERS.get(role, ())])
        return mapped.get(role) or (found[0] if len(found) == 1 else None)

    def name(
        self, table: str, layout: Layout, sheet: Sheet, setting: Setting = _ALONE
    ) -> dict[str, Column]:
        """The columns by name. What is left out gets a note or a problem."""
        columns = [
            column
            for column in sheet.columns
            if not _UNNAMED.fullmatch(column.header.strip()) or has_value(column).any()
        ]
        self._seen += [column.header for column in columns]
        named = self._mapped(table, layout, sheet, columns)
        if table == "relations":
            is_typed = "type" in named and self.options.relation_type is None
            kind = None if is_typed else sheet.answer("relation_type", self.options.relation_type)
            named = with_parties(sheet, named, kind, self._problems)
        mapped = set(named)
        spelled = {squash(name): name for name in layout.columns}
        present = mapped | {spelled.get(squash(column.header)) for column in columns}
        present |= {to_name(column.header) for column in columns}
        free = [column for column in columns if column not in named.values()]
        usual = _Usual(table, self.settled, present, [column.header for column in free])
        unnamed_first = None
        for column in free:
            header = column.header.strip()
            if _UNNAMED.fullmatch(header) and column is columns[0]:
                unnamed_first = column
                continue
            bare = squash(split_unit(header)[0])
            near = spelled.get(_ALIASES.get(bare, bare))
            near = None if near == TRUSTED and to_name(header) in usual.settled else near
            name = spelled.get(squash(header)) or (near if near not in present else None)
            name = name or usual.name(header)
            if name in mapped and name in _NEVER_FEATURES:
                sheet.notes.append(f"Left out {quote(header)}: another column is the {name}.")
                continue
            if name in mapped or (name in RESERVED_COLUMNS and name not in layout.columns):
                name = INPUT_PREFIX + name
            if fault := _fault(table, name, named, column, sheet.columns.index(column) + 1):
                self._problems.add(sheet.origin, fault, header or None)
            else:
                named[name] = column
        kept = {*mapped, *usual.settled}
        named = Everyday(sheet, table, kept, self._problems).with_own_names(named)
        if table == "relations" and "key" not in named:
            named = _with_key(named, kept)
        roles = Roles(sheet, table, layout, setting, mapped, usual.settled - NAMED)
        return roles.given_to(named, unnamed_first)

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
        for instruction in (
            *self._maps,
            *self._kinds,
            *self._filters,
            *self._skips,
            *self._parts.values(),
        ):
            if not instruction.used:
                headers = listing(list(dict.fromkeys(self._seen)), most=30)
                self._problems.add(
                    "", f"{instruction.option} fits no column. The headers are {headers}."
                )

    def _maps_for(self, table: str, layout: Layout) -> list[_Instruction]:
        """A map onto a named column leaves alone the tables that have no such column."""
        own = [table] if table in LAYOUTS else ["entities", "statements"]
        return [
            m
            for m in self._maps
            if m.table in own
            or (m.table is None and (m.value in layout.columns or m.value not in NAMED))
        ]

    def _mapped(
        self, table: str, layout: Layout, sheet: Sheet, columns: list[Column]
    ) -> dict[str, Column]:
        named: dict[str, Column] = {}
        for instruction in self._maps_for(table, layout):
            name = instruction.value
            if name in RESERVED_COLUMNS and name not in layout.columns:
                name = INPUT_PREFIX + name
            if name not in named and (found := _use(instruction, columns)):
                named[name] = found[0]
                if len(found) > 1:
                    self._problems.add("", f"{instruction.option} fits two columns. Rename one.")
        usual = {
            name: column
            for name, header in sheet.recalled.get("columns", {}).items()
            for column in _headed(header, columns)[:1]
            if name not in named and column not in named.values()
            if name in layout.columns or name not in NAMED or name == "lgd"
        }
        named |= usual
        _record(sheet, "columns", *({n: c.header for n, c in cs.items()} for cs in (named, usual)))
        return {c.role: c for c in columns if c.role and c not in named.values()} | named


def _headed(header: str | None, columns: Sequence[Column]) -> list[Column]:
    if header is None:
        return []
    exact = [column for column in columns if column.header.strip() == header.strip()]
    signed = with_signs(header)
    alike = exact or [column for column in columns if squash(header) in column.spellings]
    return [column for column in alike if with_signs(column.header) == signed] or alike


def _use(instruction: _Instruction, columns: Sequence[Column]) -> list[Column]:
    found = _headed(instruction.header, columns)
    instruction.used |= bool(found)
    return found


def _record(sheet: Sheet, option: str, answers: Sized, reused: Sized) -> None:
    sheet.answers.update({option: answers} if answers else {})
    sheet.reused.update({option: reused} if reused else {})


def _with_key(named: dict[str, Column], settled: Container[str]) -> dict[str, Column]:
    """A column such as "Loan ID" is the key, unless several parties share one contract."""
    name = next((name for name in named if is_contract_number(name)), None)
    if name is None or name in settled:
        return named
    names = [name, *(role for role in LAYOUTS["relations"].required if role in named)]
    rows = pd.DataFrame({each: to_series(named[each].text()) for each in names})
    if rows.dropna(subset=name).drop_duplicates()[name].duplicated().any():
        return named
    return {"key" if each == name else each: column for each, column in named.items()}


def _fault(
    table: str, name: str, named: dict[str, Column], column: Column, position: int
) -> str | None:
    if not name or re.fullmatch(r"unnamed_\d+", name):
        return f"Column {position} has values but no name. Give it a header, or delete it."
    if len(name) > limits.NAME_CHARACTERS:
        return f"is a name over the limit of {limits.NAME_CHARACTERS} characters. Shorten it."
    if name not in named:
        return None
    other = named[name].header
    option = map_option(table, f"{name}_2", column.header)
    remedy = "." if other.strip() == column.header.strip() else f", or give {option}."
    return f"and column {quote(other)} would both be {name}. Rename one in the file{remedy}"
