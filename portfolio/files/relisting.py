"""Relations that are listed again for each period. Added up, twelve tapes are twelve books."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from knockon.portfolio.files import synonyms
from knockon.portfolio.files.dates import read_dates
from knockon.portfolio.files.names import is_contract_number, squash
from knockon.portfolio.files.options import map_option
from knockon.portfolio.files.problems import counted, quote
from knockon.portfolio.files.sheet import STRING, spell
from knockon.portfolio.files.table import Table
from knockon.portfolio.tables import Kind

RELISTED = 0.25
"""Without keys, this share of the earlier rows must come again. Two loans may share parties."""
_NEARLY = 0.85
_YEAR = pd.Timedelta(days=365)
_PARTIES = ["source", "target", "type"]
_AS_OF, _PLAIN = synonyms.DATES[0], synonyms.words("date, Datum, fecha")
_PERIODS = frozenset[str]().union(*synonyms.DATES) - _AS_OF - _PLAIN


def listed_on(relations: pd.DataFrame) -> pd.Series:
    """The day as of which each row is stated, where a column such as `year` says so."""
    name = _column(relations, _AS_OF, _PERIODS)
    return _days(relations[name]) if name else pd.Series(pd.NaT, relations.index)


def as_history(relations: Table) -> Table:
    """Each row holds from its period's day until the next period's."""
    frame = relations.frame
    has_figures = any(name in relations for name in ("amount", "receivable", "share"))
    if not has_figures or not all(name in relations for name in _PARTIES):
        return relations
    keys = relations["key" if "key" in relations else next(filter(is_contract_number, frame), "")]
    by_key = bool(keys.dropna().duplicated().any())
    is_start = squash(relations.headers.get("start", "")) in _AS_OF
    name = "start" if is_start and "end" not in relations else _column(frame, _AS_OF)
    is_sure = name is not None
    if not is_sure and not frame.reindex(columns=["start"])["start"].notna().any():
        name = _column(frame, _PERIODS, _PLAIN if by_key else frozenset())
    if name is None:
        return relations
    days = _days(frame[name])
    same = frame[_PARTIES].where(keys.isna()).assign(key=keys, type=frame["type"])
    relation = same.groupby([*_PARTIES, "key"], dropna=False, sort=False).ngroup()
    again = _next_listing(relation, days)
    if again.count() < max(1, 0 if by_key else RELISTED * (days < days.max()).sum()):
        return relations
    step = (again - days).median()
    if (frame["type"] == "supplies").all() and "receivable" not in relations and not by_key:
        if step < _NEARLY * _YEAR:
            return relations  # the turnover of months adds up
        is_sure = True
    header = relations.headers[name]
    if not is_sure:
        as_of, start = (map_option("relations", to, header) for to in ("reporting_date", "start"))
        relations.problems.add(
            relations.origin,
            f"has the same relations under several {quote(header)}. If each gives the amounts as "
            f"they then stood, give {as_of}. If each row begins then, give {start}.",
        )
    relations.notes.append(
        f"Read {quote(header)} as {counted(days.nunique(), 'period')}. Each row holds until the "
        "next, so their amounts do not add up."
    )
    is_first = days == days.groupby(relation).transform("min")
    own = frame.reindex(columns=["start", "end"]).astype(days.dtype)
    start = own["start"].where(is_first | (own["start"] > days)).fillna(days).fillna(own["start"])
    following = days.groupby(frame["type"], dropna=False).transform(_next_period, step)
    end = pd.concat([own["end"], again, following], axis="columns").min(axis="columns")
    dated = relations.with_values("start", start).with_values("end", end.mask(end < start, start))
    return replace(dated, kinds={**relations.kinds, "start": Kind.DATE, "end": Kind.DATE})


def _column(frame: pd.DataFrame, *tiers: frozenset[str]) -> str | None:
    named = (name for words in tiers for name in frame if squash(str(name)) in words)
    return next((str(name) for name in named if _days(frame[name]).notna().any()), None)


def _days(values: pd.Series) -> pd.Series:
    """Dates as they are, and for 2023 or "2023Q4" their last day."""
    if values.dtype.kind == "M":
        return values
    codes, distinct = pd.factorize(values)
    text = pa.array([*map(spell, distinct.tolist()), None], STRING)
    days = read_dates(text, Kind.DATE).by_convention["dmy"]
    return pd.Series(days[codes], values.index).astype(Kind.DATE.dtype)


def _next_listing(relation: pd.Series, days: pd.Series) -> pd.Series:
    rows = pd.DataFrame({"relation": relation, "day": days})
    listings = rows.dropna().drop_duplicates().sort_values("day")
    listings["next"] = listings.groupby("relation")["day"].shift(-1)
    return rows.merge(listings, how="left")["next"].set_axis(days.index)


def _next_period(days: pd.Series, step: pd.Timedelta) -> pd.Series:
    """Firms close their years on different days, so the next period is not just the next day."""
    distinct = days.dropna().drop_duplicates().sort_values(ignore_index=True)
    at = np.searchsorted(distinct.to_numpy(), (days + (_NEARLY * step).floor("D")).to_numpy())
    return distinct.reindex(at).set_axis(days.index)
