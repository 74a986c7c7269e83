"""The columns of `scores.csv`."""

import pandas as pd

from evaluation.grades import DEFAULTED
from tabular.explain import REASON_COLUMNS


def score_table(rows: pd.DataFrame, rated: pd.DataFrame, overrides: pd.Series) -> pd.DataFrame:
    """`rows` are described observations, `rated` their PDs, grades and reasons, and `overrides`
    the grades that analysts have set, by id.

    `final_grade` is on each firm's newest row: its default, else its override, else its grade.
    """
    in_default = rows["defaulted"] & (rows["default_day"] <= rows["moment"])
    told = rated.filter(REASON_COLUMNS)
    rated = rated.drop(columns=told.columns)
    rated["grade"] = rated["grade"].mask(in_default, DEFAULTED)
    final = (
        rows["id"]
        .map(overrides)
        .astype("str")
        .fillna(rated["grade"])
        .mask(rows["defaulted"], DEFAULTED)
    )
    rated.insert(2, "final_grade", final.where(~rows["id"].duplicated(keep="last")).astype("str"))
    if rows["exposure"].notna().any():
        rated["exposure"] = rows["exposure"]
        rated["expected_loss"] = rated["pd"] * rows["loss_if_default"]
    firm = rows[["id", "name", "date"]].assign(as_of=rows["moment"])
    use = rows[["label", "split"]].astype({"label": "Int8"})
    use = use.assign(trained_on=rows["split"] == "train", latest=rows["latest"])
    return firm.join([rated, use, told])
