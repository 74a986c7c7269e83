"""Eq. 2's partition of the features into groups."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage

from knockon.tabular.features.signs import ITEMS, standard_name
from knockon.tabular.panel import Feature, Floats, Group
from knockon.tabular.sampling import evenly_spaced

ASPECTS = {
    "leverage": "total_liabilities current_liabilities long_term_debt equity altman_z"
    " altman_z_private debt_ratio debt_to_assets equity_ratio",
    "liquidity": "working_capital current_assets quick_assets cash operating_cash_flow"
    " current_ratio quick_ratio cash_ratio",
    "profit": "net_income ebit ebitda gross_profit retained_earnings roa return_on_assets"
    " net_margin gross_margin operating_margin interest_cover interest_coverage",
    "activity": "revenue receivables payables inventory depreciation",
    "valuation": "market_value",
}
"""A ratio belongs where its numerator does."""
_ASPECT_OF = {item: aspect for aspect, items in ASPECTS.items() for item in items.split()}
PER_CLUSTER, MOST_CLUSTERS = 8, 8
MOST_ROWS = 10_000


def feature_groups(features: Sequence[Feature], rows: Floats) -> NDArray[np.int64]:
    """The group of each input, counted from zero. `features` has each input's source.

    Features whose names say nothing are grouped by how they move together in `rows`.
    """
    topics = pd.Series([topic_of(feature) for feature in features], dtype=object)
    unknown = topics.isna() & ~pd.Series(features).duplicated()
    topics[unknown] = _clusters(evenly_spaced(rows, MOST_ROWS)[:, unknown])
    # The mark of a gap follows its feature.
    topics = topics.groupby([feature.name for feature in features]).transform("first")
    return pd.factorize(topics)[0]


def topic_of(feature: Feature) -> str | None:
    """What the feature is about, if its name tells."""
    family, _, figure = feature.name.partition(".")
    if feature.group == Group.NETWORK:
        return "network"
    if "~" in figure:
        return "text"
    if family == "events":
        return "events"
    if feature.group == Group.EXTERNAL:
        return "categories"
    item = figure.partition("/")[0]
    if family in ("growth", "change"):
        return family if standard_name(item) in ITEMS or item in _ASPECT_OF else None
    if standard_name(item) in ITEMS and "/" not in figure:
        return "size"
    return _ASPECT_OF.get(item)


def _clusters(rows: Floats) -> NDArray[np.int64]:
    """Ward's clusters of columns, by the size of their correlations."""
    count = min(MOST_CLUSTERS, rows.shape[1] // PER_CLUSTER)
    if count < 2:
        return np.zeros(rows.shape[1], np.int64)
    with np.errstate(divide="ignore", invalid="ignore"):
        alike = np.abs(np.nan_to_num(np.corrcoef(rows, rowvar=False)))
    distances = np.sqrt(1 - alike[np.triu_indices_from(alike, 1)])
    return fcluster(linkage(distances, "ward"), count, "maxclust")
