"""Names that stand for ids: one firm gets one id in all tables, and the summary says how."""

from dataclasses import replace

import pandas as pd

from knockon.portfolio.files.problems import Problems, counted, listing, quote
from knockon.portfolio.files.table import Table
from knockon.portfolio.matching import merging
from knockon.portfolio.matching.identifiers import firms_of, people_among
from knockon.portfolio.matching.known import Alias, Known, renames
from knockon.portfolio.matching.linking import Linker, Parties
from knockon.portfolio.matching.matcher import MATCH, NEW, REVIEW
from knockon.portfolio.matching.spelling import parse, without_codes
from knockon.portfolio.tables import among

LISTED = 12


class Naming:
    """Rewrites the ids in `tables`. `described` is what their statements say of entities."""

    def __init__(
        self, tables: dict[str, Table], described: Table | None, known: Known, appending: bool
    ) -> None:
        self._tables, self._known, self.described = tables, known, described
        listed = self._ids("entities")
        mentioned = self._ids(*(name for name in tables if name != "entities"))
        stands_alone = "entities" in tables and not appending
        self._linker = Linker(Parties(listed, mentioned, self._details(), stands_alone), known)
        self.aliases = self._linker.link()

    def apply(self, problems: Problems) -> None:
        """A match that the rows contradict becomes a close call, unless someone decided it."""
        self._hold_namesakes_of_people()
        for _, clash in self._clashes():
            for name in clash.names:
                if (alias := self.aliases.get(name)) and alias.decision == MATCH and not alias.by:
                    self._linker.hold(name, f"but {clash.why}")
        for table, clash in self._clashes():
            if clash.fatal:
                problems.add(
                    table.origin,
                    f"{listing(clash.names)} were decided to be one firm, but {clash.why}. Keep "
                    "one of the rows, or take the decision back with `knockon aliases undo NAME`.",
                )
        ids = renames(self.aliases.values())
        for name, table in self._tables.items():
            self._tables[name] = replace(table, frame=merging.merged(name, table.frame, ids))
            if lost := len(table.frame) - len(self._tables[name].frame):
                what = "Left out {} between" if name == "relations" else "Joined {} with others of"
                table.notes.append(f"{what.format(counted(lost, 'row'))} names of one firm.")
        if self.described is not None:
            frame = merging.merged("entities", self.described.frame, ids)
            self.described = replace(self.described, frame=frame)

    def newcomers(self, entities: pd.Series) -> list[str]:
        """The names that become entities though no entities table lists them.

        A list of suppliers lacks their customers. But a statement or a default of an unknown name
        is more likely a slip, and stays refused.
        """
        by_name = self._linker.by_name
        counting = [alias for alias in self.aliases.values() if by_name or alias.by]
        names = [alias.name for alias in counting if alias.decision != MATCH]
        names += renames(alias for alias in counting if alias.by).values()
        if by_name:
            parties = self._ids("relations")
            names += without_codes(parties[~among(parties, entities)]).tolist()
        found = pd.Series(sorted(set(names)), dtype="str")
        if found.empty:
            return []
        return found[among(found, self._ids(*self._tables)) & ~among(found, entities)].tolist()

    def notes(self, added: list[str]) -> list[str]:
        matched, close = (
            [alias for alias in self.aliases.values() if alias.decision == decision]
            for decision in (MATCH, REVIEW)
        )
        notes = []
        if matched:
            matched.sort(key=lambda alias: alias.score or 1)  # the least plain are surely shown
            pairs = _listed([f"{quote(a.name)} is {quote(a.id)}" for a in matched])
            notes.append(
                f"Matched {counted(len(matched), 'name')}: {pairs}. `knockon aliases` lists them "
                "all, and `knockon aliases undo NAME` takes one back."
            )
        if close:
            notes.append(
                f"{counted(len(close), 'close call')}, each kept as a firm of its own until you "
                f"decide, so its debts and figures count apart: {_listed(list(map(_doubt, close)))}"
                ". Decide on the Names screen, or with `knockon aliases decide`."
            )
        if waiting := self._still_open():
            notes.append(
                f"Undecided from earlier loads, and apart: {counted(waiting, 'close call')}"
                ". See `knockon aliases`."
            )
        if unknown := [
            n for n in added if n not in self.aliases or self.aliases[n].decision == NEW
        ]:
            notes.append(
                f"Added {counted(len(unknown), 'firm')} that no entities table lists: "
                f"{listing(unknown, most=LISTED)}."
            )
        return notes

    def _hold_namesakes_of_people(self) -> None:
        """John Smith Ltd is not John Smith, though it is his name with a legal form."""
        matched = [a for a in self.aliases.values() if a.decision == MATCH and not a.by]
        own = [t.frame for t in (self._tables.get("entities"), self.described) if t is not None]
        for rows in (self._known.entities, *own) if matched else ():
            people = set(people_among(rows).tolist())
            for alias in matched if people else ():
                is_company = alias.id in people and parse(alias.name).form
                is_person = alias.name in people and parse(alias.id).form
                if (is_company or is_person) and self.aliases[alias.name].decision == MATCH:
                    self._linker.hold(alias.name, "but one is a person")

    def _still_open(self) -> int:
        earlier = self._known.aliases.values()
        names = [a.name for a in earlier if a.decision == REVIEW and a.name not in self.aliases]
        return among(pd.Series(names, dtype="str"), self._ids(*self._tables)).sum() if names else 0

    def _clashes(self) -> list[tuple[Table, merging.Clash]]:
        ids = renames(self.aliases.values())
        return [
            (table, clash)
            for name, table in (self._tables.items() if ids else ())
            for clash in merging.clashes(name, table.frame, ids)
        ]

    def _ids(self, *names: str) -> pd.Series:
        columns = [
            self._tables[name][column].astype("str").drop_duplicates()
            for name in names
            for column in merging.ID_COLUMNS[name]
            if column in self._tables.get(name, ())
        ]
        ids = pd.concat([pd.Series(dtype="str"), *columns], ignore_index=True)
        return ids.dropna().drop_duplicates(ignore_index=True)

    def _details(self) -> pd.DataFrame:
        """One row for each id that the input describes."""
        for table in (self._tables.get("entities"), self._tables.get("statements")):
            if table is not None and "id" in table:
                firms = table.frame.dropna(subset="id").drop_duplicates("id", keep="last")
                return firms_of(firms).reset_index(drop=True)
        return pd.DataFrame({"id": [], "name": []}, dtype="str")


def _doubt(alias: Alias) -> str:
    return f"{quote(alias.name)} may be {quote(alias.id)} ({alias.reason})"


def _listed(items: list[str]) -> str:
    rest = len(items) - LISTED
    return "; ".join(items[:LISTED]) + (f"; and {rest:,} more" if rest > 0 else "")
