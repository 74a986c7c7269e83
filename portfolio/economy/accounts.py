"""Yearly statements, in thousands, that follow each firm's health and cover its network claims."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import expit

from knockon.portfolio.economy.calendar import Calendar
from knockon.portfolio.economy.fortunes import Fortunes, Ties
from knockon.portfolio.economy.network import Relations
from knockon.portfolio.economy.population import INDUSTRIES, Numbers, Population

ALWAYS_REPORTED = ("total_assets", "total_liabilities")
BLANK_SHARE = 0.06
TAX_RATE = 0.25


@dataclass(frozen=True, eq=False)
class Positions:
    """The most that each entity is ever owed, owes or sells within the network.

    A statement is read until the next one appears, against the relations in force by then.
    Covering the peak keeps what lies outside the network positive as of any date.
    """

    receivables: Numbers
    payables: Numbers
    lent: Numbers
    borrowed: Numbers
    sales: Numbers

    @classmethod
    def of(cls, people: Population, calendar: Calendar, network: Relations) -> "Positions":
        def peak(frame: pd.DataFrame, party: str, column: str) -> Numbers:
            start, end = frame["start"].to_numpy(), frame["end"].to_numpy()
            most = np.zeros(people.entities)
            for after, until in pairwise([calendar.opening, *calendar.published]):
                amount = frame[column].to_numpy() * ((start <= until) & (end > after))
                most = np.maximum(most, np.bincount(frame[party], amount, people.entities))
            return most

        return cls(
            receivables=peak(network.supplies, "source", "receivable"),
            payables=peak(network.supplies, "target", "receivable"),
            lent=peak(network.lends_to, "source", "amount"),
            borrowed=peak(network.lends_to, "target", "amount"),
            sales=peak(network.supplies, "source", "amount"),
        )


def statements(
    rng: np.random.Generator,
    people: Population,
    calendar: Calendar,
    network: Relations,
    ties: Ties,
    fortunes: Fortunes,
) -> pd.DataFrame:
    """Every statement that was filed, with entity numbers as ids. All file in the first year."""
    positions = Positions.of(people, calendar, network)
    habits = _Habits.draw(rng, people, ties)
    scale, filed = people.size, []
    for year, health in enumerate(fortunes.health):
        scale = scale * np.exp(0.02 + 0.04 * health + rng.normal(0, 0.05, people.firms))
        firms = _reported(rng, _firm_items(rng, scale, health, habits, positions, ties))
        silent = (year > 0) & (rng.random(people.firms) < expit(-3.2 - 0.6 * health))
        trading = fortunes.left[: people.firms] >= calendar.published[year]
        lenders = _reported(rng, _lender_items(rng, people, positions))
        lenders.index += people.firms
        filed.append(
            pd.concat([firms[trading & ~silent], lenders])
            .reset_index(names="id")
            .assign(date=calendar.year_ends[year], available=calendar.published[year])
        )
    return pd.concat(filed, ignore_index=True)


@dataclass(frozen=True, eq=False)
class _Habits:
    """Lasting traits of each firm, as standard scores, shared with its industry or its partners."""

    turnover: Numbers
    margin: Numbers
    stock: Numbers
    credit_terms: Numbers
    gearing: Numbers

    @classmethod
    def draw(cls, rng: np.random.Generator, people: Population, ties: Ties) -> "_Habits":
        def trait() -> Numbers:
            industry = rng.standard_normal(len(INDUSTRIES))[people.industry]
            return 0.8 * ties.shared_trait(rng) + 0.6 * industry

        return cls(trait(), trait(), trait(), trait(), trait())


def _firm_items(
    rng: np.random.Generator,
    scale: Numbers,
    health: Numbers,
    habits: _Habits,
    within: Positions,
    ties: Ties,
) -> dict[str, Numbers]:
    firms = len(scale)

    def noise(spread: float) -> Numbers:
        return rng.normal(0, spread, firms)

    def climate(spread: float) -> Numbers:
        """This year's swing in liquidity, late payment, stocks or sentiment: partners share it."""
        return spread * ties.shared_trait(rng)

    revenue = scale * np.exp(0.1 + 0.25 * habits.turnover + 0.05 * health + noise(0.08))
    revenue = np.maximum(revenue, 1.05 * within.sales[:firms])
    gross_profit = revenue * expit(-0.8 + 0.3 * habits.margin + 0.08 * health + noise(0.1))
    cost_of_goods_sold = revenue - gross_profit

    cash = scale * np.exp(-2.7 + 0.3 * health + climate(0.45))
    receivables = revenue * np.exp(-2.4 + 0.35 * habits.credit_terms + climate(0.25))
    receivables += within.receivables[:firms]
    inventory = cost_of_goods_sold * np.exp(
        -1.9 + 0.4 * habits.stock - 0.08 * health + climate(0.2)
    )
    current_assets = cash + receivables + inventory
    fixed_assets = np.maximum(scale - current_assets, 0.15 * scale)
    total_assets = current_assets + fixed_assets

    payables, borrowed = within.payables[:firms], within.borrowed[:firms]
    leverage = 1.02 * expit(0.45 - 0.4 * health + 0.35 * habits.gearing + noise(0.2))
    outside = np.maximum(leverage * total_assets - payables - borrowed, 0.03 * total_assets + 0.2)
    short_term = expit(0.2 - 0.2 * health + noise(0.4))
    current_liabilities = payables + short_term * outside
    long_term_debt = borrowed + (1 - short_term) * outside
    total_liabilities = current_liabilities + long_term_debt
    equity = total_assets - total_liabilities

    depreciation = fixed_assets * np.exp(-2.6 + noise(0.2))
    ebit = total_assets * (0.055 + 0.035 * health + 0.01 * habits.margin + noise(0.04))
    ebit = np.minimum(ebit, 0.9 * gross_profit - depreciation)
    interest_expense = long_term_debt * np.exp(-2.9 - 0.12 * health + noise(0.2))
    before_tax = ebit - interest_expense
    market_value = np.maximum(equity, 0.05 * total_assets) * np.exp(
        0.3 + 0.2 * health + climate(0.5)
    )
    return {
        "total_assets": total_assets,
        "total_liabilities": total_liabilities,
        "cash": cash,
        "receivables": receivables,
        "inventory": inventory,
        "current_assets": current_assets,
        "current_liabilities": current_liabilities,
        "long_term_debt": long_term_debt,
        "retained_earnings": equity - total_assets * np.exp(-1.8 + noise(0.3)),
        "revenue": revenue,
        "cost_of_goods_sold": cost_of_goods_sold,
        "gross_profit": gross_profit,
        "operating_expenses": revenue - ebit - depreciation,
        "ebitda": ebit + depreciation,
        "depreciation": depreciation,
        "ebit": ebit,
        "interest_expense": interest_expense,
        "net_income": before_tax - TAX_RATE * np.maximum(before_tax, 0),
        "market_value": market_value,
    }


