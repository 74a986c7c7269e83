"""Who owes, supplies, owns and guarantees whom on one day, with entities as row numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from contagion.arrays import Mask, Numbers, Positions, totals
from contagion.books import books
from contagion.gaps import Gap, describe, listed, notes
from portfolio.errors import InputError, NotFound
from portfolio.snapshot import Snapshot
from portfolio.tables import has_type
from portfolio.timeline.asof import as_of, in_force, latest_date

DEFAULT_LGD = 0.45
RELATION_TYPES = ("lends_to", "supplies", "owns", "guarantees")
EVERYBODY = -1
"""The beneficiary of a guarantee that names none."""


@dataclass(frozen=True, eq=False)
class Network:
    """The entities and the relations in force at `moment`.

    `entities` has `id`, `name`, `region`, `industry`, `lender`, `person` and the columns of
    `contagion.books.books`. In `relations`, `source`, `target` and `beneficiary` are its rows.
    The row after the last, `outside`, stands for all creditors beyond the portfolio. `loops` are
    the relations of an entity with itself, which are kept apart because they carry no loss.
    """

    entities: pd.DataFrame
    relations: pd.DataFrame
    loops: pd.DataFrame
    moment: pd.Timestamp | None

    @classmethod
    def of(cls, snapshot: Snapshot, moment: pd.Timestamp | None = None) -> Self:
        """The network as it was known at `moment`, by default the snapshot's latest date."""
        if moment is not None:
            snapshot = as_of(snapshot, moment)
        moment = latest_date(snapshot)
        numbered = _numbered(in_force(snapshot.relations, moment), snapshot)
        is_loop = numbered["source"] == numbered["target"]
        relations = numbered[~is_loop].reset_index(drop=True)
        entities = snapshot.entities[["id", "name", "region", "industry"]].join(books(snapshot))
        rows = entities.index
        lends = rows.isin(relations["source"][relations["type"] == "lends_to"])
        involved = rows.isin(relations["source"]) | rows.isin(relations["target"])
        entities = entities.assign(
            lender=has_type(snapshot.entities, "lender") | lends,
            person=has_type(snapshot.entities, "person"),
            exited=entities["exited"] & ~entities["in_default"] & ~involved,
        )
        return cls(entities, relations, numbered[is_loop], moment)

    @property
    def size(self) -> int:
        return len(self.entities)

    @property
    def outside(self) -> int:
        return self.size

    @cached_property
    def ids(self) -> pd.Index:
        return pd.Index(self.entities["id"])

    def column(self, name: str) -> np.ndarray:
        return self.entities[name].to_numpy()

    def of_type(self, relation_type: str) -> pd.DataFrame:
        return self.relations[self.relations["type"] == relation_type]

    def rows_of(self, ids: ArrayLike, named_by: str) -> Positions:
        """The row of each id. `named_by` begins the message about those that do not exist."""
        rows = self.ids.get_indexer(ids)
        if (rows < 0).any():
            raise NotFound(
                f"{named_by} names {listed(np.asarray(ids)[rows < 0])}, which the portfolio does"
                " not have. Ids are text, and must match those of the entities table exactly."
            )
        return rows

    def ids_at(self, rows: ArrayLike) -> pd.api.extensions.ExtensionArray:
        """The id in each row, and a missing value for -1."""
        return self.ids.array.take(np.asarray(rows, np.int64), allow_fill=True)

    def aligned(self, pds: pd.Series) -> Numbers:
        """Each entity's PD, from PDs indexed by id. It is missing where none is given."""
        if pds.index.has_duplicates:
            repeated = listed(pds.index[pds.index.duplicated()])
            raise InputError(f"There is more than one PD for {repeated}. Keep one row for each id.")
        impossible = pds.index[(pds < 0) | (pds > 1)]
        if len(impossible):
            raise InputError(
                f"The PD of {listed(impossible)} is not between 0 and 1. Write 2% as 0.02."
            )
        values = np.full(self.size, np.nan)
        values[self.rows_of(pds.index, "The table of PDs")] = pds.to_numpy(np.float64)
        return values

    def summary(self, gaps: list[Gap]) -> dict[str, Any]:
        """What the summary of every analysis says: its date, and where the data fell short."""
        day = None if self.moment is None else self.moment.date().isoformat()
        types = self.relations["type"]
        idle = types[~types.isin(RELATION_TYPES) & ~(self.relations["receivable"] > 0)]
        return {
            "as_of": day,
            "entities": self.size,
            "relations_left_out": idle.astype("str").value_counts().to_dict(),
            "gaps": describe([*gaps, self._loop_gap], self.ids),
        }

    def notes(self, gaps: list[Gap]) -> pd.Series:
        """The `note` column of every table of entities: the gaps that concern each."""
        return notes([*gaps, self._loop_gap], self.size)

    def status(self, failed_before: Mask) -> pd.Series:
        """Why a firm is out of the running before anything has happened, or a missing value."""
        reasons = [
            (self.column("in_default"), "already in default"),
            (self.column("exited"), "exited"),
            (failed_before, "already insolvent"),
        ]
        return pd.Series(index=self.entities.index, dtype="str").case_when(reasons)

    @property
    def _loop_gap(self) -> Gap:
        return Gap(
            "relation with itself",
            "It carries no loss and is left out, except that a firm's own shares have no vote.",
            self.loops["source"][self.loops["type"].isin(RELATION_TYPES)],
        )

    @cached_property
    def can_default(self) -> Mask:
        return ~self.column("in_default") & ~self.column("exited")

    @cached_property
    def is_guarantor(self) -> Mask:
        return np.isin(np.arange(self.size), self.guarantees["guarantor"])

    @cached_property
    def has_sheet(self) -> Mask:
        return ~np.isnan(self.column("equity"))

    @cached_property
    def debts(self) -> pd.DataFrame:
        """Loans and receivables: `debtor`, `creditor`, `type`, `amount` (may be missing), `lgd`."""
        relations = self.relations
        loan = relations["type"] == "lends_to"
        amount = relations["amount"].where(loan).fillna(relations["receivable"])
        debts = relations.assign(amount=amount, lgd=relations["lgd"].fillna(DEFAULT_LGD))
        debts = debts.rename(columns={"source": "creditor", "target": "debtor"})
        owed = (amount > 0) | (loan & amount.isna())
        return debts.loc[owed, ["debtor", "creditor", "type", "amount", "lgd"]]

    @cached_property
    def claims(self) -> Numbers:
        """What each entity is owed within the network, at face value."""
        return totals(self.debts["creditor"], self.debts["amount"], self.size)

    @cached_property
    def owed(self) -> Numbers:
        """What each entity owes within the network."""
        return totals(self.debts["debtor"], self.debts["amount"], self.size)

    @cached_property
    def unbooked(self) -> Numbers:
        """By how much the network's claims or debts pass an entity's reported totals.

        A loan made since the statement lengthens both sides of the balance sheet, so both are
        raised by this amount and equity stays as reported.
        """
        excess = np.maximum(
            self.claims - self.column("assets"), self.owed - self.column("liabilities")
        )
        return np.fmax(excess, 0)

    @cached_property
    def external_assets(self) -> Numbers:
        """Assets other than claims within the network. Missing without a balance sheet."""
        return np.maximum(self.column("assets") + self.unbooked - self.claims, 0)

    @cached_property
    def liabilities(self) -> Numbers:
        """All that an entity owes. Without a balance sheet, all that it is known to owe."""
        return np.fmax(self.column("liabilities") + self.unbooked, self.owed)

    @cached_property
    def guarantees(self) -> pd.DataFrame:
        """`guarantor`, `debtor`, `beneficiary`, `lgd`, the debt `covered`, and the `limit`.

        The limit is the `amount`, else the `share` of the covered debt, else all of it. `promised`
        is the same, but missing where the guarantee has no amount and covers no known debt.
        """
        given = self.of_type("guarantees")
        debtor, beneficiary = given["target"].to_numpy(), given["beneficiary"].to_numpy()
        pairs = self.debts.groupby(["debtor", "creditor"])["amount"].sum()
        covered = np.select(
            [beneficiary == EVERYBODY, beneficiary == self.outside],
            [self.liabilities[debtor], (self.liabilities - self.owed)[debtor]],
            pairs.reindex(pd.MultiIndex.from_arrays([debtor, beneficiary]), fill_value=0),
        )
        limit = given["amount"].fillna(given["share"].fillna(1) * covered)
        return pd.DataFrame(
            {
                "guarantor": given["source"],
                "debtor": debtor,
                "beneficiary": beneficiary,
                "lgd": given["lgd"].fillna(DEFAULT_LGD),
                "covered": covered,
                "limit": limit,
                "promised": limit.where(limit > 0, given["amount"]),
            }
        )

    @cached_property
    def sales(self) -> Numbers:
        """Revenue, or the sales within the network where those are more or all that is known."""
        supplies = self.of_type("supplies")
        recorded = totals(supplies["source"], supplies["amount"], self.size)
        return np.fmax(self.column("revenue"), recorded)

    @cached_property
    def purchases(self) -> Numbers:
        """The cost of goods sold, or the purchases within the network, likewise."""
        supplies = self.of_type("supplies")
        recorded = totals(supplies["target"], supplies["amount"], self.size)
        return np.fmax(self.column("costs"), recorded)


def _numbered(relations: pd.DataFrame, snapshot: Snapshot) -> pd.DataFrame:
    """The relations, with rows in place of ids."""
    negative = relations[
        (relations["type"].isin(RELATION_TYPES) & (relations["amount"] < 0))
        | (relations["receivable"] < 0)
    ]
    if len(negative):
        raise InputError(
            f"Relations from {listed(negative['source'])} have a negative amount or receivable."
            " Net them against the positive ones, or swap source and target, and load again."
        )
    named = snapshot.positions(relations["beneficiary"])
    beneficiary = np.where(named < 0, len(snapshot.entities), named)
    return relations.reindex(
        columns=["type", "amount", "share", "receivable", "lgd", "essential"]
    ).assign(
        type=relations["type"].astype("category"),
        source=snapshot.positions(relations["source"]),
        target=snapshot.positions(relations["target"]),
        beneficiary=np.where(relations["beneficiary"].isna(), EVERYBODY, beneficiary),
    )
