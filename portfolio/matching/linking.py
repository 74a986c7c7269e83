"""Which of the names that stand for ids in a load mean one firm."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from knockon.portfolio.matching.identifiers import DETAILS, firms_of
from knockon.portfolio.matching.known import Alias, Known, renames
from knockon.portfolio.matching.matcher import (
    CANDIDATES,
    MATCH,
    NEW,
    REVIEW,
    Candidate,
    candidates,
    decide,
)
from knockon.portfolio.matching.spelling import is_worded, parse, without_codes
from knockon.portfolio.matching.verdicts import Level
from knockon.portfolio.tables import among

SHORTEST_LONE_WORD = 5
"""Among codes, a shorter word is taken for a ticker."""
_SAMPLE = 2_000


@dataclass(frozen=True, eq=False)
class Parties:
    """The ids of an input: those `listed` in an entities table, and those `mentioned` elsewhere.

    `described` has what the input says of them, such as a `name`, a `lei` or a `country`.
    """

    listed: pd.Series
    mentioned: pd.Series
    described: pd.DataFrame
    stands_alone: bool
    """Its entities table is all that its other tables may refer to."""


def are_names(ids: pd.Series) -> bool:
    """Whether these ids are mostly names."""
    sample = ids.iloc[:: len(ids) // _SAMPLE + 1].tolist()
    return 2 * sum(map(is_worded, sample)) > len(sample)


def as_register(entities: pd.DataFrame, aliases: Iterable[Alias] = ()) -> pd.DataFrame:
    """Entities under each of their names: their `name`, their id, and those that people gave."""
    firms = firms_of(entities)
    named = firms["id"][firms["name"].notna() & (firms["name"] != firms["id"])]
    further = [(id, id) for id in without_codes(named).tolist()]
    further += renames(alias for alias in aliases if alias.by).items()
    names = pd.DataFrame(further, columns=["name", "id"], dtype="str")
    return pd.concat([firms, firms.drop(columns="name").merge(names)], ignore_index=True)


def match_known(queries: pd.DataFrame, known: Known) -> pd.DataFrame:
    """What `match` gives among a portfolio's entities, where people's decisions come first."""
    found = candidates(queries, as_register(known.entities, known.aliases.values()))
    ids = set(known.entities["id"].tolist())
    decided = {name: alias for name, alias in known.aliases.items() if alias.by}
    merged = renames(decided.values())
    for name, each in zip(queries["name"].tolist(), found, strict=True):
        alias = decided.get(name)
        if alias and alias.decision == NEW:
            each[:] = [candidate for candidate in each if candidate.id != alias.id]
        elif alias and alias.decision == REVIEW:
            each[:] = [c._replace(level=min(c.level, Level.CLOSE)) for c in each]
        id = merged.get(name, name)
        is_vetoed = any(c.id == id and c.level is Level.CLOSE for c in each)
        if id in ids and not is_vetoed and not (each and each[0].level >= Level.IDENTIFIER):
            reason = f"decided by {alias.by}" if alias and id != name else "the firm's id"
            rest = [candidate for candidate in each if candidate.id != id]
            each[:] = [Candidate(Level.IDENTIFIER, 1.0, id, name, reason), *rest]
    return decide(queries, found)


class Linker:
    """Works out `aliases`: what was decided before, and what the matcher says of the rest."""

    def __init__(self, parties: Parties, known: Known) -> None:
        self._parties, self._known = parties, known
        self._stored = known.entities["id"]
        self.by_name = any(map(are_names, (parties.listed, parties.mentioned, self._stored)))
        self.aliases: dict[str, Alias] = {}

    def link(self) -> dict[str, Alias]:
        listed, mentioned = self._parties.listed, self._parties.mentioned
        self._recall_decisions(pd.concat([listed, mentioned]))
        if len(arrivals := self._open(listed[~among(listed, self._stored)])):
            self._match(arrivals, self._known.entities[~among(self._stored, listed)], one_each=True)
            self._find_twins(self._open(arrivals))
        if len(unlisted := self._open(mentioned[~among(mentioned, listed)])):
            self._place(unlisted)
        return self.aliases

    def _place(self, names: pd.Series) -> None:
        """Among the input's entities, else among those that were stored, else among themselves."""
        if not self._parties.stands_alone:
            names = names[~among(names, self._stored[among(self._stored, names)])]
        if names.empty:
            return
        firms = self._firms()
        names = names[~among(names, firms["id"])]
        self._match(names, firms)
        is_new = ~among(names, self._stored)
        if self._parties.stands_alone:
            taken = pd.Series([*filter(self._is_matched, self.aliases)], dtype="str")
            former = self._known.entities[~among(self._stored, pd.concat([firms["id"], taken]))]
            self._match(names[is_new & ~among(names, taken)], former)
        unmatched = [name for name in names.tolist() if not self._is_matched(name)]
        self._add(self._among_themselves(unmatched, last=names[is_new].tolist()))

    def _add(self, aliases: Iterable[Alias]) -> None:
        """A name keeps its first close call, unless it comes to match."""
        for alias in aliases:
            if alias.decision == MATCH or alias.name not in self.aliases:
                self.aliases[alias.name] = alias

    def _is_matched(self, name: str) -> bool:
        return name in self.aliases and self.aliases[name].decision == MATCH

    def _recall_decisions(self, ids: pd.Series) -> None:
        decided = pd.Series([a.name for a in self._known.aliases.values() if a.by], dtype="str")
        for name in decided[among(decided, ids)].tolist() if len(decided) else ():
            self._recall(name)

    def _recall(self, name: str | None) -> None:
        """With the decisions that have since merged its firm into another."""
        while name not in self.aliases and (alias := self._known.aliases.get(name or "")):
            if not alias.by:
                break
            self.aliases[alias.name] = alias
            name = alias.id if alias.decision == MATCH else None

    def _open(self, ids: pd.Series) -> pd.Series:
        """Those that are names, and that nothing has been said of yet."""
        ids = without_codes(ids)
        return ids[[id not in self.aliases and self._is_name(id) for id in ids.tolist()]]

    def _is_name(self, id: str) -> bool:
        if self.by_name:
            return True
        is_word = id.isalpha() and (id.istitle() or id.isupper() or id.islower())
        return (is_word and len(id) >= SHORTEST_LONE_WORD) or is_worded(id)

    def _firms(self) -> pd.DataFrame:
        """The entities that the other tables can mean. A merged one goes by its firm's name."""
        described, stored = self._parties.described, self._known.entities
        merged = renames(self.aliases.values())
        own = described[among(described["id"], self._parties.listed)]
        own = own[~among(own["id"], pd.Series(list(merged), dtype="str"))]
        targets = pd.DataFrame({"id": list(merged.values())}, dtype="str")
        if self._parties.stands_alone:
            stored = stored[among(stored["id"], targets["id"])]
        firms = pd.concat([own, firms_of(stored), targets], ignore_index=True)
        return firms.drop_duplicates("id", ignore_index=True)

    def _match(self, names: pd.Series, firms: pd.DataFrame, one_each: bool = False) -> None:
        """With `one_each`, the names are of different firms, so no two may match the same."""
        if names.empty or firms.empty:
            return
        ids = set(firms["id"].tolist())
        earlier = {
            alias.name: alias
            for alias in self._known.aliases.values()
            if alias.decision == MATCH and not alias.by and self._latest(alias.id) in ids
        }
        for name in filter(earlier.__contains__, names.tolist()):
            self.aliases[name] = earlier[name]
            self._recall(earlier[name].id)
        if fresh := [name for name in names.tolist() if name not in earlier]:
            register = as_register(firms, self._known.aliases.values())
            self._add(self._decide(fresh, candidates(self._queries(fresh), register)))
        if one_each:
            matched = pd.Series({n: self.aliases[n].id for n in filter(self._is_matched, names)})
            for name in matched.index[matched.duplicated(keep=False)]:
                self.hold(name, "but another listed entity fits that firm too")

    def _latest(self, id: str | None) -> str | None:
        """The id, or that of the firm which someone has merged it into."""
        for _ in self._known.aliases:
            alias = self._known.aliases.get(id or "")
            if not (alias and alias.by and alias.decision == MATCH):
                break
            id = alias.id
        return id

    def hold(self, name: str, why: str) -> None:
        """Make a close call of a match."""
        alias = self.aliases[name]
        self.aliases[name] = alias._replace(decision=REVIEW, reason=f"{alias.reason}, {why}")

    def _find_twins(self, arrivals: pd.Series) -> None:
        """Two rows of an entities table are two firms, unless someone says otherwise."""
        if arrivals.empty:
            return
        listed = self._open(self._parties.listed)
        names = pd.DataFrame(map(parse, listed.tolist()), listed.index)
        alike = names["key"].duplicated(keep=False) | names["expanded"].duplicated(keep=False)
        is_new = set(arrivals.tolist())
        for alias in self._among_themselves(listed[alike].tolist(), last=is_new):
            if alias.decision == MATCH and alias.name in is_new:
                self.aliases[alias.name] = alias
                self.hold(alias.name, "but the entities table lists both")

    def _among_themselves(self, names: list[str], last: Iterable[str] = ()) -> list[Alias]:
        """Each firm goes by its fullest spelling, and every other must match that one itself."""
        if len(names) < 2:
            return []
        late, described = set(last), set(self._parties.described["id"].tolist())
        names = sorted(
            names,
            key=lambda name: (
                name in late,
                _plainness(name),
                name not in described,
                len(name),
                name,
            ),
        )
        place = {name: at for at, name in enumerate(names)}
        queries = self._queries(names)
        found = candidates(queries, queries.assign(id=queries["name"]))
        found = [[c for c in each if place[c.id] < at] for at, each in enumerate(found)]
        heads: set[str] = set()
        for name, each in zip(names, found, strict=True):
            each[:] = [candidate for candidate in each if candidate.id in heads]
            if not each or each[0].level < Level.STEM:
                heads.add(name)
        return self._decide(names, found)

    def _queries(self, names: Sequence[str]) -> pd.DataFrame:
        asked = pd.DataFrame({"id": names, "name": names}, dtype="str")
        return asked.merge(self._parties.described.filter(["id", *DETAILS]), "left")

    def _decide(self, names: Sequence[str], found: list[list[Candidate]]) -> list[Alias]:
        apart = {(a.id, a.name) for a in self._known.aliases.values() if a.decision == NEW}
        found = [
            [candidate for candidate in each if (name, candidate.id) not in apart]
            for name, each in zip(names, found, strict=True)
        ]
        # Earlier matches take part as rivals, so that time makes no merge transitive.
        sought, asked = {each[0].id for each in found if each}, set(names)
        rivals = {
            alias.name: [Candidate(Level.STEM, 0, str(alias.id), None, "")]
            for alias in {**self._known.aliases, **self.aliases}.values()
            if alias.decision == MATCH and not alias.by
            if alias.id in sought and alias.name not in asked
        }
        outcomes = decide(self._queries([*names, *rivals]), [*found, *rivals.values()])[
            : len(names)
        ]
        columns = (outcomes[name].tolist() for name in ("id", "decision", "reason", "score"))
        return [
            Alias(name, id, decision, reason, score, _runners_up(each))
            for name, each, id, decision, reason, score in zip(names, found, *columns, strict=True)
            if decision != NEW
        ]


def _plainness(text: str) -> tuple[bool, int, bool, bool]:
    """Least for "Müller Cables GmbH", more for "MUELLER CABLES"."""
    name = parse(text)
    one_case = text.isupper() or text.islower()
    return not name.form, -len(name.form), not name.native, one_case


def _runners_up(found: Sequence[Candidate]) -> tuple[str, ...]:
    return tuple(each.id for each in found[1:CANDIDATES] if each.level >= Level.CLOSE)
