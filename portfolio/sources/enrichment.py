"""What the registers' files add to a portfolio, as tables to append."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.files.problems import counted, listing
from knockon.portfolio.matching import MATCH, NEW, REVIEW
from knockon.portfolio.money import Unit
from knockon.portfolio.sources import gleif, linking
from knockon.portfolio.sources.accounts import check_unit, new_statements
from knockon.portfolio.sources.companyfacts import filer_of
from knockon.portfolio.sources.downloads import Download
from knockon.portfolio.sources.linking import GLEIF, SEC, Register
from knockon.portfolio.sources.ownership import new_ownership
from knockon.portfolio.sources.rows import Frames
from knockon.portfolio.tables import FROM_REGISTER, Kind, Tables, among

DECISIONS = dict.fromkeys(("id", "source", "identifier", "decision"), Kind.TEXT)
_NO_DECISIONS = pd.DataFrame(columns=list(DECISIONS), dtype="str")


@dataclass(eq=False, kw_only=True)
class Enrichment:
    """Give it the book, and `read` the downloads. Then `frames` has all that is new.

    unit: the user's word on the portfolio's amounts, and then the unit of the new statements.
    has_amounts: whether the portfolio holds any money.
    add: whether filers that are none of the book's firms join it.
    decisions: the user's answers to earlier `links`.
    """

    book: Tables
    unit: Unit = field(default_factory=Unit)
    has_amounts: bool = False
    add: bool = False
    decisions: pd.DataFrame | None = None
    progress: Callable[[str], None] = lambda stage: None

    frames: Frames = field(default_factory=dict, init=False)
    links: pd.DataFrame = field(init=False)
    notes: list[str] = field(default_factory=list, init=False)

    def read(self, downloads: Sequence[Download]) -> "Enrichment":
        """Parents come first, so that those that file get their accounts in the same run."""
        self._check_decisions()
        before, links = self.book.entities, []
        if tables := [download for download in downloads if not download.is_json]:
            links.append(self._parents(tables))
        if filings := [download for download in downloads if download.is_json]:
            links.append(self._accounts(filings))
        self.links = pd.concat(links, ignore_index=True)
        self.frames = {"entities": _news(before, self.book.entities), **self.frames}
        self.frames = {table: rows for table, rows in self.frames.items() if len(rows)}
        return self

    def _parents(self, downloads: list[Download]) -> pd.DataFrame:
        relationships = [download for download in downloads if gleif.has_parents(download)]
        registers = [download for download in downloads if download not in relationships]
        self.progress("Reading GLEIF's files")
        parents, skipped = gleif.parents(relationships)
        self.notes += [f"Skipped {counted(n, 'GLEIF link')}: {why}." for why, n in skipped.items()]
        entities = self.book.entities
        known = [parents["parent"], GLEIF.linked(entities), GLEIF.given(entities)]
        described: list[pd.DataFrame] = []

        def records() -> Iterator[pd.DataFrame]:
            wanted = pd.concat(known).dropna().drop_duplicates()
            for rows in (rows for download in registers for rows in gleif.entities(download)):
                described.append(rows.loc[among(rows["lei"], wanted), ["lei", "name"]])
                yield gleif.legal_names(rows)
            if not registers:
                leis = pd.concat([parents["child"], parents["parent"]]).unique()
                yield pd.DataFrame({"id": leis, "lei": leis})

        links = self._link(GLEIF, records())
        if not registers and GLEIF.given(entities).fillna(GLEIF.linked(entities)).isna().any():
            self.notes.append("Firms without an LEI can be found only with GLEIF's LEI2 file.")
        added = pd.Index([], dtype="str")
        if relationships:
            self.frames["relations"], added, notes = new_ownership(
                self.book, linking.matches(links), parents, linking.in_review(links)
            )
            self.notes += notes
        names = pd.concat([pd.DataFrame(columns=["lei", "name"], dtype="str"), *described])
        self._mark(GLEIF, links, pd.Series(added, added), names.set_index("lei")["name"])
        return links

    def _accounts(self, downloads: list[Download]) -> pd.DataFrame:
        unit = check_unit(self.book.money.unit, self.unit, self.has_amounts)
        self.progress(f"Reading the names of {counted(len(downloads), 'filer')}")
        filers = list(filter(None, map(filer_of, downloads)))
        if not filers:
            raise InputError(f"There is no filer in {listing([d.origin for d in downloads], 3)}.")
        names = pd.Series([f.name for f in filers], [f.cik for f in filers], dtype="str")
        records = pd.DataFrame({"id": names.index, "cik": names.index, "name": names.array})
        links = self._link(SEC, iter([records]))
        spoken_for = links["identifier"][links["decision"] != NEW]
        others = names.index.unique().difference(pd.Index(spoken_for))
        if len(others) and not self.add:
            shown = listing(names[others].dropna().tolist() or others, 3)
            self.notes.append(
                f"{counted(len(others), 'filer')} matched no firm: {shown}. Give a firm its `cik`, "
                "or take filers as new firms with --add."
            )
        added = pd.Series(others, "CIK" + others) if self.add else pd.Series(dtype="str")
        self._mark(SEC, links, added, names)

        self.progress("Reading their filings")
        ciks = pd.concat([linking.matches(links), added])
        self.frames["statements"], self.unit, notes = new_statements(self.book, ciks, filers, unit)
        self.notes += notes
        return links

    def _link(self, register: Register, records: Iterator[pd.DataFrame]) -> pd.DataFrame:
        decisions = _NO_DECISIONS if self.decisions is None else self.decisions
        return linking.link(self.book.entities, register, records, decisions)

    def _mark(
        self, register: Register, links: pd.DataFrame, added: pd.Series, names: pd.Series
    ) -> None:
        """Give the book's firms their identifiers and any missing name, and let `added` join."""
        entities = self.book.entities
        marks = linking.marked(entities, register, links).set_axis(entities.index)
        entities = entities.assign(**{register.column: marks.fillna(register.marks(entities))})
        joining = {"id": added.index, "type": "enterprise", FROM_REGISTER: register.name}
        joining = pd.DataFrame(joining | {register.column: added.array}, dtype="str")
        entities = pd.concat([entities, joining], ignore_index=True)
        matched = links.set_index("identifier")["registered_name"]
        names = pd.concat([matched, names]).dropna()
        registered = entities[register.column].map(names[~names.index.duplicated(keep="last")])
        entities["name"] = entities["name"].fillna(registered.astype("str"))
        self.book = replace(self.book, entities=entities)

    def _check_decisions(self) -> None:
        if self.decisions is None:
            return
        allowed = {"decision": (MATCH, REVIEW, NEW), "source": (SEC.name, GLEIF.name)}
        for column, words in allowed.items():
            given = self.decisions[column]
            if len(wrong := given[~given.isin(words)].unique()):
                raise InputError(
                    f"The decisions have {listing(wrong)} as a `{column}`. Use {listing(words)}."
                )


def _news(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """The cells that differ, with their ids. New entities follow the old ones."""
    columns = after.columns.intersection(["name", "type", FROM_REGISTER, SEC.column, GLEIF.column])
    old = before.reindex(index=after.index, columns=columns).astype("str")
    news = after[columns].mask(after[columns] == old).dropna(how="all")
    return after[["id"]].join(news.dropna(axis="columns", how="all"), how="inner")
