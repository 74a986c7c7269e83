"""Which record of a register is which of a portfolio's firms."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from knockon.portfolio.errors import InputError
from knockon.portfolio.files.problems import listing, quote
from knockon.portfolio.matching import MATCH, NEW, REVIEW, firms_of, match
from knockon.portfolio.matching.identifiers import details_of
from knockon.portfolio.tables import REGISTER_COLUMNS, among, for_each

COLUMNS = ["id", "name", "source", "identifier", "registered_name", "score", "decision", "reason"]
EARLIER = "matched earlier"
_TURNED_DOWN = "not "
"""In a register's column, it stands before the identifiers that a user has said the firm is not."""


@dataclass(frozen=True)
class Register:
    name: str
    identifier: str
    """Its name for the matcher."""
    width: int
    as_id: str
    """The pattern of an entity's id that is such an identifier."""

    @property
    def column(self) -> str:
        """Where an entity keeps its identifier, apart from any that the user gave."""
        return f"{self.name}_{self.identifier}"

    def spelled(self, identifiers: pd.Series) -> pd.Series:
        """As the register writes them. What is no such identifier is missing."""
        found = details_of(identifiers.to_frame(self.identifier))[self.identifier]
        return found.str.zfill(self.width).where(found != "")

    def given(self, entities: pd.DataFrame) -> pd.Series:
        """The identifier that the user gives each entity, in a column or as its id."""
        ids = entities["id"]
        stated = _own_details(entities).get(self.identifier, ids[:0]).dropna()
        found = [self.spelled(each).dropna() for each in (stated, ids[ids.str.match(self.as_id)])]
        return found[0].combine_first(found[1]).reindex(entities.index).astype("str")

    def marks(self, entities: pd.DataFrame) -> pd.Series:
        return entities.reindex(columns=[self.column])[self.column].astype("str")

    def linked(self, entities: pd.DataFrame) -> pd.Series:
        """The identifier that an earlier run found for each entity."""
        marks = self.marks(entities)
        return marks.mask(marks.str.startswith(_TURNED_DOWN))


SEC = Register("sec", "cik", 10, r"(?i)CIK ?\d+$")
GLEIF = Register("gleif", "lei", 20, r"[0-9A-Z]{18}\d\d$")


def link(
    entities: pd.DataFrame,
    register: Register,
    records: Iterable[pd.DataFrame],
    decisions: pd.DataFrame,
) -> pd.DataFrame:
    """A row of `COLUMNS` for each firm that has a record, or may have, or that the user says has
    not. `records` have an `id`, a `name` and the identifier, and are read to their end.
    """
    entities = entities.set_index("id", drop=False).rename_axis(None)
    given, linked = register.given(entities), register.linked(entities)
    _check_unchanged(register, given, linked, "is given as")
    earlier = pd.DataFrame({"identifier": linked.dropna(), "decision": MATCH, "reason": EARLIER})
    decided = _decided(entities, register, decisions, linked)

    is_open = linked.isna() & (entities["type"] != "person")
    is_open &= ~among(entities["id"], decided.index[decided["decision"] == MATCH])
    queries = _own_details(entities).assign(**{register.identifier: given})[is_open]
    if queries[register.identifier].notna().all():
        wanted = queries[register.identifier]
        records = (rows[among(rows[register.identifier], wanted)] for rows in records)
    records = iter(records)
    found = match(queries.drop(columns="id"), records)
    for _ in records:
        pass
    found = found.rename(columns={"id": "identifier", "matched_name": "registered_name"})
    found = found[found["decision"] != NEW].drop(columns=["name", "candidates"])
    turned_down = marked(entities, register, decided.rename_axis("id").reset_index())
    turned_down = turned_down.fillna(register.marks(entities)).fillna("")[found.index]
    pairs = zip(found["identifier"], turned_down, strict=True)
    found = found.loc[[identifier not in mark.split() for identifier, mark in pairs]]

    links = pd.concat([earlier, decided, found]).rename_axis("id").reset_index()
    links = links.assign(name=for_each(links, entities["name"]), source=register.name)
    kinds = dict.fromkeys(COLUMNS, "str") | {"score": "float64"}
    return links.reindex(columns=COLUMNS).astype(kinds)


def matches(links: pd.DataFrame) -> pd.Series:
    """The identifier of each firm that is certain, by id."""
    return links[links["decision"] == MATCH].set_index("id")["identifier"]


def in_review(links: pd.DataFrame) -> pd.Series:
    return links.loc[links["decision"] == REVIEW, "identifier"]


def marked(entities: pd.DataFrame, register: Register, links: pd.DataFrame) -> pd.Series:
    """By id, what the register's column is to hold for the firms that `links` settle."""
    ids = pd.Index(entities["id"].array)
    before = register.marks(entities).set_axis(ids)
    refused = links[links["decision"] == NEW].groupby("id")["identifier"].agg(set)
    marks = {
        id: _TURNED_DOWN + " ".join(sorted({*new, *old.removeprefix(_TURNED_DOWN).split()}))
        for id, new, old in zip(
            refused.index, refused, before.fillna("")[refused.index], strict=True
        )
    }
    return pd.Series(marks | matches(links).to_dict(), dtype="str").reindex(ids)


def _own_details(entities: pd.DataFrame) -> pd.DataFrame:
    return firms_of(entities.drop(columns=list(REGISTER_COLUMNS), errors="ignore"))


def _decided(
    entities: pd.DataFrame, register: Register, decisions: pd.DataFrame, linked: pd.Series
) -> pd.DataFrame:
    """The user's answers that are news, by id."""
    answers = decisions[decisions["source"] == register.name].set_index("id")
    answers = answers[answers["decision"] != REVIEW]
    if len(unknown := answers.index.difference(entities.index)):
        raise InputError(f"The decisions name {listing(unknown)}, which the portfolio has not.")
    identifiers = register.spelled(answers["identifier"])
    if identifiers.isna().any():
        wrong = answers["identifier"][identifiers.isna()].iloc[0]
        raise InputError(f"In the decisions, {quote(wrong)} is no {register.identifier.upper()}.")
    answers = answers[["decision"]].assign(identifier=identifiers, reason="your decision")
    accepted = answers.loc[answers["decision"] == MATCH, "identifier"]
    if accepted.index.has_duplicates:
        twice = accepted.index[accepted.index.duplicated()]
        raise InputError(f"The decisions match {listing(twice)} twice. Keep one row for each.")
    _check_unchanged(register, accepted, linked, "is matched with")
    before = linked.reindex(answers.index)
    undone = (answers["decision"] == NEW) & (answers["identifier"] == before)
    if undone.any():
        raise _already_linked(register, answers.index[undone][0], linked, "is not to be matched")
    return answers[before.isna()]


def _check_unchanged(register: Register, now: pd.Series, linked: pd.Series, how: str) -> None:
    before = linked.reindex(now.index)
    if len(changed := now[now.notna() & before.notna() & (now != before)]):
        raise _already_linked(register, changed.index[0], linked, f"{how} {changed.iloc[0]}")


def _already_linked(register: Register, id: str, linked: pd.Series, what: str) -> InputError:
    return InputError(
        f"{quote(id)} {what}, but has the facts of {register.identifier.upper()} {linked[id]} from "
        "an earlier run. Load your tables with --replace, which drops all that registers added, "
        "and enrich again."
    )
