"""Reading stored analyses, for as long as they are kept, whatever became of their jobs."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from knockon.contagion import comparing
from knockon.contagion.result import Result
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.results import analyses
from knockon.graphstore.results.analyses import Analysis
from knockon.portfolio.errors import InputError, NotFound
from knockon.workers.operations.analyses.options import CompareStressOptions
from knockon.workers.runtime.files import Folder, analyses_of

LISTED = [
    *("id", "kind", "name", "description", "created", "revision", "as_of"),
    *("latest", "pinned", "expires", "needed"),
]
MAIN_FINDINGS = {"Stress": "entities", "Systemic": "entities", "LenderLoss": "lenders"}
"""The tables that findings stand in for. Others are named after their label."""


def listing(store: Store, portfolio: Portfolio, kind: str | None = None) -> list[dict[str, Any]]:
    """Each says from when it `expires`, if it does, and why it is `needed`, if it is."""
    every = analyses.listed(store, portfolio, kind)
    expiry, needed = analyses.expiries(every, portfolio), analyses.needed(every)

    def row(analysis: Analysis) -> dict[str, Any]:
        expires = expiry[analysis.id].isoformat() if analysis.id in expiry else None
        whole = vars(analysis) | {"expires": expires, "needed": needed.get(analysis.id)}
        return {key: whole[key] for key in LISTED}

    return list(map(row, every))


@dataclass(frozen=True)
class Reopened:
    """Its tables are files in the model store. Where it has none, its findings stand in."""

    store: Store
    files: Folder
    portfolio: Portfolio
    analysis: Analysis

    @classmethod
    def of(cls, store: Store, files: Folder, name: str | None, wanted: str) -> Self:
        portfolio = find(store, name)
        analysis = analyses.named(analyses.listed(store, portfolio), portfolio, wanted)
        return cls(store, files, portfolio, analysis)

    @property
    def request(self) -> dict[str, Any] | None:
        return self._contents["request"]

    @property
    def summary(self) -> dict[str, Any]:
        own = self.analysis
        origin = {"analysis": own.id, "portfolio": self.portfolio.name, "revision": own.revision}
        return {**origin, **self._contents["summary"], "name": own.name}

    @property
    def is_whole(self) -> bool:
        """Whether it has all the tables that its job gave."""
        return bool(self._files)

    @property
    def table_names(self) -> list[str]:
        """The main one first."""
        return list(self._files or self._labels)

    def table(self, name: str) -> pd.DataFrame:
        if name not in self.table_names:
            known = ", ".join(self.table_names) or "none"
            raise NotFound(f"{self.analysis.id} has no table {name!r}. It has {known}.")
        if self.is_whole:
            return self._folder.read_frame(self._files[name])
        return analyses.findings(self.store, self.portfolio, self.analysis, self._labels[name])

    def result(self) -> Result:
        return Result({name: self.table(name) for name in self.table_names}, self.summary)

    def described(self) -> dict[str, Any]:
        """Its row of the `listing`, and all of it but the rows of its tables."""
        rows = {row["id"]: row for row in listing(self.store, self.portfolio, self.analysis.kind)}
        whole = {"request": self.request, "summary": self.summary, "tables": self.table_names}
        return rows.get(self.analysis.id, {}) | whole | {"whole": self.is_whole}

    def require_stress_test(self) -> Self:
        if self.analysis.kind != "stress":
            raise InputError(f"{self.analysis.id} is no stress test.")
        return self

    @cached_property
    def _contents(self) -> dict[str, Any]:
        found = analyses.contents(self.store, self.portfolio, [self.analysis.id])
        if not found:
            raise NotFound(f"{self.analysis.id} has just been deleted.")
        return found[self.analysis.id]

    @property
    def _folder(self) -> Folder:
        return analyses_of(self.files, self.portfolio) / str(self.analysis.folder)

    @cached_property
    def _files(self) -> dict[str, str]:
        stems = sorted(self._folder.frame_names()) if self.analysis.folder else []
        return {stem.partition("-")[2]: stem for stem in stems}

    @cached_property
    def _labels(self) -> dict[str, str]:
        labels = analyses.finding_labels(self.store, self.portfolio, self.analysis)
        return {
            MAIN_FINDINGS.get(label) or re.sub(r"\B([A-Z])", r"_\1", label).lower(): label
            for label in sorted(labels, key=lambda label: label not in MAIN_FINDINGS)
        }


def compare(store: Store, files: Folder, name: str | None, options: CompareStressOptions) -> Result:
    tests = {
        side: Reopened.of(store, files, name, wanted).require_stress_test()
        for side, wanted in options
    }
    result = comparing.compare(
        *(Result({"entities": test.table("entities")}, test.summary) for test in tests.values())
    )
    sides = {
        side: {key: test.summary.get(key) for key in ("analysis", "name", "description", "unit")}
        for side, test in tests.items()
    }
    return Result(result.tables, sides | result.summary)
