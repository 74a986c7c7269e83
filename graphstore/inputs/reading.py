"""From a source to validated tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from graphstore.inputs.options import ReadOptions, Stored
from graphstore.tables import LAYOUTS, Kind, Tables


@dataclass(frozen=True)
class Summary:
    rows: dict[str, int]

    def to_dict(self) -> dict[str, Any]:
        return {"tables": {table: {"rows": rows} for table, rows in self.rows.items()}}


@dataclass(frozen=True)
class Reading:
    tables: Tables
    summary: Summary


def read_tables(
    source: Any, options: ReadOptions | None = None, stored: Stored | None = None
) -> Reading:
    """Read a folder of clean CSV files."""
    frames, kinds = {}, {}
    for table, layout in LAYOUTS.items():
        for path in Path(source).glob(f"{table}.csv*"):
            text = {c: "str" for c, k in layout.columns.items() if k.dtype == "str"}
            frame = pd.read_csv(path, dtype=text, keep_default_na=False, na_values=[""])
            frames[table] = frame.rename(columns=str.casefold)
            if table == "transactions" and pd.api.types.is_numeric_dtype(frame["time"]):
                kinds[table] = {"time": Kind.NUMBER}
    if "entities" not in frames:
        ids = [
            f[c]
            for t, f in frames.items()
            if t != "transactions"
            for c in ("id", "source", "target")
            if c in f
        ]
        frames["entities"] = pd.DataFrame({"id": pd.concat(ids).unique() if ids else []})
    if "type" not in frames["entities"]:
        frames["entities"]["type"] = "enterprise"
    summary = Summary({table: len(frame) for table, frame in frames.items()})
    return Reading(Tables.of(frames, kinds), summary)
