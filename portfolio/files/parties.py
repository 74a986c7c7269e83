"""The two ends of a relation and its type, from headers such as "Lender" and "Borrower"."""

from collections.abc import Sequence
from dataclasses import dataclass

from knockon.portfolio.files import synonyms
from knockon.portfolio.files.cells import Distinct
from knockon.portfolio.files.names import squash, to_name
from knockon.portfolio.files.options import map_option
from knockon.portfolio.files.problems import Problems, flag, quote
from knockon.portfolio.files.sheet import Column, Sheet

_PLAINEST = {"lends_to": {"lender", "borrower"}, "supplies": {"supplier", "customer"}}


@dataclass(frozen=True)
class Parties:
    """The positions of the two ends among some headers. "From" and "To" give no `type`."""

    source: int
    target: int
    type: str | None


def parties(headers: Sequence[str]) -> Parties | None:
    """The one pair of ends among the headers. A loan's guarantor does not make a second pair."""
    squashed = list(map(squash, headers))
    found = {}
    for kind, ends in (*synonyms.PARTIES.items(), (None, synonyms.ENDS)):
        source, target = (_position(squashed, tiers) for tiers in ends)
        if source is not None and target is not None:
            found[kind] = Parties(source, target, kind)
    if {"source", "target"} & set(squashed):
        return found.get(None)
    if "lends_to" in found:
        found.pop("guarantees", None)
    typed = _plainest(squashed) or [kind for kind in found if kind]
    if not typed:
        return found.get(None)
    return found.get(typed[0]) if len(typed) == 1 else None


def has_plainest_roles(headers: Sequence[str]) -> bool:
    return len(_plainest(list(map(squash, headers)))) == 1


def _plainest(squashed: list[str]) -> list[str]:
    return [kind for kind, roles in _PLAINEST.items() if roles <= set(squashed)]


def _position(squashed: list[str], tiers: Sequence[frozenset[str]]) -> int | None:
    for tier in tiers:
        if found := [at for at, header in enumerate(squashed) if header in tier]:
            return found[0] if len(found) == 1 else None
    return None


def with_parties(
    sheet: Sheet, named: dict[str, Column], given: str | None, problems: Problems
) -> dict[str, Column]:
    """The mapped columns, with the `source`, `target` and `type` that the headers stand for.

    `given` is the type of every row.
    """
    named = dict(named)
    free = [column for column in sheet.columns if column not in named.values()]
    own = {squash(column.header): column for column in free}
    ends = [named[end] for end in ("source", "target") if end in named]
    pool = ends if len(ends) == 2 else sheet.columns
    pair = parties([column.header for column in pool])
    found = {"source": pool[pair.source], "target": pool[pair.target]} if pair else {}
    if any(named.get(end, column) is not column for end, column in found.items()) or any(
        end not in named and column not in free for end, column in found.items()
    ):
        pair, found = None, {}
    named |= found
    stated = own.get("type") or next((own[h] for h in own if h in synonyms.RELATION_TYPES), None)
    kind = given or (pair.type if pair else None)
    if "type" in named and not given:
        return named
    if stated and not given and (not kind or _has_usual_types(stated)):
        return named | {"type": stated}
    if kind and stated and "type" in own and not given:
        problems.add(
            sheet.origin,
            f"has {quote(stated.header)} beside {quote(found['source'].header)} and "
            f"{quote(found['target'].header)}. If it only describes the rows, give "
            f"{flag('--relation-type', kind)}. If it is the relation's own type, give "
            f"{map_option('relations', 'type', stated.header)}.",
        )
    if kind:
        source, target = (quote(named[e].header) if e in named else e for e in ("source", "target"))
        sheet.notes.append(f"Each row is read as: {source} {to_name(kind)} {target}.")
        named["type"] = Column.repeating("type", kind, len(sheet.rows))
    return named


def _has_usual_types(column: Column) -> bool:
    return all(to_name(value) in synonyms.PARTIES for value in Distinct.of(column.text()).values)
