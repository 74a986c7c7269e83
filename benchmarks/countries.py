"""The public portfolios of the shipped models and the learning curve, under standard item names."""

from pathlib import Path

import numpy as np
import pandas as pd

from knockon.portfolio.files import read_tables
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables
from knockon.portfolio.timeline.observations import observe
from knockon.tabular.models.reference import reference_encoder
from knockon.tabular.models.reference.pretraining import Book
from knockon.tabular.models.reference.prior import Source
from knockon.tabular.models.reference.terms import TERMS, ratios_of

US = {
    "name": "us-listed",
    "description": "US listed firms, 1999 to 2014. A failure is the last report before bankruptcy.",
    "credit": "American Bankruptcy: Lombardo et al., Future Internet 14(8):244, 2022 (CC BY 4.0).",
}
POLAND = {
    "name": "polish",
    "description": "Polish firms. A failure is a bankruptcy within a year.",
    "credit": "Polish Companies Bankruptcy: Zięba et al., 2016, UCI repository (CC BY 4.0).",
}
SIZE_BANDS = 4


def snapshot_of(**frames: pd.DataFrame) -> Snapshot:
    entities = frames.pop("entities").assign(type="enterprise")
    return Snapshot.from_tables(Tables.of({"entities": entities, **frames}))


def polish_items(path: Path) -> pd.DataFrame:
    """The items behind the published ratios, with `label` and `revenue_before`.

    Sales come from Attr36, since Attr9 holds another ratio for many firms. Retained earnings of
    exactly zero, as two firms in five have, were not reported.
    """
    table = pd.read_csv(path)
    attr = {number: table[f"Attr{number}"] for number in range(1, 65)}
    shares = {
        "total_assets": 1,
        "total_liabilities": attr[2],
        "equity": attr[10],
        "current_assets": attr[3] + attr[51],
        "current_liabilities": attr[51],
        "long_term_debt": (attr[59] * attr[10]).clip(lower=0),
        "cash": attr[40] * attr[51],
        "inventory": attr[3] + attr[51] - attr[46] * attr[51],
        "retained_earnings": attr[6].where(attr[6] != 0),
        "revenue": attr[36],
        "revenue_before": attr[36] / attr[21].where(attr[21] > 0),
        "ebit": attr[7],
        "ebitda": attr[7] + attr[22] - attr[48],
        "net_income": attr[1],
    }
    items = pd.DataFrame(shares).mul(10 ** attr[29], axis=0)
    return items.assign(id=[f"P{row:04}" for row in table.index], label=table["bankrupt"])


def two_years(
    items: pd.DataFrame, before: pd.DataFrame, labels: pd.DataFrame | None = None
) -> Snapshot:
    """A portfolio of one year's firms, with the year before. The dates are made up."""
    now, earlier = pd.Timestamp("2012-12-31"), pd.Timestamp("2011-12-31")
    statements = pd.concat([before.assign(date=earlier), items.assign(date=now)], ignore_index=True)
    outcomes = {} if labels is None else {"labels": labels.assign(date=now)}
    return snapshot_of(entities=items[["id"]], statements=statements, **outcomes)


def polish_book(path: Path) -> Book:
    items = polish_items(path)
    before = items[["id"]].assign(revenue=items.pop("revenue_before"))
    return _book(POLAND, two_years(items.drop(columns="label"), before, items[["id", "label"]]))


def us_tables(path: Path) -> dict[str, pd.DataFrame]:
    frames = dict(read_tables(path).tables.frames())
    return {name: frames[name] for name in ("entities", "statements", "labels")}


def us_book(path: Path) -> Book:
    """Without the test years. As in Poland, cash is current assets less stock and receivables."""
    frames = us_tables(path)
    cash = frames["statements"].eval("current_assets - inventory - receivables").clip(lower=0)
    frames["statements"] = frames["statements"].assign(cash=cash)
    frames["labels"] = frames["labels"].query("split != 'test'")
    return _book(US, snapshot_of(**frames))


def us_firm_years(path: Path, judges: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each firm-year as a firm of its own, and its items of the year before.

    The rows of the split named in `judges` are marked, and later ones are left out.
    """
    frames = us_tables(path)
    statements = frames["statements"].dropna(axis=1, how="all")
    labels = frames["labels"][frames["labels"]["split"].isin(["train", "valid", judges])]
    keys = labels[["id", "date"]].assign(row=[f"U{row:05}" for row in range(len(labels))])
    now = keys.assign(label=labels["label"].astype(int), judges=labels["split"] == judges)
    before = keys.assign(date=keys["date"] - pd.DateOffset(years=1))
    now, before = (
        each.merge(statements).drop(columns=["id", "date"]).rename(columns={"row": "id"})
        for each in (now, before)
    )
    return now, before


def _book(about: dict[str, str], snapshot: Snapshot) -> Book:
    rows = observe(snapshot).dropna(subset="label")
    panel = reference_encoder().transform(snapshot, rows)
    labels = rows["label"].to_numpy(np.int8)
    assets = rows[["id", "date"]].merge(snapshot.statements, how="left")["total_assets"]
    sizes = pd.qcut(assets.fillna(assets.median()), SIZE_BANDS, labels=False).to_numpy(np.int64)
    return Book(
        Source(**about, rows=len(labels), defaults=int(labels.sum())),
        ratios_of(panel, panel.rows, [term.feature for term in TERMS]),
        labels,
        (sizes, rows["date"].dt.year.to_numpy(np.int64) // 4),
    )
