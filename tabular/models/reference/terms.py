"""The ratios that the shipped models read, and how they are found in a panel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knockon.portfolio.money import ALIASES
from knockon.tabular.features import Encoder, keys
from knockon.tabular.features.categories import Categories
from knockon.tabular.features.events import Events
from knockon.tabular.features.links import RelationTypes
from knockon.tabular.features.numbers import Numbers, SpecialCodes
from knockon.tabular.features.text import Text
from knockon.tabular.panel import Feature, Floats, Group, Panel, States

LEVERAGE, PROFIT, LIQUIDITY = "leverage", "profit", "liquidity"
FEWEST_ASPECTS = 2
ITEMS_ADVICE = (
    "total_assets, and two of: total_liabilities or equity; net_income, ebit, ebitda or"
    " retained_earnings; current_assets with current_liabilities, or cash"
)
"""What a firm needs so as not to have `too_few_items`."""


class Term(NamedTuple):
    feature: str
    """Its name where it comes from a statement."""
    weight: float
    """What it is expected to count for, before any data: profit twice as much as the others."""
    aspect: str | None = None


TERMS = (
    Term("ratio.total_liabilities/total_assets", 1.0, LEVERAGE),
    Term("ratio.current_liabilities/total_assets", 0.1),
    Term("ratio.net_income/total_assets", 1.2, PROFIT),
    Term("ratio.ebit/total_assets", 0.2, PROFIT),
    Term("ratio.ebitda/total_assets", 0.3, PROFIT),
    Term("ratio.retained_earnings/total_assets", 0.3, PROFIT),
    Term("ratio.working_capital/total_assets", 0.1, LIQUIDITY),
    Term("ratio.current_assets/current_liabilities", 0.2, LIQUIDITY),
    Term("ratio.quick_assets/current_liabilities", 0.6, LIQUIDITY),
    Term("ratio.cash/total_assets", 0.1, LIQUIDITY),
    Term("growth.revenue", 0.5),
    Term("change.total_liabilities/total_assets", 0.5),
)
"""None is a margin or a share of the debts, which a worse figure could improve."""

_NEVER_NEGATIVE = (
    "total_assets",
    "total_liabilities",
    "current_assets",
    "current_liabilities",
    "cash",
    "inventory",
    "revenue",
    "depreciation",
)
_SIGNED = ("equity", "working_capital", "retained_earnings", "net_income", "ebit", "ebitda")
_NINES = [1.0 - 10**digits for digits in range(4, 13)]


def spellings(term: str) -> tuple[str, ...]:
    """The features that may hold a term. A statement goes before a column of the entity."""
    family, _, figure = term.partition(".")
    return (term, f"entities.{figure}") if family == "ratio" else (term,)


def reference_encoder() -> Encoder:
    """An encoder of the terms alone. It has learned from no book, so no firm sways another's PD.

    It knows -9999 and the like for special codes by their shape.
    """

    def spelled(items: Sequence[str]) -> list[str]:
        return [name for item in items for name in (item, *ALIASES.get(item, ()))]

    codes = SpecialCodes(
        codes=dict.fromkeys(spelled(_SIGNED), _NINES), unsigned=spelled(_NEVER_NEGATIVE)
    )
    return Encoder(
        numbers=Numbers(today=keys.ALWAYS, special={"entities": codes, "statements": codes}),
        categories=Categories(values={"entities": {}, "statements": {}}),
        events=Events(types=[], details={}),
        text=Text(idf={}),
        relations=RelationTypes(types=[]),
        features=tuple(
            Feature(name, Group.INTERNAL) for t in TERMS for name in spellings(t.feature)
        ),
    )


def located(
    values: Floats, names: Sequence[str], terms: Sequence[str]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """[rows, terms] Each term's value and the column that it came from; NaN and -1 for a gap."""
    position = {name: index for index, name in enumerate(names)}
    ratios = np.full((len(values), len(terms)), np.nan)
    columns = np.full(ratios.shape, -1)
    for index, term in enumerate(terms):
        for column in (position[name] for name in spellings(term) if name in position):
            taken = (columns[:, index] < 0) & ~np.isnan(values[:, column])
            ratios[taken, index], columns[taken, index] = values[taken, column], column
    return ratios, columns


def ratios_of(panel: Panel, states: States, terms: Sequence[str]) -> NDArray[np.float64]:
    """[states, terms], with NaN for a gap."""
    wanted = {name for term in terms for name in spellings(term)}
    read = {f.name: index for index, f in enumerate(panel.features) if f.name in wanted}
    return located(panel.select(states, list(read.values())), list(read), terms)[0]


def too_few_items(panel: Panel) -> NDArray[np.bool_]:
    """Which of `panel.rows` show fewer than two of leverage, profit and liquidity."""
    shown = np.zeros(len(panel.rows), dtype=np.int64)
    for aspect in (LEVERAGE, PROFIT, LIQUIDITY):
        terms = [term.feature for term in TERMS if term.aspect == aspect]
        shown += ~np.isnan(ratios_of(panel, panel.rows, terms)).all(axis=1)
    return shown < FEWEST_ASPECTS