def _lender_items(
    rng: np.random.Generator, people: Population, within: Positions
) -> dict[str, Numbers]:
    count, lenders = people.lenders, slice(people.firms, people.firms + people.lenders)
    book = np.maximum(within.lent, 2 * within.borrowed)[lenders] + people.size.mean()
    total_assets = book * rng.uniform(1.2, 1.3, count)
    total_liabilities = total_assets * rng.uniform(0.88, 0.93, count)
    return {
        "total_assets": total_assets,
        "total_liabilities": total_liabilities,
        "cash": total_assets * rng.uniform(0.05, 0.12, count),
        "revenue": total_assets * rng.uniform(0.045, 0.06, count),
        "interest_expense": total_liabilities * rng.uniform(0.015, 0.025, count),
        "net_income": total_assets * rng.normal(0.008, 0.003, count),
    }


def _reported(rng: np.random.Generator, items: dict[str, Numbers]) -> pd.DataFrame:
    """The items as filed: rounded, with the equity that balances them, and with blanks."""
    filed = {item: values.round(1) for item, values in items.items()}
    filed["equity"] = (filed["total_assets"] - filed["total_liabilities"]).round(1)
    for item, values in filed.items():
        if item not in ALWAYS_REPORTED:
            values[rng.random(len(values)) < BLANK_SHARE] = np.nan
    return pd.DataFrame(filed)
