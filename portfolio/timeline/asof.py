"""What was known on a given day.

A fact dated D is known on D. A relation is in force from its `start` up to, but not on, its
`end`. A fact without a date has always been known.
"""

from dataclasses import replace

import pandas as pd

from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline import HORIZON_MONTHS

PUBLICATION_LAG = pd.Timedelta(days=90)


def usable_from(statements: pd.DataFrame) -> pd.Series:
    """The day on which each statement became known: `available`, else 90 days after `date`."""
    lagged = (statements["date"] + PUBLICATION_LAG).astype("datetime64[s]")
    return statements["available"].fillna(lagged)


def moments_of(dated: pd.DataFrame, statements: pd.DataFrame) -> pd.Series:
    """The moment that each label or score, given by `id` and `date`, is as of.

    That is when the firm's statement of that date first became usable, so that it sees that
    statement. Without such a statement it is 90 days after the date.
    """
    first = usable_from(statements).groupby([statements["id"], statements["date"]]).min()
    published = dated[["id", "date"]].join(first.rename("available"), on=["id", "date"])
    return usable_from(published)


def as_of(
    snapshot: Snapshot, moment: pd.Timestamp, horizon_months: int = HORIZON_MONTHS
) -> Snapshot:
    """The snapshot without anything that became known after `moment`.

    A relation that ends later appears open, and a label appears once its horizon has ended.
    """

    def known(frame: pd.DataFrame, since: pd.Series) -> pd.DataFrame:
        return frame[~(since > moment)].reset_index(drop=True)

    relations = known(snapshot.relations, snapshot.relations["start"])
    statements = known(snapshot.statements, usable_from(snapshot.statements))
    outcomes = moments_of(snapshot.labels, statements)
    transactions = snapshot.transactions
    if pd.api.types.is_datetime64_any_dtype(transactions["time"]):
        transactions = known(transactions, transactions["time"].dt.normalize())
    return replace(
        snapshot,
        moment=moment,
        recorded=snapshot.recorded and as_of(snapshot.recorded, moment, horizon_months),
        statements=statements,
        relations=relations.assign(end=relations["end"].where(relations["end"] <= moment)),
        events=known(snapshot.events, snapshot.events["date"]),
        labels=known(snapshot.labels, outcomes + pd.DateOffset(months=horizon_months)),
        transactions=transactions,
    )


def in_force(relations: pd.DataFrame, moment: pd.Timestamp | None) -> pd.DataFrame:
    """The relations in force at `moment`. Without a moment, those that have no end."""
    if moment is None:
        return relations[relations["end"].isna()]
    return relations[~(relations["start"] > moment) & ~(relations["end"] <= moment)]


def latest_statements(snapshot: Snapshot) -> pd.DataFrame:
    """Each firm's newest statement, in its newest version, indexed by id."""
    statements = snapshot.statements
    versions = statements[["id", "date"]].assign(available=usable_from(statements))
    versions = versions.reset_index(drop=True).sort_values(["date", "available"])
    newest = versions.drop_duplicates("id", keep="last")
    latest = statements.take(newest.index).assign(available=newest["available"].array)
    return latest.set_index("id")
