"""Each entity's balance sheet and yearly trade on the day of an analysis."""

from dataclasses import replace

import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.money import ALIASES
from knockon.portfolio.periods import yearly
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind
from knockon.portfolio.timeline.asof import latest_statements

ITEMS = (
    "total_assets",
    "total_liabilities",
    "equity",
    "revenue",
    "cost_of_goods_sold",
    "registered_capital",
)


def books(snapshot: Snapshot) -> pd.DataFrame:
    """A row for each entity, with missing values where it reported nothing.

    `assets`, `liabilities` and `equity` come together from the newest statement that gives two
    of them, else from the entities table. So that a blank in one year does not erase a firm,
    `revenue`, `costs` and `share_capital` each come from the newest statement that has them.
    """
    ids = snapshot.entities["id"]
    snapshot = replace(snapshot, statements=yearly(snapshot.statements))
    stated = _items(snapshot, "statements").join(snapshot.statements[["id", "date", "available"]])
    undated = _items(snapshot, "entities")

    def newest(*items: str) -> pd.DataFrame:
        complete = stated[["id", "date", "available", *items]].dropna(subset=list(items))
        latest = latest_statements(replace(snapshot, statements=complete))
        latest = latest.reindex(ids).reset_index(drop=True)
        return latest[list(items)].fillna(undated[list(items)].dropna())

    sheets = newest("total_assets", "total_liabilities")
    return pd.DataFrame(
        {
            "assets": sheets["total_assets"],
            "liabilities": sheets["total_liabilities"],
            "equity": sheets["total_assets"] - sheets["total_liabilities"],
            "revenue": newest("revenue")["revenue"],
            "costs": newest("cost_of_goods_sold")["cost_of_goods_sold"],
            "share_capital": newest("registered_capital")["registered_capital"],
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
    for item in ITEMS:
        for alias in ALIASES.get(item, ()):
            if alias in frame and snapshot.kinds[table][alias] == Kind.NUMBER:
                items[item] = items[item].fillna(frame[alias])
    assets, liabilities = items["total_assets"], items["total_liabilities"]
    return items.assign(
        total_assets=assets.fillna(liabilities + items["equity"]),
        total_liabilities=liabilities.fillna(assets - items["equity"]),
    )
