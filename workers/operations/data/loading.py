"""Reading input and loading it: the one way in, for `load`, `run` and uploads alike."""

import getpass
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import pandas as pd

from knockon.graphstore import aliases, portfolios
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import loading
from knockon.graphstore.facts.loading import Loaded, Mode
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.writer import Writer
from knockon.portfolio.files import (
    Reading,
    ReadOptions,
    Stored,
    Summary,
    read_tables,
)
from knockon.portfolio.files.reader import Watcher
from knockon.portfolio.files.sources import Source
from knockon.portfolio.matching.known import NOTHING_KNOWN, Known
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Tables
from knockon.workers.operations.data.options import LoadOptions
from knockon.workers.runtime.cluster import Progress, unwatched


def _mode(options: LoadOptions) -> Mode:
    return Mode.APPEND if options.append else Mode.REPLACE if options.replace else Mode.MATCH


def what_is_stored(store: Store, name: str | None) -> Stored:
    """What input that is added to a portfolio is checked against."""
    return _stored(store, pull(store, name, tables=["entities"]))


def _stored(store: Store, snapshot: Snapshot) -> Stored:
    portfolio = portfolios.find(store, snapshot.portfolio)
    revision = portfolios.revision(store, portfolio, snapshot.revision)
    ids = pd.Index(snapshot.entities["id"])
    return Stored(ids, revision.kinds, revision.money, revision.filled)


def _against(
    store: Store | None, name: str, options: LoadOptions
) -> tuple[ReadOptions, Stored | None, Known]:
    """How to read input for a portfolio: as the options say, and else as it remembers."""
    how = options.reading()
    portfolio = portfolios.head(store, name) if store else None
    if store is None or not (options.append or (portfolio and portfolio.revision)):
        return how, None, NOTHING_KNOWN
    if not options.forget:
        latest = portfolios.revision(store, portfolios.find(store, name))
        features = latest.kinds if _mode(options) is Mode.MATCH else {}
        how = replace(how, remembered=latest.layouts, features=features)
    if not options.append:
        return how, None, aliases.known(store, name)
    snapshot = pull(store, name, tables=["entities"])
    return how, _stored(store, snapshot), aliases.known(store, name, snapshot.entities)


@dataclass(frozen=True, eq=False)
class Load:
    """Input that was read for a portfolio and found sound. Nothing is stored until `apply`."""

    portfolio: str
    reading: Reading
    options: LoadOptions
    remembers: bool = False
    """Whether it was read with what the portfolio remembers, which it then brings up to date."""

    @classmethod
    def read(
        cls,
        store: Store | None,
        name: str,
        source: Source,
        options: LoadOptions,
        watch: Watcher | None = None,
    ) -> Self:
        """Without a `store`, there is no portfolio yet that the input could be read against.

        `watch` is shown each sheet as it is read, even where the input is then refused.
        """
        portfolios.check_name(name)
        reading = read_tables(source, *_against(store, name, options), watch=watch)
        return cls(name, reading, options, remembers=True)

    @classmethod
    def of(cls, name: str, tables: Tables, *, replace: bool = False) -> Self:
        """Tables that Knockon has made itself."""
        return cls(name, Reading(tables, Summary({})), LoadOptions(replace=replace))

    @property
    def tables(self) -> Tables:
        return self.reading.tables

    def apply(
        self,
        store: Store,
        progress: Progress = unwatched,
        *,
        by: str | None = None,
        asked: int | None = None,
        conclude: Callable[[Writer, Loaded], None] = lambda writer, loaded: None,
    ) -> Loaded:
        """Store it, unless it is a dry run. `by` is by default whoever runs this process."""
        options = self.options
        return loading.load(
            store,
            self.portfolio,
            self.tables,
            _mode(options),
            dry_run=options.dry_run,
            as_new=options.as_new,
            layouts=self.reading.remembered if self.remembers else None,
            names=aliases.Update(self.reading.matches, by or getpass.getuser()),
            progress=lambda stage: progress(stage, None, None),
            asked=asked,
            conclude=conclude,
        )

    def outcome(self, store: Store) -> Tables:
        """What the portfolio would then hold."""
        return loading.foreseen(store, self.portfolio, self.tables, _mode(self.options))

    def result(self, loaded: Loaded) -> dict[str, Any]:
        read = self.reading.summary.to_dict()
        return {**asdict(loaded), "dry_run": self.options.dry_run, "read": read}
