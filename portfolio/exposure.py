"""What one party is owed by another, and what the book can expect to lose of it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from knockon.portfolio.snapshot import Snapshot, once_each
from knockon.portfolio.standing import DEFAULT, EXITED, PERFORMING, STALE, default_spells, standing
from knockon.portfolio.tables import Kind, among, for_each
from knockon.portfolio.timeline.asof import in_force, latest_statements
from knockon.portfolio.timeline.days import relations_day

DEFAULT_LGD = 0.45
"""The share that a claim loses in a default, where it states none."""
BOOKED = ("exposure", "lgd")
"""The columns of `entities` or `statements` in which a user keeps their own book."""
PAST_DUE = pd.Timedelta(days=90)
"""A missed repayment is recorded as a default this much later."""

PERFORMING_PART, UNRATED_PART = "performing", "unrated"
PARTS = (PERFORMING_PART, DEFAULT, UNRATED_PART, STALE, EXITED)
"""Every firm, and so all exposure, is in one of these. Only the first two have an expected loss."""


def debts(snapshot: Snapshot, *, undrawn: bool = False) -> pd.DataFrame:
    """The loans and receivables in force, under their index in `snapshot.relations`.

    The columns are `creditor`, `debtor`, `type`, `amount` (missing for a loan that states none)
    and `lgd` (missing unless stated). With `undrawn`, loans of 0 are kept: they may yet be drawn.
    """
    return _debts_among(in_force(snapshot.relations, relations_day(snapshot)), undrawn=undrawn)


def starting_later(snapshot: Snapshot) -> float:
    """The debts that are agreed and have yet to start. No other figure counts them."""
    relations = snapshot.relations
    later = relations[relations["start"] > pd.Timestamp(relations_day(snapshot))]
    versions = relations[among(relations["key"], later["key"].dropna())]
    held = in_force(versions, relations_day(snapshot))
    is_version = among(later["key"], held["key"]) | later["key"].duplicated()
    is_new = later["key"].isna() | ~is_version
    return float(_debts_among(later[is_new])["amount"].sum())


def ended_in_default(snapshot: Snapshot) -> float:
    """The debts that reached their `end` during a default that lasts, or in the run-up to it.

    Their dates do not say whether they were paid, written off or are overdue. No other figure
    counts them.
    """
    relations, day = snapshot.relations, pd.Timestamp(relations_day(snapshot))
    if not (relations["end"] <= day).any():
        return 0.0
    spells = default_spells(snapshot.recorded or snapshot)
    since = spells[spells["end"].isna()].groupby("id")["earliest"].min() - PAST_DUE
    owed = relations[among(relations["target"], since.index) & ~(relations["start"] > day)]
    owed = owed.sort_values("start", na_position="first")
    owed = owed[owed["key"].isna() | ~owed["key"].duplicated(keep="last")]
    before = owed["end"] < since.reindex(owed["target"]).to_numpy()
    return float(_debts_among(owed[(owed["end"] <= day) & ~before])["amount"].sum())


def beside_totals(snapshot: Snapshot, *, whole: bool = True) -> dict[str, Any]:
    """The `unit` of a book's totals and, for the `whole` book, the debts that they leave out."""
    return {
        "unit": snapshot.money.unit.label,
        "starting_later": starting_later(snapshot) if whole else 0,
        "ended_in_default": ended_in_default(snapshot) if whole else 0,
    }


def remarks(result: Mapping[str, Any]) -> list[str]:
    """What `beside_totals` gave a result, in words. Older results have only some of it."""
    sentences = {
        "unit": "Amounts are in {}.",
        "starting_later": "Debts of {:,.2f} have yet to start, and are not counted.",
        "ended_in_default": "Debts of {:,.2f} of firms in default have passed their end, and are "
        "not counted. If one is still owed, give it a later end.",
    }
    return [words.format(result[key]) for key, words in sentences.items() if result.get(key)]


def book(snapshot: Snapshot, *, undrawn: bool = False) -> pd.DataFrame:
    """The claims that exposure and expected loss are totalled over, in the columns of `debts`.

    A firm's own `exposure` column is the user's book, whose `creditor` is missing. Without one,
    the book is every debt in the network.
    """
    exposure = stated(snapshot, "exposure").dropna()
    if exposure.empty:
        return debts(snapshot, undrawn=undrawn)
    lgd = stated(snapshot, "lgd").reindex(exposure.index)
    claims = pd.DataFrame({"amount": exposure, "lgd": lgd}).rename_axis("debtor").reset_index()
    claims = claims.assign(creditor=pd.Series(dtype="str"), type="lends_to")
    return claims[["creditor", "debtor", "type", "amount", "lgd"]]


