"""The paper's 18 indicators of a debt crisis (its Table 1), from a panel's items and edges.

The paper names them without formulas. These are the usual accounting ones.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.sparse import csr_array

from knockon.tabular.features.numbers import LARGEST
from knockon.tabular.features.ratios import ALIASES
from knockon.tabular.panel import Feature, Group, Panel, States

PREFIX = "indicator."
INDUSTRY = "entities.industry="
Column = NDArray[np.float64]


class Indicators(BaseModel):
    """The indicators that the training data allows, in front of the features that are kept."""

    names: list[str]
    kept: list[int]
    concentration: dict[str, dict[int, float]]
    """Each industry's Herfindahl index of the training firms' revenue, by its first year in use."""

    @classmethod
    def fit(cls, panel: Panel, states: States, *, alone: bool) -> Self:
        """A feature that only repeats an indicator is left out, and with `alone` every one is."""
        concentration = _concentration(_Items(panel), states)
        found = {
            name: column[states]
            for name, column in _columns(panel, concentration)
            if pd.Series(column[states]).nunique() > 1
        }
        kept = [
            index
            for index, values in enumerate(() if alone else panel.values[states].T)
            if not any(_same(values, column) for column in found.values())
        ]
        return cls(names=list(found), kept=kept, concentration=concentration)

    def added(self, panel: Panel) -> Panel:
        columns = dict(_columns(panel, self.concentration)) if self.names else {}
        values = np.column_stack(
            [*map(columns.__getitem__, self.names), panel.values[:, self.kept]]
        )
        features = [Feature(PREFIX + name, Group.INTERNAL) for name in self.names]
        features += [panel.features[index] for index in self.kept]
        return replace(panel, values=np.ascontiguousarray(values), features=tuple(features))


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    """Up to rounding. The first rows settle nearly every pair."""
    return all(
        np.allclose(first[:rows], second[:rows], rtol=1e-4, atol=0, equal_nan=True)
        for rows in (100, None)
    )


class _Items:
    """Each state's reported items, NaN where it has none, and the group that it belongs to."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self._position = {feature.name: index for index, feature in enumerate(panel.features)}

    def __getitem__(self, item: str) -> Column:
        return self.first(item, "statements", "entities")

    def first(self, item: str, *sources: str) -> Column:
        """The first value among the item's names, in the first of these sources that has one."""
        column = np.full(len(self.panel.values), np.nan)
        for source in sources:
            for name in (item, *ALIASES.get(item, ())):
                if (index := self._position.get(f"{source}.{name}")) is not None:
                    column = _otherwise(column, self.panel.values[:, index])
        return column

    def total(self, *items: str) -> Column:
        """Of those that are reported."""
        parts = np.array([self[item] for item in items])
        return np.where(np.isnan(parts).all(axis=0), np.nan, np.nansum(parts, axis=0))

    def links(self, relation: str) -> pd.DataFrame:
        """Each `state`'s `other` states and their entities, with amounts as they were reported."""
        panel, edges = self.panel, self.panel.edges
        chosen = np.isin(edges.relation, np.flatnonzero(np.array(panel.relations) == relation))
        state, other, amount = edges.target[chosen], edges.source[chosen], edges.amount[chosen]
        unit = _ratio(self.first(relation, "amount"), self.sum(state, amount))
        columns = {"state": state, "other": other, "entity": panel.entity[other]}
        return pd.DataFrame({**columns, "amount": amount * unit[state]})

    def sum(self, state: np.ndarray | pd.Series, values: np.ndarray | pd.Series) -> Column:
        return np.bincount(state, np.nan_to_num(values), len(self.panel.values)).astype(float)

    @cached_property
    def owners(self) -> pd.DataFrame:
        return self.links("owns.in")

    @cached_property
    def holdings(self) -> pd.DataFrame:
        return self.links("owns.out")

    @cached_property
    def relatives(self) -> pd.DataFrame:
        return pd.concat([self.owners, self.holdings]).drop_duplicates(["state", "entity"])


def _columns(
    panel: Panel, concentration: dict[str, dict[int, float]]
) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """A column that the user reports under an indicator's name goes before the formula."""
    items = _Items(panel)
    for name, derived in _formulas(items, concentration).items():
        yield name, _otherwise(items[name], derived).clip(-LARGEST, LARGEST).astype(np.float32)


