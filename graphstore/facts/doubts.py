"""Appended rows that could be merged, but more likely mean something else. Each is refused."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knockon.graphstore.facts.changes import partners
from knockon.portfolio.errors import InputError
from knockon.portfolio.exposure import BOOKED, book, debts, in_per_cent, last_stated
from knockon.portfolio.files.amounts import currencies_listed
from knockon.portfolio.files.names import is_contract_number
from knockon.portfolio.files.references import lookalikes, shown
from knockon.portfolio.files.relisting import listed_on
from knockon.portfolio.money import Unit
from knockon.portfolio.periods import MONTHS, YEAR, is_flow, months_of
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind, Tables, among

PARTIES = ["source", "target", "type"]
FEWEST = 3
"""What happens to this many facts at once is a habit of the file, and no accident."""
UNIT_STEP = 200
"""Firms and loans do not grow or shrink this many times over. A change of unit does that."""

_SIZES = {
    "statements": (["id"], "total_assets", "date"),
    "entities": (["id"], "total_assets", "id"),
    "relations": (PARTIES, "amount", "start"),
}
"""Whose size a table gives, in which column, and what puts its rows in order."""


def check_scale(table: str, stored: pd.DataFrame, appended: pd.DataFrame, alert: bool) -> None:
    """Refuse amounts in another unit than the stored ones. When `alert`, one of them is enough."""
    if table not in _SIZES:
        return
    owner, size, order = _SIZES[table]
    if not all(size in rows and rows[size].dtype.kind == "f" for rows in (stored, appended)):
        return
    old, new = (
        rows[rows[size] > 0].sort_values(order, na_position="first").groupby(owner)[size].last()
        for rows in (stored, appended)
    )
    steps = (new / old.reindex(new.index)).dropna()
    if len(steps) >= (1 if alert else FEWEST):
        step = float(np.exp(np.log(steps).median()))
        if max(step, 1 / step) > UNIT_STEP:
            raise InputError(
                f"The appended {table}' `{size}` is typically {max(step, 1 / step):,.0f} times "
                f"{'larger' if step > 1 else 'smaller'} than the stored one, so the units differ. "
                "State each unit, in the headers or with --unit. If the stored amounts are the "
                "wrong ones, load all the tables again without --append."
            )


def check_lgd(table: str, stored: pd.DataFrame, appended: pd.DataFrame) -> None:
    """One LGD in per cent among fractions would make every other firm's a hundredth."""
    given = (
        "lgd" in rows and rows["lgd"].dtype.kind == "f" and (rows["lgd"] > 0).any()
        for rows in (stored, appended)
    )
    if all(given) and in_per_cent(stored) != in_per_cent(appended):
        form = "in per cent, as 45" if in_per_cent(stored) else "a fraction, as 0.45 or 45%"
        raise InputError(
            f"The `lgd` of the stored {table} is {form}, and the appended one is not. Write it "
            "alike, or load all the tables again without --append."
        )


def check_new_book(outcome: Snapshot) -> None:
    """A first `exposure` takes the place of all debts, so it must leave no debtor out."""
    owed = debts(outcome).dropna(subset="amount")["debtor"]
    if len(lost := owed[~among(owed, book(outcome)["debtor"])].unique()):
        raise InputError(
            "An `exposure` column takes the place of the loans and receivables of all firms, and "
            f"{len(lost):,} that it leaves out, such as {lost[0]!r}, would lose their exposure. "
            "To write a loan off, append its `key` and `end`. To keep the book in this column, "
            "give every debtor an `exposure`, or load all the tables with --replace."
        )


def check_overruled(outcome: Snapshot, appended: Tables, changed: pd.Series) -> None:
    """A `changed` entity's exposure or LGD would do nothing where a statement gives another."""
    for column in BOOKED:
        kinds = (appended.kinds["entities"], outcome.kinds["statements"])
        if any(each.get(column) is not Kind.NUMBER for each in kinds):
            continue
        given = appended.entities[["id", column]].dropna()
        with_it = appended.statements.reindex(columns=["id", column]).dropna()["id"]
        given = given[among(given["id"], changed) & ~among(given["id"], with_it)]
        met = last_stated(outcome, column).merge(given, on="id", suffixes=("", "_given"))
        if len(met := met[met[column] != met[f"{column}_given"]]):
            raise InputError(
                f"The `{column}` of {met['id'].iloc[0]!r} comes from its statement of "
                f"{met['date'].iloc[0]:%Y-%m-%d}, so the one in entities would change nothing. "
                f"Append a statements table with that `id` and `date`, and the new `{column}`."
            )


