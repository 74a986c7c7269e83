"""The claims of the book on a reporting date, each with its name and its terms."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from knockon.portfolio.errors import InputError, NotFound
from knockon.portfolio.exposure import book, last_stated
from knockon.portfolio.facilities import words
from knockon.portfolio.facilities.terms import Answers, Terms, columns_for, terms_of
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.asof import as_of
from knockon.portfolio.timeline.days import relations_day

NEVER = pd.DateOffset(years=100)
"""A maturity or an end that is further off stands for none."""

_NO_ANSWERS = Answers()


@dataclass(frozen=True, eq=False)
class Facilities:
    """`rows` has `facility`, `start`, the columns of `exposure.debts`, and those of `terms.KINDS`.

    `snapshot` holds what was known on the reporting `day`.
    """

    snapshot: Snapshot
    day: pd.Timestamp
    rows: pd.DataFrame
    columns: dict[str, list[str]]
    notes: list[str]

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        day: pd.Timestamp | None = None,
        lender: str | None = None,
        answers: Answers = _NO_ANSWERS,
    ) -> Self:
        """By default, on the day of the portfolio's relations."""
        whole = snapshot.relations
        snapshot = snapshot if day is None else as_of(snapshot, day)
        day = relations_day(snapshot) or snapshot.loaded
        claims = _of_lender(book(snapshot, undrawn=True), lender, snapshot)
        if claims["creditor"].isna().any():
            rows, terms = _of_firms(snapshot, claims, answers)
        else:
            # Cutting at a day keeps the relations' order, but hides the ends that lie ahead.
            started = ~(whole["start"] > day) | (snapshot.moment is None)
            tape = _with_whole_lives(whole)[started].reset_index(drop=True)
            rows, terms = _of_tape(tape.loc[claims.index], claims, answers)
            terms.notes.extend(_ended_unpaid(tape, day, lender, answers))
        rows = _with_undrawn(rows.assign(maturity=rows["maturity"].mask(lambda m: m > day + NEVER)))
        rows = rows[~(rows["amount"] == 0) | (rows["undrawn"] > 0)].reset_index(drop=True)
        if rows.empty:
            whose = f" to {lender}" if lender else ""
            raise InputError(
                f"Nothing is owed{whose} on {day:%Y-%m-%d}. Load loans, as `lends_to` relations "
                "with an `amount`, or give the firms an `exposure`."
            )
        return cls(snapshot, day, rows, terms.columns, terms.notes)


def _of_lender(claims: pd.DataFrame, lender: str | None, snapshot: Snapshot) -> pd.DataFrame:
    if lender is None:
        return claims
    if snapshot.positions(pd.Series([lender]))[0] < 0:
        raise NotFound(f"There is no entity {lender!r}.")
    if claims["creditor"].isna().any():
        raise InputError("The `exposure` column is the book, and has no lender. Drop --lender.")
    return claims[claims["creditor"] == lender]


def _with_whole_lives(relations: pd.DataFrame) -> pd.DataFrame:
    """Each version of a loan with the `start` of its first, and the `end` of its last."""
    key = relations["key"]
    versions = relations[key.notna() & key.duplicated(keep=False)]
    versions = versions.sort_values("start", na_position="first")
    lives = relations[["start", "end"]].copy()
    for column, which in (("start", "first"), ("end", "last")):
        days = versions.drop_duplicates("key", keep=which).set_index("key")[column]
        lives.loc[versions.index, column] = days.reindex(versions["key"]).to_numpy()
    return relations.assign(**lives)


def _of_tape(
    tape: pd.DataFrame, claims: pd.DataFrame, answers: Answers
) -> tuple[pd.DataFrame, Terms]:
    """The `start` and `end` of a supplier's relation say nothing of its invoices."""
    terms, is_loan = terms_of(tape, answers), tape["type"] == "lends_to"
    values = terms.values.fillna({"maturity": tape["end"].where(is_loan)})
    values[["undrawn", "limit"]] = values[["undrawn", "limit"]].where(is_loan, axis="index")
    rows = claims.assign(start=tape["start"].where(is_loan)).join(values)
    unkeyed = _names(rows[tape["key"].isna()])
    return rows.assign(facility=tape["key"].fillna(unkeyed)), terms


def _ended_unpaid(
    tape: pd.DataFrame, day: pd.Timestamp, lender: str | None, answers: Answers
) -> list[str]:
    """A loan that has been past due ever since its `end` was not repaid on that day."""
    ended = tape[(tape["end"] <= day) & (tape["type"] == "lends_to")]
    ended = ended[(ended["source"] == lender) | (lender is None)]
    ended = ended.sort_values("start", na_position="first")
    ended = ended[ended["key"].isna() | ~ended["key"].duplicated(keep="last")]
    columns = [name for name in columns_for("days_past_due", ended) if name not in answers.ignore]
    late = ended[columns].select_dtypes("number").max(axis="columns")
    unpaid = ended["amount"][(late > 0) & (late >= (day - ended["end"]).dt.days - 1)]
    if not unpaid.sum():
        return []
    return [
        f"Loans of {unpaid.sum():,.2f} are past due, but have passed their `end`, and are not "
        "counted. If they are still owed, load that date as their `maturity`, with a later `end`."
    ]


def _names(rows: pd.DataFrame) -> pd.Series:
    """For facilities without a key: "BANK to F1 from 2020-06-30", and "(2)" for its twin."""
    since = (" from " + rows["start"].dt.strftime("%Y-%m-%d").astype("str")).fillna("")
    what = (", " + rows["type"]).where(rows["type"] != "lends_to", "")
    names = rows["creditor"] + " to " + rows["debtor"] + since + what
    twins = rows[names.duplicated(keep=False)].sort_values(["maturity", "amount"]).index
    number = names[twins].groupby(names[twins]).cumcount() + 1
    return names + (" (" + number[number > 1].astype("str") + ")").reindex(names.index).fillna("")


def _of_firms(
    snapshot: Snapshot, claims: pd.DataFrame, answers: Answers
) -> tuple[pd.DataFrame, Terms]:
    """A firm's `exposure` is one facility, whose terms stand beside it."""
    debtors, columns = claims["debtor"], {}
    for table in ("entities", "statements"):
        # Only the usual items of these tables are brought to the portfolio's unit.
        unconverted = words.MONEY if table in snapshot.money.converted else ()
        for term in (term for term in words.COLUMNS if term not in unconverted):
            for name in columns_for(term, snapshot.features(table)):
                rows = last_stated(snapshot, name) if table == "statements" else snapshot.entities
                columns[name] = rows.set_index("id")[name].reindex(debtors).set_axis(claims.index)
    terms = terms_of(pd.DataFrame(columns, index=claims.index), answers)
    note = "The `exposure` column is the book, so each firm has one facility."
    start = pd.Series(index=claims.index, dtype="datetime64[s]")
    rows = claims.assign(facility=debtors, start=start).join(terms.values)
    return rows, replace(terms, notes=[note, *terms.notes])


def _with_undrawn(rows: pd.DataFrame) -> pd.DataFrame:
    room = (rows["limit"] - rows["amount"].fillna(0)).clip(lower=0)
    return rows.assign(undrawn=rows["undrawn"].fillna(room)).drop(columns="limit")
