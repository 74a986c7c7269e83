"""A filer's statements, as they were known after each of its filings."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from knockon.portfolio.periods import MONTHS
from knockon.portfolio.sources import xbrl
from knockon.portfolio.sources.companyfacts import Fact, Filer, facts_of

FIRST_YEAR = 1990
_DAYS_IN_A_MONTH = 365.25 / 12
_LONGEST_YEAR, _LONGEST_INTERIM = 13, 10.5
"""In months. A quarterly report may add the last twelve, and a young firm all since it began."""


@dataclass(frozen=True)
class Accounts:
    """`statements` has a row for each version of each period, in whole units of `currency`."""

    currency: str | None
    statements: list[dict[str, Any]]
    revenue_conflicts: int
    """Periods whose revenue is tagged with several amounts, of which the accounts confirm none."""


@dataclass
class _Period:
    """What is known so far of the accounts that close on one day."""

    balances: dict[str, float] = field(default_factory=dict)
    flows: dict[float, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    """By the months that they cover."""
    months: float | None = None
    items: dict[str, float] = field(default_factory=dict)

    def restated(self) -> bool:
        """Work the items out, once there are assets and flows. True if any is new or changed."""
        if xbrl.ASSETS not in self.balances or not self.flows:
            return False
        self.months = self.months or self._year_to_date()
        items = self.items | xbrl.items_of(self.balances | self.flows[self.months])
        changed, self.items = items != self.items, items
        return changed

    def _year_to_date(self) -> float:
        """The longest well-filled span: a quarterly report has cash flows for no other."""
        most = max(map(len, self.flows.values()))
        return max(months for months, tags in self.flows.items() if 2 * len(tags) >= most)


def accounts_of(filer: Filer) -> Accounts:
    """Facts are placed by their own dates: `fy` and `fp` are the filing's, and `frame` leaks."""
    facts = facts_of(filer, xbrl.TAGS)
    currency = _currency(facts)
    facts = [fact for fact in facts if fact.currency == currency and fact.end.year >= FIRST_YEAR]
    periods: dict[dt.date, _Period] = defaultdict(_Period)
    statements = []
    for filed, of_day in groupby(facts, lambda fact: fact.filed):
        touched = set()
        for _, filing in groupby(of_day, lambda fact: fact.filing):
            touched |= _overlay(periods, list(filing))
        statements += [
            {"date": end, "available": filed, MONTHS: periods[end].months, **periods[end].items}
            for end in sorted(touched)
            if periods[end].restated()
        ]
    conflicts = sum(xbrl.revenue_conflicts(p.flows[p.months]) for p in periods.values() if p.months)
    return Accounts(currency, statements, conflicts)


def _currency(facts: Iterable[Fact]) -> str | None:
    """That of the newest balance sheet. A translation for convenience covers fewer periods."""
    assets = [fact for fact in facts if fact.tag == xbrl.ASSETS]
    ever = Counter(fact.currency for fact in assets)
    newest = Counter(fact.currency for fact in assets if fact.filed == assets[-1].filed)
    return max(newest, key=lambda currency: (newest[currency], ever[currency]), default=None)


def _overlay(periods: Mapping[dt.date, _Period], filing: list[Fact]) -> set[dt.date]:
    """Lay one filing's facts over those known. Returns the closing days that it speaks of.

    Where a full report gives an item under another tag than before, the old tag no longer counts.
    """
    used = {fact.tag for fact in filing}
    for fact in filing:
        if fact.start is None:
            known = periods[fact.end].balances
        elif months := _months(fact.start, fact.end, fact.form):
            known = periods[fact.end].flows[months]
        else:
            continue
        for tag in xbrl.ALTERNATIVES[fact.tag] - used if xbrl.ASSETS in used else ():
            known.pop(tag, None)
        known[fact.tag] = fact.value
    return {fact.end for fact in filing}


def _months(start: dt.date, end: dt.date, form: str) -> float | None:
    """Whole months, unless that is 5% off, as for a quarter of 16 weeks. None if of no use."""
    exact = ((end - start).days + 1) / _DAYS_IN_A_MONTH
    months = round(exact) if abs(round(exact) - exact) <= 0.05 * exact else round(exact, 1)
    longest = _LONGEST_INTERIM if form.startswith("10-Q") else _LONGEST_YEAR
    return float(months) if 1 <= months <= longest else None
