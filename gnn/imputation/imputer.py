"""Decides which cells of a snapshot are gaps, and has each table filled."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.gnn.imputation.evidence import Evidence, Scores, category_codes, normal_scores
from knockon.gnn.imputation.filler import Cells, fill_gaps
from knockon.gnn.imputation.rows import Adjacency, Latest, Rows
from knockon.portfolio.codes import codes_in
from knockon.portfolio.periods import is_flow, yearly_factor
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import TYPE_SEPARATOR, Kind, conform
from knockon.tabular.contract import NO_CHECKPOINT, Checkpoint, Monitor, Step, unwatched
from knockon.tabular.features.numbers import columns_of
from knockon.tabular.models.neural.resuming import stages

FEWEST_REPORTED = 5
"""A column with fewer reported values is left as it is."""
ALL_COLUMNS = "(all)"

_TABLE = {"table": Kind.TEXT}
_CELL_KINDS = _TABLE | {"id": Kind.TEXT, "date": Kind.DATE, "column": Kind.TEXT}
_VALUES = ("value", "low", "high")
_CELL_KINDS |= dict.fromkeys(_VALUES, Kind.NUMBER)
_FIGURES = ("filled", "checked", "rmse", "mae", "median_rmse", "median_mae", "coverage")
_ERROR_KINDS = _TABLE | {"column": Kind.TEXT} | dict.fromkeys(_FIGURES, Kind.NUMBER)


@dataclass(frozen=True, eq=False)
class Imputation:
    """What was filled, and how well. A table without gaps has no rows in either frame.

    `cells` has `table`, `id`, `date` (NaT for entities), `column`, and `value` with its 90%
    interval from `low` to `high`, in the column's units and for the statement's own `months`.

    `errors` has a row for each `table` and `column`, after one for ALL_COLUMNS: the number of
    cells `filled`, the number of reported cells `checked`, and on those the `rmse` and `mae` in
    ranks from 0 to 1, the `median_rmse` and `median_mae` of filling by the column's median, and
    the intervals' `coverage`.
    """

    cells: pd.DataFrame
    errors: pd.DataFrame


def impute(
    snapshot: Snapshot,
    *,
    seed: int = 0,
    device: str = "cpu",
    use_relations: bool = True,
    monitor: Monitor = unwatched,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> Imputation:
    """Fill the blank numeric features of entities and statements; in a subgraph, of its focus.

    On a CPU the same data and seed give the same result, in any order of rows. The steps that
    `monitor` is told of have no AUC. A run that resumes from `checkpoint` tells of its earlier
    steps again.
    """
    tables = {
        "entities": _Table.of(snapshot, "entities", Rows.of_entities(snapshot)),
        "statements": _Table.of(snapshot, "statements", Rows.of_statements(snapshot)),
    }
    todo = [name for name, table in tables.items() if len(table.gaps.row)]
    links = Adjacency(snapshot, snapshot.relations if use_relations else snapshot.relations[:0])
    cells, errors = [pd.DataFrame()], [pd.DataFrame()]
    for turn, (name, stage) in enumerate(stages(checkpoint, todo).items()):
        table = tables[name]
        categories = category_codes(_categories(snapshot, name, table.rows))
        evidence = Evidence(table.rows, table.scores, _profile(name, tables), categories, links)
        watch = partial(_report_turn, monitor, turn, len(todo))
        filled, checked = fill_gaps(table.values, evidence, table.gaps, seed, device, watch, stage)
        cells.append(table.located(filled).assign(table=name))
        errors.append(table.errors(checked).assign(table=name))
    return Imputation(
        conform(pd.concat(cells), _CELL_KINDS),
        conform(pd.concat(errors), _ERROR_KINDS).astype({"filled": int, "checked": int}),
    )


@dataclass(frozen=True, eq=False)
class _Table:
    rows: Rows
    columns: list[str]
    values: NDArray[np.float64]  # [rows, columns] with yearly flows, and without special codes
    to_year: NDArray[np.float64]  # [gaps] what each gap's column was multiplied by in its row
    scores: Scores  # [rows + 1, columns]
    gaps: Cells

    @classmethod
    def of(cls, snapshot: Snapshot, name: str, rows: Rows) -> "_Table":
        numbers = columns_of(snapshot, name, Kind.NUMBER).items()
        columns = [column for column, cells in numbers if cells.count() >= FEWEST_REPORTED]
        values = rows.frame[columns].to_numpy(float)[rows.order]
        types = snapshot.entities["type"].fillna("enterprise").iloc[rows.entity]
        blank = np.isnan(values)
        gaps = blank & _expected(types, ~blank) & rows.newest_versions()[:, None]
        if snapshot.focus is not None:
            gaps &= snapshot.entities["id"].isin(snapshot.focus).to_numpy()[rows.entity, None]
        for cells in values.T:
            cells[np.isin(cells, codes_in(cells))] = np.nan
        flows = np.array([rows.dated and is_flow(column) for column in columns], dtype=bool)
        factor = yearly_factor(rows.frame)[rows.order]
        values[:, flows] *= factor[:, None]
        row, column = np.nonzero(gaps)
        to_year = np.where(flows[column], factor[row], 1)
        scores = normal_scores(list(values.T), len(rows))
        return cls(rows, columns, values, to_year, scores, Cells(row, column))

    def located(self, filled: pd.DataFrame) -> pd.DataFrame:
        """The filled gaps with their `id`, `column` and, for statements, `date`."""
        keys = self.rows.frame[["id", "date"] if self.rows.dated else ["id"]]
        keys = keys.iloc[self.rows.order[self.gaps.row]].reset_index(drop=True)
        filled = filled.assign(**{end: filled[end] / self.to_year for end in _VALUES})
        return filled.join(keys).assign(column=pd.array(self.columns).take(self.gaps.column))

    def errors(self, checked: pd.DataFrame) -> pd.DataFrame:
        filled = np.bincount(self.gaps.column, minlength=len(self.columns))
        parts = [(ALL_COLUMNS, filled.sum(), checked)] + [
            (column, filled[index], checked[checked["column"] == index])
            for index, column in enumerate(self.columns)
        ]
        return pd.DataFrame(
            {
                "column": column,
                "filled": count,
                "checked": len(part),
                "rmse": part["miss"].pow(2).mean() ** 0.5,
                "mae": part["miss"].abs().mean(),
                "median_rmse": part["median_miss"].pow(2).mean() ** 0.5,
                "median_mae": part["median_miss"].abs().mean(),
                "coverage": part["covered"].mean(),
            }
            for column, count, part in parts
        )


def _expected(types: pd.Series, reported: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The cells whose column is reported by some entity that has only types of this row's.

    A firm that is both a lender and a supplier is thus no reason to give a bank an inventory.
    """
    codes, combinations = pd.factorize(types)
    sets = [set(combination.split(TYPE_SEPARATOR)) for combination in combinations]
    reports = np.zeros((len(sets), reported.shape[1]), bool)
    for code in range(len(sets)):
        columns = reported[codes == code].any(axis=0)
        reports[[sets[code] <= wider for wider in sets]] |= columns
    return reports[codes]


def _profile(name: str, tables: dict[str, _Table]) -> Scores:
    """Each entity's numbers in the other table: its features, or its newest statement."""
    entities, statements = tables["entities"], tables["statements"]
    if name == "statements":
        return entities.scores
    return statements.scores[Latest(statements.rows)(entities.rows.entity, entities.rows.known)]


def _categories(snapshot: Snapshot, name: str, rows: Rows) -> list[pd.Series]:
    """The categorical columns of each row's entity, and those of the row itself."""
    positions = {"entities": rows.entity, name: rows.order}
    return [
        getattr(snapshot, table)[column].iloc[chosen]
        for table, chosen in positions.items()
        for column, kind in sorted(snapshot.kinds[table].items())
        if kind is Kind.CATEGORY
    ]


def _report_turn(monitor: Monitor, turn: int, turns: int, step: Step) -> bool:
    return monitor(replace(step, done=turn * step.total + step.done, total=turns * step.total))
