"""The records that say which portfolios exist and what each finished revision holds."""

import json
import unicodedata
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from knockon.graphstore.connection import Store
from knockon.graphstore.rights import EVERY
from knockon.portfolio.errors import InputError, NotFound
from knockon.portfolio.money import Money, Unit
from knockon.portfolio.snapshot import Days
from knockon.portfolio.tables import LAYOUTS, Kind, Kinds

LONGEST_NAME = 100


@dataclass(frozen=True)
class Portfolio:
    """A portfolio's head. At revision 0 it does not exist yet, or no longer."""

    name: str
    owner: str
    format: int
    revision: int = 0
    as_of: str | None = None
    """The day of the latest revision's results."""
    relations_as_of: str | None = None
    """The day that says which of its relations are in force."""
    starting_later: float = 0
    """The sum of its debts that start after that day."""
    ended_in_default: float = 0
    """The sum of the debts of firms in default that have passed their end."""
    loads: int = 0
    """Counts the loads that were started. A read during which it changed is not to be trusted."""
    publications: int = 0
    """Counts the finished writes of results. A result's `_since` is the one that added it."""
    scorings: int = 0
    """Goes up as a write of scores begins, and again before its switch."""
    writer: str | None = None
    """The token of a write that is under way, or that was interrupted."""
    writing: str | None = None
    """What that write is at: `facts`, `results`, or the `switch` from old scores to new."""
    active_model: str | None = None
    scored: int = 0
    """The revision that the active model last scored whole."""
    models: int = 0
    """Counts the model ids that were handed out."""
    load_asked: int = 0
    """When the newest load was asked for, in milliseconds since 1970."""
    schedule: str | None = None
    """When to rescore, as a crontab line in UTC."""
    schedule_checked: int = 0
    """The schedule has been served up to this time."""
    needs_approval: bool = False
    """Whether a second person approves its promotions and overrides."""
    prunes: bool = True
    kept_days: int = 90
    kept_newest: int = 10
    """Its retention policy: see `graphstore.results.analyses.expiries`."""


@dataclass(frozen=True)
class Revision:
    number: int
    finished: str
    synthetic: bool
    kinds: Kinds
    rows: dict[str, int]
    filled: dict[str, list[str]]
    """For each table, the columns that hold any value. The others need not be read."""
    days: Days | None = None
    """Format 1 kept none."""
    repaid: str | None = None
    """The last day, gone by at its load, on which a load has ended a stored relation."""
    money: Money = field(default_factory=Money)
    layouts: list[dict[str, Any]] = field(default_factory=list)
    """How its files were read, so that the next load needs no options."""
    undoes: int | None = None
    """The revision that this one takes back."""
    by: str | None = None
    """Who made it."""
    stamps: dict[str, str] = field(default_factory=dict)
    """For each table, a token that no other content has had. See `graphstore.facts.lineage`."""

    @property
    def day(self) -> pd.Timestamp:
        return pd.Timestamp(self.finished[:10])

    def properties(self) -> dict[str, Any]:
        nested = ("kinds", "rows", "filled", "layouts", "stamps")
        as_json = {name: json.dumps(getattr(self, name)) for name in nested}
        as_json["money"] = json.dumps(asdict(self.money))
        return {**vars(self), **as_json, "days": self.days and json.dumps(self.days.as_text())}


def check_name(name: str) -> None:
    if not name.strip() or len(name) > LONGEST_NAME or not name.isprintable():
        raise InputError(f"A portfolio's name is 1 to {LONGEST_NAME} printable characters.")


def check_new_name(store: Store, name: str) -> None:
    """Refuses a name that would make a second portfolio which looks like the first."""

    def look(text: str) -> str:
        return unicodedata.normalize("NFC", " ".join(text.split()))

    check_name(name)
    if name == EVERY:
        raise InputError(f"In a grant, {EVERY} stands for all portfolios. Choose another name.")
    if name != name.strip():
        raise InputError(f"{name!r} begins or ends with a space. Write {name.strip()!r}.")
    for other in heads(store):
        if other.revision and other.name != name and look(other.name) == look(name):
            raise InputError(
                f"{name!r} would look like the portfolio {other.name!r}, but is typed otherwise. "
                "Copy that name, or choose another."
            )


def heads(store: Store) -> list[Portfolio]:
    """Every portfolio's head by name, with those at revision 0."""
    found = store.run("MATCH (p:KnockonPortfolio) RETURN properties(p) ORDER BY p.name")
    return [Portfolio(**record[0]) for record in found if store.shows(record[0]["name"])]


def head(store: Store, name: str) -> Portfolio | None:
    found = store.run("MATCH (p:KnockonPortfolio {name: $name}) RETURN properties(p)", name=name)
    return Portfolio(**found[0][0]) if found and store.shows(name) else None


def find(store: Store, name: str | None) -> Portfolio:
    """The portfolio of that name. Without a name, the only one that there is."""
    portfolios = {portfolio.name: portfolio for portfolio in heads(store) if portfolio.revision}
    if name is None and len(portfolios) == 1:
        (name,) = portfolios
    if name in portfolios:
        return portfolios[name]
    if name is not None:
        error = absent(name)
    else:
        error = NotFound(
            "Name one with --portfolio." if portfolios else "There is no portfolio yet."
        )
    # A note reaches commands and Python. It is in no job's record, and no answer over HTTP.
    known = f"The portfolios are: {', '.join(portfolios)}."
    error.add_note(known if portfolios else "Load one with `knockon load PATH`.")
    raise error


def absent(name: str) -> NotFound:
    return NotFound(f"There is no portfolio {name!r}.")


def set_schedule(store: Store, portfolio: Portfolio, schedule: str | None) -> None:
    store.update(
        "MATCH (p:KnockonPortfolio {owner: $owner}) "
        "SET p.schedule = $schedule, p.schedule_checked = timestamp()",
        owner=portfolio.owner,
        schedule=schedule,
    )


def mark_schedule_served(store: Store, portfolio: Portfolio, until: int) -> None:
    store.update(
        "MATCH (p:KnockonPortfolio {owner: $owner}) WHERE p.schedule_checked < $until "
        "SET p.schedule_checked = $until",
        owner=portfolio.owner,
        until=until,
    )


def money_unit(store: Store, name: str | None) -> Unit:
    """What a portfolio's amounts are in."""
    return revision(store, find(store, name)).money.unit


def revision(store: Store, portfolio: Portfolio, number: int | None = None) -> Revision:
    """A finished revision, by default the latest."""
    number = portfolio.revision if number is None else number
    found = store.run(
        "MATCH (r:Revision {_owner: $owner, number: $number}) RETURN r",
        owner=portfolio.owner,
        number=number,
    )
    if not found:
        raise NotFound(f"{portfolio.name} has revisions 1 to {portfolio.revision}, not {number}.")
    stored = found[0][0]
    return Revision(
        number=number,
        finished=stored["finished"],
        synthetic=stored["synthetic"],
        kinds={
            table: {column: Kind(kind) for column, kind in columns.items()}
            for table, columns in json.loads(stored["kinds"]).items()
        },
        rows=json.loads(stored["rows"]),
        filled=json.loads(stored["filled"]),
        days=stored["days"] and Days.from_text(json.loads(stored["days"])),
        repaid=stored["repaid"],
        money=Money.from_dict(json.loads(stored["money"] or "{}")),
        layouts=json.loads(stored["layouts"] or "[]"),
        undoes=stored["undoes"],
        by=stored["by"],
        stamps=json.loads(stored["stamps"] or "{}")
        or dict.fromkeys(LAYOUTS, f"{number} {stored['finished']}"),
    )
