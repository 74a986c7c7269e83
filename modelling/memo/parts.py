"""What a memo says of a firm's accounts, debts, group, paths and failure. Each may be empty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knockon.contagion.groups.connected import Thresholds, groups
from knockon.contagion.hops import ASSUMED_STRENGTH
from knockon.contagion.network import Network
from knockon.contagion.paths import Finder, Query
from knockon.contagion.result import records
from knockon.contagion.routes import Routes
from knockon.contagion.rules import rule_named
from knockon.contagion.stress import stress
from knockon.modelling.scenarios.sheets import item_of
from knockon.portfolio import exposure
from knockon.portfolio.errors import InputError
from knockon.portfolio.facilities.terms import KINDS, Answers, columns_for, terms_of
from knockon.portfolio.periods import MONTHS, months_of, yearly
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.tables import Kind
from knockon.portfolio.timeline.asof import usable_from
from knockon.tabular.features.numbers import SpecialCodes
from knockon.tabular.features.ratios import ratios

PERIODS, MOST_ITEMS, MOST_ROWS, MOST_PATHS = 5, 24, 12, 3
ITEMS = (
    *("revenue", "cost_of_goods_sold", "gross_profit", "operating_expenses", "ebitda"),
    *("depreciation", "ebit", "interest_expense", "net_income", "operating_cash_flow"),
    *("cash", "receivables", "inventory", "current_assets", "total_assets", "payables"),
    *("current_liabilities", "long_term_debt", "total_liabilities", "retained_earnings", "equity"),
)
RATIOS = {
    "total_liabilities/total_assets": ("Liabilities to assets", True),
    "current_assets/current_liabilities": ("Current ratio", False),
    "ebit/interest_expense": ("Interest cover", False),
    "ebit/revenue": ("Operating margin", True),
    "net_income/total_assets": ("Return on assets", True),
}
"""Each with its title, and whether it is shown in per cent."""
TERMS = (
    *("key", "start", "maturity", "end", "rate", "limit", "undrawn", "collateral", "lgd"),
    "days_past_due",
)


@dataclass(frozen=True)
class Listed:
    """The first of some rows, without the columns that are empty."""

    rows: list[dict[str, Any]]
    more: int

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Listed":
        first = frame.head(MOST_ROWS).dropna(axis="columns", how="all")
        return cls(records(first), len(frame) - len(first))


def accounts(snapshot: Snapshot, firm: str) -> dict[str, Any]:
    """The last `periods`, oldest first, with their `figures` and `ratios`.

    A firm without statements has one period, without a date: the figures of the entities table.
    """
    table, filed = "statements", snapshot.statements[snapshot.statements["id"] == firm]
    filed = filed.assign(available=usable_from(filed)).sort_values(["date", "available"])
    filed = filed.drop_duplicates("date", keep="last").tail(PERIODS)
    if filed.empty:
        table, filed = "entities", snapshot.entities[snapshot.entities["id"] == firm]
    names = [
        name
        for name, kind in snapshot.features(table).items()
        if kind is Kind.NUMBER and name != MONTHS and filed[name].notna().any()
    ]
    periods = filed.reindex(columns=["date"]).assign(months=months_of(filed))
    codes = SpecialCodes.fit((name, getattr(snapshot, table)[name].to_numpy()) for name in names)
    filed = filed.assign(**{name: codes.amounts(name, filed[name].to_numpy()) for name in names})
    figures = filed[names]
    if {"total_assets", "total_liabilities"} <= {*names} and "equity" not in map(item_of, names):
        figures = figures.assign(equity=figures["total_assets"] - figures["total_liabilities"])
    ranks = {item: rank for rank, item in enumerate(ITEMS)}
    order = sorted(figures, key=lambda name: ranks.get(item_of(name), len(ITEMS)))
    by_year = yearly(filed)
    worked_out = dict(ratios({name: by_year[name].to_numpy() for name in names}))
    return {
        "periods": records(periods),
        "figures": {name: figures[name].tolist() for name in order[:MOST_ITEMS]},
        "more": len(order[MOST_ITEMS:]),
        "ratios": {
            shown: worked_out[name].tolist()
            for name, shown in RATIOS.items()
            if np.isfinite(worked_out.get(name, np.nan)).any()
        },
    }


def facilities(network: Network, row: int) -> dict[str, Any]:
    """What the firm `owes`, the `guarantees` for it and by it, and its trade."""
    snapshot, given = network.snapshot, network.guarantees
    claims = exposure.debts(snapshot, undrawn=True)
    terms = _terms(snapshot.relations.loc[claims.index])
    claims = claims[claims["debtor"] == network.ids[row]].sort_values("amount", ascending=False)
    owes = pd.DataFrame(
        {
            "creditor": claims["creditor"],
            "kind": np.where(claims["type"] == "lends_to", "loan", "trade credit"),
            "amount": claims["amount"],
        }
    ).join(terms)
    owes = owes[(owes["amount"] != 0) | (owes[["limit", "undrawn"]] > 0).any(axis="columns")]
    given = given[(given["debtor"] == row) | (given["guarantor"] == row)]
    guarantees = pd.DataFrame(
        {
            "guarantor": network.ids_at(given["guarantor"]),
            "debtor": network.ids_at(given["debtor"]),
            "amount": given["promised"],
        }
    )
    sales = network.of_type("supplies")
    sales = sales[sales["source"] == row].groupby("target")["amount"].sum(min_count=1)
    customers = pd.DataFrame({"customer": network.ids_at(sales.index), "amount": sales.to_numpy()})
    return {
        "owes": Listed.of(owes),
        "owed": float(owes["amount"].sum()),
        "lent": float(network.claims[row]),
        "guarantees": Listed.of(guarantees.sort_values("amount", ascending=False)),
        "customers": Listed.of(customers.sort_values("amount", ascending=False)),
    }


def _terms(tape: pd.DataFrame) -> pd.DataFrame:
    """The `TERMS` as provisions read them. Columns that those would refuse stand as written."""
    terms = {}
    for term in TERMS:
        if term not in KINDS:
            terms[term] = tape[term]
            continue
        written = tape[columns_for(term, tape)]
        try:
            terms[term] = terms_of(written, Answers()).values[term]
        except InputError:
            terms[term] = pd.Series(index=tape.index, dtype=float)
            terms |= {f"{name} as written": written[name].astype("str") for name in written}
    return pd.DataFrame(terms)


def provisions(rows: Sequence[dict[str, Any]], snapshot: Snapshot) -> dict[str, Any] | None:
    """The stored `facilities`, and what to say of the runs that they are from."""
    if not rows:
        return None
    found = pd.DataFrame(list(rows)).rename(columns={"part": "stage"})
    found = found.astype({"exposure": float, "provision": float})
    return {
        "facilities": Listed.of(
            found[["facility", "lender", "stage", "reason", "exposure", "provision"]]
        ),
        "total": float(found["provision"].sum()) if found["provision"].notna().any() else None,
        "as_of": rows[0]["as_of"],
        "analyses": found["analysis"].unique().tolist(),
        "outdated": bool((found["revision"] != snapshot.revision).any()),
    }


def group(network: Network, firm: str, pds: pd.Series) -> dict[str, Any]:
    """The `members` of its groups with their ties, and each lender's `exposures` to those."""
    tables = groups(network, Thresholds()).tables
    members, exposures, links = (tables[name] for name in ("members", "exposures", "links"))
    heads = members["group"][members["id"] == firm].dropna()
    ties = links[links["group"].isin(heads)].drop_duplicates("id").set_index("id")
    ids = pd.Index(members["id"][members["group"].isin(heads)].unique())
    listed = pd.DataFrame(
        {
            "id": ids,
            "pd": pds.reindex(ids).to_numpy(),
            "owes": network.owed[network.rows_of(ids, "The group")],
        }
    ).join(ties[["counterparty", "basis", "share"]], on="id")
    held = exposures[exposures["group"].isin(heads if len(heads) else [firm])]
    return {
        "heads": heads.tolist(),
        "members": Listed.of(listed.sort_values("owes", ascending=False, kind="stable")),
        "exposures": Listed.of(
            held[["lender", "group", "exposure", "capital", "share_of_capital", "breach"]]
        ),
        "limit": Thresholds().limit,
    }


