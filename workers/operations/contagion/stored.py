"""A stored portfolio as a network, and an analysis's results back into the graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import pandas as pd

from knockon.contagion.network import Network
from knockon.contagion.result import Result
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.results.findings import add_analysis
from knockon.graphstore.results.models import outdated
from knockon.graphstore.results.publication import Publication
from knockon.graphstore.results.scores import stored_pds
from knockon.workers.operations.contagion.inputs import are_knockons, are_stored, newest_pds
from knockon.workers.runtime.running import RunningJob

Origin = dict[str, str | None]
"""Whose `pds` an analysis used, and a notice if they are `outdated`."""


@dataclass(frozen=True, eq=False)
class StoredNetwork:
    """`as_of` is the day that the user asked for. Without one, all that is stored counts."""

    job: RunningJob
    portfolio: Portfolio
    network: Network
    as_of: pd.Timestamp | None

    @classmethod
    def pull(cls, job: RunningJob, day: date | None, *, textbook: bool = False) -> Self:
        job.progress("Pulling the graph from Neo4j")
        portfolio = find(job.store, job.portfolio)
        as_of = None if day is None else pd.Timestamp(day)
        tables = ["statements", "relations", "events", "labels"]
        snapshot = pull(job.store, portfolio.name, revision=portfolio.revision, tables=tables)
        return cls(job, portfolio, Network.of(snapshot, as_of, textbook=textbook), as_of)

    def pds(self) -> pd.Series | None:
        """The active model's newest PDs as of that day, if it had given any by then."""
        pds = stored_pds(self.job.store, self.portfolio.name, self.as_of)
        pds = pds[self.network.ids.get_indexer(pds.index) >= 0]
        return pds if len(pds) else None

    def pds_in_use(self) -> tuple[pd.Series | None, Origin]:
        """Those that standing leaves in use, and what a summary says of them."""
        pds = self.pds()
        if pds is None:
            return None, {"pds": None, "outdated": None}
        return self.network.in_use(pds), self._origin()

    def given_pds(self, table: pd.DataFrame) -> tuple[pd.Series, Origin, bool]:
        """Likewise from a user's table, and whether they are Knockon's. Others all stay in use."""
        pds, stored = newest_pds(table, self.as_of and self.as_of.date()), self.pds()
        if not are_knockons(table, pds, stored):
            return pds, {"pds": "as given", "outdated": None}, False
        unknown: Origin = {"pds": "Knockon's, as given", "outdated": None}
        return (
            self.network.in_use(pds),
            self._origin() if are_stored(pds, stored) else unknown,
            True,
        )

    def _origin(self) -> Origin:
        notice = outdated(self.job.store, self.portfolio)
        return {"pds": self.portfolio.active_model, "outdated": notice}

    def finish(
        self, result: Result, findings: Mapping[str, pd.DataFrame] | None, **inputs: Any
    ) -> dict[str, Any]:
        """Hand the tables back, and store the findings, if there are any, under their labels."""
        job, portfolio = self.job, self.portfolio
        for name, table in result.tables.items():
            job.files.write_frame(name, table)
        summary = {**result.summary, **inputs, "synthetic": self.network.snapshot.synthetic}

        def outcome(analysis: str | None) -> dict[str, Any]:
            origin = {"portfolio": portfolio.name, "revision": portfolio.revision}
            whole = {"analysis": analysis, **origin, **summary}
            return {"summary": whole, "tables": list(result.tables)}

        if findings is None:
            return outcome(None)
        nameless = {
            key: rows.drop(columns="name", errors="ignore") for key, rows in findings.items()
        }

        def write(publication: Publication) -> dict[str, Any]:
            analysis = add_analysis(
                publication,
                job.record.kind,
                revision=portfolio.revision,
                as_of=self.network.moment,
                summary=summary,
                findings=nameless,
            )
            return outcome(analysis)

        job.progress("Writing results to Neo4j")
        return job.publish(portfolio, write)
