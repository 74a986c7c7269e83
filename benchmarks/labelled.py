"""The labelled public sets, by their names in the data folder."""

from pathlib import Path
from typing import NamedTuple

from knockon.modelling.study import Study
from knockon.portfolio.files import ReadOptions, read_tables
from knockon.portfolio.snapshot import Snapshot


class Labelled(NamedTuple):
    file: str
    label: str | None = None
    transactions: bool = False

    @property
    def study(self) -> Study:
        """Even a book with few defaults keeps its test rows out of training."""
        return Study(transactions=self.transactions, cross_validated=False)

    def snapshot(self, data: Path) -> Snapshot:
        tables = read_tables(data / self.file, ReadOptions(label=self.label)).tables
        return Snapshot.from_tables(tables)


SETS = {
    "smesd": Labelled("smesd"),
    "hat": Labelled("hat"),
    "polish": Labelled("polish.csv.gz", "bankrupt"),
    "taiwan": Labelled("taiwan"),
    "distress": Labelled("distress"),
    "india": Labelled("india.csv.gz", "label"),
    "invoices": Labelled("invoices"),
    "cards": Labelled("cards", transactions=True),
    "china-listed": Labelled("china-listed"),
    "us-listed": Labelled("us-listed"),
}
