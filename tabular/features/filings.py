"""Which statement, in which version, a state knows."""

import numpy as np
import pandas as pd

from knockon.portfolio.periods import yearly_factor
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.asof import usable_from
from knockon.tabular.features import keys
from knockon.tabular.features.keys import Ints

COMPARABLE_DAYS = 335
"""Changes are measured over about a year, so that quarterly filers' seasons cancel."""


class Filings:
    """An index of the statements. A *period* is a firm and a date; it may have several versions.

    Without `by_months`, every statement is taken to cover a year.
    """

    def __init__(self, snapshot: Snapshot, by_months: bool = True) -> None:
        statements = snapshot.statements
        self.by_months = by_months
        self.to_year = yearly_factor(statements) if by_months else np.ones(len(statements))
        entity = snapshot.positions(statements["id"])
        usable = keys.days(usable_from(statements), keys.ALWAYS)
        self.dates = keys.days(statements["date"], keys.ALWAYS)
        self.publications = keys.pack(entity, usable)

        self._periods, period = np.unique(keys.pack(entity, self.dates), return_inverse=True)
        versions = keys.pack(period, usable)
        self._version_rows = np.argsort(versions, kind="stable")
        self._versions = versions[self._version_rows]

        # The days on which a firm's newest period changed. A period published after a newer
        # one is never the newest.
        order = np.lexsort((-period, self.publications))
        newest = pd.Series(period[order]).cummax().to_numpy()
        changes = keys.run_starts(newest)
        self._changes, self._newest = self.publications[order][changes], newest[changes]
        self._earlier = self._steps_back()

    def latest(self, states: Ints) -> Ints:
        """The row of each state's newest statement, in its newest known version, or -1."""
        return self._version(self._period(states), keys.day_of(states))

    def year_before(self, states: Ints) -> Ints:
        """The row of the newest known statement a year or more older than `latest`, or -1."""
        newest = keys.take(self._periods, self._period(states), -1)
        period = np.where(newest >= 0, keys.latest(self._periods, newest - COMPARABLE_DAYS), -1)
        rows = np.full(len(states), -1)
        pending = np.flatnonzero(period >= 0)
        while len(pending):
            rows[pending] = self._version(period[pending], keys.day_of(states[pending]))
            pending = pending[rows[pending] < 0]
            period[pending] = keys.latest(self._periods, self._periods[period[pending]] - 1)
            pending = pending[period[pending] >= 0]
        return rows

    def previous(self, states: Ints) -> Ints:
        """The state in which the statement before each state's newest was published, or -1."""
        before = keys.take(self._earlier, keys.latest(self._changes, states), -1)
        return keys.take(self._changes, before, -1)

    def _steps_back(self) -> Ints:
        """The change before each, or -1. A step from or over an interim statement spans a year,
        so that a firm's history is as long whether or not its quarters are loaded.
        """
        before = keys.latest(self._changes, self._changes - 1)
        interim = (
            keys.take(self.to_year, self._version(self._newest, keys.day_of(self._changes))) > 1
        )
        periods = self._periods[self._newest]
        spans = np.flatnonzero(interim | keys.take(interim, before, False))
        before[spans] = keys.latest(periods, periods[spans] - COMPARABLE_DAYS)
        return before

    def _period(self, states: Ints) -> Ints:
        return keys.take(self._newest, keys.latest(self._changes, states), -1)

    def _version(self, period: Ints, day: Ints) -> Ints:
        found = np.where(period >= 0, keys.latest(self._versions, keys.pack(period, day)), -1)
        return keys.take(self._version_rows, found, -1)
