"""A scenario from a small table, as people write it in a spreadsheet."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from knockon.contagion.flags import flagged
from knockon.modelling.explain.what_if import number_typed
from knockon.modelling.scenarios.accounts import DERIVED, ITEMS
from knockon.modelling.scenarios.scenario import Change, Scenario
from knockon.modelling.scenarios.sheets import item_of
from knockon.modelling.scenarios.vasicek import CORRELATION
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import ReadOptions, read_side_table
from knockon.portfolio.files.names import to_name
from knockon.portfolio.money import Unit
from knockon.portfolio.tables import Kind
from knockon.tabular.features.signs import MAY_BE_NEGATIVE

WHO = ("id", "region", "industry")
YEARLY = ("year", "factor", "correlation")
COLUMNS = dict.fromkeys([*WHO, "item", "fails", *YEARLY], Kind.TEXT) | {"amount": Kind.NUMBER}
"""Any other column holds changes: `change` those of the `item`, and the rest those of their own."""
REMARKS = ("name", "note", "notes", "comment", "comments", "description", "scenario")
OTHER_NAMES = {"z": "factor", "rho": "correlation", "sector": "industry", "firm": "id"}
OTHER_NAMES |= {"variable": "item", "metric": "item", "shock": "change"}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
EVERYBODY = ("all", "*", "all firms", "any")
MOST_YEARS, LARGEST_FACTOR = 100, 6
LARGEST_SHARE = 5
"""Under a header with a %, a workbook's 1.5 may be 150%. Its 5 is not 500%."""

Row = dict[str, Any]
_PER_CENT = re.compile(r"(_in)?_(pct|percent|per_cent)$|^(pct|percent)_")
_NO_OPTIONS, _NO_UNIT = ReadOptions(), Unit()


class _Fault(ValueError):
    """It completes "Row 3 of the scenario ..."."""


def read_scenario(
    name: str,
    source: Path | pd.DataFrame | None,
    options: ReadOptions = _NO_OPTIONS,
    unit: Unit = _NO_UNIT,
) -> Scenario:
    """A row has an `item` with its `change` or `amount`, or has a column of changes for each item.

    Or it names a firm that `fails`, or gives a `year` its `factor`. No table is an empty scenario.
    """
    changes: list[Change] = []
    failing: list[str] = []
    years: list[tuple[int, float, float | None]] = []
    for number, row in enumerate(() if source is None else _rows(source, options, unit), 1):
        try:
            if "factor" in row:
                years.append(_factor(row))
                continue
            fails = row.pop("fails", False)
            own = list(_changes(row))
            if fails and "id" not in row:
                raise _Fault("must name the `id` of the firm that `fails`")
            if not own and not fails:
                raise _Fault("changes nothing. Give it an `item` and a `change`, or remove it")
        except _Fault as fault:
            raise InputError(
                f"Row {number} of the scenario, not counting the header, {fault}."
            ) from None
        changes += own
        failing += [row["id"]] if fails else []
    return _whole(name, changes, failing, years)


def _rows(source: Path | pd.DataFrame, options: ReadOptions, unit: Unit) -> list[Row]:
    """Each row's filled cells."""
    table = read_side_table(source, {}, _but("correlation"), options, others=True, unit=unit)
    if table["amount"].notna().any():
        _check_is_money(read_side_table(source, {}, _but("amount"), options, others=True))
    if "scenario" in table and table["scenario"].nunique() > 1:
        raise InputError("The table holds several scenarios. Save each from a table of its own.")
    table = table.drop(columns=list(REMARKS), errors="ignore").dropna(axis="columns", how="all")
    names = {old: _PER_CENT.sub("", old).removesuffix("_change") for old in table}
    names = {old: OTHER_NAMES.get(new, new) for old, new in names.items()}
    if len(set(names.values())) < len(names):
        raise InputError(f"Two of the scenario's columns mean the same: {', '.join(names)}.")
    for old, new in names.items():
        headed_so = bool(_PER_CENT.search(old))
        if new not in COLUMNS or (new == "correlation" and headed_so):
            table[old] = _in_per_cent(table[old], source, headed_so)
        if new == "correlation" and headed_so and not table[old].dropna().str.contains("%").all():
            raise InputError(
                "The scenario's `correlation` may be a share or in per cent. Write it as 12%."
            )
    table = table.rename(columns=names)
    if "fails" in table:
        table["fails"] = pd.Series(True, table.index).where(
            flagged(table["fails"], False, "the scenario")
        )
    for column in table.columns.intersection(list(WHO)):
        table[column] = table[column].mask(table[column].str.casefold().isin(EVERYBODY))
    return [
        {name: cell for name, cell in row.items() if pd.notna(cell)}
        for row in table.to_dict("records")
    ]


def _but(column: str) -> dict[str, Kind]:
    """The column that is left out is read as written, with any % of its header."""
    return {name: kind for name, kind in COLUMNS.items() if name != column}


def _check_is_money(written: pd.DataFrame) -> None:
    amounts = written.filter(regex="^amount")
    if "amount_pct" in amounts or any(amounts[name].str.contains("%").any() for name in amounts):
        raise InputError(
            "The scenario has an `amount` in per cent, but that is a sum of money. Put "
            "percentages in a column named `change`."
        )


