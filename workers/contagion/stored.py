"""A stored portfolio as a network, and an analysis's results back into the graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import pandas as pd

from contagion.network import Network
from contagion.result import Result
from graphstore.connection import Store
from graphstore.findings import save_analysis
from graphstore.portfolios import Portfolio, find
from graphstore.pull import pull
from graphstore.scores import stored_pds


@dataclass(frozen=True, eq=False)
class StoredNetwork:
    """`as_of` is the day that the user asked for. Without one, all that is stored counts."""

    store: Store
    portfolio: Portfolio
    network: Network
    as_of: pd.Timestamp | None
    synthetic: bool

    @classmethod
    def pull(cls, store: Store, name: str | None, day: date | None) -> Self:
        portfolio, as_of = find(store, name), None if day is None else pd.Timestamp(day)
        tables = ["statements", "relations", "events"]
        snapshot = pull(store, portfolio.name, revision=portfolio.revision, tables=tables)
        return cls(store, portfolio, Network.of(snapshot, as_of), as_of, snapshot.synthetic)

    def pds(self) -> pd.Series | None:
        """The active model's newest PDs as of that day, if it had given any by then."""
        pds = stored_pds(self.store, self.portfolio.name, self.as_of)
        pds = pds[self.network.ids.get_indexer(pds.index) >= 0]
        return pds if len(pds) else None

    def save(
        self, kind: str, result: Result, findings: Mapping[str, pd.DataFrame], **inputs: Any
    ) -> Result:
        """Store the findings under their labels. The summary gains where it came from and went."""
        portfolio = self.portfolio
        summary = {**result.summary, **inputs, "synthetic": self.synthetic}
        analysis = save_analysis(
            self.store,
            portfolio,
            kind,
            revision=portfolio.revision,
            as_of=self.network.moment,
            summary=summary,
            findings={
                label: rows.drop(columns="name", errors="ignore")
                for label, rows in findings.items()
            },
        )
        origin = {"analysis": analysis, "portfolio": portfolio.name, "revision": portfolio.revision}
        return Result(result.tables, origin | summary)
