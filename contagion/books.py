"""Each entity's balance sheet and standing on the day of an analysis."""

from dataclasses import replace

import numpy as np
import pandas as pd

from portfolio.errors import InputError
from portfolio.snapshot import Snapshot
from portfolio.tables import Kind
from portfolio.timeline.asof import latest_statements

ITEMS = (
    "total_assets",
    "total_liabilities",
    "equity",
    "revenue",
    "cost_of_goods_sold",
    "registered_capital",
)
PROBATION = pd.DateOffset(months=12)
"""A default or an exit is over once the firm has drawn up a balance sheet this long after it."""


def books(snapshot: Snapshot) -> pd.DataFrame:
    """A row for each entity, with missing values where it reported nothing.

    `assets`, `liabilities` and `equity` come together from the newest statement that gives two
    of them, else from the entities table. So that a blank in one year does not erase a firm,
    `revenue`, `costs` and `share_capital` each come from the newest statement that has them.
    """
    ids = snapshot.entities["id"]
    stated = _items(snapshot, "statements").join(snapshot.statements[["id", "date", "available"]])
    undated = _items(snapshot, "entities")

    def newest(*items: str) -> pd.DataFrame:
        complete = stated[["id", "date", "available", *items]].dropna(subset=list(items))
        latest = latest_statements(replace(snapshot, statements=complete))
        latest = latest.reindex(ids).reset_index(drop=True)
        return latest[list(items)].fillna(undated[list(items)].dropna()).join(latest["date"])

    sheets = newest("total_assets", "total_liabilities")
    return pd.DataFrame(
        {
            "assets": sheets["total_assets"],
            "liabilities": sheets["total_liabilities"],
            "equity": sheets["total_assets"] - sheets["total_liabilities"],
            "revenue": newest("revenue")["revenue"],
            "costs": newest("cost_of_goods_sold")["cost_of_goods_sold"],
            "share_capital": newest("registered_capital")["registered_capital"],
            "in_default": _still_holds(snapshot, "default", sheets["date"]),
            "exited": _still_holds(snapshot, "exit", sheets["date"]),
        }
    )


def _items(snapshot: Snapshot, table: str) -> pd.DataFrame:
    frame = getattr(snapshot, table)
    for item in frame.columns.intersection(ITEMS):
        if snapshot.kinds[table][item] != Kind.NUMBER and frame[item].notna().any():
            raise InputError(
                f"The column {item!r} of {table} holds text. Give it numbers and load it again."
            )
    items = frame.reindex(columns=ITEMS).astype("float64")
    assets, liabilities = items["total_assets"], items["total_liabilities"]
    return items.assign(
        total_assets=assets.fillna(liabilities + items["equity"]),
        total_liabilities=liabilities.fillna(assets - items["equity"]),
    )


def _still_holds(snapshot: Snapshot, event_type: str, sheet_dates: pd.Series) -> np.ndarray:
    events = snapshot.events[snapshot.events["type"] == event_type]
    rows = snapshot.positions(events["id"])
    over = sheet_dates.to_numpy()[rows] >= (events["date"] + PROBATION).to_numpy()
    return np.isin(np.arange(len(sheet_dates)), rows[~over])
