"""The ratios that the shipped models read, and how they are found in a panel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knockon.tabular.features import Encoder, keys
from knockon.tabular.features.categories import Categories
from knockon.tabular.features.events import Events
from knockon.tabular.features.links import RelationTypes
from knockon.tabular.features.numbers import Numbers, SpecialCodes
from knockon.tabular.features.ratios import ALIASES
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
    aspect: str | None = None

    @property
    def spellings(self) -> tuple[str, ...]:
        """The features that may hold it. A statement goes before a column of the entity."""
        family, _, figure = self.feature.partition(".")
        return (self.feature, f"entities.{figure}") if family == "ratio" else (self.feature,)


TERMS = (
    Term("ratio.total_liabilities/total_assets", LEVERAGE),
    Term("ratio.current_liabilities/total_assets"),
    Term("ratio.long_term_debt/total_assets"),
    Term("ratio.net_income/total_assets", PROFIT),
    Term("ratio.ebit/total_assets", PROFIT),
    Term("ratio.ebitda/total_assets", PROFIT),
    Term("ratio.retained_earnings/total_assets", PROFIT),
    Term("ratio.working_capital/total_assets", LIQUIDITY),
    Term("ratio.current_assets/current_liabilities", LIQUIDITY),
    Term("ratio.quick_assets/current_liabilities", LIQUIDITY),
    Term("ratio.cash/total_assets", LIQUIDITY),
    Term("ratio.revenue/total_assets"),
    Term("growth.revenue"),
    Term("change.net_income/total_assets"),
    Term("change.total_liabilities/total_assets"),
)
"""None is a margin or a share of the debts, which a worse figure could improve."""

_NEVER_NEGATIVE = (
    "total_assets",
    "total_liabilities",
    "current_assets",
    "current_liabilities",
    "long_term_debt",
    "cash",
    "inventory",
    "revenue",
    "depreciation",
)
_SIGNED = ("equity", "working_capital", "retained_earnings", "net_income", "ebit", "ebitda")
_NINES = [1.0 - 10**digits for digits in range(4, 13)]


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
        categories=Categories(values={}),
        events=Events(types=[], details={}),
        text=Text(idf={}),
        relations=RelationTypes(types=[]),
        features=tuple(Feature(name, Group.INTERNAL) for t in TERMS for name in t.spellings),
    )


def located(
    values: Floats, names: Sequence[str], terms: Sequence[str]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """[rows, terms] Each term's value and the column that it came from; NaN and -1 for a gap."""
    position = {name: index for index, name in enumerate(names)}
    ratios = np.full((len(values), len(terms)), np.nan)
    columns = np.full(ratios.shape, -1)
    for index, term in enumerate(terms):
        for column in (position[name] for name in Term(term).spellings if name in position):
            taken = (columns[:, index] < 0) & ~np.isnan(values[:, column])
            ratios[taken, index], columns[taken, index] = values[taken, column], column
    return ratios, columns


def ratios_of(panel: Panel, states: States, terms: Sequence[str]) -> NDArray[np.float64]:
    """[states, terms], with NaN for a gap."""
    wanted = {name for term in terms for name in Term(term).spellings}
    read = {f.name: index for index, f in enumerate(panel.features) if f.name in wanted}
    return located(panel.select(states, list(read.values())), list(read), terms)[0]


def too_few_items(panel: Panel) -> NDArray[np.bool_]:
    """Which of `panel.rows` show fewer than two of leverage, profit and liquidity."""
    shown = np.zeros(len(panel.rows), dtype=np.int64)
    for aspect in (LEVERAGE, PROFIT, LIQUIDITY):
        terms = [term.feature for term in TERMS if term.aspect == aspect]
        shown += ~np.isnan(ratios_of(panel, panel.rows, terms)).all(axis=1)
    return shown < FEWEST_ASPECTS