def _in_per_cent(cells: pd.Series, source: Path | pd.DataFrame, headed_so: bool) -> pd.Series:
    """Bare numbers with a % sign, where their meaning is plain.

    A workbook keeps -20% as -0.2, and so does a program. In a text file, -0.5 may be either.
    """
    bare = cells[cells.notna() & ~cells.str.contains("%")].map(_number).astype(float).dropna()
    is_workbook = isinstance(source, Path) and source.suffix.lower() in WORKBOOKS
    if headed_so and (bare.abs() >= (LARGEST_SHARE if is_workbook else 1)).any():
        percentages = bare
    elif is_workbook and not headed_so:
        percentages = 100 * bare[bare.abs() <= 1]
    elif is_workbook or (isinstance(source, pd.DataFrame) and not headed_so):
        percentages = 100 * bare[bare.abs() < 1]
    else:
        percentages = bare[bare == 0]
    return percentages.map("{:.10f}%".format).astype("str").reindex(cells.index).fillna(cells)


def _changes(row: Row) -> Iterator[Change]:
    who = {name: row[name] for name in WHO if name in row}
    who = {"id": who["id"]} if "id" in who else who
    if "correlation" in row or row.get("year", "1") not in ("1", "1.0"):
        raise _Fault(
            "has a `year` or a `correlation` but no `factor`. Changes to accounts are of year 1"
        )
    if row.keys() & {"item", "change", "amount"}:
        if "item" not in row or ("change" in row) == ("amount" in row):
            raise _Fault("must give an `item`, and either a `change` or an `amount`")
        if "amount" in row and "id" not in who:
            raise _Fault("has an `amount`, which needs an `id`. For many firms, give a `change`")
        yield _change(who, to_name(row["item"]), row.get("change"), row.get("amount"))
    for column in sorted(row.keys() - {*COLUMNS, "change"}):
        if math.isnan(_number(row[column])):
            raise _Fault(
                f"has {row[column]!r} under {column!r}, which is no change such as -20%. Firms are"
                " chosen by `id`, `region` and `industry`, and remarks go under `note`"
            )
        yield _change(who, column, row[column], None)


def _change(who: Row, column: str, text: str | None, amount: float | None) -> Change:
    item = item_of(column)
    if item in DERIVED:
        raise _Fault(f"changes {item}, which follows from other items. Change {DERIVED[item]}")
    if text is None:
        return Change(**who, item=item, amount=amount)
    share = _number(text)
    if math.isnan(share) or "%" not in text:
        raise _Fault(
            f"changes {item} by {text!r}. Write a change as -20%, and a sum of money under"
            " `amount`. In a workbook, type a change of over 100% as text, such as '+150%"
        )
    if share < -1 and item in ITEMS and item not in MAY_BE_NEGATIVE:
        raise _Fault(f"lowers {item} by more than 100%, and it is never negative")
    return Change(**who, item=item, change=share)


def _factor(row: Row) -> tuple[int, float, float | None]:
    if row.keys() - set(YEARLY):
        raise _Fault("has a `factor`, which holds for all firms and needs a row of its own")
    year, factor = _number(row.get("year", "1")), _number(row["factor"])
    if not (1 <= year <= MOST_YEARS and year.is_integer()):
        raise _Fault(f"has the `year` {row['year']}. Count them from 1, the coming twelve months")
    if not abs(factor) <= LARGEST_FACTOR or "%" in row["factor"]:
        raise _Fault(
            f"has the `factor` {row['factor']}. Give it in standard deviations: -1.28 is the worst"
            " year in ten, and -2.33 the worst in a hundred"
        )
    correlation = _number(row["correlation"]) if "correlation" in row else None
    if correlation is not None and not 0 < correlation < 1:
        raise _Fault("has a `correlation` that is not between 0 and 1. Write 12% or 0.12")
    return int(year), factor, correlation


def _number(text: str) -> float:
    """NaN if it is none."""
    value = number_typed(text.replace("%", "").strip(), math.nan)
    return math.nan if value is None else value / (100 if "%" in text else 1)


def _whole(
    name: str,
    changes: list[Change],
    failing: list[str],
    years: list[tuple[int, float, float | None]],
) -> Scenario:
    targets = Counter(
        (each.item, each.id, *((name or "").casefold() for name in (each.industry, each.region)))
        for each in changes
    )
    for (item, *who), rows in targets.items():
        if rows > 1:
            whom = " in ".join(filter(None, who)) or "all firms"
            raise InputError(f"The scenario changes the {item} of {whom} twice. Keep one row.")
    factors = {year: factor for year, factor, _ in years}
    correlations = {each for *_, each in years if each is not None} or {CORRELATION}
    if len(factors) < len(years) or len(correlations) > 1:
        raise InputError(
            "A scenario has one `factor` for each `year`, counted from 1, and one `correlation`."
        )
    if 1 in factors and (changes or failing):
        raise InputError(
            "The scenario describes year 1 twice, by its changes and by a factor, and the PDs"
            " would take the downturn twice. Begin the factors in year 2, or save two scenarios."
        )
    return Scenario(
        name=name,
        changes=tuple(changes),
        failing=tuple(dict.fromkeys(failing)),
        factors=factors,
        correlation=correlations.pop(),
    )