def strongest_paths(network: Network, firm: str, pds: pd.Series | None) -> dict[str, Any]:
    queries = {"in": Query(target=firm, k=MOST_PATHS), "out": Query(source=firm, k=MOST_PATHS)}
    finder = Finder(Routes.of(network, ASSUMED_STRENGTH), pds)
    return {way: finder.paths(query).summary["paths"] for way, query in queries.items()}


def failure(network: Network, row: int) -> list[dict[str, Any]]:
    """What its lone failure costs others: through its debts, and through its trade."""
    trade = network.of_type("supplies")
    trade = trade[trade["amount"] > 0]
    matters = {
        "eisenberg-noe": network.owed[row] > 0,
        "supply": (trade[["source", "target"]] == row).any(axis=None),
    }
    shock, costs = pd.DataFrame({"id": [network.ids[row]], "fails": ["yes"]}), []
    for rule in (rule for rule in matters if matters[rule] and network.can_default[row]):
        result = stress(network, shock, rule_named(rule))
        others = result.main.drop(index=row)
        hit = others[others["knock_on_loss"] > 0].sort_values("knock_on_loss", ascending=False)
        fails = hit["round"].notna().astype("boolean").mask(hit["defaulted"].isna())
        noted = set(hit["note"].dropna().str.split("; ").explode())
        costs.append(
            {
                "rule": rule,
                "gaps": [gap for gap in result.summary["gaps"] if gap["gap"] in noted],
                "loss": float(hit["knock_on_loss"].sum()),
                "firms": len(hit),
                "failures": int(fails.sum()),
                "hit": Listed.of(
                    hit[["id", "knock_on_loss", "initial_equity"]].assign(fails=fails)
                ),
            }
        )
    return costs
