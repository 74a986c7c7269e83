"""How complete and how fresh the figures behind today's PDs are. It needs no labels."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.modelling.explain.reasons.titles import title
from knockon.portfolio.standing import STALE
from knockon.portfolio.unrated import UNRATED
from knockon.tabular.models.binning import special_codes
from knockon.tabular.panel import Group, Panel, States

MOST_LISTED = 15
OLD_MONTHS = 18
"""By then a yearly filer's next statement is overdue."""
_REPORTED = re.compile(r"(entities|statements)\.(?!date\.|altman_z)[^/]+")


def data_quality(
    panel: Panel,
    table: pd.DataFrame,
    day: pd.Timestamp | None,
    learned: NDArray[np.bool_] | None = None,
) -> dict[str, Any]:
    """Of the firms that are rated on that `day`, in a score table that goes with `panel.rows`.

    `learned` marks the rows that the model learned from, whose gaps are shown beside theirs.
    """
    latest = table["latest"].to_numpy(bool)
    rated = latest & table["pd"].notna().to_numpy()
    states, figures = panel.rows[rated], _figures(panel)
    gaps = {name: _missing(panel, states, columns) for name, columns in figures.items()}
    worst = sorted((name for name in gaps if gaps[name]), key=lambda name: -gaps[name])
    codes: list[dict[str, Any]] = [
        {"figure": title(figure), "code": code, "firms": firms}
        for figure, its_codes in special_codes(panel).items()
        for code, column in its_codes.items()
        if (firms := int(panel.values[states, column].sum()))
    ]
    return {
        "firms": len(states),
        "figures": len(figures),
        "with_gaps": len(worst),
        "gaps": [
            {
                "figure": name,
                "firms": gaps[name],
                "share_learned": None
                if learned is None
                else _missing(panel, panel.rows[learned], figures[name]) / int(learned.sum()),
            }
            for name in worst[:MOST_LISTED]
        ],
        "codes": sorted(codes, key=lambda code: -code["firms"])[:MOST_LISTED],
        "ages": _ages(table.loc[rated, "date"], day),
        "stale": int((table["standing"] == STALE).sum()),
        "unrated": table.loc[latest, UNRATED].value_counts().to_dict(),
    }


def _figures(panel: Panel) -> dict[str, list[int]]:
    """The columns of each reported figure, or of each ratio for a model that reads nothing else."""
    own = [(column, panel.features[column].name) for column in panel.columns(Group.INTERNAL)]
    found: dict[str, list[int]] = {}
    for column, name in [each for each in own if _REPORTED.fullmatch(each[1])] or own:
        found.setdefault(title(name), []).append(column)
    return found


def _missing(panel: Panel, states: States, columns: list[int]) -> int:
    """A special code is not counted as a gap."""
    codes = tuple(f"{panel.features[column].name}=" for column in columns)
    marks = [index for index, each in enumerate(panel.features) if each.name.startswith(codes)]
    gaps = np.isnan(panel.select(states, columns)).all(axis=1)
    return int((gaps & ~panel.select(states, marks).any(axis=1)).sum())


def _ages(dates: pd.Series, day: pd.Timestamp | None) -> dict[str, int] | None:
    """How many of the firms' newest rows are old on the day of the result. None without dates."""
    if day is None or dates.isna().all():
        return None
    old = dates + pd.DateOffset(months=OLD_MONTHS) < day
    return {"months": OLD_MONTHS, "old": int(old.sum())}
