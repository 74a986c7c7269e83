"""The order for a run of provisions, and a user's own PDs for it."""

from pathlib import Path

import pandas as pd

from knockon.modelling.files import as_parquet
from knockon.modelling.origin import CAUTION
from knockon.modelling.provisions.curves import LATER_YEARS
from knockon.portfolio.errors import InputError
from knockon.portfolio.files import ReadOptions, read_side_table
from knockon.portfolio.tables import Kind
from knockon.workers.operations.caller import Caller
from knockon.workers.operations.contagion.inputs import PD_COLUMNS
from knockon.workers.operations.options import as_source
from knockon.workers.operations.provisions.options import ProvisionsOptions, ProvisionsRequest
from knockon.workers.runtime.cluster import Order

CURVE_COLUMNS = PD_COLUMNS | dict.fromkeys(LATER_YEARS, Kind.NUMBER)
_NO_OPTIONS = ReadOptions()


def provisions(caller: Caller, options: ProvisionsOptions) -> Order:
    request = ProvisionsRequest(**options.model_dump(exclude={"pds"}))
    if options.pds is None:
        return caller.order("provisions", request)
    pds = read_curves(as_source(options.pds))
    return caller.order("provisions", request, inputs={"pds.parquet": as_parquet(pds)})


def read_curves(source: Path | pd.DataFrame, options: ReadOptions = _NO_OPTIONS) -> pd.DataFrame:
    """`id` and the `CURVE_COLUMNS`. A row is known from its `as_of`, else from its `date`."""
    rows = read_side_table(source, {"id": Kind.TEXT}, CURVE_COLUMNS | {CAUTION: Kind.TEXT}, options)
    if rows["pd"].isna().all():
        raise InputError("The table of PDs has no `pd`. Name its column with --map pd=COLUMN.")
    rows = rows.assign(as_of=rows["as_of"].fillna(rows["date"])).drop_duplicates()
    within = rows[["pd", *LATER_YEARS]]
    faults = {
        "has two PDs for one day. Keep one, or date them in a column `as_of`": rows.duplicated(
            ["id", "date", "as_of"]
        ),
        "has a later year's PD that is above 1, or below an earlier year's. Give the chance of "
        "default within so many years, as a fraction": (
            (within > 1) | (within < within.cummax(axis="columns"))
        ).any(axis="columns"),
        "has a later year's PD without the years before it. Give those too": (
            within.notna() & within.isna().cummax(axis="columns")
        ).any(axis="columns"),
    }
    for why, where in faults.items():
        if where.any():
            raise InputError(f"In the table of PDs, {rows['id'][where].iloc[0]!r} {why}.")
    return rows