def _formulas(items: _Items, concentration: dict[str, dict[int, float]]) -> dict[str, Column]:
    assets, income = items["total_assets"], items["net_income"]
    debt = _otherwise(items["total_debt"], items.total("short_term_debt", "long_term_debt"))
    debt_service = items.total("interest_expense", "short_term_debt")
    growth = items.first("revenue", "growth")  # (new - old) / (new + old)
    stake, (for_subsidiaries, in_group) = _largest_stake(items), _guarantees(items)
    return {
        # Leverage and the capacity to repay
        "interest_bearing_debt_ratio": _ratio(debt, assets),
        "interest_coverage_ratio": _ratio(items["ebit"], items["interest_expense"]),
        "debt_service_cash_flow_ratio": _ratio(items["operating_cash_flow"], debt_service),
        "group_leverage_amplification": _amplification(items),
        # Profit and the quality of cash flow
        "return_on_total_assets": _ratio(income, assets),
        "operating_profit_margin": _ratio(items["ebit"], items["revenue"]),
        "profit_collection_rate": _ratio(items["operating_cash_flow"], income),
        "main_business_growth_rate": _ratio(2 * growth, 1 - growth),
        # Liquidity and the structure of assets
        "cash_ratio": _ratio(items["cash"], items["current_liabilities"]),
        "goodwill_level": _ratio(items["goodwill"], assets),
        "fixed_asset_ratio": _ratio(items["fixed_assets"], assets),
        # Transmission within the group
        "guarantees_for_subsidiaries": _ratio(for_subsidiaries, assets),
        "intra_group_guarantees": _ratio(in_group, assets),
        "dividends_to_parent_level": _ratio(items["dividends"] * stake, assets),
        # Governance
        "equity_concentration": stake,
        "independent_director_share": _ratio(items["independent_directors"], items["directors"]),
        # The environment
        "short_term_benchmark_rate": items["benchmark_rate"],
        "industry_concentration": _industry_concentration(items.panel, concentration),
    }


def _ratio(top: np.ndarray, bottom: np.ndarray) -> Column:
    return top / np.where(bottom > 0, bottom, np.nan)


def _otherwise(first: np.ndarray, second: np.ndarray) -> Column:
    return np.where(np.isnan(first), second, first)


def _amplification(items: _Items) -> Column:
    """The leverage of a firm together with its owners and holdings, over its own."""
    own = np.array([items["total_liabilities"], items["total_assets"]])
    group = items.relatives[~np.isnan(own[:, items.relatives["other"]]).any(axis=0)]
    debts, assets = (each + items.sum(group["state"], each[group["other"]]) for each in own)
    return _ratio(_ratio(debts, assets), _ratio(own[0], own[1]))


def _largest_stake(items: _Items) -> Column:
    """The largest owner's share. Stakes given as amounts become shares of their sum."""
    stakes = items.owners.groupby("state")["amount"]
    largest = stakes.max() / stakes.sum().clip(lower=1)
    return largest.reindex(range(len(items.panel.values))).to_numpy(float)


def _guarantees(items: _Items) -> tuple[Column, Column]:
    """Given for a firm's holdings; and given to or received from owners, holdings and sisters."""
    shape = (len(items.panel.values), int(items.panel.entity.max(initial=0)) + 1)
    owners = items.owners
    owned_by = csr_array((np.ones(len(owners)), (owners["state"], owners["entity"])), shape)
    given = items.links("guarantees.out")
    either = pd.concat([given, items.links("guarantees.in")])
    sisters = (owned_by[either["state"].to_numpy()] * owned_by[either["other"].to_numpy()]).sum(1)
    related = _among(either, items.relatives) | (sisters > 0)
    return (
        items.sum(given["state"], given["amount"] * _among(given, items.holdings)),
        items.sum(either["state"], either["amount"] * related),
    )


def _among(links: pd.DataFrame, others: pd.DataFrame) -> NDArray[np.bool_]:
    first, second = (
        part["state"].to_numpy(np.int64) << 32 | part["entity"].to_numpy()
        for part in (links, others)
    )
    return np.isin(first, second)


def _years(panel: Panel) -> NDArray[np.int64]:
    """Zero in undated data."""
    years = panel.moment.astype("datetime64[Y]").astype(np.int64) + 1970
    return np.where(np.isnat(panel.moment), 0, years)


def _concentration(items: _Items, states: States) -> dict[str, dict[int, float]]:
    """A year's index is in use from the next year on, when all its revenues were known."""
    panel, years = items.panel, _years(items.panel)
    firms = pd.DataFrame(
        {"entity": panel.entity, "year": years + (years > 0), "revenue": items["revenue"]}
    ).take(states)
    found = {}
    for index, feature in enumerate(panel.features):
        if feature.name.startswith(INDUSTRY):
            members = firms[(panel.values[states, index] == 1) & (firms["revenue"] > 0)]
            members = members.drop_duplicates(["entity", "year"], keep="last")
            shares = members["revenue"] / members.groupby("year")["revenue"].transform("sum")
            found[feature.name] = (shares**2).groupby(members["year"]).sum().to_dict()
    return found


def _industry_concentration(panel: Panel, known: dict[str, dict[int, float]]) -> Column:
    column, years = np.full(len(panel.values), np.nan), _years(panel)
    for index, feature in enumerate(panel.features):
        if by_year := known.get(feature.name):
            members = panel.values[:, index] == 1
            latest = np.searchsorted(list(by_year), years[members], side="right")
            column[members] = np.array([np.nan, *by_year.values()])[latest]
    return column