def check_currency(table: str, stored: pd.DataFrame, unit: Unit) -> None:
    """Rows that were stored while the portfolio had no currency may still name their own."""
    for currency in currencies_listed(stored) if table != "entities" else ():
        if not unit.same_currency(Unit(currency)):
            raise InputError(
                f"The appended amounts are in {unit.currency}, but stored {table} name {currency}. "
                "Convert all amounts to one currency, and load the tables again without --append."
            )


def check_relations(
    stored: pd.DataFrame, appended: pd.DataFrame, target: NDArray[np.int64]
) -> None:
    """Refuse new rows that seem to be stored ones, which would then count twice.

    `target` is the stored row that each appended one corrects, or -1.
    """
    new, others = appended[target < 0], stored.drop(index=target[target >= 0])
    if new["key"].notna().any() and stored["key"].notna().any():
        keys = [("the portfolio", stored["key"]), ("the appended rows", appended["key"])]
        if pairs := lookalikes(keys)[0]:
            raise InputError(
                f"Keys that look like one relation's are spelled in two ways: {shown(pairs)}. "
                "Spell them as they are stored, or give a new relation a key of its own."
            )
    new, others = (rows[rows["amount"].notna()] for rows in (new, others))
    others = others[~(others["end"] < pd.Timestamp.today())]
    if listed_on(new).notna().any():
        # The day of a period is no start: the next period lists the same relations.
        new, others = (
            rows.assign(start=rows["start"].mask(rows["start"] == listed_on(rows)))
            for rows in (new, others)
        )
    found = partners(new, others, [*PARTIES, "start"])
    new, twins = new[found >= 0], others.iloc[found[found >= 0]]
    named, was_named = _is_named(new), _is_named(twins)
    unsure = ~(named & was_named)
    is_a_tape = unsure.sum() >= max(FEWEST, (target < 0).sum() / 2)
    if is_a_tape or (named != was_named).any():
        first = new[unsure].iloc[0]
        raise InputError(
            f"{unsure.sum():,} of the appended relations, such as {first['source']!r} "
            f"{first['type']} {first['target']!r}, may be new ones or new amounts of stored ones, "
            "since no `key` on both sides says which. Give a new relation its `start`. For new "
            "amounts, load all the tables again without --append, with a `key` for each relation."
        )


def _is_named(relations: pd.DataFrame) -> NDArray[np.bool_]:
    names = ["key", *filter(is_contract_number, relations.columns)]
    return relations[names].notna().any(axis="columns").to_numpy()


def check_same_period(stored: pd.DataFrame, appended: pd.DataFrame) -> None:
    """A statement keeps the values that a later row leaves blank, so both must cover one period."""
    flows = [name for name in stored.select_dtypes("number") if is_flow(name)]
    if MONTHS not in stored or not flows:
        return
    newest = stored.sort_values("available", na_position="first")
    newest = newest.drop_duplicates(["id", "date"], keep="last")
    found = partners(appended, newest, ["id", "date"])
    new = appended[found >= 0]
    old = newest.iloc[found[found >= 0]].set_axis(new.index)
    given, before = new[flows], old[flows]
    in_part = given.notna().any(axis=1) & (given.isna() & before.notna()).any(axis=1)
    mixed = in_part & new[MONTHS].notna() & (months_of(new) != months_of(old))
    growth = np.log((given / before).where(given * before > 0)).median(axis=1)
    to_a_year = np.log(YEAR / months_of(old))
    yearly = new[MONTHS].isna() & (to_a_year > 0.2) & (growth > to_a_year / 2)
    for doubtful, advice in (
        (mixed, "changes its `months`, but only some of its flows. Give them all."),
        (yearly, "has no `months`, and flows more like a year's. Give its `months`."),
    ):
        if doubtful.any():
            first = old[doubtful].iloc[0]
            raise InputError(
                f"The stored statement {first['id']!r} of {first['date']:%Y-%m-%d} covers "
                f"{months_of(old[doubtful])[0]:g} months. The appended row {advice}"
            )