def last_stated(snapshot: Snapshot, column: str) -> pd.DataFrame:
    """The `id`, `date` and `column` of each firm's newest statement that gives the column."""
    rows = snapshot.statements[["id", "date", "available", column]].dropna(subset=column)
    return latest_statements(replace(snapshot, statements=rows)).reset_index()


def in_per_cent(rows: pd.DataFrame) -> bool:
    """No LGD is several times the exposure, so an `lgd` column that reaches 2 is in per cent."""
    return bool(rows["lgd"].max() >= 2)


@once_each
def positions(snapshot: Snapshot) -> pd.DataFrame:
    """Each entity's `id`, `standing`, `exposure` and `loss_if_default`, which is that times LGD."""
    snapshot = snapshot.recorded or snapshot
    claims = book(snapshot)
    amounts = pd.DataFrame(
        {
            "exposure": claims["amount"],
            "loss_if_default": claims["amount"] * claims["lgd"].fillna(DEFAULT_LGD),
        }
    )
    firms = snapshot.entities[["id"]].assign(standing=standing(snapshot))
    return firms.join(for_each(firms, amounts.groupby(claims["debtor"]).sum(min_count=1)))


def pds_in_use(standings: pd.Series, pds: pd.Series) -> pd.Series:
    """1 in default, the model's PD for a performing firm, and none for a stale or exited one."""
    return pds.where(standings.isin(PERFORMING)).mask(standings == DEFAULT, 1.0)


def expected_losses(firms: pd.DataFrame) -> pd.Series:
    """From `standing`, `pd` and `loss_if_default`."""
    return pds_in_use(firms["standing"], firms["pd"]) * firms["loss_if_default"]


def part_of(standing: str, rated: bool) -> str:
    """Which of the `PARTS` a firm is in."""
    if standing not in PERFORMING:
        return standing
    return PERFORMING_PART if rated else UNRATED_PART


def totals(table: pd.DataFrame, everybody: pd.DataFrame | None = None) -> list[dict[str, Any]]:
    """The `name`, `firms`, `exposure` and `expected_loss` of each of the `PARTS`.

    `table` is a score table, in which each firm's newest row has its `standing`. Give the
    `positions` of `everybody` too, so that debtors of a type that is not scored count as unrated.
    """
    firms = table.dropna(subset="standing").reindex(
        columns=["id", "standing", "pd", "exposure", "expected_loss"]
    )
    if everybody is not None:
        others = everybody[for_each(everybody, firms.set_index("id")["standing"]).isna()]
        others = others.dropna(subset="exposure").assign(pd=float("nan"))
        firms = pd.concat([firms, others.assign(expected_loss=expected_losses(others))])
    groups = firms.groupby([firms["standing"], firms["pd"].notna().rename("rated")]).agg(
        firms=("id", "size"), exposure=("exposure", "sum"), expected_loss=("expected_loss", "sum")
    )
    return by_part(groups.reset_index().to_dict("records"))


def by_part(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Totals by `standing` and by whether the firms are `rated`, added up into the `PARTS`."""
    parts = []
    for name in PARTS:
        own = [group for group in groups if part_of(group["standing"], group["rated"]) == name]
        sums = {key: sum(row[key] for row in own) for key in ("firms", "exposure", "expected_loss")}
        unknown = {} if name in (PERFORMING_PART, DEFAULT) else {"expected_loss": None}
        parts.append({"name": name, **sums, **unknown})
    return parts


def _debts_among(relations: pd.DataFrame, *, undrawn: bool = False) -> pd.DataFrame:
    loan = relations["type"] == "lends_to"
    amount = relations["amount"].where(loan).fillna(relations["receivable"])
    claims = relations.assign(amount=amount).rename(
        columns={"source": "creditor", "target": "debtor"}
    )
    owed = (amount > 0) | (loan & (amount.isna() | undrawn))
    return claims.loc[owed, ["creditor", "debtor", "type", "amount", "lgd"]]


def stated(snapshot: Snapshot, column: str) -> pd.Series:
    """By id: the last value that a firm's statements give, else that of the entities table."""
    return _given(snapshot, "statements", column).combine_first(
        _given(snapshot, "entities", column)
    )


def _given(snapshot: Snapshot, table: str, column: str) -> pd.Series:
    if snapshot.features(table).get(column) is not Kind.NUMBER:
        return pd.Series(index=pd.Index([], dtype="str"), dtype="float64")
    rows = last_stated(snapshot, column) if table == "statements" else snapshot.entities
    values = rows.set_index("id")[column]
    return values / 100 if column == "lgd" and in_per_cent(getattr(snapshot, table)) else values
