"""The firms that the reference model would misread, alone or as most of a blend."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from knockon.portfolio import unrated
from knockon.portfolio.financial import is_financial, is_named_like_one
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import ENTITY_TYPES
from knockon.tabular.models.reference import too_few_items
from knockon.tabular.models.reference.terms import ratios_of
from knockon.tabular.panel import Panel

CAUSES = (unrated.PERSON, unrated.FINANCIAL, unrated.FEW_ITEMS, unrated.IMPOSSIBLE_ITEMS)
ROUNDING = 1.01
_CHECKED = (
    "ratio.total_liabilities/total_assets",
    "ratio.current_liabilities/total_assets",
    "ratio.working_capital/total_assets",
)


def with_financial(panel: Panel, snapshot: Snapshot) -> Panel:
    """Banks and insurers divide neither assets nor debts by term, which bears out a name."""
    financial = is_financial(snapshot).to_numpy()[panel.entity]
    undivided = panel.rows[np.isnan(ratios_of(panel, panel.rows, _CHECKED[1:])).all(axis=1)]
    named = is_named_like_one(snapshot.entities.take(panel.entity[undivided]))
    financial[undivided] |= named.to_numpy()
    return replace(panel, financial=financial)


def misread(panel: Panel) -> dict[str, NDArray[np.bool_]]:
    """For each of the `CAUSES`, the rows that have it. The panel comes from `with_financial`."""
    assert panel.financial is not None
    liabilities, current, working_capital = ratios_of(panel, panel.rows, _CHECKED).T
    impossible = (liabilities < 0) | (current < 0) | (working_capital + current > ROUNDING)
    return {
        unrated.PERSON: panel.entity_type[panel.rows] == ENTITY_TYPES.index("person"),
        unrated.FINANCIAL: panel.financial[panel.rows],
        unrated.FEW_ITEMS: too_few_items(panel),
        unrated.IMPOSSIBLE_ITEMS: impossible,
    }
