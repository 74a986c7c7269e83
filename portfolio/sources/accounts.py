"""What the SEC's filings add to a portfolio's statements."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.files.problems import counted, listing
from knockon.portfolio.money import Unit, rescaled
from knockon.portfolio.sources import sec, xbrl
from knockon.portfolio.sources.companyfacts import Filer
from knockon.portfolio.sources.linking import SEC
from knockon.portfolio.sources.marks import own_rows
from knockon.portfolio.tables import FROM_REGISTER, Kind, Tables, among, conform, for_each

SAME_PERIOD = pd.Timedelta(days=15)
"""A year of 52 weeks closes near the day that a user writes for it."""
NEARBY = pd.Timedelta(days=731)
SAME_SIZE, NEARBY_SIZE = 2, 20
"""How many times larger one firm's assets may be in two sources: for one period, or a nearby."""

_VERSION = ["id", "date", "available"]
_KINDS = {"id": Kind.TEXT, "date": Kind.DATE, "available": Kind.DATE, "months": Kind.NUMBER}
_KINDS |= dict.fromkeys(xbrl.ITEMS, Kind.NUMBER)


def new_statements(
    book: Tables, ciks: pd.Series, filers: Sequence[Filer], unit: Unit
) -> tuple[pd.DataFrame, Unit, list[str]]:
    """The versions that the firms with these `ciks`, by id, lack; their unit; and notes.

    Where `unit` has no currency, that of most filers is taken.
    """
    ids_of = ciks.index.groupby(ciks)
    parts, currencies, conflicts = {}, {}, {}
    for filer in (filer for filer in filers if filer.cik in ids_of):
        accounts = sec.accounts_of(filer)
        for id in ids_of[filer.cik]:
            currencies[id] = accounts.currency if accounts.statements else None
            conflicts[id] = accounts.revenue_conflicts
            parts[id, filer.download.origin] = pd.DataFrame(accounts.statements).assign(id=id)
    usual = Counter(sorted(filter(None, currencies.values()))).most_common(1)
    unit = unit.completed_by(Unit(usual[0][0] if usual else None, 1.0))

    notes = []
    for currency in dict.fromkeys(currencies.values()):
        ids = [id for id, own in currencies.items() if own == currency]
        if currency is None:
            notes.append(f"No periodic report gives assets and flows for {listing(ids)}.")
        elif currency != unit.currency:
            notes.append(
                f"Left out the accounts of {listing(ids)}: they are in {currency}, and the "
                f"portfolio is in {unit.currency}."
            )
    usable = [rows for (id, _), rows in parts.items() if currencies[id] == unit.currency]
    filed = conform(pd.concat(usable or [pd.DataFrame()]), _KINDS)
    filed = filed.drop_duplicates(_VERSION, keep="last")
    filed[list(xbrl.ITEMS)] = rescaled(filed[list(xbrl.ITEMS)], 1.0, unit.scale or 1.0)
    filed, left_out = beside_own(filed, book.entities, own_rows(book.statements))

    stored = pd.MultiIndex.from_frame(book.statements[_VERSION])
    new = filed[~pd.MultiIndex.from_frame(filed[_VERSION]).isin(stored)]
    if unsure := [id for id in new["id"].unique() if conflicts[id]]:
        notes.append(
            f"Revenue is tagged with several amounts by {listing(unsure)}. Took the largest."
        )
    new = new.dropna(axis="columns", how="all") if len(new) else new
    return new.assign(**{FROM_REGISTER: SEC.name}), unit, notes + left_out


def check_unit(held: Unit, given: Unit, has_amounts: bool) -> Unit:
    """The portfolio's unit, with what the user adds. Amounts must have a known one."""
    if not held.agrees_with(given):
        raise InputError(f"The portfolio's amounts are in {held}, and not in {given} (--unit).")
    unit = held.completed_by(given)
    if has_amounts and not (unit.scale and (unit.currency or "").isalpha()):
        raise InputError(
            "The SEC's figures must be in the portfolio's currency and unit, which are not both "
            "known. Say what its amounts are in, as with --unit USD or --unit 'USD thousands'."
        )
    return unit


def beside_own(
    filed: pd.DataFrame, entities: pd.DataFrame, own: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """The filed statements that neither displace nor contradict the user's own, and notes."""
    notes = []
    undated = entities["id"][_assets(entities).notna()]
    if len(ids := filed["id"][among(filed["id"], undated)].unique()):
        notes.append(f"Left out the accounts of {listing(ids)}: the entities table has their own.")
    filed = filed[~among(filed["id"], undated)]

    own = own[among(own["id"], filed["id"])]
    own = own[["id", "date"]].assign(own_date=own["date"], own=_assets(own))
    sized = _nearest(filed, own[own["own"] > 0], NEARBY)
    times = np.abs(np.log(_assets(filed).where(lambda assets: assets > 0) / sized["own"]))
    gap = (filed["date"] - sized["own_date"]).abs()
    is_closest = gap == for_each(filed, gap.groupby(filed["id"]).min())
    beyond = times > np.log(np.where(gap <= SAME_PERIOD, SAME_SIZE, NEARBY_SIZE))
    if len(ids := filed["id"][is_closest & beyond].unique()):
        notes.append(
            f"Left out the accounts of {listing(ids)}: the filer's assets are far from those in "
            "your own statements. It may be a parent or a namesake, or the unit may be wrong."
        )
    filed = filed[~filed["id"].isin(ids)]

    covered = _nearest(filed, own, SAME_PERIOD)["own_date"].notna()
    if periods := len(filed[covered].drop_duplicates(["id", "date"])):
        notes.append(
            f"Kept your own figures for {counted(periods, 'period')} that were also filed."
        )
    return filed[~covered], notes


def _assets(rows: pd.DataFrame) -> pd.Series:
    assets = rows.reindex(columns=["total_assets"])["total_assets"]
    return pd.to_numeric(assets, errors="coerce").astype("float64")


def _nearest(filed: pd.DataFrame, own: pd.DataFrame, within: pd.Timedelta) -> pd.DataFrame:
    """For each filed statement, the firm's own that is nearest in time."""
    ordered = filed[["id", "date"]].sort_values("date")
    found = pd.merge_asof(
        ordered, own.sort_values("date"), on="date", by="id", direction="nearest", tolerance=within
    )
    return found.set_axis(ordered.index).reindex(filed.index)
