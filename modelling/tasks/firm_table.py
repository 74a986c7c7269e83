"""The columns of `scores.csv`."""

from typing import Any

import pandas as pd

from knockon.modelling.explain.reasons import REASON_COLUMNS
from knockon.portfolio.exposure import expected_losses, positions, starting_later, totals
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import DEFAULT, final_grades
from knockon.portfolio.tables import among, for_each
from knockon.portfolio.timeline.days import days_of


def score_table(rows: pd.DataFrame, rated: pd.DataFrame, overrides: pd.Series) -> pd.DataFrame:
    """`rows` are described observations, `rated` their PDs, grades and reasons, and `overrides`
    the grades that analysts have set, by id.

    `final_grade`, `standing`, `exposure` and `expected_loss` are on each firm's newest row.
    """
    told = rated.filter(REASON_COLUMNS)
    rated = rated.drop(columns=told.columns)
    rated["grade"] = rated["grade"].mask(rows["in_default"], DEFAULT)
    final = final_grades(rows["standing"], rated["grade"], for_each(rows, overrides))
    rated.insert(2, "final_grade", final.where(rows["standing"].notna()))
    if rows["exposure"].notna().any():
        rated["exposure"] = rows["exposure"]
        rated["expected_loss"] = expected_losses(rows.assign(pd=rated["pd"]))
    firm = rows[["id", "name", "date"]].assign(as_of=rows["moment"])
    use = rows[["label", "split"]].astype({"label": "Int8"})
    trained_on = rows["split"] == "train"
    use = use.assign(trained_on=trained_on, latest=rows["latest"], standing=rows["standing"])
    return firm.join([rated, use, told])


def book_of(snapshot: Snapshot, table: pd.DataFrame, focus: pd.Index | None) -> dict[str, Any]:
    """The days of a score table, and its `book` by standing. `focus` limits that to some ids."""
    everybody, days = positions(snapshot), days_of(snapshot).as_text()
    if focus is not None:
        everybody = everybody[among(everybody["id"], focus)]
    return {
        "as_of": days["result"],
        "relations_as_of": days["relations"],
        "book": totals(table, everybody),
        "starting_later": 0 if focus is not None else starting_later(snapshot),
    }
