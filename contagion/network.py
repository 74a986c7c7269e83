"""Who owes, supplies, owns and guarantees whom on one day, with entities as row numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Mask, Numbers, totals
from knockon.contagion.books import books
from knockon.contagion.gaps import Gap, describe, listed, notes
from knockon.contagion.roster import Roster
from knockon.contagion.suppliers.buffers import RECOVERY, STOCK
from knockon.portfolio import exposure
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.standing import DEFAULT, EXITED, STALE, standing
from knockon.portfolio.tables import FROM_REGISTER, has_type
from knockon.portfolio.timeline.asof import as_of, in_force
from knockon.portfolio.timeline.days import days_of, relations_day

RELATION_TYPES = ("lends_to", "supplies", "owns", "guarantees")
SOLE_SOURCE = ("sole_source", "single_source", "sole_supplier", "single_sourced")
EVERYBODY = -1
"""The beneficiary of a guarantee that names none."""


@dataclass(frozen=True, eq=False)
class Network(Roster):
    """A snapshot's entities, and its relations in force.

    `entities` has `id`, `name`, `region`, `industry`, `standing`, `in_default`, `exited` (with no
    relation left), `lender`, `person` and the columns of `contagion.books.books`. In `relations`,
    `source`, `target` and `beneficiary` are its rows. The row after the last, `outside`, stands
    for all creditors beyond the portfolio. `loops` are the relations of an entity with itself,
    which are kept apart because they carry no loss.

    The `textbook` rules know no stated `lgd`, and take a firm without equity to have failed.
    A firm fails once its equity is down to `capital_ratio` of its assets. A network that a remedy
    has changed keeps its `original`.
    """

    snapshot: Snapshot
    entities: pd.DataFrame
    relations: pd.DataFrame
    loops: pd.DataFrame
    textbook: bool = False
    capital_ratio: float = 0.0
    original: "Network | None" = None

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        moment: pd.Timestamp | None = None,
        *,
        textbook: bool = False,
        capital_ratio: float = 0.0,
    ) -> Self:
        """The network as it was known at `moment`, by default with all that the snapshot holds."""
        if moment is not None:
            snapshot = as_of(snapshot, moment)
        snapshot = replace(snapshot, days=days_of(snapshot))
        numbered = _numbered(in_force(snapshot.relations, relations_day(snapshot)), snapshot)
        is_loop = numbered["source"] == numbered["target"]
        relations = numbered[~is_loop].reset_index(drop=True)
        entities = snapshot.entities[["id", "name", "region", "industry"]].join(books(snapshot))
        rows, standings = entities.index, standing(snapshot)
        involved = rows.isin(relations["source"]) | rows.isin(relations["target"])
        entities = entities.assign(
            standing=standings,
            in_default=standings == DEFAULT,
            exited=(standings == EXITED) & ~involved,
            lender=_lenders(snapshot, relations),
            person=has_type(snapshot.entities, "person"),
        )
        return cls(snapshot, entities, relations, numbered[is_loop], textbook, capital_ratio)

    @property
    def moment(self) -> pd.Timestamp | None:
        return days_of(self.snapshot).result

    @property
    def synthetic(self) -> bool:
        return self.snapshot.synthetic

    @property
    def outside(self) -> int:
        return self.size

    def of_type(self, relation_type: str) -> pd.DataFrame:
        return self.relations[self.relations["type"] == relation_type]

    def summary(self, gaps: list[Gap]) -> dict[str, Any]:
        """What the summary of every analysis says: its days, and where the data fell short."""
        days = days_of(self.snapshot).as_text()
        types = self.relations["type"]
        idle = types[~types.isin(RELATION_TYPES) & ~self.relations["is_debt"]]
        return {
            "as_of": days["result"],
            "relations_as_of": None if days["relations"] == days["result"] else days["relations"],
            "textbook": self.textbook,
            "capital_ratio": self.capital_ratio,
            "entities": self.size,
            "unit": self.snapshot.money.unit.label,
            "debts_starting_later": exposure.starting_later(self.snapshot),
            "debts_ended_in_default": exposure.ended_in_default(self.snapshot),
            "relations_left_out": idle.astype("str").value_counts().to_dict(),
            "gaps": describe([*gaps, *self._own_gaps], self.ids),
        }

    def notes(self, gaps: list[Gap]) -> pd.Series:
        """The `note` column of every table of entities: the gaps that concern each."""
        return notes([*gaps, *self._own_gaps], self.size)

    def status(self, failed_before: Mask) -> pd.Series:
        """Why a firm is out of the running before anything has happened, or a missing value."""
        reasons = [
            (self.column("in_default"), "already in default"),
            (self.column("exited"), "exited"),
            (failed_before, "already insolvent"),
        ]
        return pd.Series(index=self.entities.index, dtype="str").case_when(reasons)

    @cached_property
    def _own_gaps(self) -> list[Gap]:
        ends = self.relations[["source", "target"]].to_numpy().ravel()
        involved = np.bincount(ends, minlength=self.size) > 0
        return [
            Gap(
                "relation with itself",
                "It carries no loss and is left out, except that a firm's own shares have no vote.",
                self.loops["source"][self.loops["type"].isin(RELATION_TYPES)],
            ),
            Gap(
                "stale or exited",
                "Its relations are still in force, and count with the last figures that it gave.",
                np.flatnonzero(self.entities["standing"].isin([STALE, EXITED]) & involved),
            ),
        ]

    @property
    def lender_gap(self) -> Gap:
        """For the analyses that report on lenders."""
        makers = self.of_type("lends_to")["source"]
        return Gap(
            "lends but is no lender",
            "It is left out of the lenders' tables. If it is one, give it the type `lender`.",
            makers[~self.column("lender")[makers]],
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
    def headroom(self) -> Numbers:
        """The loss at which each entity fails. It comes off both equity and assets."""
        required = self.capital_ratio * self.column("assets")
        return (self.column("equity") - required) / (1 - self.capital_ratio)

    @cached_property
    def debts(self) -> pd.DataFrame:
        """Loans and receivables: `debtor`, `creditor`, `type`, and any `amount` and `lgd`."""
        owed = self.relations[self.relations["is_debt"]]
        return pd.DataFrame(
            {
                "debtor": owed["target"],
                "creditor": owed["source"],
                "type": owed["type"],
                "amount": owed["debt"],
                "lgd": self._stated_lgd(owed),
            }
        )

    @cached_property
    def book(self) -> pd.DataFrame:
        """The claims that scores total their expected loss over: `debtor`, `amount`, any `lgd`.

        Those that are `booked` come from the user's `exposure` column, and not from the network.
        """
        claims = exposure.book(self.snapshot)
        return claims[["amount"]].assign(
            debtor=self.snapshot.positions(claims["debtor"]),
            lgd=self._stated_lgd(claims),
            booked=claims["creditor"].isna(),
        )

    @cached_property
    def stakes(self) -> pd.DataFrame:
        """`owner`, `firm` and `value`: the `amount`, else the `share` of the firm's equity."""
        owns = self.of_type("owns")
        equity = np.maximum(self.column("equity")[owns["target"]], 0)
        value = owns["amount"].fillna(owns["share"] * equity)
        return pd.DataFrame({"owner": owns["source"], "firm": owns["target"], "value": value})

    def _stated_lgd(self, claims: pd.DataFrame) -> pd.Series:
        return claims["lgd"] * np.nan if self.textbook else claims["lgd"]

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
        raised by this amount and equity stays as reported. No remedy undoes that.
        """
        if self.original:
            return self.original.unbooked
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
        """`guarantor`, `debtor`, `beneficiary`, any `lgd`, the debt `covered`, and the `limit`.

        The limit is the `amount`, else the `share` of the covered debt, else all of it. `promised`
        is the same, but missing where the guarantee has no amount and covers no known debt.
        """
        given = self.of_type("guarantees")
        debtor, beneficiary = given["target"].to_numpy(), given["beneficiary"].to_numpy()
        beyond = (self.liabilities - self.owed)[debtor]
        covered = self.under_cover(self.debts["amount"])
        covered = covered + beyond * np.isin(beneficiary, [EVERYBODY, self.outside])
        limit = given["amount"].fillna(given["share"].fillna(1) * covered)
        return pd.DataFrame(
            {
                "guarantor": given["source"],
                "debtor": debtor,
                "beneficiary": beneficiary,
                "lgd": self._stated_lgd(given),
                "covered": covered,
                "limit": limit,
                "promised": limit.where(limit > 0, given["amount"]),
            }
        )

    def under_cover(self, amounts: pd.Series) -> Numbers:
        """For each guarantee, the sum of these amounts, one for each debt, over those it covers."""
        given, debts = self.of_type("guarantees"), self.debts
        pairs = amounts.groupby([debts["debtor"], debts["creditor"]]).sum()
        return np.where(
            given["beneficiary"] == EVERYBODY,
            totals(debts["debtor"], amounts, self.size)[given["target"]],
            pairs.reindex(pd.MultiIndex.from_frame(given[["target", "beneficiary"]]), fill_value=0),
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


def _lenders(snapshot: Snapshot, relations: pd.DataFrame) -> Mask:
    """Those of that type. Where there are none, those that lend at least as much as they sell."""
    declared = has_type(snapshot.entities, "lender").to_numpy()
    if declared.any():
        return declared
    loans, sales = (relations[relations["type"] == kind] for kind in ("lends_to", "supplies"))
    lent, sold = (totals(rows["source"], rows["amount"], len(declared)) for rows in (loans, sales))
    return snapshot.entities.index.isin(loans["source"]) & (lent >= sold)


def _numbered(relations: pd.DataFrame, snapshot: Snapshot) -> pd.DataFrame:
    """The relations, with rows in place of ids, and the `debt` of each that `is_debt`."""
    negative = relations[
        (relations["type"].isin(RELATION_TYPES) & (relations["amount"] < 0))
        | (relations["receivable"] < 0)
    ]
    if len(negative):
        raise InputError(
            f"Relations from {listed(negative['source'])} have a negative amount or receivable."
            " Net them against the positive ones, or swap source and target, and load again."
        )
    debts = exposure.debts(snapshot)
    named = snapshot.positions(relations["beneficiary"])
    beneficiary = np.where(named < 0, len(snapshot.entities), named)
    kept = ["type", "amount", "share", "receivable", "lgd", "essential", "end"]
    kept += [*STOCK.columns_of(relations), *RECOVERY.columns_of(relations)]
    sole_source = next((name for name in SOLE_SOURCE if name in relations), None)
    return relations.reindex(columns=kept).assign(
        sole_source=relations.get(sole_source, np.nan),
        type=relations["type"].astype("category"),
        consolidates=relations.reindex(columns=[FROM_REGISTER])[FROM_REGISTER] == "gleif",
        is_debt=relations.index.isin(debts.index),
        debt=debts["amount"].reindex(relations.index),
        source=snapshot.positions(relations["source"]),
        target=snapshot.positions(relations["target"]),
        beneficiary=np.where(relations["beneficiary"].isna(), EVERYBODY, beneficiary),
    )
